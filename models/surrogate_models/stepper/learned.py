"""The network, with what it is shown and how its answer becomes an increment."""

import torch
from torch import Tensor, nn

from ..config import ModelConfig, NetworkConfig
from ..networks import build_network
from ..networks.spec import NetworkSpec
from ..scaling import Window
from .memory_kernel import MemoryKernel
from .potential import PotentialGradient


def _context(window: Window) -> list[Tensor]:
    """Constants and conditions, as planes."""
    planes = [] if window.constants is None else [window.constants]
    if window.conditions is not None:
        planes.append(window.conditions[..., None, None].expand(-1, -1, *window.history.shape[-2:]))
    return planes


class Learned(nn.Module):
    """Gives the scaled increment and the next memory."""

    memory_shape: tuple[int, ...] | None = None
    half_precision = False  # bfloat16, in training, where the hardware is fast at it

    def __init__(self, config: ModelConfig, plan: NetworkConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        problem, self.config = config.problem, plan
        inputs += len(problem.constants) + config.conditions
        self.spec = NetworkSpec(inputs, outputs, problem.grid, problem.boundaries, plan.size, plan.width)
        self.network = build_network(plan.model, self.spec)

    def ask(self, planes: list[Tensor]) -> Tensor:
        if not (self.training and self.half_precision):
            return self.network(torch.cat(planes, 1)).contiguous()  # type: ignore[no-any-return]
        inputs = torch.cat(planes, 1).to(torch.bfloat16, memory_format=torch.channels_last)
        with torch.autocast(inputs.device.type, torch.bfloat16):
            answer: Tensor = self.network(inputs)
        return answer.to(torch.float32, memory_format=torch.contiguous_format)


class Residual(Learned):
    """The default recipe's: whitened inputs, and an answer sized to what is left to learn."""

    whitening: Tensor
    output_scale: Tensor
    mean_pattern: Tensor

    def __init__(self, config: ModelConfig, plan: NetworkConfig) -> None:
        problem, fields = config.problem, len(config.problem.fields)
        memory_kernel = MemoryKernel(problem, plan.memory_kernel) if plan.memory_kernel else None
        seen = (config.history + 2 * plan.potential) * fields + (
            memory_kernel.shape[0] if memory_kernel else 0
        )
        super().__init__(config, plan, seen + fields * plan.mean_pattern, fields)
        self.memory_kernel, self.memory_shape = memory_kernel, memory_kernel.shape if memory_kernel else None
        self.potential = PotentialGradient(problem) if plan.potential else None
        self.register_buffer("whitening", torch.eye(seen))
        self.register_buffer("output_scale", torch.ones(fields, 1, 1))
        self.register_buffer("mean_pattern", torch.zeros(1, fields * plan.mean_pattern, *problem.grid))

    def features(self, window: Window, memory: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """What is whitened, as (batch, channel, x, y), and the amplitude that it was divided by."""
        differences, amplitude = window.differences, None
        if self.config.scaling == "amplitude":
            differences = differences - differences.mean((-2, -1), keepdim=True)
            amplitude = (differences[:, -1].square().mean((1, 2, 3), keepdim=True) + 1e-20).sqrt()
            differences = differences / amplitude[:, None]
        seen = [differences.flatten(1, 2)]
        seen += [self.potential(differences[:, -1])] if self.potential else []
        seen += [] if memory is None else [memory]
        return torch.cat(seen, 1), amplitude

    def forward(
        self, window: Window, memory: Tensor | None, mean_pattern: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        memory = self.memory_kernel(memory, window.frames) if self.memory_kernel else None
        seen, amplitude = self.features(window, memory)
        planes = [self._whitened(seen), *_context(window)]
        if self.config.mean_pattern:
            planes.append(
                self.mean_pattern.expand(seen.shape[0], -1, -1, -1) if mean_pattern is None else mean_pattern
            )
        size = self.output_scale if amplitude is None else self.output_scale * amplitude
        return self.ask(planes) * size, memory

    def _whitened(self, seen: Tensor) -> Tensor:
        # On CUDA, torch gives an outer product to Triton, which needs a compiler.
        if len(self.whitening) == 1:
            return seen * self.whitening
        return (self.whitening @ seen.flatten(2)).view_as(seen)


class RangeScaled(Learned):
    """The paper's: frames scaled to [-1, 1] in, the increment out.

    The memory holds each field's middle and half range. Zeros mean "take them from this window", which is all
    that a deployed model can do; the paper takes them from the whole simulation.
    """

    std: Tensor

    def __init__(self, config: ModelConfig, plan: NetworkConfig) -> None:
        fields = len(config.problem.fields)
        super().__init__(config, plan, config.history * fields, fields)
        self.memory_shape = (2, fields, 1, 1)
        self.register_buffer("std", torch.ones(fields, 1, 1))

    def range_of(self, frames: Tensor) -> Tensor:
        """The memory that scales (batch, time, field, x, y) to [-1, 1]."""
        high, low = frames.amax((1, 3, 4), keepdim=True), frames.amin((1, 3, 4), keepdim=True)
        return torch.cat([(high + low) / 2, torch.where(high > low, (high - low) / 2, self.std)], 1)

    def forward(self, window: Window, memory: Tensor, mean_pattern: None) -> tuple[Tensor, Tensor]:
        memory = torch.where(memory[:, 1:] > 0, memory, self.range_of(window.history))
        scaled = (window.history - memory[:, :1]) / memory[:, 1:]
        return self.ask([scaled.flatten(1, 2), *_context(window)]) * (memory[:, 1] / self.std), memory
