"""The one module that training unrolls, evaluation rolls out and export writes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .blueprint import Blueprint
from .parts.constraints import Constraints
from .parts.core import LinearCore
from .parts.learned import Learned, RangeScaled, Residual
from .parts.scaling import Scaling


class Step(NamedTuple):
    next_history: Tensor  # (batch, L, field, x, y); its last frame is the new one
    next_memory: Tensor | None
    correction: Tensor  # (batch, field): how far the constraints moved the new frame, in physical units


class Stepper(nn.Module):
    """Maps a window of frames to the next window, in physical units. With no parts it is persistence."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.problem, self.history, self.laws = blueprint.problem, blueprint.history, blueprint.laws
        self.scaling = Scaling(blueprint)
        self.core = None if blueprint.core_degree is None else LinearCore(blueprint, blueprint.core_degree)
        self.learned: Learned | None = None
        if plan := blueprint.network:
            self.learned = (RangeScaled if plan.scaling == "range" else Residual)(blueprint, plan)
        self.constraints = Constraints(blueprint)

    @property
    def memory_shape(self) -> tuple[int, ...] | None:
        return self.learned.memory_shape if self.learned else None

    @property
    def device(self) -> torch.device:
        return self.scaling.centre.device

    def forward(
        self,
        history: Tensor,
        memory: Tensor | None = None,
        constants: Tensor | None = None,
        parameters: Tensor | None = None,
        backdrop: Tensor | None = None,
    ) -> Step:
        """Training passes `backdrop` when it has turned or shifted the frames."""
        window = self.scaling(history, constants, parameters)
        increment = self.core(window) if self.core else None
        if self.learned:
            learned, memory = self.learned(window, memory, backdrop)
            increment = learned if increment is None else increment + learned
        increment = torch.zeros_like(history[:, -1]) if increment is None else increment * self.scaling.spread
        frame, correction = self.constraints(history, increment, history.shape[-2:] == self.problem.grid)
        following = frame[:, None] if self.history == 1 else torch.cat([history[:, 1:], frame[:, None]], 1)
        return Step(following, memory, correction)
