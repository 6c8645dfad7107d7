"""The gradient of each field's inverse Laplacian: a vorticity's velocity, or a charge's force."""

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.problem import Problem
from surrogate_fields.spectral import complex_basis, real_basis
from torch import Tensor, nn


def _slope(side: int) -> Array:
    """The spectral derivative along a periodic axis, as a matrix."""
    analysis, synthesis, wavenumbers = complex_basis(side, "periodic")
    matrix: Array = ((synthesis * 1j * wavenumbers) @ analysis).real
    return matrix


class PotentialGradient(nn.Module):
    """(batch, field, x, y) to (batch, 2 * field, x, y), periodic. No convolution reaches that far.

    Real waves diagonalise the Laplacian, at a third of the cost of complex ones.
    """

    along_x: Tensor
    along_y: Tensor
    symbol: Tensor
    back_x: Tensor
    back_y: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        (along_x, kx), (along_y, ky) = map(real_basis, problem.grid, problem.boundaries)
        (width, height), aspect = problem.grid, problem.spacing[0] / problem.spacing[1]
        squared = kx[:, None] ** 2 + (ky * aspect) ** 2
        squared[0, 0] = np.inf
        for name, values in {
            "along_x": along_x,
            "along_y": along_y.T,
            "symbol": width * height / squared,
            "back_x": np.stack([_slope(width) @ along_x.T, along_x.T]),
            "back_y": np.stack([along_y, aspect * along_y @ _slope(height).T]),
        }.items():
            self.register_buffer(
                name, torch.tensor(values, dtype=torch.float32).contiguous(), persistent=False
            )

    def forward(self, fields: Tensor) -> Tensor:
        potential = self.along_x @ fields @ self.along_y * self.symbol
        return (self.back_x @ potential[:, :, None] @ self.back_y).flatten(1, 2)
