"""Fitting an equation's coefficients through its integrator, by Levenberg–Marquardt."""

import numpy as np
import torch
from surrogate_common.arrays import Array

from .candidate import Candidate
from .objective import Objective, Trial, flatten, robust_error, variances

HOPELESS = 5  # times persistence's error
DAMPINGS = ((1e-8, 1e-5, 1e-3), (0.03, 1.0))  # the second lot is tried if the first gains nothing
REUSE_BELOW = 0.7  # a step that leaves this share of the error earns another with the same Jacobian


class Linearisation:
    """The Jacobian at one trial. It also serves for trials near that one.

    Attributes:
        gram: inner products among the weighted derivatives and then the errors, whose square is about 1.
        free: the coefficients that may move.
    """

    def __init__(self, objective: Objective, trial: Trial, wider: Candidate | None = None) -> None:
        """`wider` is the trial's candidate with further coefficients, which are 0."""
        self.objective, candidate, errors = objective, wider or trial.candidate, objective.sampled(trial)
        self._scale = (variances(trial.errors) * errors.numel()).rsqrt()[..., None]
        table = (
            torch.cat([objective.derivatives(candidate, trial), errors[None]]).mul_(self._scale).flatten(1)
        )
        self.gram: Array = np.sum(
            [(block := part.double()).mm(block.T).numpy() for part in table.split(2**14, 1)], 0
        )
        self._derivatives = table[:-1]
        held = _anchors(candidate, objective.setting.fields, self.gram)
        self.free = np.setdiff1d(np.arange(len(table) - 1), held)

    def steps(self, trial: Trial, dampings: tuple[float, ...]) -> list[Array]:
        """The change of the coefficients that each damping gives."""
        errors = (self.objective.sampled(trial) * self._scale).flatten()
        left, right = self.gram[np.ix_(self.free, self.free)], (self._derivatives @ errors).double().numpy()
        ridge = np.diag(left.diagonal() + 1e-12 * left.diagonal().max(initial=0) + 1e-30)
        steps = np.zeros((len(dampings), len(right)))
        steps[:, self.free] = [
            np.linalg.solve(left + damping * ridge, right[self.free]) for damping in dampings
        ]
        return list(steps)

    def reachable(self, trial: Trial) -> float:
        """About the error that it would have once fitted. It has the same coefficients, in another config."""
        (step,) = self.steps(trial, (1e-5,))
        errors = self.objective.sampled(trial)
        gained = (torch.from_numpy(step).float() @ self._derivatives).view_as(errors) / self._scale
        return trial.error * min(1, robust_error(errors - gained) / robust_error(errors))

    def improved(self, trial: Trial) -> Trial:
        """After the best damped step, and after more while they gain much."""
        vector = flatten(trial.candidate)
        for dampings in DAMPINGS:
            tried = self.objective.trials(
                trial.candidate, [vector + step for step in self.steps(trial, dampings)]
            )
            if (best := min(tried, key=lambda one: one.error)).error < trial.error:
                return self.improved(best) if best.error < REUSE_BELOW * trial.error else best
            if self.objective.excess(self.reachable(trial)) > 0.97 * self.objective.excess(trial.error):
                break
        return trial


def fit(objective: Objective, trial: Trial, iterations: int = 4, tolerance: float = 0.1) -> Trial:
    """Iterate until the error falls by less than `tolerance`."""
    if not trial.candidate.config.terms or trial.error > HOPELESS * objective.persistence:
        return trial
    for _ in range(iterations):
        before, trial = objective.excess(trial.error), Linearisation(objective, trial).improved(trial)
        if objective.excess(trial.error) > (1 - tolerance) * before:
            break
    return trial


def _anchors(candidate: Candidate, fields: int, gram: Array) -> list[int]:
    """Each hidden field's strongest term in an observed field's rate. Held fixed, it sets the scale."""
    terms, found = candidate.config.terms, list[int]()
    strengths = np.abs(flatten(candidate)) * np.sqrt(gram.diagonal()[:-1])
    for hidden in range(fields, fields + candidate.config.hidden):
        reading = [
            index
            for index, term in enumerate(terms)
            if term.field < fields and any(factor.variable == hidden for factor in term.all_factors)
        ]
        found += [max(reading, key=lambda index: strengths[index])] if reading else []
    return found
