"""The gradient of each field's inverse Laplacian: a vorticity's velocity, or a charge's force."""

import numpy as np
import torch
from surrogate_fields.problem import Problem
from torch import Tensor, nn

from .modes import Modes, multiplier


class PotentialGradient(nn.Module):
    """(batch, field, x, y) to (batch, 2 * field, x, y), periodic. No convolution reaches that far."""

    symbol: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.modes = Modes(problem)
        aspect = problem.spacing[0] / problem.spacing[1]
        k = np.stack(np.meshgrid(self.modes.kx, self.modes.ky * aspect, indexing="ij"))
        squared = (k**2).sum(0)
        squared[0, 0] = np.inf
        self.register_buffer("symbol", multiplier(torch.tensor(1j * k / squared)), persistent=False)

    def forward(self, fields: Tensor) -> Tensor:
        return self.modes.synthesise(self.modes.analyse(fields)[:, :, None, None] * self.symbol).flatten(1, 2)
