"""A filter that holds a network's long waves to the size of what is left to learn in them."""

import numpy as np
import torch
from surrogate_fields.grid import Grid
from surrogate_fields.spectral import real_basis, wavenumber_squares
from torch import Tensor, nn

from ..transforms import AxisMatrices

BANDS = 16  # of wavenumber, even in its square root so that long waves are told apart
LEAST_GAIN, MOST_WEIGHT = 0.01, 20


class OutputFilter(nn.Module):
    """An equation is nearly exact on long waves, where errors grow most and a network would add some."""

    gains: Tensor

    def __init__(self, grid: Grid, fields: int) -> None:
        super().__init__()
        bases, wavenumbers = zip(*map(real_basis, grid.shape, grid.boundaries), strict=True)
        self.analysis = AxisMatrices(bases)
        self.synthesis = AxisMatrices([side * basis.T for side, basis in zip(grid.shape, bases, strict=True)])
        roots = wavenumber_squares(wavenumbers) ** 0.25
        self._places = (BANDS - 1) * roots / roots.max()  # of each mode, among the bands
        self.register_buffer("gains", torch.ones(fields, *grid.shape))

    def fit(self, residuals: Tensor) -> None:
        """From (sample, field, *grid). The gains only rise, and have no steps for the network to undo."""
        bands = self._places.round().astype(int).ravel()
        for gains, power in zip(self.gains, self.analysis(residuals).square().mean(0).numpy(), strict=True):
            means = np.bincount(bands, power.ravel()) / np.bincount(bands).clip(1)
            rising = np.maximum.accumulate(np.sqrt(means / (power.mean() + 1e-30))).clip(LEAST_GAIN, 1)
            gains[:] = torch.from_numpy(np.interp(self._places, np.arange(BANDS), rising))

    def forward(self, values: Tensor) -> Tensor:
        return self._filtered(values, self.gains)

    def whitened(self, errors: Tensor) -> Tensor:
        """With each wavenumber in units of what the equation leaves there, for the loss."""
        return self._filtered(errors, self.gains.reciprocal().clamp_max(MOST_WEIGHT))

    def _filtered(self, values: Tensor, gains: Tensor) -> Tensor:
        filtered: Tensor = self.synthesis(self.analysis(values) * gains)
        return filtered
