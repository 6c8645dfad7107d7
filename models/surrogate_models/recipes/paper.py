"""The paper's protocol as printed (sections 2.2 to 2.4)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np
import torch
from surrogate_fields.inputs import Inputs, stack_inputs
from surrogate_fields.problem import GIVEN_FRAMES
from torch import Tensor, nn

from ..config import ModelConfig, NetworkConfig
from ..identification.stage import Identification
from ..settings import DEFAULT_MODEL, PAPER_BATCH, PAPER_EPOCHS, TrainSettings
from ..stepper.learned import RangeScaled
from ..stepper.stepper import Stepper
from ..training_data import TrainingData, ValidationScores
from .perceptual import PerceptualLoss
from .recipe import Recipe

LEARNING_RATE = 1e-4
WEIGHT_DECAY = 1e-5
CPU_VALIDATION_WINDOWS = 8


def takes_full_size(settings: TrainSettings, gpu: bool) -> bool:
    """Whether the network has the paper's size."""
    return settings.size == "paper" or (settings.size == "auto" and gpu)


class PaperLoss(nn.Module):
    """Equation 7 on the scaled increment. `frames` are windows, each with the frame that follows it."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.perceptual = PerceptualLoss().to(device)

    def forward(self, stepper: Stepper, frames: Tensor, ranges: Tensor, inputs: Inputs[Tensor]) -> Tensor:
        """`ranges` are as `RangeScaled.range_of` gives them."""
        inputs = inputs.map(lambda part: part.to(frames.device))
        predicted = stepper(frames[:, :-1], ranges, inputs).next_history[:, -1]
        ours, true = ((frame - frames[:, -2]) / ranges[:, 1] for frame in (predicted, frames[:, -1]))
        return (ours - true).square().mean() + self.perceptual(ours, true)  # type: ignore[no-any-return]


class PaperRecipe(Recipe):
    """An epoch draws every window of every simulation once."""

    clip = math.inf
    may_fall_back = False

    @staticmethod
    def candidates(identification: Identification, settings: TrainSettings) -> list[Stepper]:
        data = identification.data
        full_size = takes_full_size(settings, data.device.type == "cuda")
        network = NetworkConfig(
            settings.model or DEFAULT_MODEL, "paper" if full_size else "small", scaling="range"
        )
        history = settings.history or min(GIVEN_FRAMES, data.longest_history)
        laws = (None,) * len(data.problem.fields)
        stepper = Stepper(
            replace(identification.config, history=history, laws=laws, bounded=False, network=network)
        )
        for name, values in stepper.scaling.state_dict().items():
            values.copy_(
                identification.scaling.state_dict()[name][tuple(slice(side) for side in values.shape)]
            )
        assert isinstance(stepper.learned, RangeScaled)
        stepper.learned.std.copy_(stepper.scaling.std)
        return [stepper]

    @staticmethod
    def describe(config: ModelConfig) -> list[str]:
        assert config.network is not None
        return [f"The paper's recipe uses none of these findings. Network size: {config.network.size}."]

    def __init__(self, stepper: Stepper, data: TrainingData, settings: TrainSettings) -> None:
        super().__init__(stepper, data, settings)
        assert isinstance(stepper.learned, RangeScaled)
        self.range_of = stepper.learned.range_of
        self.loss = PaperLoss(data.device)
        self.thins_validation = data.device.type == "cpu" and stepper.learned.config.size == "small"
        self.batch = settings.batch or PAPER_BATCH
        self.optimizer = torch.optim.Adam(stepper.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        self.ranges = [
            self.range_of(data.frames(i, 0, length)[None])[0] for i, length in enumerate(data.lengths)
        ]
        self.windows = [
            (i, t) for i, length in enumerate(data.lengths) for t in range(length - stepper.history)
        ]
        self.natural_steps, self.natural_rounds = (
            PAPER_EPOCHS * math.ceil(len(self.windows) / self.batch),
            PAPER_EPOCHS,
        )

    def begin_round(
        self, progress: float, seed: Sequence[int], rows: range, losses: Sequence[tuple[float, float]] = ()
    ) -> None:
        self.rows, self.order = rows, self._shuffled(np.random.default_rng(seed))

    def _shuffled(self, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        while True:
            yield from (self.windows[index] for index in rng.permutation(len(self.windows)))

    def learning_rate(self, progress: float, step: int) -> float:
        return self.settings.learning_rate or LEARNING_RATE

    def forward(self) -> Tensor:
        data, drawn = self.data, [next(self.order) for _ in range(self.batch)]
        ours = [drawn[row] for row in self.rows]
        return self.loss(  # type: ignore[no-any-return]
            self.stepper,
            torch.stack([data.frames(i, t, t + self.stepper.history + 1) for i, t in ours]),
            torch.stack([self.ranges[i] for i, _ in ours]),
            stack_inputs([data.inputs(i) for i, _ in ours], torch.stack),
        )

    @torch.no_grad()
    def selection_metric(self, validation: ValidationScores) -> float:
        """The validation loss. On a CPU the small size takes only a few windows from each simulation."""
        total, windows_seen = 0.0, 0
        for cases in self.data.validation_cases:
            for row, frames in enumerate(cases.truth):
                truth = torch.from_numpy(frames).to(self.data.device)
                ranges = self.range_of(truth[None])
                inputs = cases.inputs.map(itemgetter(row)).map(torch.from_numpy)
                windows = truth.unfold(0, self.stepper.history + 1, 1).movedim(-1, 1)
                if self.thins_validation:
                    windows = windows[:: math.ceil(len(windows) / CPU_VALIDATION_WINDOWS)]
                for batch in windows.split(self.batch):
                    repeated = stack_inputs([inputs] * len(batch), torch.stack)
                    loss = self.loss(self.stepper, batch, torch.cat([ranges] * len(batch)), repeated)
                    total += len(batch) * float(loss)
                    windows_seen += len(batch)
        return total / windows_seen
