"""The network, with its input features and the scaling that turns its output into an increment."""

import torch
from torch import Tensor, nn

from ..config import ModelConfig, NetworkConfig
from ..networks import build_network
from ..networks.spec import NetworkSpec, channels_last
from ..scaling import Window
from .memory_kernel import MemoryKernel
from .output_filter import OutputFilter
from .potential import PotentialGradient


class Learned(nn.Module):
    """The trained part of a step. Like a `Core`, it gives the standardised increment and the next memory."""

    memory_shape: tuple[int, ...] | None = None
    half_precision = False  # bfloat16, in training, where the hardware is fast at it

    def __init__(self, model: ModelConfig, config: NetworkConfig, features: int) -> None:
        """The network takes `features` channels, and then the constants and the conditions."""
        super().__init__()
        problem, self.config, self.grid = model.problem, config, model.problem.domain
        inputs, outputs = features + len(problem.constants) + model.conditions, len(problem.fields)
        self.spec = NetworkSpec(inputs, outputs, problem.grid, problem.boundaries, config.size, config.width)
        self.network = build_network(config.model, self.spec)

    def _input_channels(self, window: Window) -> list[Tensor]:
        channels = [] if window.constants is None else [window.constants]
        if window.conditions is not None:
            channels.append(self.grid.uniform(window.conditions).expand(-1, -1, *window.history.shape[3:]))
        return channels

    def _output(self, channels: list[Tensor]) -> Tensor:
        if not (self.training and self.half_precision):
            return self.network(torch.cat(channels, 1)).contiguous()  # type: ignore[no-any-return]
        inputs = torch.cat(channels, 1).to(torch.bfloat16, memory_format=channels_last(self.spec))
        with torch.autocast(inputs.device.type, torch.bfloat16):
            output: Tensor = self.network(inputs)
        return output.to(torch.float32, memory_format=torch.contiguous_format)


class Residual(Learned):
    """The default recipe's: whitened input features, and an output scaled to the residual's RMS."""

    whitening: Tensor
    output_scale: Tensor
    mean_pattern: Tensor

    def __init__(self, model: ModelConfig, config: NetworkConfig) -> None:
        grid, fields = model.problem.domain, len(model.problem.fields)
        kernel = MemoryKernel(grid, fields, config.memory_kernel) if config.memory_kernel else None
        whitened = (model.history + config.core_change + grid.ndim * config.potential) * fields + (
            kernel.shape[0] if kernel else 0
        )
        super().__init__(model, config, whitened + fields * config.mean_pattern)
        self.memory_kernel, self.memory_shape = kernel, kernel.shape if kernel else None
        self.potential = PotentialGradient(grid) if config.potential else None
        self.output_filter = OutputFilter(grid, fields) if config.core_change else None
        self.register_buffer("whitening", torch.eye(whitened))
        self.register_buffer("output_scale", torch.ones(grid.field_shape(fields)))
        self.register_buffer("mean_pattern", torch.zeros(1, fields * config.mean_pattern, *grid.shape))

    def features(
        self, window: Window, memory: Tensor | None, change: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """What is whitened, as (batch, channel, *grid), and the amplitude that it was divided by, if any."""
        differences, amplitude = window.differences, None
        if self.config.scaling == "amplitude":
            differences = differences - self.grid.mean(differences, keepdims=True)
            amplitude = (differences[:, -1].square().mean((1, *self.grid.axes), keepdim=True) + 1e-20).sqrt()
            differences = differences / amplitude[:, None]
        features = [differences.flatten(1, 2)]
        features += [change] if self.config.core_change and change is not None else []
        features += [self.potential(differences[:, -1])] if self.potential else []
        features += [memory] if self.memory_kernel and memory is not None else []  # or it is the core's
        return torch.cat(features, 1), amplitude

    def forward(
        self, window: Window, memory: Tensor | None, mean_pattern: Tensor | None, change: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        memory = self.memory_kernel(memory, window.frames) if self.memory_kernel else memory
        features, amplitude = self.features(window, memory, change)
        channels = [self._whitened(features), *self._input_channels(window)]
        if self.config.mean_pattern:
            unmoved = self.mean_pattern.expand(features.shape[0], *self.mean_pattern.shape[1:])
            channels.append(unmoved if mean_pattern is None else mean_pattern)
        scale = self.output_scale if amplitude is None else self.output_scale * amplitude
        output = self._output(channels)
        return (self.output_filter(output) if self.output_filter else output) * scale, memory

    def _whitened(self, features: Tensor) -> Tensor:
        # On CUDA, torch gives an outer product to Triton, which needs a compiler.
        if len(self.whitening) == 1:
            return features * self.whitening
        return (self.whitening @ features.flatten(2)).view_as(features)


class RangeScaled(Learned):
    """The paper's: frames scaled to [-1, 1] in, the increment out.

    The memory holds each field's middle and half range. Zeros mean "take them from this window", which is all
    that a deployed model can do; the paper takes them from the whole simulation.
    """

    std: Tensor

    def __init__(self, model: ModelConfig, config: NetworkConfig) -> None:
        fields = len(model.problem.fields)
        super().__init__(model, config, model.history * fields)
        self.memory_shape = (2, *self.grid.field_shape(fields))
        self.register_buffer("std", torch.ones(self.grid.field_shape(fields)))

    def range_of(self, frames: Tensor) -> Tensor:
        """The memory that scales (batch, time, field, *grid) to [-1, 1]."""
        axes = (1, *self.grid.axes)
        high, low = frames.amax(axes, keepdim=True), frames.amin(axes, keepdim=True)
        return torch.cat([(high + low) / 2, torch.where(high > low, (high - low) / 2, self.std)], 1)

    def forward(
        self, window: Window, memory: Tensor, mean_pattern: None, change: None
    ) -> tuple[Tensor, Tensor]:
        memory = torch.where(memory[:, 1:] > 0, memory, self.range_of(window.history))
        scaled = (window.history - memory[:, :1]) / memory[:, 1:]
        output = self._output([scaled.flatten(1, 2), *self._input_channels(window)])
        return output * (memory[:, 1] / self.std), memory
