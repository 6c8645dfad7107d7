"""The simulations that a run learns from, and those that it is judged on."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_common.errors import InvalidOption
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.dataset.simulation import Region
from surrogate_fields.errors import InvalidData
from surrogate_fields.grid import LARGE_GRID
from surrogate_fields.inputs import Inputs
from surrogate_fields.problem import PREDICTED_FRAMES
from surrogate_fields.scores import mean_by_step
from surrogate_fields.start_kinds import protocol_start
from torch import Tensor

from .rollout import Cases, cases_of, mean_rmse
from .settings import TrainSettings
from .stepper.stepper import Stepper

RESIDENT_BYTES = 500e6  # more than this stays on disk, unless a GPU has room for it
SAMPLE_VALUES = 2**24
VALIDATION_VALUES = 2**23
# On a large grid, validation rollouts are cut short before their number is.
FEWEST_VALIDATIONS, FEWEST_VALIDATION_STEPS = 8, 24


class Clip(NamedTuple):
    """A run of frames from one simulation, on the CPU."""

    frames: Tensor  # (time, field, *grid)
    inputs: Inputs[Tensor]


class Crop(NamedTuple):
    """A box of cells, which wraps round where it passes the end of an axis."""

    corner: tuple[int, ...]
    sides: tuple[int, ...]

    def of(self, values: Tensor) -> Tensor:
        """That part of (..., *grid)."""
        for axis, (start, side) in enumerate(zip(*self, strict=True), -len(self.sides)):
            within = min(side, values.shape[axis] - start)
            part = values.narrow(axis, start, within)
            values = (
                part if within == side else torch.cat([part, values.narrow(axis, 0, side - within)], axis)
            )
        return values


@dataclass(frozen=True)
class ValidationScores:
    """A model's errors on the validation rollouts."""

    rmse: float  # by the paper's protocol, as is `by_step`
    earliest_rmse: float  # from a simulation's first frames, as few as the model reads
    selection_metric: float  # what models are chosen by; lower is better
    by_step: Array
    truth: Array  # pictures of the first simulation at its end, (field, across, up)
    prediction: Array


