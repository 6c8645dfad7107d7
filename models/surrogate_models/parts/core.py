"""The linear core: each mode's increment is a weighted sum of that mode in the window."""

import torch
from torch import Tensor, nn

from ..blueprint import Blueprint
from .modes import Modes
from .scaling import Window


def powers(conditions: Tensor, degree: int) -> Tensor:
    """(batch, condition) to (batch, degree * condition): all first powers, then all second ones."""
    terms = [conditions]
    for _ in range(degree - 1):
        terms.append(terms[-1] * conditions)
    return torch.cat(terms, 1)


class LinearCore(nn.Module):
    weights: Tensor  # (term, slot, output field, 2, 1, kx, ky); term 0 is the constant one

    def __init__(self, blueprint: Blueprint, degree: int) -> None:
        super().__init__()
        self.degree = degree
        self.modes = Modes(blueprint.problem)
        fields, terms = len(blueprint.problem.fields), 1 + degree * blueprint.conditions
        shape = (terms, blueprint.history * fields, fields, 2, 1, *self.modes.shape)
        self.register_buffer("weights", torch.zeros(shape))

    def forward(self, window: Window) -> Tensor:
        """The scaled increment, (batch, field, x, y)."""
        weights = self.weights[0]
        if self.degree and window.conditions is not None:
            terms = powers(window.conditions, self.degree)
            weights = torch.addmm(weights.flatten(), terms, self.weights[1:].flatten(1)).view(
                -1, *weights.shape
            )
        modes = self.modes.analyse(window.slots.flatten(1, 2))
        return self.modes.synthesise((modes[:, :, None, None] * weights).sum(1))
