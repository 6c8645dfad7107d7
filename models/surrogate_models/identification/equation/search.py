"""The search for an equation: first guesses by regression, the best developed, and then tuned on rollouts."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from surrogate_fields.problem import GIVEN_FRAMES

from ...budget import Spent
from ...config import Multiplier
from ...found_equation import EXACT
from .candidate import Candidate, Setting
from .discretisation import discretise
from .fitting import fit
from .forcing import with_forcing
from .gauge import shortest
from .guesses import fitted_guess, hidden_guesses, plain_guesses
from .objective import Objective, Trial
from .regression import Regression
from .reselection import cost, reselect, with_every_reaction

FITTED_CELLS = 2**17  # over all the steps that are fitted at once
REGRESSED_CELLS, FEWEST_TRIPLES = 2**19, 6
FEWEST_STEPS, MOST_STEPS = 8, 160
OPENING, REGRESSED_OPENING = 13, 40  # frames of a simulation, where something is hidden
# The steps of the rollouts that are fitted, and their number as a share of the single steps'.
ROLLOUTS = ((10, 0.1), (30, 0.125), (60, 0.2))
STILL_GAINING = 0.9
HIDDEN_HANDICAP = 1.2  # on the validation RMSE, for each hidden field
SOLVED = 1e-4  # a validation RMSE that nothing more is worth fitting to lower
MOST_OBSERVED = 3  # fields, beside which hidden ones are looked for
WORTH_A_ROUND, MOST_ROUNDS = 0.3, 5  # the fall in cost
# Errors, as shares of persistence's:
PROMISING = 0.35  # a first guess that is worse is not developed
STALLED, FREEING_GAIN = 0.01, 0.6  # one with a hidden field that is worse may be in a local minimum
COMPLETE = 0.02  # a model that is better lacks no field
NOT_POLYNOMIAL = 0.4  # of what polynomials leave: other functions of the state that leave less are the law
# A guess with hidden fields must beat the best without, but may trail one that has been developed.
HIDDEN_LEAD, DEVELOPED_LEAD = 0.7, 8


class Found(NamedTuple):
    """An equation that is worth validating."""

    candidate: Candidate
    unexplained: float  # its one-step error beyond the noise, as a share of persistence's


def _multipliers_for(objective: Objective, trial: Trial) -> tuple[Multiplier, ...]:
    """Those to offer with the terms. A scheme's errors would imitate a hidden field's missing terms."""
    hidden = trial.candidate.config.hidden > 0
    offered: dict[Multiplier, bool] = {
        "stencil": True,
        "scheme": not hidden or objective.unexplained(trial) < COMPLETE,
        "gain": objective.is_noisy(trial),
        "observer": hidden,
    }
    return tuple(name for name, wanted in offered.items() if wanted)


class Search:
    """docs/equation.md describes it."""

    def __init__(
        self,
        setting: Setting,
        spend: Callable[[float], None],
        tell: Callable[[Found], None],
        validate: Callable[[Candidate], float],
    ) -> None:
        """Nothing is searched until `run`.

        Args:
            setting: the data.
            spend: is told the work, and raises `Spent` to end the search.
            tell: is shown each gain.
            validate: gives a candidate's RMSE on some validation rollouts.
        """
        self.setting, self.spend, self.tell, self.validate = setting, spend, tell, cache(validate)
        self.steps = int(np.clip(FITTED_CELLS // setting.grid.cells, FEWEST_STEPS, MOST_STEPS))
        self._found: list[Found] = []

    def run(self, rival: float) -> Found | None:
        """The equation that validates best. `rival` is another core's RMSE, as a share of persistence's."""
        with suppress(Spent):
            if min(self.setting.data.lengths) >= 3:
                self._search(rival)
            if (best := self._best()) and best.unexplained < COMPLETE:
                self._lengthen(best)
        return self._best()

    def _best(self) -> Found | None:
        return min(
            self._found,
            key=lambda one: self.validate(one.candidate) * HIDDEN_HANDICAP**one.candidate.config.hidden,
            default=None,
        )

    def _search(self, rival: float) -> None:
        setting, length = self.setting, 4 if self.steps >= 32 else 2
        objective = Objective(setting, setting.spread(self.steps // length, length + 1), self.spend)
        triples = setting.spread(
            min(self.steps + 8, max(FEWEST_TRIPLES, REGRESSED_CELLS // setting.grid.cells)), 3
        )
        guesses = plain_guesses(objective, triples)
        guess = guesses[0]
        regression = Regression(
            setting, triples, [1], guess.candidate.changed(setting.fields, {}), self.spend
        )
        by_polynomials, by_any = regression.left_by_any_reaction(guess.candidate.config.terms)
        if by_polynomials > COMPLETE and by_any < NOT_POLYNOMIAL * by_polynomials:
            return
        if objective.unexplained(guess) < PROMISING:
            self.tell(Found(guess.candidate, objective.unexplained(guess)))
        fitted = [fitted_guess(objective, one, 2) for one in guesses]
        best = self._pursue(objective, min(fitted, key=partial(cost, objective)))
        # Nothing is hidden if the present state decides the change. Nor is it sought past a good rival.
        if min(best, rival, by_any) < max(COMPLETE, objective.noise / objective.persistence):
            return
        if min(setting.data.lengths) < OPENING or setting.fields > MOST_OBSERVED:
            return
        objective = Objective(setting, setting.openings(max(2, self.steps // 16), OPENING), self.spend)
        openings = setting.openings(max(3, self.steps // 16), min(REGRESSED_OPENING, 3 * self.steps // 2))
        lead = HIDDEN_LEAD
        for trial in hidden_guesses(objective, openings):
            if objective.unexplained(trial) < lead * best:
                best, lead = self._pursue(objective, trial, best), DEVELOPED_LEAD
            if best < max(EXACT, objective.noise / objective.persistence):
                return

    def _pursue(self, objective: Objective, trial: Trial, best: float = 1.0) -> float:
        """Develop a first guess, if it is promising. Gives the share that it leaves, or `best`."""
        if trial.candidate.config.terms and objective.unexplained(trial) < PROMISING:
            self._found.append(Found(trial.candidate, objective.unexplained(trial)))
            self.tell(self._found[-1])
            trial = self._develop(objective, trial)
            if trial.candidate.config.hidden == 1 and objective.unexplained(trial) > STALLED:
                freed = with_every_reaction(objective, trial)
                if objective.excess(freed.error) < FREEING_GAIN * objective.excess(trial.error):
                    self._found.append(self._found[-1])
                    trial = self._develop(objective, freed)
            if objective.unexplained(trial) < best:
                self._found.append(self._polished(self._found[-1], *ROLLOUTS[0], reselected=True))
        return min(best, objective.unexplained(trial))

    def _develop(self, objective: Objective, trial: Trial) -> Trial:
        """Improve the discretisation and the terms in turn, for as long as that pays."""
        last, fields = np.inf, self.setting.fields

        def kept(trial: Trial) -> Trial:
            self._found[-1] = Found(trial.candidate, objective.unexplained(trial))
            self.tell(self._found[-1])
            return trial

        for number in range(MOST_ROUNDS):
            trial = kept(discretise(objective, with_forcing(objective, trial)))
            if (before := cost(objective, trial)) > last - WORTH_A_ROUND:
                break
            if trial.candidate.config.hidden:
                trial = objective.trial(shortest(trial.candidate, fields))
            trial = kept(reselect(objective, trial, True, _multipliers_for(objective, trial)))
            if trial.error < objective.floor or (number and cost(objective, trial) > before - WORTH_A_ROUND):
                break
            last = before
        if (
            trial.candidate.config.hidden
            and (short := shortest(trial.candidate, fields)) is not trial.candidate
        ):
            trial = kept(
                min(trial, reselect(objective, objective.trial(short), False), key=partial(cost, objective))
            )
        return trial

    def _lengthen(self, best: Found) -> None:
        """Fit ever longer rollouts, for as long as that gains."""
        for steps, share in ROLLOUTS[1:]:
            if (before := self.validate(best.candidate)) < SOLVED:
                return
            self._found.append(best := self._polished(best, steps, share, reselected=False))
            if self.validate(best.candidate) > STILL_GAINING * before:
                return

    def _polished(self, found: Found, steps: int, share: float, reselected: bool) -> Found:
        """Fitted to rollouts, which show the slow drifts that single steps hide."""
        setting, candidate = self.setting, found.candidate
        hidden = candidate.config.hidden
        given = GIVEN_FRAMES if hidden or setting.noise else 3 if setting.core(candidate).memory_shape else 1
        stretches = (setting.openings if hidden else setting.spread)(
            max(2, int(share * self.steps)), given + steps
        )
        objective = Objective(setting, stretches, self.spend, given)
        trial = objective.trial(candidate)
        if reselected and objective.is_noisy(trial):
            trial = reselect(objective, discretise(objective, trial), False, ("scheme", "gain"))
        elif reselected and found.unexplained > EXACT:
            trial = reselect(objective, trial, False, ("damping", "input", "output"))
        return found._replace(candidate=fit(objective, trial, 2).candidate)
