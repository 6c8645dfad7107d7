"""Fourier modes as matrix products, which every ONNX provider runs fast. Across walls they are cosines."""

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.problem import Problem
from surrogate_fields.spectral import complex_basis
from surrogate_fields.spectral import real_basis as real_waves
from torch import Tensor, nn


def _tensor(array: Array) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32)


class Modes(nn.Module):
    """Modes are (..., 2, kx, ky): real parts, then imaginary ones."""

    along_y: Tensor
    along_x: Tensor
    back_x: Tensor
    back_y: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        fx, gx, self.kx = complex_basis(problem.grid[0], problem.boundaries[0])
        fy, gy, self.ky = complex_basis(problem.grid[1], problem.boundaries[1], half=True)
        self.shape = (len(self.kx), len(self.ky))
        # Rows alternate real and imaginary parts between the two products, so a reshape joins them.
        along_x = np.stack([np.vstack([fx.real, fx.imag]), np.vstack([-fx.imag, fx.real])], -1)
        # Synthesis takes modes times real weights, and modes times imaginary weights, and sums the two.
        back_x = np.stack(
            [
                np.hstack([gx.real, -gx.imag, -gx.imag, -gx.real]),
                np.hstack([gx.imag, gx.real, gx.real, -gx.imag]),
            ],
            1,
        )
        matrices = {
            "along_y": np.vstack([fy.real, fy.imag]).T,
            "along_x": along_x.reshape(2 * len(fx), -1),
            "back_x": back_x.reshape(2 * len(gx), -1),
            "back_y": np.vstack([gy.real.T, -gy.imag.T]),
        }
        for name, matrix in matrices.items():
            self.register_buffer(name, _tensor(matrix), persistent=False)

    def analyse(self, fields: Tensor) -> Tensor:
        lead = fields.shape[:-2]
        rows = (fields @ self.along_y).reshape(-1, 2 * fields.shape[-2], self.shape[1])
        return (self.along_x @ rows).reshape(*lead, 2, *self.shape)

    def synthesise(self, products: Tensor) -> Tensor:
        """Fields from (..., 2, 2, kx, ky): modes times a multiplier's real part, and its imaginary part."""
        lead = products.shape[:-4]
        rows = self.back_x @ products.reshape(-1, 4 * self.shape[0], self.shape[1])
        return rows.reshape(*lead, -1, 2 * self.shape[1]) @ self.back_y


def multiplier(symbol: Tensor) -> Tensor:
    """A complex (..., kx, ky) as the (..., 2, 1, kx, ky) that modes are multiplied by."""
    return torch.stack([symbol.real, symbol.imag], -3).unsqueeze(-3).float()


__all__ = ["Modes", "multiplier", "real_waves"]
