"""The errors of an equation as it is integrated along true frames, and their derivatives.

The model follows the frames as a rollout's given frames prime it, and the residuals are its errors at each
next frame. Their Jacobian is by finite differences, with every perturbed equation in one batch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from surrogate_common.arrays import Array
from torch import Tensor

from ...cores.equation_core import EquationCore
from .candidate import Candidate, Setting, Stretches
from .regression import term_modes

SAMPLED_CELLS = 2048  # of each frame
BATCH_VALUES = 2**18  # a larger batch of states leaves the cache
BLOWN_UP = 1e3  # standard deviations
TYPICAL_SHARE = 0.3  # of the median frame's squared error. Frames that are better than this count no more
CERTAIN_NOISE = 0.96  # of its estimate, which motion adds a little to
ROUNDING = 3e-7
FLOOR = 5e-4  # of a step's change
PERTURBATION = 5e-4  # of a frame, in standard deviations
LARGEST_PERTURBATION = 1e-2  # of a coefficient
COST_EXPONENT = 0.4  # a step may cost twice as much if it lowers the error by a quarter


def flatten(candidate: Candidate) -> Array:
    """Its coefficients as one vector, the terms' weights first."""
    return torch.cat([part.flatten() for part in candidate.coefficients.values()]).double().numpy()


def _unflatten(candidate: Candidate, vectors: Tensor) -> dict[str, Tensor]:
    shapes = {name: part.shape for name, part in candidate.coefficients.items()}
    parts = vectors.float().split([shape.numel() for shape in shapes.values()], -1)
    return {
        name: part.reshape(*vectors.shape[:-1], *shapes[name])
        for name, part in zip(shapes, parts, strict=True)
    }


def with_vector(candidate: Candidate, vector: Array) -> Candidate:
    """The reverse of `flatten`."""
    return replace(candidate, coefficients=_unflatten(candidate, torch.from_numpy(vector)))


@dataclass(frozen=True)
class Trial:
    """A candidate with how it did.

    Attributes:
        error: a robust mean of its frames' RMS errors, in standard deviations.
        errors: (stretch, step, field, *grid).
        states: those that each step began from, (stretch, step, field, *modes).
        substeps: (stretch, step, 1, ..., 1).
    """

    candidate: Candidate
    error: float
    errors: Tensor
    states: Tensor
    substeps: Tensor


def variances(errors: Tensor) -> Tensor:
    """What each (stretch, step, field) counts its squared errors against."""
    squares = errors.flatten(3).square().mean(3)
    return squares + TYPICAL_SHARE * squares.flatten(0, 1).median(0).values + ROUNDING**2


def robust_error(errors: Tensor) -> float:
    """About the geometric mean of the RMS errors of (stretch, step, field, ...)."""
    return float((variances(errors).log().mean() / 2).exp())


