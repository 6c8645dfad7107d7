"""Finding the numbers that files hold in place of missing data, such as 9.96921e36 or -9999."""

import math
import re

import numpy as np
from surrogate_common.arrays import Array

# The defaults of NetCDF, HYCOM and Surfer, and the limits of float32 and of the integer types.
_DEFAULTS = (9.96921e36, 2.0**100, 1.70141e38, 3.4028235e38, 2.0**31, 2.0**32, 2.0**63)
_SHORT_LIMITS = (32767, 32768, 65535)
_MOST_KINDS = 3  # of fill value at either end of one field's range


def find_fill_value(frames: Array, reference: Array | None = None) -> tuple[int, ...] | None:
    """The index of the first fill value in `frames`, shaped (time, field, *grid), or None.

    A fill value is a customary marker that lies far outside the range of its field's other values, so
    heavy tails and large units pass. `reference`, shaped (any, field, ...), holds more values of the same
    fields, which lets a few frames be judged against a whole dataset. NaN and infinity are passed over.
    Data without a marker at either end of its range costs one minimum and one maximum.
    """
    for channel in range(frames.shape[1] if frames.size else 0):
        values = frames[:, channel]
        ends = (float(values.min()), float(values.max()))
        if all(math.isfinite(end) and _least_gap(end) == math.inf for end in ends):
            continue
        known = values.ravel() if reference is None else np.append(values, reference[:, channel])
        found = np.isin(values, _fill_values(known[np.isfinite(known)]))
        if found.any():
            time, *point = (int(i) for i in np.unravel_index(found.argmax(), found.shape))
            return (time, channel, *point)
    return None


def _fill_values(values: Array) -> list[float]:
    """Take markers off both ends of the range, until one stands far enough from what is left."""
    taken: list[float] = []
    for _ in range(_MOST_KINDS):
        ends = {float(values.min()), float(values.max())} if values.size else set()
        markers = [end for end in ends if _least_gap(end) < math.inf]
        if not markers:
            break
        taken += markers
        for marker in markers:
            values = values[values != marker]
        if not values.size:
            return [marker for marker in taken if _least_gap(marker) == 1]
        low, high = float(values.min()), float(values.max())
        below, above = ([m for m in taken if m < low], [m for m in taken if m > high])
        for side in filter(None, (below, above)):
            gap, least = max(low - side[-1], side[-1] - high), _least_gap(side[-1])
            # Two levels, such as densities of 1.2 and 999, are data unless one is unmistakably a marker.
            if gap > least * (high - low) and (high > low or least == 1):
                return side
    return []


def _least_gap(value: float) -> float:
    """How far from the other values, in widths of their range, this one must lie to be a fill value.

    The likelier a number is to be real, the further. Infinite for a number that is no marker.
    """
    size = abs(value)
    if not 99 <= size < math.inf:
        return math.inf
    digits = f"{size:.6e}"
    nines, round_ = bool(re.match(r"9\.99+0*e", digits)), digits.startswith("1.000000e")
    default = any(math.isclose(size, marker, rel_tol=2e-7) for marker in _DEFAULTS)
    if default or ((nines or round_) and size > 9e29):
        return 1
    if nines or size in _SHORT_LIMITS or value == -99:
        return 1 if value <= -999 else 10
    if round_ and size >= 1e8:
        return 1e5
    return 1e8 if size >= 1e15 else math.inf
