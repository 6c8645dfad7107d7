"""Ghost cells: copied from the far side on a periodic axis, and from the edge at a wall."""

from typing import Any

import torch
from surrogate_fields.grid import Boundary
from torch import Tensor


def pad(x: Tensor, cells: int, boundaries: tuple[Boundary, ...]) -> Tensor:
    """Add `cells` on every side of (batch, channel, x, y). `cells` may not exceed a side."""
    if x.requires_grad and not torch.compiler.is_compiling():
        return _Pad.apply(x, cells, boundaries)  # type: ignore[no-any-return, no-untyped-call]
    return _join(x, cells, boundaries)


def _join(x: Tensor, cells: int, boundaries: tuple[Boundary, ...]) -> Tensor:
    # Slices and concatenation export to operators that every provider has; circular padding does not.
    for axis, boundary in zip((2, 3), boundaries, strict=True):
        first, last = x.shape[axis] - cells, x.shape[axis] - 1
        if boundary == "periodic":
            x = torch.cat([x.narrow(axis, first, cells), x, x.narrow(axis, 0, cells)], axis)
        else:
            x = torch.cat([*[x.narrow(axis, 0, 1)] * cells, x, *[x.narrow(axis, last, 1)] * cells], axis)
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
        for axis, boundary in zip((2, 3), ctx.boundaries, strict=True):
            side = gradient.shape[axis] - 2 * cells
            before, gradient, after = gradient.split([cells, side, cells], axis)
            if boundary == "periodic":
                gradient.narrow(axis, side - cells, cells).add_(before)
                gradient.narrow(axis, 0, cells).add_(after)
            else:
                gradient.narrow(axis, 0, 1).add_(before.sum(axis, keepdim=True))
                gradient.narrow(axis, side - 1, 1).add_(after.sum(axis, keepdim=True))
        return gradient, None, None
