"""The one module that training unrolls, evaluation rolls out and export writes."""

from typing import NamedTuple

import torch
from surrogate_fields.inputs import NO_INPUTS, Inputs
from torch import Tensor, nn

from ..config import ModelConfig
from ..cores import CORES
from ..scaling import Scaling
from .constraints import Constraints
from .learned import Learned, RangeScaled, Residual


class Step(NamedTuple):
    """What a stepper gives."""

    next_history: Tensor  # (batch, L, field, *grid); its last frame is the new one
    next_memory: Tensor | None
    correction: Tensor  # (batch, field): how far the constraints moved the new frame, in physical units


class Stepper(nn.Module):
    """Maps a window of frames to the next window, in physical units. With no parts it is persistence."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.problem, self.history, self.laws = config.problem, config.history, config.laws
        self.scaling = Scaling(config)
        self.core = CORES[type(config.core)](config) if config.core else None
        self.learned: Learned | None = None
        if plan := config.network:
            self.learned = (RangeScaled if plan.scaling == "range" else Residual)(config, plan)
        self.constraints = Constraints(config)

    @property
    def memory_shape(self) -> tuple[int, ...] | None:
        """Of the state that is carried between steps, for one simulation. At most one part has any."""
        return next((p.memory_shape for p in (self.core, self.learned) if p and p.memory_shape), None)

    @property
    def device(self) -> torch.device:
        return self.scaling.centre.device

    @torch.no_grad()
    def primed(self, given: Tensor, inputs: Inputs[Tensor]) -> Tensor:
        """The core's memory for the last window of (batch, time, field, *grid), from the frames before it."""
        assert self.core is not None and self.core.memory_shape is not None
        memory = given.new_zeros(len(given), *self.core.memory_shape)
        for start in range(given.shape[1] - self.history):
            memory = self.core(self.scaling(given[:, start : start + self.history], inputs), memory)[1]
        return memory

    def forward(
        self,
        history: Tensor,
        memory: Tensor | None = None,
        inputs: Inputs[Tensor] = NO_INPUTS,
        mean_pattern: Tensor | None = None,
    ) -> Step:
        """One step.

        Args:
            history: (batch, L, field, *grid), oldest first.
            memory: (batch, *memory_shape), zeros at the start; None if `memory_shape` is.
            inputs: with the batch axis in front.
            mean_pattern: (batch, field, *grid), where training has moved or cropped the frames.
        """
        window = self.scaling(history, inputs)
        increment, memory = self.core(window, memory) if self.core else (None, memory)
        if self.learned:
            learned, memory = self.learned(window, memory, mean_pattern, increment)
            increment = learned if increment is None else increment + learned
        increment = torch.zeros_like(history[:, -1]) if increment is None else increment * self.scaling.std
        frame, correction = self.constraints(history, increment, history.shape[3:] == self.problem.grid)
        following = frame[:, None] if self.history == 1 else torch.cat([history[:, 1:], frame[:, None]], 1)
        return Step(following, memory, correction)
