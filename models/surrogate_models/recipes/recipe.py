"""What the training loop asks of a recipe."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..config import ModelConfig
from ..identification.stage import Identification
from ..settings import TrainSettings
from ..stepper.stepper import Stepper
from ..training_data import TrainingData, ValidationScores


class Recipe(nn.Module, ABC):
    """Calling it draws the next batch and gives the loss; DistributedDataParallel wraps that call."""

    optimizer: torch.optim.Optimizer
    batch: int
    clip: float  # the gradient's largest norm
    may_fall_back: bool  # on a baseline that validates better
    skips_blow_ups = False  # a loss that is not finite is the core's doing, and no sign of divergence
    natural_steps: int | None = None  # the length of a run that was given no budget, if not by the clock
    natural_rounds: int = 0

    def __init__(self, stepper: Stepper, data: TrainingData, settings: TrainSettings) -> None:
        super().__init__()
        self.stepper, self.data, self.settings = stepper, data, settings

    @staticmethod
    @abstractmethod
    def candidates(identification: Identification, settings: TrainSettings) -> list[Stepper]:
        """The untrained steppers to choose among; none if a core leaves nothing to learn."""

    @staticmethod
    @abstractmethod
    def describe(config: ModelConfig) -> list[str]:
        """What to tell the user of the one that was chosen."""

    @abstractmethod
    def begin_round(
        self, progress: float, seed: Sequence[int], rows: range, losses: Sequence[tuple[float, float]] = ()
    ) -> None:
        """Start a stretch whose batches depend only on `seed`. This process takes `rows` of each batch.

        `losses` are those of the earlier rounds, each after its progress.
        """

    @abstractmethod
    def learning_rate(self, progress: float, step: int) -> float:
        """For the update numbered `step`, with this share of the budget spent."""

    @abstractmethod
    def forward(self) -> Tensor:
        """The loss on the next batch."""

    def update(self, module: nn.Module, rate: float) -> float | None:
        """One update, and its loss: NaN if skipped, None if it diverged. `module` is this, or wraps it."""
        for options in self.optimizer.param_groups:
            options["lr"] = rate
        self.optimizer.zero_grad()
        loss: Tensor = module()
        loss.backward()
        if not nn.utils.clip_grad_norm_(
            self.stepper.parameters(), min(self.clip, 1e30), foreach=True
        ).isfinite():
            return math.nan if self.skips_blow_ups else None
        self.optimizer.step()
        return loss.item()

    def selection_metric(self, validation: ValidationScores) -> float:
        """What the checkpoint is chosen by; lower is better."""
        return validation.selection_metric
