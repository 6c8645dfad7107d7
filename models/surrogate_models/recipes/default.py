"""The default recipe's training: a curriculum of ever longer unrolls, with SOAP."""

import math
from collections.abc import Sequence

import torch
from surrogate_fields.grid import Grid
from torch import Tensor

from ..config import NetworkConfig
from ..devices import fast_at_bfloat16
from ..settings import TrainSettings
from ..stepper.learned import Residual
from ..stepper.stepper import Stepper
from ..training_data import TrainingData
from .curriculum import choose_curriculum
from .model_selection import candidates, describe
from .recipe import Recipe
from .sampler import Sampler
from .soap import Soap

LEARNING_RATE, TUNED_SIZE = 8e-3, 32_000  # parameters
WARMUP_STEPS = 30
# By the number of axes: samples an update on a CPU, the longest side that is not cropped, and a crop's side.
BATCHES = {1: 16, 2: 4, 3: 2}  # torch differentiates a single 3D sample far more slowly than two
LARGEST_WHOLE_SIDES = {1: 2048, 2: 128, 3: 64}
CROP_SIDES = {1: 2048, 2: 96, 3: 40}
GPU_BATCH_FACTOR = 4
MOST_UNROLLED_CELLS = 2**23  # on a CPU, over a batch and its steps: about 10 GB of activations
LARGEST_NOISE = 0.15  # of a typical increment
ABRUPT = 2  # times a typical increment: a larger one counts by its relative error


def crop_of(grid: Grid, network: NetworkConfig) -> tuple[int, ...]:
    """The sides of a training sample. Only a purely local model can learn from part of the grid."""
    local = network.is_local and network.scaling == "fixed" and not network.potential
    largest, cropped = LARGEST_WHOLE_SIDES[grid.ndim], CROP_SIDES[grid.ndim]
    return tuple(cropped if local and side > largest else side for side in grid.shape)


class DefaultRecipe(Recipe):
    """docs/method.md describes it."""

    clip = 1.0
    may_fall_back = True
    candidates, describe = staticmethod(candidates), staticmethod(describe)

    def __init__(self, stepper: Stepper, data: TrainingData, settings: TrainSettings) -> None:
        super().__init__(stepper, data, settings)
        grid, self.on_gpu = data.problem.domain, data.device.type == "cuda"
        batch = max(2, BATCHES[grid.ndim] // 2) if stepper.config.has_equation else BATCHES[grid.ndim]
        self.batch = settings.batch or batch * (GPU_BATCH_FACTOR if self.on_gpu else 1)
        self.crop = grid.shape if stepper.core else crop_of(grid, self.learned.config)
        # Larger networks need smaller steps, and so does a correction that a core will integrate.
        size = sum(parameter.numel() for parameter in stepper.parameters())
        self.peak = (
            LEARNING_RATE
            * min(1, (size / TUNED_SIZE) ** -0.35)
            * (0.4 if stepper.core and not stepper.config.has_equation else 1)
        )
        self.skips_blow_ups = stepper.config.has_equation
        optimizer = torch.optim.Adam if "soap" in settings.without else Soap
        self.optimizer = optimizer(stepper.parameters(), lr=LEARNING_RATE, betas=(0.95, 0.99))

    @property
    def learned(self) -> Residual:
        assert isinstance(self.stepper.learned, Residual)
        return self.stepper.learned

    def begin_round(
        self, progress: float, seed: Sequence[int], rows: range, losses: Sequence[tuple[float, float]] = ()
    ) -> None:
        increment = float(self.learned.output_scale.mean())
        errors = [(reached, loss * increment) for reached, loss in losses]
        self.curriculum = choose_curriculum(self.stepper.config, progress, errors)
        early = progress < self.curriculum.full_precision_from
        self.learned.half_precision = early and fast_at_bfloat16(self.data.device)
        unroll = self.curriculum.unroll(progress)
        carry = self.curriculum.carry
        if "unrolling" in self.settings.without:
            unroll, carry = 1, 0.0
        self.noisy = not self.stepper.core and "noise" not in self.settings.without
        self.recent_errors = torch.zeros(len(rows), device=self.data.device)
        if not self.on_gpu:  # on a GPU, running out of memory is caught, and the batch halved
            unroll = min(unroll, max(1, MOST_UNROLLED_CELLS // (len(rows) * math.prod(self.crop))))
        self.sampler = Sampler(self.data, self.stepper, rows, seed, unroll, carry, self.crop)

    def learning_rate(self, progress: float, step: int) -> float:
        peak = self.settings.learning_rate or self.peak
        return peak * min(1, (step + 1) / WARMUP_STEPS) * self.curriculum.rate(progress)

    def forward(self) -> Tensor:
        history, future, memory, inputs, mean_pattern, inside = self.sampler.draw()
        scale = self.learned.output_scale
        unit = self.stepper.scaling.std * scale.clamp_min(1e-3 * scale.max() + 1e-12)
        if self.noisy:
            # Noise as large as the model's own errors teaches it to damp them.
            amplitude = self.recent_errors.clamp_max(LARGEST_NOISE).view(-1, *[1] * (history.ndim - 1))
            history = history + amplitude * unit * self.sampler.noise(history.shape[2:])
        weights: Tensor | float = 1.0
        if self.learned.memory_kernel:
            # A made-up initial condition relaxes far faster than all that follows, and must not drown it.
            change = ((future[:, 0] - history[:, -1]) / unit).square().flatten(1).mean(1).sqrt()
            weights = ABRUPT / change.clamp_min(ABRUPT)
        squares = []
        for truth in future.unbind(1):
            history, memory, _ = self.stepper(history, memory, inputs, mean_pattern)
            if inside is not None:
                history = torch.cat([history[:, :-1], truth.lerp(history[:, -1], inside)[:, None]], 1)
            error = (history[:, -1] - truth) / unit
            error = self.learned.output_filter.whitened(error) if self.learned.output_filter else error
            squares.append(error.square().flatten(1).mean(1))
        self.sampler.advance(history, memory)
        self.recent_errors = squares[0].detach().sqrt()
        # The root keeps a few hard samples from drowning the rest, and is what the score takes too.
        return ((torch.stack(squares) + 1e-8).sqrt() * weights).mean()
