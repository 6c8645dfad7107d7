"""The one-step residual: testing the model on the given frames themselves."""

from functools import partial

import numpy as np
from surrogate_common.arrays import Array

from ..card import ModelCard
from .verdicts import Failure, Reason, Verdict

_STILL = 3e-3  # of a frame's standard deviation: a smaller change than this counts as this much
_ROUNDING = 1e-6  # of a frame's values
_FAINT = 0.02  # of a frame's standard deviation
_WHITE = 0.3  # the correlation between neighbouring cells


def _mean_square(frames: Array, card: ModelCard, centred: bool = False) -> Array:
    """Over the fields and cells of (..., field, *grid), in units of the training variance."""
    grid, scaled = card.problem.domain, frames / card.std
    return np.asarray((scaled.var(grid.axes) if centred else grid.mean(np.square(scaled))).mean(-1))


@np.errstate(all="ignore")
def one_step_residual(predicted: Array, true: Array, before: Array, card: ModelCard) -> Array:
    """One step's error as a share of the true change, for each of (batch, field, *grid).

    0 is exact, and 1 is no better than repeating the frame `before`.
    """
    error, change, size = (_mean_square(x, card) for x in (predicted - true, true - before, true))
    floor = _STILL**2 * _mean_square(true, card, centred=True) + _ROUNDING**2 * np.maximum(size, 1)
    return np.sqrt(error / (change + floor))


@np.errstate(all="ignore")
def relative_change(true: Array, before: Array, card: ModelCard) -> Array:
    """The RMS change between frames (..., field, *grid), as a share of their standard deviation."""
    variance = _mean_square(true, card, centred=True) + _ROUNDING**2
    return np.sqrt(_mean_square(true - before, card) / variance)


@np.errstate(all="ignore")
def _is_faint_noise(predicted: Array, true: Array, card: ModelCard) -> bool:
    """Whether the error in one frame (field, *grid) is small and white, which other dynamics' is not."""
    error = (predicted - true) / card.std
    power = np.square(error).mean()
    neighbours = max(abs((error * np.roll(error, 1, axis)).mean()) for axis in card.problem.domain.axes)
    return bool(power < _FAINT**2 * _mean_square(true, card, centred=True) and neighbours < _WHITE * power)


def judge_residual(value: float, tested: int, predicted: Array, given: Array, card: ModelCard) -> Verdict:
    """The verdict on one simulation's one-step residual.

    Args:
        tested: how many of the given frames were predicted; `value` is the last one's residual.
        predicted: that frame's prediction, (field, *grid).
        given: the true frames, (time, field, *grid).
    """
    loose = card.misfit_limits[tested - 1]
    tight = (card.brisk_misfit_limits or card.misfit_limits)[tested - 1]
    if value <= tight:
        return Verdict(residual=value)
    value = np.inf if np.isnan(value) else value
    found = partial(Failure, 0, value=value, reason=Reason.RESIDUAL)
    limit = tight if relative_change(given[-1], given[-2], card) >= card.brisk_pace else loose
    if value <= limit:
        return Verdict(None, [found("one-step residual of frames that change slowly", limit=tight)], value)
    if _is_faint_noise(predicted, given[-1], card):
        return Verdict(None, [found("one-step residual due to noise", limit=limit)], value)
    return Verdict(found("one-step residual", limit=limit), residual=value)
