"""Means and deviations gathered block by block, in float64."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array


@dataclass
class Moments:
    """Per-field statistics of blocks shaped (time, field, x, y), merged as in Chan, Golub and LeVeque."""

    count: int
    mean: Array
    squares: Array  # summed squared distance from the mean

    @classmethod
    def empty(cls, fields: int) -> "Moments":
        return cls(0, np.zeros(fields), np.zeros(fields))

    def add(self, block: Array) -> None:
        count = block[:, :1].size
        if not count:
            return
        mean = block.mean(axis=(0, 2, 3), dtype=np.float64)
        anomaly = block - mean[:, None, None]
        shift, total = mean - self.mean, self.count + count
        self.squares += np.einsum("tcxy,tcxy->c", anomaly, anomaly) + shift**2 * self.count * count / total
        self.mean += shift * count / total
        self.count = total

    @property
    def std(self) -> Array:
        return np.sqrt(self.squares / max(self.count, 1))

    @property
    def rms(self) -> Array:
        rms: Array = np.hypot(self.mean, self.std)
        return rms
