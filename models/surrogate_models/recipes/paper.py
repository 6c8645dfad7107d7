"""The paper's protocol as printed (sections 2.2 to 2.4)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from surrogate_fields.problem import GIVEN_FRAMES
from torch import Tensor, nn

from ..blueprint import NetworkPlan
from ..discovery.survey import Survey
from ..parts.learned import RangeScaled
from ..perceptual import PerceptualLoss
from ..settings import DEFAULT_MODEL, TrainSettings
from ..stepper import Stepper
from ..training.data import TrainingData, Validation
from .recipe import Recipe

LEARNING_RATE = 1e-4
WEIGHT_DECAY = 1e-5
BATCH = 40
EPOCHS = 1000
CPU_VALIDATION_WINDOWS = 8


def takes_full_size(settings: TrainSettings, gpu: bool) -> bool:
    return settings.size == "paper" or (settings.size == "auto" and gpu)


class PaperLoss(nn.Module):
    """Equation 7 on the scaled increment. `frames` are windows, each with the frame that follows it."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.perceptual = PerceptualLoss().to(device)

    def forward(
        self, stepper: Stepper, frames: Tensor, ranges: Tensor, constants: Tensor, parameters: Tensor
    ) -> Tensor:
        context = (part.to(frames.device) if part.numel() else None for part in (constants, parameters))
        predicted = stepper(frames[:, :-1], ranges, *context).next_history[:, -1]
        ours, true = ((frame - frames[:, -2]) / ranges[:, 1] for frame in (predicted, frames[:, -1]))
        return (ours - true).square().mean() + self.perceptual(ours, true)  # type: ignore[no-any-return]


class PaperRecipe(Recipe):
    """An epoch draws every window of every simulation once."""

    clip = math.inf
    may_fall_back = False

    @staticmethod
    def design(survey: Survey, settings: TrainSettings) -> Stepper:
        data = survey.data
        full_size = takes_full_size(settings, data.device.type == "cuda")
        plan = NetworkPlan(
            settings.model or DEFAULT_MODEL, "paper" if full_size else "small", scaling="range"
        )
        history = settings.history or min(GIVEN_FRAMES, data.longest_history)
        laws = (None,) * len(data.problem.fields)
        stepper = Stepper(replace(survey.blueprint, history=history, laws=laws, bounded=False, network=plan))
        for name, values in stepper.scaling.state_dict().items():
            values.copy_(survey.scaling.state_dict()[name][tuple(slice(side) for side in values.shape)])
        assert isinstance(stepper.learned, RangeScaled)
        stepper.learned.spread.copy_(stepper.scaling.spread)
        survey.say(f"The paper's recipe uses none of these findings. Network size: {plan.size}.")
        return stepper

    def __init__(self, stepper: Stepper, data: TrainingData, settings: TrainSettings) -> None:
        super().__init__(stepper, data, settings)
        assert isinstance(stepper.learned, RangeScaled)
        self.range_of = stepper.learned.range_of
        self.loss = PaperLoss(data.device)
        self.thins_validation = data.device.type == "cpu" and stepper.learned.plan.size == "small"
        self.batch = settings.batch or BATCH
        self.optimizer = torch.optim.Adam(stepper.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        self.ranges = [
            self.range_of(data.frames(i, 0, length)[None])[0] for i, length in enumerate(data.lengths)
        ]
        self.windows = [
            (i, t) for i, length in enumerate(data.lengths) for t in range(length - stepper.history)
        ]
        self.natural_steps, self.natural_rounds = EPOCHS * math.ceil(len(self.windows) / self.batch), EPOCHS

    def begin_round(
        self, progress: float, seed: Sequence[int], places: range, losses: Sequence[tuple[float, float]] = ()
    ) -> None:
        self.places, self.order = places, self._shuffled(np.random.default_rng(seed))

    def _shuffled(self, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        while True:
            yield from (self.windows[index] for index in rng.permutation(len(self.windows)))

    def learning_rate(self, progress: float, step: int) -> float:
        return self.settings.learning_rate or LEARNING_RATE

    def forward(self) -> Tensor:
        data, drawn = self.data, [next(self.order) for _ in range(self.batch)]
        ours = [drawn[place] for place in self.places]
        return self.loss(  # type: ignore[no-any-return]
            self.stepper,
            torch.stack([data.frames(i, t, t + self.stepper.history + 1) for i, t in ours]),
            torch.stack([self.ranges[i] for i, _ in ours]),
            torch.stack([data.constants(i) for i, _ in ours]),
            data.parameters[[i for i, _ in ours]],
        )

    @torch.no_grad()
    def merit(self, validation: Validation) -> float:
        """The validation loss. On a CPU the small size takes only a few windows from each simulation."""
        total, windows_seen = 0.0, 0
        for cases in self.data.validation_cases:
            for arrays in zip(cases.truth, cases.constants, cases.parameters, strict=True):
                truth, *context = (torch.from_numpy(array).to(self.data.device) for array in arrays)
                shared = self.range_of(truth[None])[0], *context
                windows = truth.unfold(0, self.stepper.history + 1, 1).movedim(-1, 1)
                if self.thins_validation:
                    windows = windows[:: math.ceil(len(windows) / CPU_VALIDATION_WINDOWS)]
                for batch in windows.split(self.batch):
                    repeated = (part.expand(len(batch), *part.shape) for part in shared)
                    total += len(batch) * float(self.loss(self.stepper, batch, *repeated))
                    windows_seen += len(batch)
        return total / windows_seen
