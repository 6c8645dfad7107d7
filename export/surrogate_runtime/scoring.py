"""RMSE against the frames that follow a start, gathered as the rollout goes."""

from collections.abc import Callable

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.scores import half_range, squared_errors

_BLOCK_VALUES = 2**18


class RunningScore:
    """One simulation's errors as `evaluate` gives them, holding only a block of frames at a time.

    Args:
        given: the true frames before the predicted ones, (time, field, *grid). They count towards the range.
        read: the simulation's frames from one index up to another.
        following: the indices of the frames that are predicted.
    """

    def __init__(self, given: Array, read: Callable[[int, int], Array], following: range) -> None:
        self._read, self._left = read, following
        self._persisted, self._extremes = given[-1].copy(), frame_extremes(given)
        self._squares: list[Array] = []  # of the model and of persistence, each block's (2, time, field)
        self._waiting: list[Array] = []

    def add(self, frame: Array) -> None:
        """Take in the next predicted frame, (field, *grid). Those past the truth's end are ignored."""
        if not self._left:
            return
        self._waiting.append(frame)
        count = len(self._waiting)
        if count * frame.size >= _BLOCK_VALUES or count == len(self._left):
            truth, self._left = self._read(self._left[0], self._left[0] + count), self._left[count:]
            predictions = np.stack(self._waiting), self._persisted
            self._squares.append(np.stack([squared_errors(one, truth, np.ones(1)) for one in predictions]))
            self._extremes = frame_extremes(np.concatenate([self._extremes, frame_extremes(truth)]))
            self._waiting.clear()

    def squared_errors(self) -> Array:
        """The model's and persistence's, (2, step), in units of half the range; infinite if missing."""
        while self._left:
            self.add(np.full_like(self._persisted, np.nan))
        by_step: Array = (np.concatenate(self._squares, 1) / half_range(self._extremes) ** 2).mean(-1)
        return by_step

    def rmse(self) -> tuple[float, float] | tuple[None, None]:
        """The model's and persistence's, if every frame that has a truth arrived."""
        if self._left or not self._squares:
            return None, None
        model, persistence = np.sqrt(self.squared_errors().mean(1)).tolist()
        return (model, persistence) if np.isfinite(model + persistence) else (None, None)


def frame_extremes(frames: Array) -> Array:
    """Two one-cell frames, (2, field, 1, ..., 1), with the same range as these."""
    axes = (0, *range(2, frames.ndim))
    return np.concatenate([frames.min(axes, keepdims=True), frames.max(axes, keepdims=True)])
