"""A memory kernel that stands in for fields that are not observed.

A hidden field h with ∂h/∂t = −γh + D∇²h + u is a linear functional of the observed field u's past: the sum of
earlier frames, each decayed and diffused by its age (the memory term of the Mori–Zwanzig formalism). A sum
smooths the model's own errors, where differences of recent frames would amplify them.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import exp

import numpy as np
import torch
from surrogate_fields.grid import Grid
from surrogate_fields.spectral import complex_basis
from torch import Tensor, nn

from ..config import MemoryKernelConfig
from ..transforms import AxisMatrices

# The source of a channel that should only decay. It keeps it from denormals, and from the 0 of "not begun".
LEAST_SOURCE = 1e-7


def _propagator(grid: Grid, config: MemoryKernelConfig) -> AxisMatrices:
    """One frame of exact decay and diffusion."""
    matrices = []
    for side, boundary, step in zip(grid.shape, grid.boundaries, grid.spacing, strict=True):
        analysis, synthesis, wavenumbers = complex_basis(side, boundary)
        diffusivity = config.diffusivity * (grid.spacing[0] / step) ** 2
        matrix = ((synthesis * np.exp(-diffusivity * wavenumbers**2)) @ analysis).real
        matrices.append(np.where(np.abs(matrix) > 1e-7, matrix, 0).astype(np.float32))
    return AxisMatrices([exp(-config.decay) * matrices[0], *matrices[1:]])


@lru_cache(1)
def _crop_propagator(grid: Grid, config: MemoryKernelConfig, device: torch.device) -> AxisMatrices:
    return _propagator(grid, config).to(device)


class MemoryKernel(nn.Module):
    """The channels are each field's weighted past, then what is left of its first frame, and of a 1."""

    sources: Tensor

    def __init__(self, grid: Grid, fields: int, config: MemoryKernelConfig) -> None:
        super().__init__()
        self.grid, self.config, self.shape = grid, config, (2 * fields + 1, *grid.shape)
        self.propagator = _propagator(grid, config)
        sources = torch.tensor([1 - exp(-config.decay)] * fields + [LEAST_SOURCE] * (fields + 1))
        self.register_buffer("sources", grid.uniform(sources), persistent=False)

    def after_each(self, frames: Tensor) -> Iterator[Tensor]:
        """The memory after each standardised frame (batch, time, field, *grid), when nothing came before."""
        memory = _channels(frames[:, 0])
        yield memory
        for index in range(1, frames.shape[1]):
            memory = self._advance(memory, _channels(frames[:, index]))
            yield memory

    def after(self, frames: Tensor) -> Tensor:
        """The last of `after_each`."""
        return deque(self.after_each(frames), maxlen=1)[0]

    def _advance(self, memory: Tensor, channels: Tensor) -> Tensor:
        propagator = self.propagator
        if memory.shape[2:] != self.grid.shape:  # a crop, in training
            propagator = _crop_propagator(
                replace(self.grid, shape=memory.shape[2:]), self.config, memory.device
            )
        aged: Tensor = propagator(memory)
        return aged + self.sources * channels

    def forward(self, memory: Tensor, frames: Tensor) -> Tensor:
        """The memory up to the last of the standardised `frames`. From zeros, it begins with their first."""
        newest = _channels(frames[:, -1])
        afresh = newest if frames.shape[1] == 1 else self.after(frames)
        begun = memory[:, -1:][self.grid.index(slice(1))].sign()
        return begun * self._advance(memory, newest) + (1 - begun) * afresh


def _channels(frame: Tensor) -> Tensor:
    return torch.cat([frame, frame, torch.ones_like(frame[:, :1])], 1)
