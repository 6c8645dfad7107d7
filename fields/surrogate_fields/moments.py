"""Means and deviations gathered block by block, in float64."""

from dataclasses import dataclass

import numpy as np
from surrogate_common.arrays import Array

CACHED_VALUES = 2**17  # float64 copies of this size stay in the processor's cache


@dataclass
class Moments:
    """Per-field statistics of blocks shaped (time, field, *grid), merged as in Chan, Golub and LeVeque."""

    count: int
    mean: Array
    squares: Array  # summed squared distance from the mean

    @classmethod
    def empty(cls, fields: int) -> "Moments":
        return cls(0, np.zeros(fields), np.zeros(fields))

    def add(self, block: Array) -> None:
        step = max(1, CACHED_VALUES // max(1, block[:1].size))
        for start in range(0, len(block) if block.size else 0, step):
            values = block[start : start + step].swapaxes(0, 1).astype(np.float64, order="C")
            values = values.reshape(len(values), -1)
            mean = np.einsum("cn->c", values) / values.shape[1]
            values -= mean[:, None]
            self.merge(Moments(values.shape[1], mean, np.einsum("cn,cn->c", values, values)))

    def merge(self, other: "Moments") -> None:
        if other.count:
            shift, total = other.mean - self.mean, self.count + other.count
            self.squares = self.squares + other.squares + shift**2 * (self.count * other.count / total)
            self.mean = self.mean + shift * (other.count / total)
            self.count = total

    @property
    def std(self) -> Array:
        return np.sqrt(self.squares / max(self.count, 1))

    @property
    def rms(self) -> Array:
        rms: Array = np.hypot(self.mean, self.std)
        return rms