class Objective:
    """The errors on some stretches of frames. It is robust: a frame counts by the logarithm of its error."""

    def __init__(
        self, setting: Setting, stretches: Stretches, spend: Callable[[float], None], given: int = 0
    ):
        """`spend` is told of the work done. After `given` frames the model runs freely; 0 gives it all."""
        self.setting, self.stretches, self.spend = setting, stretches, spend
        self.given = min(given, stretches.frames.shape[1]) or stretches.frames.shape[1]
        order = torch.randperm(setting.grid.cells, generator=torch.Generator().manual_seed(0))
        self._cells = order[:SAMPLED_CELLS].sort().values
        frames = stretches.frames
        times = torch.arange(1, frames.shape[1])
        self.persistence = robust_error(frames[:, 1:] - frames[:, times.clamp_max(self.given) - 1])
        self.floor = FLOOR * robust_error(frames.diff(dim=1))
        self.noise = CERTAIN_NOISE * math.sqrt(1 + TYPICAL_SHARE) * setting.noise

    def excess(self, error: float) -> float:
        """An error beyond the noise, but never far below what is worth any cost."""
        return math.sqrt(max(error**2 - self.noise**2, (0.1 * self.noise) ** 2) + self.floor**2)

    def unexplained(self, trial: Trial) -> float:
        """Its excess error, as a share of persistence's."""
        return self.excess(trial.error) / self.persistence

    def is_noisy(self, trial: Trial) -> bool:
        """Whether much of its error is the frames' noise."""
        return self.noise > trial.error / 3

    def _follow(
        self, core: EquationCore, candidate: Candidate, vectors: Tensor, rows: Tensor, substeps: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each vector of coefficients along the stretch in `rows`. Given `substeps`, only sampled errors."""
        inputs = self.stretches.inputs.map(lambda part: part[rows])
        equation = core.equation(inputs, _unflatten(candidate, vectors))
        frames = self.stretches.frames
        state, errors, states, taken = equation.start(core.basis.from_frame(frames[rows, 0])), [], [], []
        for time in range(1, frames.shape[1]):
            counts = equation.substeps(state) if substeps is None else substeps[rows, time - 1]
            if substeps is None:
                states.append(state)
            taken.append(counts)
            state = equation.advance(state, counts).nan_to_num(BLOWN_UP).clamp(-BLOWN_UP, BLOWN_UP)
            error = frames[rows, time] - equation.observe(state)
            if self.setting.conserved.any():  # a law sets the mean, and the next step starts from that
                drift = self.setting.grid.mean(error, keepdims=True) * self.setting.conserved
                state, error = (
                    equation.correct(state, core.basis.from_frame(drift.expand_as(error))),
                    error - drift,
                )
            errors.append(error if substeps is None else error.flatten(2)[..., self._cells])
            if time < min(self.given, frames.shape[1] - 1):
                state = equation.correct(state, core.basis.from_frame(error))
        self.spend(work_of(core, len(rows), sum(float(counts.max()) + 0.5 for counts in taken)))
        return torch.stack(errors, 1), torch.stack(states or [state[:, :0]], 1), torch.stack(taken, 1)

    def _in_batches(self, candidate: Candidate, vectors: Array, substeps: Tensor | None) -> list[Tensor]:
        """What `_follow` gives, as (vector, stretch, ...)."""
        core, count = self.setting.core(candidate), len(self.stretches.frames)
        rows, members = torch.cartesian_prod(torch.arange(count), torch.arange(len(vectors))).unbind(1)
        size = max(1, BATCH_VALUES // (core.state_shape[0] * math.prod(core.basis.fine_shape)))
        if size < 2 * len(vectors):  # stretches differ in their substeps, so each gets batches of its own
            size = -(-len(vectors) // -(-len(vectors) // size))
            batches = [b for whole in torch.arange(len(rows)).split(len(vectors)) for b in whole.split(size)]
        else:
            batches = list(torch.arange(len(rows)).split(size))
        every = torch.from_numpy(vectors)
        parts = [self._follow(core, candidate, every[members[b]], rows[b], substeps) for b in batches]
        return [
            torch.cat(part).unflatten(0, (count, -1)).transpose(0, 1) for part in zip(*parts, strict=True)
        ]

    def trials(self, candidate: Candidate, vectors: Sequence[Array]) -> list[Trial]:
        """Of the candidate with each of these coefficients."""
        results = zip(vectors, *self._in_batches(candidate, np.stack(vectors), None), strict=True)
        return [
            Trial(with_vector(candidate, vector), robust_error(errors), errors, *rest)
            for vector, errors, *rest in results
        ]

    def merit(self, trial: Trial, error: float | None = None) -> float:
        """Its error, or one that it could reach, weighed against what a step costs; lower is better."""
        work = work_of(self.setting.core(trial.candidate), 8, float(trial.substeps.mean()) + 0.5)
        return float(self.excess(error or trial.error) * work**COST_EXPONENT)

    def trial(self, candidate: Candidate) -> Trial:
        """Of the candidate as it is."""
        return self.trials(candidate, [flatten(candidate)])[0]

    def term_sizes(self, candidate: Candidate, states: Tensor) -> Array:
        """The RMS of each term with a coefficient of 1, on a trial's last states."""
        core, inputs = self.setting.core(candidate), self.stretches.inputs
        modes = term_modes(
            core.equation(inputs), states[:, -1], candidate.config.terms, inputs.parameters, core.basis.shape
        )
        return modes.square().flatten(2).sum(2).mean(0).sqrt().double().numpy()

    def sampled(self, trial: Trial) -> Tensor:
        """Its errors at the cells that derivatives are taken at, (stretch, step, field, cell)."""
        return trial.errors.flatten(3)[..., self._cells]

    def derivatives(self, candidate: Candidate, trial: Trial) -> Tensor:
        """Of the sampled predictions by each coefficient. Those that the trial lacks must be 0."""
        vector = flatten(candidate)
        steps = np.full(len(vector), LARGEST_PERTURBATION / 3)
        sizes = self.term_sizes(candidate, trial.states)
        signs = np.where(vector[: len(sizes)] > 0, 1, -1)  # the safe way for a fourth derivative
        steps[: len(sizes)] = signs * (PERTURBATION / (sizes + 1e-20)).clip(1e-8, LARGEST_PERTURBATION)
        steps /= self.stretches.frames.shape[1] + 1 - self.given  # in a free run their effect adds up
        moved = self._in_batches(candidate, vector + np.diag(steps), trial.substeps)[0]
        return (self.sampled(trial) - moved).div_(torch.from_numpy(steps).float().view(-1, 1, 1, 1, 1))


def work_of(core: EquationCore, batch: int, substeps: float) -> float:
    """About how many seconds of one core these substeps take. It never looks at the clock."""
    terms, fine = core.config.terms, core.basis.fine_shape
    factors = {
        factor
        for term in terms
        if term.linear_in is None
        for *_, p in term.products(len(fine))
        for factor in p
    }
    transforms = len(factors) + len({(term.field, term.outer) for term in terms if term.linear_in is None})
    operations = 2 * len(terms) + 3 * transforms + 8 * core.state_shape[0]
    flops = 2 * transforms * math.prod(fine) * sum(fine)
    return 4 * substeps * (operations * 4e-6 + batch * (flops / 7e10 + operations * math.prod(fine) / 5e9))
