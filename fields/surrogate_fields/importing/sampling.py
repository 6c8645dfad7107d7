"""A few frames of the training simulations: all the values that an import's decisions rest on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from surrogate_common.arrays import Array

from .series import Series
from .values import FrameBlock

SAMPLED_VALUES = 2**23
_SEAM_POINTS = 768  # at each end of an axis, over all sampled frames: a 1D frame has only one


@dataclass(frozen=True)
class SampledFrames:
    """Frames spread over some of the simulations.

    Attributes:
        values: float64 (sim, time, field, *grid), before any thinning in space.
        series: the simulations.
        frames: which frames of each.
    """

    values: Array
    series: Sequence[Series]
    frames: Sequence[slice]

    @classmethod
    def of(cls, series: Sequence[Series], names: Sequence[str]) -> "SampledFrames":
        """Frames from all over the simulations."""
        grid = series[0].first.grid
        most = max(48, _SEAM_POINTS * max(grid) // math.prod(grid))
        budget = min(most, max(2, SAMPLED_VALUES // (len(names) * math.prod(grid))))
        chosen = series[:: -(-len(series) // max(1, budget // 6))]
        count = min(16, budget // len(chosen), *(len(one.frames) for one in chosen))
        steps = [(len(one.frames) - 1) // (count - 1) for one in chosen]
        frames = [slice(0, (count - 1) * step + 1, step) for step in steps]
        values = [one[part].read(names, dtype=np.float64) for one, part in zip(chosen, frames, strict=True)]
        return cls(np.array(values), chosen, frames)

    def thinned(self, values: Array, thin: int) -> Array:
        """Every `thin`th point of values shaped (..., *grid)."""
        grid = len(self.series[0].first.grid)
        return values[tuple([slice(None)] * (values.ndim - grid) + [slice(None, None, thin)] * grid)]

    def require_no_missing(self, names: Mapping[str, str], thin: int) -> Array:
        """Missing data would mislead every other check. Returns each field's range, as (2, field)."""
        sims, _, fields, *grid = self.values.shape
        region = (slice(0, None, thin),) * len(grid)
        with np.errstate(over="ignore"):
            kept = self.thinned(self.values, thin).astype(np.float32)
        each = kept.swapaxes(1, 2).reshape(sims, fields, -1)
        ranges = np.concatenate([each.min(axis=2), each.max(axis=2)])
        for values, one, frames in zip(kept, self.series, self.frames, strict=True):
            FrameBlock(values, one, frames, names, region).require_no_missing(ranges)
        np.nan_to_num(self.values, copy=False, posinf=0, neginf=0)  # at points that thinning drops
        return np.array([ranges.min(axis=0), ranges.max(axis=0)])

    def successors(self, name: str) -> Array:
        """The frame after each of one field's sampled frames but the last: (sim, time - 1, *grid)."""
        count = self.values.shape[1] - 1
        after = (one[1 :: part.step][:count] for one, part in zip(self.series, self.frames, strict=True))
        return np.array([one.read([name], dtype=np.float64)[:, 0] for one in after])
