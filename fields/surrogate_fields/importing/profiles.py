"""How an array's values behave along one axis, whatever that axis may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from surrogate_common.arrays import Array

from ..fill_values import find_fill_value
from ..grid import SMALLEST_SIDE
from .contents import Variable
from .seams import SMOOTH, roughness, seam_ratio
from .shapes import MOST_GUESSED_FIELDS

_LONGEST = 513  # of a longer axis, only both ends are read
_END = 128


def cleaned(values: Array) -> Array:
    """As float64, without missing data, which would drown the rest. It is refused later, with its place."""
    flat = values.astype(np.float64).reshape(1, 1, -1)
    while fill := find_fill_value(flat):
        flat[flat == flat[fill]] = np.nan
    if not (finite := np.isfinite(flat)).all():
        flat[~finite] = np.median(flat[finite]) if finite.any() else 0
    if np.ptp(flat) < 1e-4 * np.abs(flat).max():  # beside an offset, variation would look like rounding
        flat -= np.median(flat)
    outlier = 10 * np.quantile(np.abs(flat), 0.99) or np.inf
    return np.asarray(flat.clip(-outlier, outlier)).reshape(values.shape)


class SampledLines:
    """Some hundreds of lines along one axis of an array."""

    def __init__(self, variable: Variable, axis: int) -> None:
        shape, outer = variable.shape, max(len(variable.shape) - 2, 0)
        counts = [24 if outer == 1 else 5] * outer + [24, 24]  # few along outer axes: each is another seek
        strides = [-(-length // count) for length, count in zip(shape, counts, strict=False)]
        index = [slice(stride // 2, None, stride) for stride in strides]
        parts = [np.s_[:_END], np.s_[-_END:]] if shape[axis] > _LONGEST else [np.s_[:]]
        self.axis, self.shape = axis, shape
        self.values = np.concatenate(
            [variable.read((*index[:axis], p, *index[axis + 1 :])) for p in parts], axis
        )
        self.places = [np.arange(length)[part] for length, part in zip(shape, index, strict=True)]
        self.places[axis] = np.concatenate([np.arange(shape[axis])[part] for part in parts])

    def without(self, axis: int, places: Sequence[int]) -> "Profile":
        """Their profile, leaving out these places along an axis."""
        kept = ~np.isin(self.places[axis], places)
        kept[0] = True
        return Profile(cleaned(self.values.compress(kept, axis)), self.axis, self.shape)


@dataclass(frozen=True)
class Profile:
    """Measurements along one axis.

    Attributes:
        values: the array, sampled sparsely along the other axes.
        shape: that of the whole array.
    """

    values: Array
    axis: int
    shape: tuple[int, ...]

    @cached_property
    def lines(self) -> Array:
        """(position, line)."""
        return np.moveaxis(self.values, self.axis, 0).reshape(self.values.shape[self.axis], -1)

    @cached_property
    def roughness(self) -> float:
        """1 where neighbours are unrelated, near 0 where they are alike, and NaN where nothing varies."""
        return roughness(self.lines)

    @cached_property
    def steps(self) -> Array:
        """The mean square difference between each position and the next."""
        return np.asarray(np.mean(np.diff(self.lines, axis=0) ** 2, axis=1))

    @property
    def log_step(self) -> float:
        """The logarithm of the mean of `steps`."""
        return float(np.log(self.steps.mean() + 1e-300)) if len(self.steps) else 0

    @cached_property
    def seam(self) -> float:
        """`seam_ratio`, or infinity for an axis that is too short to be the grid's."""
        return seam_ratio(self.lines[:, None]) if len(self.lines) >= SMALLEST_SIDE else math.inf

    @cached_property
    def wraps(self) -> bool:
        """Whether the end joins the start smoothly, perhaps by repeating it."""
        if self.seam <= SMOOTH or self.seam == math.inf:
            return self.seam <= SMOOTH
        repeats = np.abs(self.lines[0] - self.lines[-1]).max() <= 1e-5 * np.ptp(self.lines)
        return bool(repeats and seam_ratio(self.lines[:-1, None]) <= SMOOTH)

    @cached_property
    def bounded(self) -> bool:
        """Whether it wraps, or both ends obey one condition. Space often does; time seldom."""
        if len(self.lines) < SMALLEST_SIDE:
            return False
        if self.wraps or math.isnan(self.roughness):
            return True
        # A fixed value is found as a departure from the mean, which differs between fields.
        long = tuple(i for i, n in enumerate(self.shape) if i != self.axis and n > MOST_GUESSED_FIELDS)
        varying = np.moveaxis(self.values - self.values.mean(axis=long, keepdims=True), self.axis, 0)
        slopes = np.diff(self.lines, axis=0)
        fixed = all(
            _vanishes(end, (0, 0.5, 1), 0.25) or _is_faint(end[:1], end, 0.1)
            for end in (varying, varying[::-1])
        )
        level = all(
            _vanishes(end, (0.5, 1), 0.4) and not _is_faint(end[:4], end, 0.1)
            for end in (slopes, slopes[::-1])
        )
        same = _is_faint(self.lines[-1] - self.lines[0], self.lines - self.lines.mean(axis=0), 0.05)
        return fixed or level or same

    @property
    def returns(self) -> bool:
        """Whether the values come back towards the first ones, as those of a parameter sweep seldom do."""
        distance = np.mean((self.lines - self.lines[0])[:_END] ** 2, axis=1)
        highest = np.maximum.accumulate(distance)
        return bool(((distance < 0.5 * highest) & (highest > 0.3 * distance.max())).any())

    @property
    def recurs(self) -> bool:
        """Whether entries a few apart are alike, as in an oscillation that is sampled coarsely."""
        lags = range(2, min(9, len(self.lines) // 3))
        return any(
            np.mean((self.lines[lag:] - self.lines[:-lag]) ** 2) < 0.4 * self.steps.mean() for lag in lags
        )

    @property
    def jumps(self) -> bool:
        """Whether one step is far longer than both beside it, as where a nested sweep starts over."""
        steps = self.steps[: _END - 1]
        return bool((steps[1:-1] > np.maximum(4 * np.maximum(steps[:-2], steps[2:]), steps.mean())).any())

    def starts_alike(self, across: int) -> bool:
        """Whether the entries along `across` start the same, and then part as from one initial condition."""
        variance = self.values.var(axis=across, keepdims=True).swapaxes(0, self.axis)
        variance = variance.reshape(len(variance), -1).mean(axis=1)
        moving = self.steps[:3].mean() > 0.05 * np.median(self.steps)  # unlike the flow at an inlet
        return bool(moving and variance[0] < 1e-3 * variance.mean() and variance[0] < 1e-2 * variance[-1])


def _vanishes(values: Array, distances: Sequence[float], share: float) -> bool:
    """Whether values, extrapolated from their start, are nearly zero at one of these distances before it."""
    edge = min(np.abs(values[0] - distance * (values[1] - values[0])).mean() for distance in distances)
    return bool(edge < share * np.abs(values[1:3]).mean())


def _is_faint(part: Array, whole: Array, share: float) -> bool:
    return bool(np.abs(part).mean() < share * np.abs(whole).mean())


def flattened_sides(variable: Variable, axis: int) -> tuple[int, int] | None:
    """The rows and row length of the grid that a long axis seems to be flattened from, if any."""
    count = variable.shape[axis]
    rows = [n for n in range(SMALLEST_SIDE, count // SMALLEST_SIDE + 1) if not count % n]
    if not rows:
        return None
    index = [
        slice(None) if i == axis else slice(0, n // 2 + 1, -(-n // 16)) for i, n in enumerate(variable.shape)
    ]
    lines = np.moveaxis(cleaned(variable.read(tuple(index))), axis, 0).reshape(count, -1)

    def apart(lag: int) -> Array:
        return np.asarray(np.mean((lines[lag:] - lines[:-lag]) ** 2, axis=1))

    steps, variance = apart(1), lines.var(axis=0).mean()
    for n in rows:
        next_row_is_alike = (
            1e-9 * variance < apart(n).mean() < min(0.5 * apart(n // 2).mean(), 0.5 * variance)
        )
        rows_end_in_jumps = np.median(steps[n - 1 :: n]) > 4 * np.median(
            steps[n - 2 :: n] + steps[n::n].mean()
        )
        if next_row_is_alike or rows_end_in_jumps:
            return count // n, n
    return None
