"""The default recipe's teaching: ever longer unrolls along streams, with SOAP."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..devices import fast_at_bfloat16
from ..parts.learned import Residual
from ..settings import TrainSettings
from ..stepper import Stepper
from ..training.data import TrainingData
from ..training.soap import Soap
from ..training.streams import Streams
from .default_design import crop_of, design
from .recipe import Recipe

LEARNING_RATE = 3e-3
WARMUP_STEPS = 40
BATCH = 4
# (progress at which it starts, unrolled steps, chance that a stream goes on from its own prediction)
CURRICULUM = ((0.0, 2, 0.0), (0.3, 4, 0.5), (0.7, 8, 0.7))
# A core integrates whatever is added to it, so only long unrolls show what a correction is worth.
CURRICULUM_ON_A_CORE = ((0.0, 16, 0.8), (0.4, 32, 0.8))


class DefaultRecipe(Recipe):
    clip = 1.0
    may_fall_back = True
    design = staticmethod(design)

    def __init__(self, stepper: Stepper, data: TrainingData, settings: TrainSettings) -> None:
        super().__init__(stepper, data, settings)
        assert isinstance(stepper.learned, Residual)
        self.plan, self.answer_scale = stepper.learned.plan, stepper.learned.answer_scale
        stepper.learned.bfloat16 = fast_at_bfloat16(data.device)
        self.batch = settings.batch or (8 * BATCH if data.device.type == "cuda" else BATCH)
        optimizer = torch.optim.Adam if "soap" in settings.without else Soap
        self.optimizer = optimizer(stepper.parameters(), lr=LEARNING_RATE, betas=(0.95, 0.99))

    def begin_round(self, progress: float, seed: Sequence[int], places: range) -> None:
        curriculum = CURRICULUM_ON_A_CORE if self.stepper.core else CURRICULUM
        _, unroll, carry = max(stage for stage in curriculum if stage[0] <= progress)
        if "unrolling" in self.settings.without:
            unroll, carry = 1, 0.0
        crop = crop_of(self.data.problem.grid, self.plan)
        self.streams = Streams(self.data, self.stepper, places, seed, unroll, carry, crop)

    def learning_rate(self, progress: float, step: int) -> float:
        peak = self.settings.learning_rate or LEARNING_RATE * (0.1 if self.plan.size == "paper" else 1)
        return peak * min(1, (step + 1) / WARMUP_STEPS) * min(1, (1 - progress) / 0.8)

    def forward(self) -> Tensor:
        history, future, memory, constants, parameters, backdrop, inside = self.streams.draw()
        unit = self.stepper.scaling.spread * self.answer_scale.clamp_min(
            1e-3 * self.answer_scale.max() + 1e-12
        )
        squares = []
        for truth in future.unbind(1):
            history, memory, _ = self.stepper(history, memory, constants, parameters, backdrop)
            if inside is not None:
                history = torch.cat([history[:, :-1], truth.lerp(history[:, -1], inside)[:, None]], 1)
            squares.append(((history[:, -1] - truth) / unit).square().mean((1, 2, 3)))
        self.streams.advance(history, memory)
        # The root keeps a few hard samples from drowning the rest, and is what the score takes too.
        return (torch.stack(squares) + 1e-8).sqrt().mean()
