"""The simulations that a run learns from, and those that it is judged on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from surrogate_fields.arrays import Array
from surrogate_fields.dataset import Dataset
from surrogate_fields.errors import BadInput
from surrogate_fields.problem import PREDICTED_FRAMES
from surrogate_fields.scores import half_range, mean_by_step, squared_errors
from torch import Tensor

from ..rollout import Cases, cases_of, given_frames
from ..settings import TrainSettings
from ..stepper import Stepper

RESIDENT_BYTES = 500e6  # more than this stays on disk, unless a GPU has room for it
SAMPLE_VALUES = 2**24
VALIDATION_VALUES = 2**23


class Clip(NamedTuple):
    """A run of frames from one simulation, on the CPU."""

    frames: Tensor  # (time, field, x, y)
    constants: Tensor
    parameters: Tensor


@dataclass(frozen=True)
class Validation:
    rmse: float
    by_step: Array
    truth: Array  # the last frame of the first simulation
    prediction: Array


class TrainingData:
    def __init__(self, dataset: Dataset, settings: TrainSettings, device: torch.device) -> None:
        self.problem, self.device = dataset.problem, device
        self.simulations = dataset["train"][: settings.first_simulations]
        self.lengths = [min(s.frames, settings.first_frames or s.frames) for s in self.simulations]
        if len(self.simulations) < (settings.first_simulations or 0):
            raise BadInput(
                f"There are {len(self.simulations)} training simulations, not {settings.first_simulations}.",
                "Ask for fewer, or generate more.",
            )
        shortest = min(*self.lengths, *(s.frames for s in dataset["valid"]))
        if shortest <= (settings.history or 1):
            raise BadInput(
                f"A simulation has {shortest} frames, too few to predict one from {settings.history or 1}.",
                "Use longer simulations, or a shorter --history.",
            )
        scored = [s.frames for split in ("valid", *dataset.scored_splits) for s in dataset[split]]
        self.longest_history = min(given_frames(min(scored)), shortest - 1)

        self.frame_values = len(self.problem.fields) * self.problem.grid[0] * self.problem.grid[1]
        room = torch.cuda.mem_get_info(device)[0] / 4 if device.type == "cuda" else RESIDENT_BYTES
        self._resident = 4 * self.frame_values * sum(self.lengths) <= room
        self._frames: dict[int, Tensor] = {}
        self.parameters = torch.from_numpy(np.stack([s.parameters() for s in self.simulations]))

        affordable = max(1, VALIDATION_VALUES // (self.frame_values * PREDICTED_FRAMES))
        self.validation_cases: list[Cases] = list(
            cases_of(dataset["valid"][:affordable], settings.history or 1)
        )

    def frames(self, index: int, start: int, stop: int) -> Tensor:
        """Frames of one training simulation, on the device."""
        if not self._resident:
            return self._read(index, start, stop).to(self.device)
        if index not in self._frames:
            self._frames[index] = self._read(index, 0, self.lengths[index]).to(self.device)
        return self._frames[index][start:stop]

    def constants(self, index: int) -> Tensor:
        return torch.from_numpy(self.simulations[index].constants())

    def _read(self, index: int, start: int, stop: int) -> Tensor:
        frames = self.simulations[index].read(start, stop)
        if not np.isfinite(frames).all():
            frame = start + int(np.argmin(np.isfinite(frames).all(axis=(1, 2, 3))))
            raise BadInput(
                f"Frame {frame} of {self.simulations[index].path} holds NaN or infinity.",
                "Mend or remove that simulation.",
            )
        return torch.from_numpy(frames)

    def sample(self, history: int) -> list[Clip]:
        """A bounded share of the training data, spread over simulations and time, to study."""
        budget = max(SAMPLE_VALUES // self.frame_values, 2 * (history + 1))
        length = min(max(self.lengths), max(budget // min(len(self.lengths), 8), history + 5))
        count = min(len(self.lengths), max(2, budget // length))
        clips = []
        for place, index in enumerate(
            np.linspace(0, len(self.lengths) - 1, count).round().astype(int).tolist()
        ):
            start = max(0, self.lengths[index] - length) * place // max(1, count - 1)
            frames = self._read(index, start, min(start + length, self.lengths[index]))
            clips.append(Clip(frames, self.constants(index), self.parameters[index]))
        return clips

    def validate(self, stepper: Stepper | None) -> Validation:
        """Whole validation rollouts; of persistence if `stepper` is None."""
        squares, example = [], None
        for cases in self.validation_cases:
            predictions = cases.predict(stepper) if stepper else cases.persist()
            example = example or (cases.truth[0, -1], predictions[0, -1].copy())
            for prediction, truth in zip(predictions, cases.truth, strict=True):
                squares.append(
                    squared_errors(prediction, truth[cases.given :], half_range(truth)).mean(axis=1)
                )
        assert example is not None
        rmse = float(np.mean([np.sqrt(by_step.mean()) for by_step in squares]))
        return Validation(rmse, mean_by_step([np.sqrt(by_step) for by_step in squares]), *example)
