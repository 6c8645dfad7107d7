"""A grid's transforms as torch modules. `surrogate_fields.spectral` has their matrices."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.grid import Grid
from surrogate_fields.spectral import along_axes, complex_basis
from torch import Tensor, nn


class AxisMatrices(nn.Module):
    """One fixed matrix (out, in) for each axis. Calling it applies them to (..., *grid)."""

    def __init__(self, matrices: Sequence[Array]) -> None:
        super().__init__()
        for axis, matrix in enumerate(matrices):
            # The last one multiplies from the right, so its transpose is what should be contiguous.
            values = np.array(matrix, np.float32, order="F" if axis == len(matrices) - 1 else "C")
            self.register_buffer(f"axis{axis}", torch.from_numpy(values), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return along_axes(values, list(self.buffers()))


def _real_form(matrix: Array) -> Array:
    """A complex matrix (out, in) as a real one, (out, part, in, part), where a part is real or imaginary."""
    return np.stack([np.stack([matrix.real, -matrix.imag], -1), np.stack([matrix.imag, matrix.real], -1)], 1)


class Modes(nn.Module):
    """The complex transform in real arithmetic, one matrix product for each axis.

    Modes are (..., 2, *shape): real parts, then imaginary ones. The axis of parts moves past one of the
    grid's with each product, so a reshape is all that joins two products.
    """

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid, last = grid, grid.ndim - 1
        bases = [complex_basis(grid.shape[i], grid.boundaries[i], half=i == last) for i in range(grid.ndim)]
        self.shape = tuple(len(wavenumbers) for _, _, wavenumbers in bases)
        analysis = [_real_form(matrix).transpose(1, 0, 2, 3) for matrix, _, _ in bases]
        synthesis = [_real_form(matrix).transpose(0, 1, 3, 2) for _, matrix, _ in bases]
        analysis[-1], synthesis[-1] = analysis[-1][..., :1], synthesis[-1][:, :1]  # fields are real
        # The first product also completes a complex multiplication: (a + ib)(c + id) from ac, bc, ad and bd.
        real, imaginary = np.split(synthesis[0], 2, axis=2)
        synthesis[0] = np.concatenate([real, imaginary, imaginary, -real], 2)
        self.analysis, self.synthesis = (
            AxisMatrices([m.reshape(m.shape[0] * m.shape[1], -1) for m in matrices])
            for matrices in (analysis, synthesis)
        )

    def analyse(self, fields: Tensor) -> Tensor:
        """Fields (..., *grid) to their modes (..., 2, *shape)."""
        *others, last = self.analysis.buffers()
        modes, done = fields @ last.T, self.shape[-1]
        for matrix in reversed(others):
            modes = matrix @ modes.reshape(-1, matrix.shape[1], done)
            done *= len(matrix) // 2
        return modes.reshape(*fields.shape[: -self.grid.ndim], 2, *self.shape)

    def synthesise(self, products: Tensor) -> Tensor:
        """Fields from (..., 2, 2, *shape): modes times a multiplier's real part, and its imaginary part."""
        *others, last = self.synthesis.buffers()
        lead = products.shape[: -2 - self.grid.ndim]
        for axis, matrix in enumerate(others):
            products = matrix @ products.reshape(-1, matrix.shape[1], math.prod(self.shape[axis + 1 :]))
        return products.reshape(*lead, *self.grid.shape[:-1], last.shape[1]) @ last.T

    def multiplier(self, symbol: Tensor) -> Tensor:
        """A complex (..., *shape) as the real (..., 2, 1, *shape) that modes are multiplied by."""
        parts = -1 - self.grid.ndim
        return torch.stack([symbol.real, symbol.imag], parts).unsqueeze(parts).float()
