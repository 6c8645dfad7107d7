"""The default recipe's teaching: ever longer unrolls along streams, with SOAP."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..config import NetworkConfig
from ..devices import fast_at_bfloat16
from ..settings import TrainSettings
from ..stepper.learned import Residual
from ..stepper.stepper import Stepper
from ..training_data import TrainingData
from .curriculum import choose_curriculum
from .model_selection import design
from .recipe import Recipe
from .sampler import Sampler
from .soap import Soap

LEARNING_RATE, TUNED_SIZE = 8e-3, 32_000  # parameters
WARMUP_STEPS = 30
BATCH, GPU_BATCH = 4, 16
CARRY_ON_A_CORE = 0.8  # the chance that a stream goes on from its own prediction
LARGEST_NOISE = 0.15  # of a typical increment
ABRUPT = 2  # times a typical increment: a larger one counts by its relative error
LARGEST_WHOLE_SIDE = 128  # a larger grid trains on crops
CROP_SIDE = 96


def crop_of(grid: tuple[int, ...], plan: NetworkConfig) -> tuple[int, int]:
    """Only a purely local model can learn from part of the grid."""
    local = plan.is_local and plan.scaling == "fixed" and not plan.potential
    x, y = (CROP_SIDE if local and side > LARGEST_WHOLE_SIDE else side for side in grid)
    return x, y


class DefaultRecipe(Recipe):
    clip = 1.0
    may_fall_back = True
    design = staticmethod(design)

    def __init__(self, stepper: Stepper, data: TrainingData, settings: TrainSettings) -> None:
        super().__init__(stepper, data, settings)
        self.batch = settings.batch or (GPU_BATCH if data.device.type == "cuda" else BATCH)
        # Larger networks need smaller steps, and so does a correction that a core will integrate.
        size = sum(parameter.numel() for parameter in stepper.parameters())
        self.peak = LEARNING_RATE * min(1, (size / TUNED_SIZE) ** -0.35) * (0.4 if stepper.core else 1)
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
        self.curriculum = choose_curriculum(self.stepper.core is not None, progress, errors)
        rough = progress < self.curriculum.full_precision_from
        self.learned.half_precision = rough and fast_at_bfloat16(self.data.device)
        unroll = self.curriculum.unroll(progress)
        carry = CARRY_ON_A_CORE if self.stepper.core else 0.0
        if "unrolling" in self.settings.without:
            unroll, carry = 1, 0.0
        self.noisy = not self.stepper.core and "noise" not in self.settings.without
        self.recent_errors = torch.zeros(len(rows), device=self.data.device)
        crop = crop_of(self.data.problem.grid, self.learned.config)
        self.streams = Sampler(self.data, self.stepper, rows, seed, unroll, carry, crop)

    def learning_rate(self, progress: float, step: int) -> float:
        peak = self.settings.learning_rate or self.peak
        return peak * min(1, (step + 1) / WARMUP_STEPS) * self.curriculum.rate(progress)

    def forward(self) -> Tensor:
        history, future, memory, inputs, mean_pattern, inside = self.streams.draw()
        scale = self.learned.output_scale
        unit = self.stepper.scaling.std * scale.clamp_min(1e-3 * scale.max() + 1e-12)
        if self.noisy:
            # Noise as large as the model's own errors teaches it to damp them.
            amplitude = self.recent_errors.clamp_max(LARGEST_NOISE).view(-1, 1, 1, 1, 1)
            history = history + amplitude * unit * self.streams.noise(history.shape[2:])
        weights: Tensor | float = 1.0
        if self.learned.memory_kernel:
            # A made-up initial condition relaxes far faster than all that follows, and must not drown it.
            change = ((future[:, 0] - history[:, -1]) / unit).square().mean((1, 2, 3)).sqrt()
            weights = ABRUPT / change.clamp_min(ABRUPT)
        squares = []
        for truth in future.unbind(1):
            history, memory, _ = self.stepper(history, memory, inputs, mean_pattern)
            if inside is not None:
                history = torch.cat([history[:, :-1], truth.lerp(history[:, -1], inside)[:, None]], 1)
            squares.append(((history[:, -1] - truth) / unit).square().mean((1, 2, 3)))
        self.streams.advance(history, memory)
        self.recent_errors = squares[0].detach().sqrt()
        # The root keeps a few hard samples from drowning the rest, and is what the score takes too.
        return ((torch.stack(squares) + 1e-8).sqrt() * weights).mean()
