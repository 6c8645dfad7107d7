"""RMSE against the frames that follow a start, gathered as the rollout goes."""

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.scores import half_range, squared_errors

from .files.starts import Starts

_BLOCK_VALUES = 2**18


class RunningScore:
    """One simulation's score as `evaluate` gives it, holding only a block of frames at a time."""

    def __init__(self, starts: Starts, simulation: int, after: int, steps: int) -> None:
        self._starts, self._simulation, self._after = starts, simulation, after
        self._steps = min(steps, starts.lengths[simulation] - 1 - after)
        given = starts.read(simulation, max(after + 1 - GIVEN_FRAMES, 0), after + 1)
        self._held, self._extremes = given[-1], _extremes(given)
        self._squares = np.zeros((2, len(self._held)))  # of the model and of persistence, by field
        self._waiting: list[Array] = []
        self._scored = 0

    def add(self, frame: Array) -> None:
        if self._scored == self._steps:
            return
        self._waiting.append(frame)
        count = len(self._waiting)
        if count * frame.size >= _BLOCK_VALUES or self._scored + count == self._steps:
            first = self._after + 1 + self._scored
            truth = self._starts.read(self._simulation, first, first + count)
            for row, predicted in enumerate((np.stack(self._waiting), self._held)):
                self._squares[row] += squared_errors(predicted, truth, np.ones(1)).sum(axis=0)
            self._extremes = _extremes(np.concatenate([self._extremes, _extremes(truth)]))
            self._scored += count
            self._waiting.clear()

    def rmse(self) -> tuple[float, float] | tuple[None, None]:
        """The model's and persistence's, if every frame that has a truth arrived."""
        if not self._steps or self._scored < self._steps or not np.isfinite(self._squares).all():
            return None, None
        model, persistence = np.sqrt((self._squares / half_range(self._extremes) ** 2).mean(1) / self._steps)
        return float(model), float(persistence)


def _extremes(frames: Array) -> Array:
    """Two one-cell frames with the same range as these."""
    return np.concatenate([extreme(frames, axis=(0, 2, 3), keepdims=True) for extreme in (np.min, np.max)])
