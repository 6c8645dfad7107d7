"""Least squares on the terms that PDEs are made of: values, their derivatives and their products."""

import math
from itertools import combinations, combinations_with_replacement

import torch
from surrogate_fields.grid import Grid, source_cell
from torch import Tensor


def _stencil(grid: Grid, cells: Tensor) -> Tensor:
    """The neighbours on both sides of cells (frame, cell), as flat indices (frame, 2, offset, cell).

    The offsets are one cell along each axis, then two, then each diagonal.
    """
    unit = torch.eye(grid.ndim, dtype=torch.long)
    diagonals = [a + sign * b for a, b in combinations(unit, 2) for sign in (1, -1)]
    offsets = torch.stack([*unit, *2 * unit, *diagonals])
    both, index = torch.stack([offsets, -offsets]), torch.zeros((), dtype=torch.long)
    for axis, (side, boundary) in enumerate(zip(grid.shape, grid.boundaries, strict=True)):
        along = cells // math.prod(grid.shape[axis + 1 :]) % side
        index = index * side + source_cell(along[:, None, None] + both[..., axis, None], side, boundary)
    return index


def _pick(channels: Tensor, cells: Tensor) -> Tensor:
    """(frame, channel, *grid) at flat indices (frame, ..., cell), as (frame * cell, ..., channel)."""
    index = cells.flatten(1)[:, None].expand(-1, channels.shape[1], -1)
    picked: Tensor = channels.flatten(2).gather(2, index).unflatten(2, cells.shape[1:])
    return picked.transpose(1, -1).flatten(0, 1)


def inner_products(grid: Grid, values: Tensor, factors: Tensor, target: Tensor, cells: Tensor) -> Tensor:
    """The Gram matrix of the terms and then the target, which is all that a fit or its error needs.

    The terms are `values` and their finite differences, alone and times each factor, and the cubes of
    `values`. Combinations of the differences reach fourth order.

    Args:
        grid: of the frames.
        values, factors, target: each (frame, channel, *grid).
        cells: (frame, cell), the flat indices at which each frame is sampled.
    """
    own = _pick(values, cells)
    ahead, behind = _pick(values, _stencil(grid, cells)).unbind(1)
    slopes, curvatures = (ahead - behind)[:, : 2 * grid.ndim], ahead + behind - 2 * own[:, None]
    ones = torch.ones_like(own[:, :1])
    linear = torch.cat([ones, own, slopes.flatten(1), curvatures.flatten(1)], 1)
    products = (torch.cat([ones, _pick(factors, cells)], 1)[:, :, None] * linear[:, None]).flatten(1)
    cubes = own[:, list(combinations_with_replacement(range(own.shape[1]), 3))].prod(-1)
    columns = torch.cat([products, cubes, _pick(target, cells)], 1).double()
    return columns.T @ columns


def unexplained(fitted: Tensor, held_out: Tensor, fields: int) -> float:
    """The share of the held-out target that the fit misses, from the inner products of each."""
    gram = fitted[:-fields, :-fields]
    gram = gram + torch.diag(1e-7 * gram.diagonal() + 1e-30)
    weights = torch.cat([torch.linalg.solve(gram, fitted[:-fields, -fields:]), -torch.eye(fields)])
    missed = (weights.T @ held_out @ weights).diagonal()
    return float((missed / held_out.diagonal()[-fields:].clamp_min(1e-20)).mean())
