"""Matching an equation's grid, band limits and substeps to the data, by trying each on the same frames."""

import math
from collections.abc import Iterable

from surrogate_fields.grid import Grid

from .fitting import Linearisation
from .objective import Objective, Trial

REFINEMENTS = (1.0, 1.25, 1.5, 2.0)
SUBSTEPS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)
DEALIASING = (1 / 2, 2 / 3, 1, 4 / 3)  # usual cutoffs, as shares of the frames' highest wavenumber
UNCUT = 2 * math.pi
GAIN = 0.98
OWN_STENCIL = 0.3  # how near the fitted Laplacian is to second-order differences
_CUTOFFS = (("input_cutoff", "output_cutoff"), ("input_cutoff",), ("output_cutoff",))


def usual_cutoffs(grid: Grid) -> list[float]:
    """Each leaves out the mode that lies on it."""
    return [share * math.pi - math.pi / max(grid.shape) for share in DEALIASING]


class _Descent:
    """Keeps the best config so far, judging each by the error that it could reach once fitted again."""

    def __init__(self, objective: Objective, trial: Trial) -> None:
        self.objective, self.linear = objective, Linearisation(objective, trial)
        self.trial, self.merit = trial, objective.merit(trial, self.linear.reachable(trial))

    def takes(self, change: dict[str, float], anyway: bool = False) -> bool:
        """Try a change, and keep it if it is a gain."""
        candidate = self.trial.candidate
        if all(getattr(candidate.config, name) == value for name, value in change.items()):
            return False
        tried = self.objective.trial(candidate.changed(self.objective.setting.fields, None, **change))
        merit = self.objective.merit(tried, self.linear.reachable(tried))
        if taken := anyway or merit < GAIN * self.merit:
            self.trial, self.merit = tried, merit
        return taken

    def tries(self, changes: Iterable[dict[str, float]]) -> None:
        for change in changes:
            self.takes(change)

    def grid(self) -> None:
        """The finer grid, the cutoffs, and how frames show the finer state."""
        grid, first = self.objective.setting.grid, (self.trial, self.merit)
        mode = 2 * math.pi / max(grid.shape)
        self.tries(dict.fromkeys(some, k) for some in _CUTOFFS[:2] for k in usual_cutoffs(grid)[:2])
        config = self.trial.candidate.config
        # Differences on the frames' own grid leave no finer state, and would not damp one.
        stencil = self.trial.candidate.coefficients.get("stencil")
        own_grid = stencil is not None and abs(stencil[2] - 1) < OWN_STENCIL
        if config.input_cutoff > usual_cutoffs(grid)[2] - mode and not own_grid:
            if config.refinement == 1:  # higher cutoffs, and sampling, only show on a finer grid
                first = self.trial, self.merit
                self.takes({"refinement": 1.5}, anyway=True)
            self.tries({"frame_cutoff": k} for k in (math.pi - mode / 4, UNCUT, math.pi))
            self.tries(
                dict.fromkeys(some, k) for some in _CUTOFFS[:2] for k in [*usual_cutoffs(grid)[2:], UNCUT]
            )
            self.tries({"refinement": factor} for factor in REFINEMENTS)
            if self.merit > GAIN * first[1]:
                self.trial, self.merit = first
        for some in _CUTOFFS:
            for step in (mode, -mode):
                while (now := getattr(self.trial.candidate.config, some[0])) < UNCUT:
                    if not self.takes(dict.fromkeys(some, now + step)):
                        break

    def substeps(self) -> None:
        """More or fewer. Two settings may give the same counts, so it looks past a first failure."""
        index = SUBSTEPS.index(self.trial.candidate.config.substeps)
        for further in (SUBSTEPS[index + 1 :], SUBSTEPS[:index][::-1]):
            failures, first = 0, self.trial
            for substeps in further:
                failures = 0 if self.takes({"substeps": substeps}) else failures + 1
                if failures == 2:
                    break
            if self.trial is not first:
                return


def discretise(objective: Objective, trial: Trial) -> Trial:
    """With the grid and substeps that are best for what they cost, and fitted again."""
    descent = _Descent(objective, trial)
    if trial.error > objective.floor:
        descent.grid()
    descent.substeps()
    return min(trial, descent.linear.improved(descent.trial), key=objective.merit)
