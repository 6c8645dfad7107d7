"""What differential operators multiply each mode by, bent to match the solver that made the data."""

import math
import operator
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor

from ..terms import Operator
from .basis import Basis

# A fitted multiplier is piecewise linear in |k|² between these wavenumbers, and constant beyond them.
KNOTS = tuple(math.pi * share for share in (0, 0.25, 0.5, 0.7, 0.9, 1.2))
STENCIL_TERMS = 4


class Symbols:
    """Each broadcasts against (batch, field, *modes). Lengths are in cells along x.

    Attributes:
        squares: |k|².
    """

    def __init__(self, basis: Basis, coefficients: Mapping[str, Tensor]) -> None:
        self.basis, self.coefficients = basis, coefficients
        self.squares: Tensor = reduce(operator.add, (axis.wavenumbers.square() for axis in basis.axes))
        self._first, self._second, self._known = list[Tensor](), list[Tensor](), dict[Operator, Tensor]()
        for axis in basis.axes:
            first, second = axis.wavenumbers, axis.wavenumbers.square()
            if "stencil" in coefficients:
                # (0, 0) is exact, (1, 0) central differences of second order, and (1, 1) those of fourth.
                a, b, c, d = basis.grid.uniform(coefficients["stencil"]).split(1, 1)
                sine, chord = first.sin(), (2 * (first / 2).sin()).square()
                first = first + a * (sine - first) + b * (sine * chord / 6)
                second = second + c * (chord - second) + d * (chord.square() / 12)
            self._first.append(first * axis.aspect)
            self._second.append(second * -(axis.aspect**2))

    def of(self, differential: Operator) -> Tensor:
        """Along its odd axes, the operator also turns the modes into their slopes."""
        if differential not in self._known:
            parts = [self._first[axis] for axis in differential.odd_axes]
            for axis, second in enumerate(self._second):
                parts += [second] * (differential.axes.count(axis) // 2)
            if differential.laplacians:
                laplacian = reduce(operator.add, self._second)
                if differential.laplacians < 0:
                    varying = self.squares.sign()
                    laplacian = varying / (laplacian + (1 - varying))
                parts += [laplacian] * abs(differential.laplacians)
            self._known[differential] = reduce(operator.mul, parts or [self.squares.new_ones(())])
        return self._known[differential]

    def curve(self, name: str) -> Tensor | None:
        """A fitted function of |k| that is 0 at 0, from its rises between knots (batch, field, knot)."""
        if name not in self.coefficients:
            return None
        ramps = [
            ((self.squares - low**2) / (high**2 - low**2)).clamp(0, 1).flatten()
            for low, high in pairwise(KNOTS)
        ]
        rises = self.coefficients[name]
        return torch.unflatten(rises[..., : len(ramps)] @ torch.stack(ramps), -1, self.basis.shape)

    def band(self) -> Tensor:
        """1 for the modes that products both see and feed, and otherwise 0."""
        band: Tensor = reduce(operator.mul, (axis.seen * axis.fed for axis in self.basis.axes))
        return band
