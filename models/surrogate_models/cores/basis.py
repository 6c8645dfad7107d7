"""The real modes in which an equation is stepped, and the transforms between them and the two grids."""

from collections.abc import Sequence

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.grid import Grid
from surrogate_fields.spectral import along_axes, trigonometric_basis
from torch import Tensor, nn

from ..config import EquationCoreConfig

_ROUNDING = 1e-9  # of a wavenumber
_POINTS_BLOCK = 8  # matrix products are fastest on multiples of this


def leading(modes: Tensor, counts: Sequence[int]) -> Tensor:
    """The first modes along each axis, which are the longest waves."""
    for axis, count in enumerate(counts, -len(counts)):
        modes = modes.narrow(axis, 0, count)
    return modes


class _Axis(nn.Module):
    """One axis's matrices. Those of the fine grid come in pairs: for a value, and for an odd derivative."""

    wavenumbers: Tensor  # shaped to broadcast over the modes, as are the next three
    seen: Tensor  # 1 for the modes that products see, and otherwise 0
    fed: Tensor
    turning: Tensor  # ∂/∂x takes a mode's partner, times this and the wavenumber
    partners: Tensor
    to_frame: Tensor
    from_frame: Tensor

    def __init__(self, grid: Grid, axis: int, config: EquationCoreConfig) -> None:
        super().__init__()
        side, boundary = grid.shape[axis], grid.boundaries[axis]
        points = side + _POINTS_BLOCK * round(side * (config.refinement - 1) / _POINTS_BLOCK)
        values, slopes, k = trigonometric_basis(side, boundary, points, points)
        modes = max(side, int((k <= config.output_cutoff + _ROUNDING).sum()))
        values, slopes, k, order = values[:, :modes], slopes[:, :modes], k[:modes], np.arange(modes)
        seen, fed, shown = (
            k <= cutoff + _ROUNDING
            for cutoff in (config.input_cutoff, config.output_cutoff, config.frame_cutoff)
        )
        coarse = trigonometric_basis(side, boundary, side, modes)[0]
        norms = np.square(values).sum(0)
        self._keep("synthesis0", values[:, seen])
        self._keep("synthesis1", slopes[:, seen])
        self._keep("analysis0", (values * fed / norms).T)
        self._keep("analysis1", (-slopes * fed / norms).T)  # by parts, with no flux through a wall
        self._keep("to_frame", coarse * shown)
        self._keep("from_frame", (coarse * (order < side) / np.square(coarse).sum(0).clip(1)).T)

        partners = order + np.where(order % 2, 1, -1)
        paired = (partners > 0) & (partners < modes)
        self.register_buffer(
            "partners", torch.from_numpy(np.where(paired, partners, order)), persistent=False
        )
        vectors = {"wavenumbers": k, "seen": seen, "fed": fed, "turning": paired * (partners - order)}
        for name, vector in vectors.items():
            self._keep(name, vector.reshape(-1, *[1] * (grid.ndim - 1 - axis)))
        self.seen_modes = int(seen.sum())
        self.points, self.modes, self.aspect = points, modes, grid.spacing[0] / grid.spacing[axis]

    def _keep(self, name: str, values: Array) -> None:
        values = np.where(np.abs(values) > 1e-12, values, 0)
        self.register_buffer(
            name, torch.from_numpy(np.ascontiguousarray(values, np.float32)), persistent=False
        )


class Basis(nn.Module):
    """Sines and cosines along periodic axes, and cosines between walls, the longest waves first.

    Attributes:
        shape: the modes along each axis.
        fine_shape: the points along each axis of the grid on which products are taken.
    """

    def __init__(self, grid: Grid, config: EquationCoreConfig) -> None:
        super().__init__()
        self.grid, self.axes = grid, [_Axis(grid, axis, config) for axis in range(grid.ndim)]
        self.owned = nn.ModuleList(self.axes)
        self.shape = tuple(axis.modes for axis in self.axes)
        self._seen = tuple(axis.seen_modes for axis in self.axes)
        self.fine_shape = tuple(axis.points for axis in self.axes)

    def _matrices(self, name: str, odd_axes: tuple[int, ...]) -> list[Tensor]:
        return [getattr(axis, f"{name}{int(index in odd_axes)}") for index, axis in enumerate(self.axes)]

    def synthesise(self, modes: Tensor, odd_axes: tuple[int, ...] = ()) -> Tensor:
        """Values on the fine grid. Along `odd_axes` they are slopes, divided by the wavenumber."""
        matrices = self._matrices("synthesis", odd_axes)
        return along_axes(modes if self._seen == self.shape else leading(modes, self._seen), matrices)

    def analyse(self, values: Tensor, odd_axes: tuple[int, ...] = (), first: tuple[int, ...] = ()) -> Tensor:
        """The reverse, perhaps for only the `first` modes along each axis."""
        matrices = self._matrices("analysis", odd_axes)
        return along_axes(
            values, [m[:n] for m, n in zip(matrices, first, strict=True)] if first else matrices
        )

    def from_frame(self, frames: Tensor) -> Tensor:
        """(..., *grid) to (..., *shape)."""
        return along_axes(frames, [axis.from_frame for axis in self.axes])

    def to_frame(self, modes: Tensor) -> Tensor:
        """(..., *shape) to (..., *grid)."""
        return along_axes(modes, [axis.to_frame for axis in self.axes])
