"""The linear core: each mode's increment is a weighted sum of that mode in the window."""

import torch
from torch import Tensor

from ..config import LinearCoreConfig, ModelConfig
from ..scaling import Window
from ..transforms import Modes
from .core import Core


def powers(conditions: Tensor, degree: int) -> Tensor:
    """(batch, condition) to (batch, degree * condition): all first powers, then all second ones."""
    terms = [conditions]
    for _ in range(degree - 1):
        terms.append(terms[-1] * conditions)
    return torch.cat(terms, 1)


class LinearCore(Core):
    """Exact for any linear equation with constant coefficients, given enough frames.

    Attributes:
        weights: (term, lag and input field, output field, 2, 1, *modes). Term 0 is constant, and the others
            go with the `powers` of the conditions.
    """

    weights: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        assert isinstance(config.core, LinearCoreConfig)
        self.degree = degree = config.core.degree
        self.modes = Modes(config.problem.domain)
        fields, terms = len(config.problem.fields), 1 + degree * config.conditions
        shape = (terms, config.history * fields, fields, 2, 1, *self.modes.shape)
        self.register_buffer("weights", torch.zeros(shape))

    def forward(self, window: Window, memory: Tensor | None) -> tuple[Tensor, Tensor | None]:
        weights = self.weights[0]
        if self.degree and window.conditions is not None:
            terms = powers(window.conditions, self.degree)
            weights = torch.addmm(weights.flatten(), terms, self.weights[1:].flatten(1)).view(
                -1, *weights.shape
            )
        modes = self.modes.analyse(window.differences.flatten(1, 2))
        return self.modes.synthesise((modes[:, :, None, None] * weights).sum(1)), memory
