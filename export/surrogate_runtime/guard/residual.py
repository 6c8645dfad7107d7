"""Testing the model on the given frames themselves."""

import numpy as np
from surrogate_common.arrays import Array

from ..card import ModelCard
from .verdicts import MISFIT, Failure, Verdict

_STILL = 3e-3  # of a frame's spread: a smaller change than this counts as this much
_ROUNDING = 1e-6  # of a frame's values
_FAINT = 0.02  # of a frame's spread
_WHITE = 0.3  # the correlation between neighbouring cells


@np.errstate(all="ignore")
def misfit(predicted: Array, true: Array, before: Array, card: ModelCard) -> Array:
    """One step's error as a share of the true change, for each of (batch, field, x, y).

    0 is exact, and 1 is no better than repeating the frame `before`.
    """
    scales = np.array(card.field_scales)[:, None, None]
    predicted, true, before = predicted / scales, true / scales, before / scales
    error, change, size = (np.square(x).mean(axis=(1, 2, 3)) for x in (predicted - true, true - before, true))
    floor = _STILL**2 * true.var(axis=(2, 3)).mean(axis=1) + _ROUNDING**2 * np.maximum(size, 1)
    ratio: Array = np.sqrt(error / (change + floor))
    return ratio


@np.errstate(all="ignore")
def is_faint_noise(predicted: Array, true: Array, card: ModelCard) -> bool:
    """Whether the error in one frame (field, x, y) is small and white, which other dynamics' is not."""
    scales = np.array(card.field_scales)[:, None, None]
    error = (predicted - true) / scales
    power = np.square(error).mean()
    neighbours = max(abs((error * np.roll(error, 1, axis)).mean()) for axis in (1, 2))
    return bool(power < _FAINT**2 * (true / scales).var(axis=(1, 2)).mean() and neighbours < _WHITE * power)


@np.errstate(all="ignore")
def pace(true: Array, before: Array, card: ModelCard) -> Array:
    """The change between frames (..., field, x, y), as a share of their spread."""
    scales = np.array(card.field_scales)[:, None, None]
    change = np.square((true - before) / scales).mean(axis=(-3, -2, -1))
    share: Array = np.sqrt(change / ((true / scales).var(axis=(-2, -1)).mean(axis=-1) + _ROUNDING**2))
    return share


def judge_fit(value: float, tested: int, predicted: Array, given: Array, card: ModelCard) -> Verdict:
    """For one simulation, whose last given frame was `predicted` with this misfit, the last of `tested`."""
    loose, tight = (
        card.misfit_limits[tested - 1],
        (card.brisk_misfit_limits or card.misfit_limits)[tested - 1],
    )
    if value <= tight:
        return Verdict(residual=value)
    value = np.inf if np.isnan(value) else value
    limit = tight if pace(given[-1], given[-2], card) >= card.brisk_pace else loose
    if value <= limit:
        return Verdict(None, [Failure(0, "misfit to frames that change slowly", value, tight)], value)
    if is_faint_noise(predicted, given[-1], card):
        return Verdict(None, [Failure(0, "misfit due to noise", value, limit)], value)
    return Verdict(Failure(0, MISFIT, value, limit), residual=value)