class TrainingData:
    """The training frames, in memory if they fit, and the validation rollouts."""

    def __init__(self, dataset: Dataset, settings: TrainSettings, device: torch.device) -> None:
        settings.require_suits(dataset.problem)
        self.problem, self.device = dataset.problem, device
        self.simulations = dataset["train"][: settings.first_simulations]
        self.lengths = [min(s.frames, settings.first_frames or s.frames) for s in self.simulations]
        if len(self.simulations) < (settings.first_simulations or 0):
            raise InvalidOption(
                f"There are {len(self.simulations)} training simulations, not {settings.first_simulations}.",
                "Ask for fewer, or generate more.",
            )
        held_out = dataset["valid"]
        shortest = min(*self.lengths, *(s.frames for s in held_out))
        if shortest <= (settings.history or 1):
            raise InvalidData(
                f"A simulation has {shortest} frames, too few to predict one from {settings.history or 1}.",
                "Use longer simulations, or a shorter --history.",
            )
        self.longest_history = min(protocol_start(min(s.frames for s in held_out)).given, shortest - 1)

        room = torch.cuda.mem_get_info(device)[0] / 4 if device.type == "cuda" else RESIDENT_BYTES
        self._resident = 4 * self.problem.frame_values * sum(self.lengths) <= room
        self._frames: dict[int, Tensor] = {}
        self._inputs: dict[int, Inputs[Tensor]] = {}
        self.parameters = torch.from_numpy(np.stack([s.parameters() for s in self.simulations]))

        frames = VALIDATION_VALUES // self.problem.frame_values
        count = min(len(held_out), max(frames // PREDICTED_FRAMES, FEWEST_VALIDATIONS))
        steps = min(max(frames // count, FEWEST_VALIDATION_STEPS), PREDICTED_FRAMES)
        affordable = FEWEST_VALIDATIONS * FEWEST_VALIDATION_STEPS * LARGE_GRID // self.problem.domain.cells
        count = min(count, max(affordable // steps, 2))
        steps = min(steps, affordable // count)
        # Spread out, since simulations may be stored in the order of a parameter.
        chosen = [held_out[i] for i in np.linspace(0, len(held_out) - 1, count).round().astype(int)]
        self.validation_cases: list[Cases] = list(cases_of(chosen, settings.history or 1, steps=steps))
        truths = (truth for cases in self.validation_cases for truth in cases.truth)
        for simulation, truth in zip(chosen, truths, strict=True):
            simulation.require_data(truth)

    def frames(self, index: int, start: int, stop: int, crop: Crop | None = None) -> Tensor:
        """Frames `start` to before `stop` of one training simulation, (time, field, *grid), on the device."""
        crop = crop or Crop((0,) * len(self.problem.grid), self.problem.grid)
        if self._resident:
            if index not in self._frames:
                self._frames[index] = self._read(index, 0, self.lengths[index]).to(self.device)
            return crop.of(self._frames[index][start:stop])
        # Only the first axis is worth cutting on disk, where the others lie together.
        (first, *others), side = crop.corner, crop.sides[0]
        if first + side > self.problem.grid[0]:
            return crop.of(self._read(index, start, stop)).to(self.device)
        slab = self._read(index, start, stop, (slice(first, first + side),))
        return Crop((0, *others), crop.sides).of(slab).to(self.device)

    def inputs(self, index: int) -> Inputs[Tensor]:
        """Of one training simulation, on the CPU."""
        if index in self._inputs:
            return self._inputs[index]
        inputs = self.simulations[index].inputs().map(torch.from_numpy)
        if self._resident or not self.problem.constants:
            self._inputs[index] = inputs
        return inputs

    def _read(self, index: int, start: int, stop: int, region: Region = ()) -> Tensor:
        frames = self.simulations[index].read(start, stop, region)
        self.simulations[index].require_data(frames, start, region)
        return torch.from_numpy(frames)

    def sample(self, history: int) -> list[Clip]:
        """A bounded share of the training data, spread over simulations and time, to study."""
        budget = max(SAMPLE_VALUES // self.problem.frame_values, 2 * (history + 1))
        length = min(max(self.lengths), max(budget // min(len(self.lengths), 8), history + 5))
        count = min(len(self.lengths), max(2, budget // length))
        clips = []
        for place, index in enumerate(
            np.linspace(0, len(self.lengths) - 1, count).round().astype(int).tolist()
        ):
            start = max(0, self.lengths[index] - length) * place // max(1, count - 1)
            frames = self._read(index, start, min(start + length, self.lengths[index]))
            clips.append(Clip(frames, self.inputs(index)))
        return clips

    def protocol_rmse(self, stepper: Stepper | None, simulations: int | None = None) -> float:
        """Half the work of `validate`, for comparing models that start alike; less, on a few simulations."""
        every = [self._few(simulations, PREDICTED_FRAMES)] if simulations else self.validation_cases
        return mean_rmse(_squared_errors(every, stepper))

    def errors_by_step(self, stepper: Stepper | None, simulations: int, steps: int) -> Array:
        """The RMSE at each of the first steps, on a few simulations."""
        return mean_by_step(
            [np.sqrt(one) for one in _squared_errors([self._few(simulations, steps)], stepper)]
        )

    def _few(self, simulations: int, steps: int) -> Cases:
        cases = self.validation_cases[0]
        rows = slice(None, None, -(-len(cases.truth) // simulations))
        return Cases(
            cases.truth[rows, : cases.given + steps], cases.given, cases.inputs.map(lambda x: x[rows])
        )

    def validate(self, stepper: Stepper | None) -> ValidationScores:
        """Whole rollouts, from the paper's given frames and from the fewest; of persistence for None."""
        squares, example = [], None
        for cases in self.validation_cases:
            predictions = cases.predict(stepper) if stepper else cases.persist()
            both = cases.truth[0, cases.given :], predictions[0]
            example = example or [self.problem.domain.picture(frames).copy() for frames in both]
            squares += cases.squared_errors(predictions)
        assert example is not None
        rmse, history = mean_rmse(squares), stepper.history if stepper else 1
        earliest = [_from_the_start(cases, history) for cases in self.validation_cases]
        the_same = all(cases.given == history for cases in self.validation_cases)
        earliest_rmse = rmse if the_same else mean_rmse(_squared_errors(earliest, stepper))
        # A start that is worse than persistence is refused after export, so it weighs no more than that.
        counted = min(earliest_rmse, max(mean_rmse(_squared_errors(earliest, None)), rmse))
        by_step = mean_by_step([np.sqrt(curve) for curve in squares])
        metric = math.sqrt(rmse * counted) if math.isfinite(rmse) else math.inf
        return ValidationScores(rmse, earliest_rmse, metric, by_step, *example)


def _from_the_start(cases: Cases, given: int) -> Cases:
    """The same number of steps, from fewer given frames."""
    return replace(cases, truth=cases.truth[:, : cases.truth.shape[1] - cases.given + given], given=given)


def _squared_errors(every: list[Cases], stepper: Stepper | None) -> list[Array]:
    return [
        by_step
        for cases in every
        for by_step in cases.squared_errors(cases.predict(stepper) if stepper else cases.persist())
    ]
