"""Small polynomial fits of the dynamics, which show its symmetries and what a network will need to see."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, cycle, islice, product
from typing import NamedTuple

import numpy as np
import torch
from surrogate_fields.problem import Problem
from torch import Tensor

from ..blueprint import Symmetry
from ..networks.padding import pad
from ..parts.potential import PotentialGradient
from ..parts.scaling import Scaling
from ..training.data import Clip
from ..training.symmetry import apply_symmetry

PROBED_VALUES = 2**18
PROBED_CELLS = 2**15
MOST_FIELDS = 4  # beyond this the polynomial has too many terms
WHOLE_STATE = 0.01  # share of the change that one frame may leave unexplained
POTENTIAL_GAIN = 0.8
HARMLESS = 1.05


@dataclass(frozen=True)
class Probe:
    symmetries: tuple[Symmetry, ...] = ()
    whole_state: bool = False
    potential: bool = False


class _Sample(NamedTuple):
    triples: Tensor  # (frame, 3, field, x, y)
    context: Tensor  # constants and parameters as planes
    cells: Tensor  # which cells of each frame are used

    def moved(self, symmetry: Symmetry) -> "_Sample":
        """The same cells, after the symmetry has moved them."""
        grid = self.triples.shape[-2:]
        origins = apply_symmetry(torch.arange(grid.numel()).view(grid), symmetry, signed=False)
        context = apply_symmetry(self.context, symmetry, signed=False)
        return _Sample(
            apply_symmetry(self.triples, symmetry), context, origins.flatten().argsort()[self.cells]
        )


def _draw(clips: list[Clip], scaling: Scaling, rng: np.random.Generator) -> _Sample:
    frame = clips[0].frames[0]
    count = int(np.clip(PROBED_VALUES // frame.numel(), 8, 96))
    triples, contexts = [], []
    for clip in islice(cycle(clips), count):
        start, known = rng.integers(len(clip.frames) - 2), len(clip.parameters)
        triples.append(clip.frames[start : start + 3])
        parameters = (clip.parameters - scaling.condition_centre[:known]) / scaling.condition_spread[:known]
        constants = (clip.constants - scaling.constant_centre) / scaling.constant_spread
        contexts.append(torch.cat([constants, parameters[:, None, None].expand(-1, *frame.shape[1:])]))
    cells = rng.integers(frame[0].numel(), size=(count, PROBED_CELLS // count))
    return _Sample(torch.stack(triples), torch.stack(contexts), torch.from_numpy(cells))


def _derivatives(x: Tensor, problem: Problem) -> Tensor:
    """Slopes and curvatures over one cell and two, whose combinations reach fourth order."""
    padded, (width, height) = pad(x, 2, problem.boundaries), x.shape[2:]

    def at(i: int, j: int) -> Tensor:
        return padded[..., 2 + i : 2 + i + width, 2 + j : 2 + j + height]

    pairs = [(at(i, j), at(-i, -j)) for i, j in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (1, -1))]
    return torch.cat([a - b for a, b in pairs[:4]] + [a + b - 2 * x for a, b in pairs], 1)


class _Regression:
    """The change between frames from the state midway; or, with `inertia`, its change from state and rate."""

    def __init__(self, problem: Problem, scaling: Scaling, inertia: bool, potential: bool) -> None:
        self.problem, self.scaling, self.inertia = problem, scaling, inertia
        self.potential = PotentialGradient(problem) if potential else None

    def _table(self, triples: Tensor, context: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Regressors and targets as (frame, cell, column)."""
        before, now, after = ((triples - self.scaling.centre) / self.scaling.spread).unbind(1)
        state, target = (now, after - 2 * now + before) if self.inertia else ((now + after) / 2, after - now)
        values = torch.cat([state, now - before], 1) if self.inertia else state
        carriers = [context, *([self.potential(state)] if self.potential else [])]

        def pick(planes: Tensor) -> Tensor:
            return planes.flatten(2).gather(2, cells[:, None].expand(-1, planes.shape[1], -1)).mT

        slopes, own, carried = (
            pick(_derivatives(values, self.problem)),
            pick(values),
            pick(torch.cat(carriers, 1)),
        )
        ones = torch.ones_like(own[..., :1])
        factors = torch.cat([ones, own[..., : state.shape[1]], carried], -1)
        products = (factors[..., None] * torch.cat([ones, own, slopes], -1)[..., None, :]).flatten(-2)
        cubes = [
            own[..., list(term)].prod(-1, keepdim=True)
            for term in combinations_with_replacement(range(own.shape[-1]), 3)
        ]
        return torch.cat([products, *cubes], -1), pick(target)

    def products(self, sample: _Sample) -> Tensor:
        """Inner products among the regressors and then the targets: all that a fit or its error needs."""
        columns = torch.cat(self._table(*sample), -1).flatten(0, 1).double()
        return columns.T @ columns

    def unexplained(self, fitted: Tensor, held_out: Tensor) -> float:
        """The share of the held-out change that a fit misses."""
        fields = len(self.problem.fields)
        gram = fitted[:-fields, :-fields]
        gram = gram + torch.diag(1e-7 * gram.diagonal() + 1e-30)
        weights = torch.cat([torch.linalg.solve(gram, fitted[:-fields, -fields:]), -torch.eye(fields)])
        missed = (weights.T @ held_out @ weights).diagonal()
        return float((missed / held_out.diagonal()[-fields:].clamp_min(1e-20)).mean())


def _candidates(problem: Problem, scaling: Scaling) -> list[list[Symmetry]]:
    """For each motion of the grid, the signs that the fields might take under it."""
    signed = (scaling.centre.abs() < 0.25 * scaling.spread).flatten().tolist()
    signs = list(product(*[(1, -1) if free else (1,) for free in signed]))
    motions: list[tuple[tuple[int, ...], bool]] = [((0,), False), ((1,), False), ((0, 1), False)]
    if len(set(zip(problem.grid, problem.boundaries, strict=True))) == 1 and np.isclose(
        *problem.spacing, atol=0
    ):
        motions.append(((), True))
    return [[Symmetry(flips, swap, choice) for choice in signs] for flips, swap in motions]


def probe(problem: Problem, scaling: Scaling, clips: list[Clip]) -> Probe:
    usable = [clip for clip in clips if len(clip.frames) >= 3]
    if len(problem.fields) + len(problem.constants) > MOST_FIELDS or not usable:
        return Probe()
    rng = np.random.default_rng(0)
    fitted, held_out = (_draw(half, scaling, rng) for half in (usable[::2], usable[1::2] or usable))

    class Fit:
        def __init__(self, inertia: bool, potential: bool) -> None:
            self.regression = _Regression(problem, scaling, inertia, potential)
            self.own, self.held_out = map(self.regression.products, (fitted, held_out))
            self.error = self.regression.unexplained(self.own, self.held_out)

        def allows(self, symmetry: Symmetry) -> bool:
            """Learning from moved frames as well does no harm."""
            both = self.own + self.regression.products(fitted.moved(symmetry))
            return self.regression.unexplained(both, self.held_out) <= HARMLESS * self.error + 1e-5

    first, potential = Fit(False, False), False
    if problem.periodic and (far := Fit(False, True)).error < POTENTIAL_GAIN * first.error - 1e-3:
        first, potential = far, True
    second = Fit(True, potential)
    found = (
        next((symmetry for symmetry in options if first.allows(symmetry) and second.allows(symmetry)), None)
        for options in _candidates(problem, scaling)
    )
    return Probe(tuple(filter(None, found)), first.error < WHOLE_STATE, potential)
