"""Small polynomial fits of the dynamics, which show its symmetries and what a network will need to see."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product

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

PROBED_VALUES = 2**19
PROBED_CELLS = 256  # of each frame
MOST_FIELDS = 4  # beyond this the polynomial has too many terms
WHOLE_STATE = 0.01  # share of the change that one frame may leave unexplained
POTENTIAL_GAIN = 0.8


@dataclass(frozen=True)
class Probe:
    symmetries: tuple[Symmetry, ...] = ()
    whole_state: bool = False
    potential: bool = False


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

    def table(self, triples: Tensor, context: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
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

    def fit(self, triples: Tensor, context: Tensor, cells: Tensor) -> None:
        regressors, targets = (part.flatten(0, 1).double() for part in self.table(triples, context, cells))
        gram = regressors.T @ regressors
        gram += torch.diag(1e-8 * gram.diagonal() + 1e-30)
        self.weights = torch.linalg.solve(gram, regressors.T @ targets).float()
        self.size = targets.square().mean(0).float().clamp_min(1e-20)

    def errors(self, triples: Tensor, context: Tensor, cells: Tensor) -> Tensor:
        """The unexplained share in each frame."""
        regressors, targets = self.table(triples, context, cells)
        return ((regressors @ self.weights - targets).square() / self.size).mean((1, 2))  # type: ignore[no-any-return]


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
    rng, area = np.random.default_rng(0), problem.grid[0] * problem.grid[1]
    count = int(np.clip(PROBED_VALUES // (area * len(problem.fields)), 16, 256)) // 2 * 2
    triples, contexts = [], []
    for index in range(count):
        clip = usable[index % len(usable)]
        start = rng.integers(len(clip.frames) - 2)
        triples.append(clip.frames[start : start + 3])
        known = len(clip.parameters)
        parameters = (clip.parameters - scaling.condition_centre[:known]) / scaling.condition_spread[:known]
        constants = (clip.constants - scaling.constant_centre) / scaling.constant_spread
        contexts.append(torch.cat([constants, parameters[:, None, None].expand(-1, *problem.grid)]))
    cells = torch.from_numpy(rng.integers(area, size=(count, PROBED_CELLS * max(1, 128 // count))))
    fitted, held_out = zip(
        *(part.chunk(2) for part in (torch.stack(triples), torch.stack(contexts), cells)), strict=True
    )

    def trained(inertia: bool, potential: bool) -> tuple[_Regression, Tensor]:
        regression = _Regression(problem, scaling, inertia, potential)
        regression.fit(*fitted)
        return regression, regression.errors(*held_out)

    first, potential = trained(False, False), False
    if problem.periodic and (far := trained(False, True))[1].mean() < POTENTIAL_GAIN * first[1].mean() - 1e-4:
        first, potential = far, True
    regressions = [first, trained(True, potential)]

    def holds(symmetry: Symmetry) -> bool:
        """The fits do as well on moved frames, at the same cells, to within what chance explains."""
        frames, context, chosen = held_out
        origin = apply_symmetry(torch.arange(area).view(problem.grid), symmetry, signed=False)
        moved = apply_symmetry(frames, symmetry), apply_symmetry(context, symmetry, signed=False)
        for regression, errors in regressions:
            loss = regression.errors(*moved, origin.flatten().argsort()[chosen]) - errors
            chance = min(4 * loss.std() / len(loss) ** 0.5, 0.25 * errors.mean())
            if loss.mean() > chance + 0.01 * errors.mean() + 1e-6:
                return False
        return True

    found = (next(filter(holds, options), None) for options in _candidates(problem, scaling))
    return Probe(tuple(s for s in found if s), bool(first[1].mean() < WHOLE_STATE), potential)
