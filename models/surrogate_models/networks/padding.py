"""Ghost cells: copied from the far side on a periodic axis, and from the edge at a wall."""

from functools import cache
from typing import Any

import numpy as np
import torch
from surrogate_fields.grid import Boundary, source_cell
from torch import Tensor


def pad(x: Tensor, cells: int, boundaries: tuple[Boundary, ...]) -> Tensor:
    """Add `cells` ghost cells on every side of (batch, channel, *grid), by each axis's boundary."""
    if x.requires_grad and not torch.compiler.is_compiling():
        return _Pad.apply(x, cells, boundaries)  # type: ignore[no-any-return, no-untyped-call]
    return _join(x, cells, boundaries)


@cache
def _sources(side: int, cells: int, boundary: Boundary) -> list[list[tuple[int, int]]]:
    """For the ghost cells before an axis and after it, the (start, length) of each run that they copy."""
    ends = (source_cell(np.arange(cells) + first, side, boundary) for first in (-cells, side))
    runs = (np.split(end, np.flatnonzero(np.diff(end) != 1) + 1) for end in ends)
    return [[(int(run[0]), len(run)) for run in end] for end in runs]


def _join(x: Tensor, cells: int, boundaries: tuple[Boundary, ...]) -> Tensor:
    # Slices and concatenation export to operators that every provider has; circular padding does not.
    for axis, boundary in enumerate(boundaries, 2):
        ends = _sources(int(x.shape[axis]), cells, boundary)
        before, after = ([x.narrow(axis, *run) for run in end] for end in ends)
        x = torch.cat([*before, x, *after], axis)
    return x


class _Pad(torch.autograd.Function):
    """Folds the ghost cells' gradient back in place, where autograd would fill a tensor for each slice."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, cells: int, boundaries: tuple[Boundary, ...]) -> Tensor:
        ctx.cells, ctx.boundaries = cells, boundaries
        return _join(x, cells, boundaries)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        cells, gradient = ctx.cells, gradient.clone()
        for axis, boundary in enumerate(ctx.boundaries, 2):
            side = gradient.shape[axis] - 2 * cells
            before, after = _sources(side, cells, boundary)
            pieces = list(gradient.split([n for _, n in (*before, (0, side), *after)], axis))
            gradient = pieces.pop(len(before))
            for run, piece in zip(before + after, pieces, strict=True):
                gradient.narrow(axis, *run).add_(piece)
        return gradient, None, None
