"""The gradient of each field's inverse Laplacian: a vorticity's velocity, or a charge's force."""

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.grid import Grid
from surrogate_fields.spectral import complex_basis, inverse_laplacian, real_basis
from torch import Tensor, nn

from ..transforms import AxisMatrices


def _derivative(side: int) -> Array:
    """The spectral derivative along a periodic axis, as a matrix."""
    analysis, synthesis, wavenumbers = complex_basis(side, "periodic")
    matrix: Array = ((synthesis * 1j * wavenumbers) @ analysis).real
    return matrix


class PotentialGradient(nn.Module):
    """(batch, field, *grid) to (batch, field * axis, *grid), on a periodic grid.

    It is an input feature, since no convolution reaches that far.
    """

    symbol: Tensor

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        bases, wavenumbers = zip(*map(real_basis, grid.shape, grid.boundaries), strict=True)
        aspects = [grid.spacing[0] / step for step in grid.spacing]
        symbol = grid.cells * inverse_laplacian([k * a for k, a in zip(wavenumbers, aspects, strict=True)])
        self.register_buffer("symbol", torch.from_numpy(symbol.astype(np.float32)), persistent=False)
        self.analysis, self.gradient = AxisMatrices(bases), nn.ModuleList()
        for axis, side in enumerate(grid.shape):
            synthesis = [basis.T for basis in bases]
            synthesis[axis] = aspects[axis] * _derivative(side) @ synthesis[axis]
            self.gradient.append(AxisMatrices(synthesis))

    def forward(self, fields: Tensor) -> Tensor:
        potential = self.analysis(fields) * self.symbol
        return torch.stack([component(potential) for component in self.gradient], 2).flatten(1, 2)
