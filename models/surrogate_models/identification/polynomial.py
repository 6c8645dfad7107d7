"""Least squares on the terms that PDEs are made of: values, their derivatives and their products."""

from itertools import combinations_with_replacement

import torch
from surrogate_fields.problem import Problem
from torch import Tensor

from ..networks.padding import pad


def _derivatives(x: Tensor, problem: Problem) -> Tensor:
    """Slopes and curvatures over one cell and two, whose combinations reach fourth order."""
    padded, (width, height) = pad(x, 2, problem.boundaries), x.shape[2:]

    def at(i: int, j: int) -> Tensor:
        return padded[..., 2 + i : 2 + i + width, 2 + j : 2 + j + height]

    pairs = [(at(i, j), at(-i, -j)) for i, j in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (1, -1))]
    return torch.cat([a - b for a, b in pairs[:4]] + [a + b - 2 * x for a, b in pairs], 1)


def inner_products(
    problem: Problem, values: Tensor, factors: Tensor, target: Tensor, cells: Tensor
) -> Tensor:
    """Among the terms and then the target, which is all that a fit or its error needs.

    The terms are `values` and their derivatives, alone and times each factor, and the cubes of `values`.
    Planes are (frame, channel, x, y), and `cells` (frame, cell) says where each frame is looked at.
    """

    def pick(planes: Tensor) -> Tensor:
        return planes.flatten(2).gather(2, cells[:, None].expand(-1, planes.shape[1], -1)).mT.flatten(0, 1)

    own = pick(values)
    ones = torch.ones_like(own[:, :1])
    linear = torch.cat([ones, own, pick(_derivatives(values, problem))], 1)
    products = (torch.cat([ones, pick(factors)], 1)[:, :, None] * linear[:, None]).flatten(1)
    cubes = own[:, list(combinations_with_replacement(range(own.shape[1]), 3))].prod(-1)
    columns = torch.cat([products, cubes, pick(target)], 1).double()
    return columns.T @ columns


def unexplained(fitted: Tensor, held_out: Tensor, fields: int) -> float:
    """The share of the held-out target that the fit misses, from the inner products of each."""
    gram = fitted[:-fields, :-fields]
    gram = gram + torch.diag(1e-7 * gram.diagonal() + 1e-30)
    weights = torch.cat([torch.linalg.solve(gram, fitted[:-fields, -fields:]), -torch.eye(fields)])
    missed = (weights.T @ held_out @ weights).diagonal()
    return float((missed / held_out.diagonal()[-fields:].clamp_min(1e-20)).mean())
