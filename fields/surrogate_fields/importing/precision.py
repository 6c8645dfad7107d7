"""Refusing data whose variation would be lost when it is rounded to float32."""

import math
from collections.abc import Sequence

import numpy as np
from surrogate_common.arrays import Array

from ..errors import InvalidData

MOST_ROUNDING = 0.02  # of the variation, both as RMS
FLOAT64_NOISE = 1e-12  # relative variation below this is the solver's own rounding, so nothing is lost
_SMALLEST = 1e-36  # float32 loses digits a little below this
_CHANGE = "its change from frame to frame"


def varies(values: Sequence[float]) -> bool:
    """Whether numbers differ by more than how they were stored: 0.1 is 0.1 in either precision."""
    with np.errstate(over="ignore"):
        meant = [float(str(np.float32(v))) if float(np.float32(v)) == v else v for v in set(values)]
    return max(meant) - min(meant) > FLOAT64_NOISE * max(map(abs, meant))


def require_parameter_precision(name: str, values: Sequence[float]) -> None:
    """Refuse a parameter whose values in the training simulations float32 cannot hold, or tell apart."""
    if max(map(abs, values)) > float(np.finfo(np.float32).max):
        raise InvalidData(f"The parameter '{name}' is too large for float32.", "Give it in larger units.")
    require_field_precision(name, np.reshape(values, (-1, 1, 1)))


def require_field_precision(name: str, frames: Array, successors: Array | None = None) -> None:
    """Refuse a field whose variation float32 would lose.

    Args:
        frames: float64 (sim, time, *grid).
        successors: the frame after each of those but the last. A constant field has none.
    """
    size = float(np.abs(frames).max())
    if 0 < size < _SMALLEST:
        raise InvalidData(
            f"'{name}' is at most {size:g}, which is too small for float32.",
            f"Multiply it by {10 ** -np.floor(np.log10(size)):g} before saving it.",
        )
    sizes = {
        "its variation": np.full(len(frames), frames.std()),
        "its variation within a simulation": frames.reshape(len(frames), -1).std(axis=1),
    }
    if successors is not None:
        sizes[_CHANGE] = _rms(np.nan_to_num(successors - frames[:, :-1], posinf=0, neginf=0))
    noise = FLOAT64_NOISE * _rms(frames)
    sizes = {what: np.where(variation > noise, variation, 0) for what, variation in sizes.items()}

    def lost(offset: float) -> dict[str, float]:
        rounding = _rms(frames - offset - (frames - offset).astype(np.float32))
        shares = {what: _share(rounding, variation) for what, variation in sizes.items()}
        return {what: share for what, share in shares.items() if share > MOST_ROUNDING}

    for what, share in lost(0).items():
        offsets = (f"{frames.mean():.{digits}g}" for digits in range(3, 18))
        if offset := next((text for text in offsets if not lost(float(text))), None):
            cure = f"Subtract {offset} from it, in float64, before saving it."
        elif successors is None:
            cure = "Save it as two arrays: each simulation's mean, and the difference from that."
        else:
            apart = (
                f"keep frames {math.ceil(2 * share / MOST_ROUNDING)} times as far apart (--thin-time), or "
            )
            cure = (
                f"If it is meant to be fixed in time, add --constant {name}. If not, "
                f"{apart * (what == _CHANGE)}subtract each simulation's first frame, in float64."
            )
        amount = f"{share:.0%} of" if share < 0.95 else "as large as"
        raise InvalidData(
            f"'{name}' lies around {frames.mean():g}, where rounding to float32 would be {amount} {what}.",
            cure,
        )


def _rms(values: Array) -> Array:
    """For each simulation."""
    rms: Array = np.sqrt(np.mean(values.reshape(len(values), -1) ** 2, axis=1))
    return rms


def _share(rounding: Array, variation: Array) -> float:
    """Over all the simulations, or in the median one: neither a still nor a violent one decides alone."""
    if not variation.any():
        return 0.0
    each = np.divide(rounding, variation, out=np.zeros_like(rounding), where=variation > 0)
    return float(max(np.linalg.norm(rounding) / np.linalg.norm(variation), np.median(each)))
