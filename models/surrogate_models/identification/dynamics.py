"""Small polynomial fits of the dynamics, which show its symmetries and what a network will need to see."""

from dataclasses import dataclass
from itertools import cycle, islice, product
from typing import NamedTuple

import numpy as np
import torch
from surrogate_fields.grid import LARGE_GRID, Grid
from surrogate_fields.problem import Problem
from torch import Tensor

from ..config import Symmetry
from ..scaling import Scaling
from ..stepper.potential import PotentialGradient
from ..symmetry import apply_symmetry, motions_of
from ..training_data import Clip
from .polynomial import inner_products, unexplained

SAMPLED_VALUES = 2**18
SAMPLED_CELLS = 2**15
MOST_FIELDS = 4  # beyond this the polynomial has too many terms
FULLY_OBSERVED = 0.01  # share of the change that one frame may leave unexplained
POTENTIAL_GAIN = 0.2
HARMLESS = 1.05


@dataclass(frozen=True)
class Dynamics:
    """What the fits show.

    Attributes:
        symmetries: those under which the fit is no worse.
        fully_observed: one frame explains the change, so nothing is hidden.
        potential: the gradient of the fields' inverse Laplacian explains much of it.
    """

    symmetries: tuple[Symmetry, ...] = ()
    fully_observed: bool = False
    potential: bool = False


class _Sample(NamedTuple):
    triples: Tensor  # (frame, 3, field, *grid)
    context: Tensor  # constants and parameters as channels
    cells: Tensor  # which cells of each frame are used

    def moved(self, symmetry: Symmetry, grid: Grid) -> "_Sample":
        """The same cells, after the symmetry has moved them."""
        places = torch.arange(grid.cells)
        origins = apply_symmetry(places.view(grid.shape), symmetry, grid, signed=False).flatten()
        destinations = torch.empty_like(places).scatter_(0, origins, places)
        context = apply_symmetry(self.context, symmetry, grid, signed=False)
        return _Sample(apply_symmetry(self.triples, symmetry, grid), context, destinations[self.cells])


def _draw(clips: list[Clip], scaling: Scaling, rng: np.random.Generator) -> _Sample:
    frame = clips[0].frames[0]
    count = int(np.clip(SAMPLED_VALUES // frame.numel(), 8 if frame[0].numel() <= LARGE_GRID else 2, 96))
    triples, contexts = [], []
    for clip in islice(cycle(clips), count):
        start = rng.integers(len(clip.frames) - 2)
        triples.append(clip.frames[start : start + 3])
        channels, (constants, parameters) = [frame[:0]], (clip.inputs.constants, clip.inputs.parameters)
        if constants is not None:
            channels.append((constants - scaling.constant_centre) / scaling.constant_std)
        if parameters is not None:
            known = len(parameters)
            parameters = (parameters - scaling.condition_centre[:known]) / scaling.condition_std[:known]
            channels.append(scaling.grid.uniform(parameters).expand(-1, *frame.shape[1:]))
        contexts.append(torch.cat(channels))
    cells = rng.integers(frame[0].numel(), size=(count, SAMPLED_CELLS // count))
    return _Sample(torch.stack(triples), torch.stack(contexts), torch.from_numpy(cells))


class _Fit:
    """The change between frames from the state midway; or, with `inertia`, its change from state and rate."""

    def __init__(
        self, problem: Problem, scaling: Scaling, samples: list[_Sample], inertia: bool, potential: bool
    ) -> None:
        self.problem, self.scaling, self.inertia, self.sample = problem, scaling, inertia, samples[0]
        self.potential = PotentialGradient(problem.domain) if potential else None
        self.fitted, self.held_out = map(self._products, samples)
        self.error = unexplained(self.fitted, self.held_out, len(problem.fields))

    def _products(self, sample: _Sample) -> Tensor:
        before, now, after = self.scaling.scaled(sample.triples).unbind(1)
        state, target = (now, after - 2 * now + before) if self.inertia else ((now + after) / 2, after - now)
        values = torch.cat([state, now - before], 1) if self.inertia else state
        factors = [state, sample.context, *([self.potential(state)] if self.potential else [])]
        return inner_products(self.problem.domain, values, torch.cat(factors, 1), target, sample.cells)

    def allows(self, symmetry: Symmetry) -> bool:
        """Whether learning from moved frames as well does no harm."""
        both = self.fitted + self._products(self.sample.moved(symmetry, self.problem.domain))
        return unexplained(both, self.held_out, len(self.problem.fields)) <= HARMLESS * self.error + 1e-5


def _candidates(problem: Problem, scaling: Scaling) -> list[list[Symmetry]]:
    """For each motion of the grid, the signs that the fields might take under it."""
    signed = (scaling.centre.abs() < 0.25 * scaling.std).flatten().tolist()
    signs = list(product(*[(1, -1) if free else (1,) for free in signed]))
    return [[Symmetry(*motion, choice) for choice in signs] for motion in motions_of(problem.domain)]


def identify_dynamics(problem: Problem, scaling: Scaling, clips: list[Clip]) -> Dynamics:
    """Fit half of the clips and test on the other half. Nothing is found where there are too many fields."""
    usable = [clip for clip in clips if len(clip.frames) >= 3]
    if len(problem.fields) + len(problem.constants) > MOST_FIELDS or not usable:
        return Dynamics()
    rng = np.random.default_rng(0)
    samples = [_draw(half, scaling, rng) for half in (usable[::2], usable[1::2] or usable)]
    first, potential = _Fit(problem, scaling, samples, inertia=False, potential=False), False
    if problem.domain.periodic:
        far = _Fit(problem, scaling, samples, inertia=False, potential=True)
        if far.error < POTENTIAL_GAIN * first.error - 1e-3:
            first, potential = far, True
    second = _Fit(problem, scaling, samples, inertia=True, potential=potential)
    found = (
        next((symmetry for symmetry in options if first.allows(symmetry) and second.allows(symmetry)), None)
        for options in _candidates(problem, scaling)
    )
    return Dynamics(tuple(filter(None, found)), first.error < FULLY_OBSERVED, potential)
