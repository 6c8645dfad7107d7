"""A memory that stands in for fields that are not observed.

A hidden field that relaxes, diffuses and is driven by an observed one is a linear functional of the observed
one's past. A memory kernel gives that functional: the sum of earlier frames, each decayed and diffused by its
age. Being a sum, it smooths the model's own errors, where differences of recent frames would amplify
them.
"""

from functools import lru_cache
from math import exp

import numpy as np
import torch
from surrogate_fields.grid import Boundary
from surrogate_fields.problem import Problem
from surrogate_fields.spectral import complex_basis
from torch import Tensor, nn

from ..config import MemoryKernelConfig

# What should only fade is fed this much, so that it becomes neither denormal nor the zero of "not begun".
TRICKLE = 1e-7


@lru_cache(8)
def _blur(side: int, boundary: Boundary, diffusivity: float) -> Tensor:
    """One frame of exact diffusion along an axis, as a symmetric matrix."""
    analysis, synthesis, wavenumbers = complex_basis(side, boundary)
    matrix = ((synthesis * np.exp(-diffusivity * wavenumbers**2)) @ analysis).real
    return torch.tensor(np.where(np.abs(matrix) > 1e-7, matrix, 0), dtype=torch.float32)


class MemoryKernel(nn.Module):
    """Its planes are each field's memory_kernel, then what is left of each one's first frame, and of a 1."""

    along_x: Tensor
    along_y: Tensor
    fed: Tensor

    def __init__(self, problem: Problem, kernel: MemoryKernelConfig) -> None:
        super().__init__()
        self.problem, self.kernel, fields = problem, kernel, len(problem.fields)
        self.shape = (2 * fields + 1, *problem.grid)
        fed = torch.tensor([1 - exp(-kernel.decay)] * fields + [TRICKLE] * (fields + 1))[:, None, None]
        for name, tensor in zip(
            ("along_x", "along_y", "fed"), (*self._ageing(problem.grid), fed), strict=True
        ):
            self.register_buffer(name, tensor.clone(), persistent=False)

    def _ageing(self, grid: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        (dx, dy), boundaries, diffusivity = (
            self.problem.spacing,
            self.problem.boundaries,
            self.kernel.diffusivity,
        )
        along_x = _blur(grid[0], boundaries[0], diffusivity)
        return exp(-self.kernel.decay) * along_x, _blur(grid[1], boundaries[1], diffusivity * (dx / dy) ** 2)

    def after_each(self, frames: Tensor) -> list[Tensor]:
        """The memory after each of the scaled frames (batch, time, field, x, y), when nothing came before."""
        planes = _planes(frames)
        memories = [planes[:, 0]]
        for index in range(1, frames.shape[1]):
            memories.append(self._absorb(memories[-1], planes[:, index]))
        return memories

    def _absorb(self, memory: Tensor, planes: Tensor) -> Tensor:
        along_x, along_y = self.along_x, self.along_y
        if memory.shape[2:] != self.problem.grid:  # a crop, in training
            along_x, along_y = (matrix.to(memory.device) for matrix in self._ageing(memory.shape[2:]))
        return along_x @ memory @ along_y + self.fed * planes

    def forward(self, memory: Tensor, frames: Tensor) -> Tensor:
        """The memory up to the last of the scaled `frames`. Zeros mean that it begins with their first."""
        newest = _planes(frames[:, -1])
        afresh = newest if frames.shape[1] == 1 else self.after_each(frames)[-1]
        begun = memory[:, -1:, :1, :1].sign()
        return begun * self._absorb(memory, newest) + (1 - begun) * afresh


def _planes(frames: Tensor) -> Tensor:
    return torch.cat([frames, frames, torch.ones_like(frames[..., :1, :, :])], -3)
