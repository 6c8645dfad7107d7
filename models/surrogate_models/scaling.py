"""From physical units to numbers of order one."""

from typing import NamedTuple

import torch
from surrogate_fields.grid import Grid
from surrogate_fields.inputs import Inputs
from torch import Tensor, nn

from .config import ModelConfig


class Window(NamedTuple):
    """What the parts of a stepper are given.

    Attributes:
        history: (batch, L, field, *grid), in physical units.
        frames: the same, standardised.
        differences: the lagged differences, also standardised: each frame less the next, then the last frame.
        conditions: (batch, condition), from about -1 to 1: the parameters, then relative growth rates.
        constants: (batch, constant, *grid), standardised.
    """

    history: Tensor
    frames: Tensor
    differences: Tensor
    conditions: Tensor | None
    constants: Tensor | None


def mean_slope(history: Tensor, grid: Grid) -> Tensor:
    """How much each field's mean grows a frame, as (batch, field). Subtracting first keeps the digits."""
    return grid.mean(history[:, -1] - history[:, 0]) / (history.shape[1] - 1)


class Scaling(nn.Module):
    """Standardises frames and inputs by the training data's means (`centre`) and standard deviations."""

    centre: Tensor
    std: Tensor
    constant_centre: Tensor
    constant_std: Tensor
    condition_centre: Tensor
    condition_std: Tensor
    growth_limits: Tensor  # the rates over which a scheduled core is made stable

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.growing, self.grid = config.growing, config.problem.domain
        shapes = {
            "": self.grid.field_shape(len(config.problem.fields)),
            "constant_": self.grid.field_shape(len(config.problem.constants)),
            "condition_": (config.conditions,),
        }
        for prefix, shape in shapes.items():
            self.register_buffer(f"{prefix}centre", torch.zeros(shape))
            self.register_buffer(f"{prefix}std", torch.ones(shape))
        self.register_buffer("growth_limits", torch.tensor([[-1.0], [1.0]]).repeat(1, len(self.growing)))

    def forward(self, history: Tensor, inputs: Inputs[Tensor]) -> Window:
        frames = differences = self.scaled(history)
        if history.shape[1] > 1:
            # Differences of neighbouring frames are nearly exact in float32, whatever the field's offset.
            differences = torch.cat(
                [(history[:, :-1] - history[:, 1:]) * self.std.reciprocal(), frames[:, -1:]], 1
            )
        conditions = self.conditions(history, inputs.parameters)
        if conditions is not None:
            conditions = (conditions - self.condition_centre) / self.condition_std
        if (constants := inputs.constants) is not None:
            constants = (constants - self.constant_centre) / self.constant_std
        return Window(history, frames, differences, conditions, constants)

    def scaled(self, frames: Tensor) -> Tensor:
        """Physical (..., field, *grid), standardised."""
        return (frames - self.centre) * self.std.reciprocal()

    def conditions(self, history: Tensor, parameters: Tensor | None) -> Tensor | None:
        """The parameters and the relative growth rates, as (batch, condition), before they are scaled."""
        if not self.growing:
            return parameters
        slope, mean = mean_slope(history, self.grid), self.grid.mean(history[:, -1])
        growth = slope / torch.where(mean == 0, 1.0, mean)
        if len(self.growing) < history.shape[2]:
            growth = growth[:, self.growing]
        growth = growth.clamp(-1, 1)  # the ratio has no meaning where a mean passes through zero
        return growth if parameters is None else torch.cat([parameters, growth], 1)
