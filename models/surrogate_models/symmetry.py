"""Moving frames by a symmetry of the grid."""

from itertools import combinations

import numpy as np
from surrogate_fields.grid import Grid
from surrogate_fields.problem import Problem
from torch import Tensor

from .config import Symmetry


def motions_of(grid: Grid) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each `flips` and `swap` to try: reversing one axis or all, and exchanging two that are alike."""
    axes = tuple(range(grid.ndim))
    flips = dict.fromkeys([*((axis,) for axis in axes), axes])
    swaps = [
        (a, b)
        for a, b in combinations(axes, 2)
        if (grid.shape[a], grid.boundaries[a]) == (grid.shape[b], grid.boundaries[b])
        and np.isclose(grid.spacing[a], grid.spacing[b], atol=0)
    ]
    return [*((one, ()) for one in flips), *(((), one) for one in swaps)]


def apply_symmetry(values: Tensor, symmetry: Symmetry, grid: Grid, signed: bool = True) -> Tensor:
    """Move (..., field, *grid), or a crop of it. Unless `signed`, the channels keep their signs."""
    if symmetry.flips:
        values = values.flip([grid.axes[axis] for axis in symmetry.flips])
    if symmetry.swap:
        values = values.transpose(grid.axes[symmetry.swap[0]], grid.axes[symmetry.swap[1]])
    if signed and -1 in symmetry.signs:
        values = values * grid.uniform(values.new_tensor(symmetry.signs))
    return values


def describe_symmetry(symmetry: Symmetry, problem: Problem) -> str:
    """In words, such as "reflection in x (u changing sign)"."""
    axes = " and ".join(problem.domain.names[axis] for axis in symmetry.flips or symmetry.swap)
    negated = [name for name, sign in zip(problem.fields, symmetry.signs, strict=True) if sign < 0]
    motion = f"swapping {axes}" if symmetry.swap else f"reflection in {axes}"
    return motion + (f" ({', '.join(negated)} changing sign)" if negated else "")
