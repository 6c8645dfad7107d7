"""Scores of one simulation's rollout. Frames are (time, field, *grid); docs/scores.md defines each score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from surrogate_common.arrays import Array

from .problem import Problem
from .spectral import inverse_laplacian, power_spectrum

HORIZON_CORRELATION = 0.8
SPECTRUM_FLOOR = 1e-12  # of the largest true power: float32 rounding lies below
_BLOCK_VALUES = 2**20
_TINY = np.finfo(np.float64).tiny

Quantity: TypeAlias = Callable[[Array, Problem], Array]  # frames -> one value a frame


@dataclass(frozen=True)
class RolloutScores:
    """Of one simulation. Names that end in `by_step` or `by_field` are arrays along that axis."""

    rmse: float
    rmse_by_field: Array
    rmse_by_step: Array
    spectral_similarity: float
    spectral_similarity_by_step: Array
    spectral_similarity_without_mean: float
    log_spectrum_error: float
    horizon: int
    quantity: Array  # predicted, by step
    true_quantity: Array
    drift_by_step: Array
    spectrum: Array  # of the last predicted frame, (field, wavenumber)
    true_spectrum: Array


def _by_blocks(function: Callable[..., Array], *trajectories: Array) -> Array:
    """`function` of a few frames at a time, joined along time, so that float64 copies stay small."""
    step = max(1, _BLOCK_VALUES // trajectories[0][0].size)
    starts = range(0, len(trajectories[0]), step)
    return np.concatenate([function(*(one[i : i + step] for one in trajectories)) for i in starts])


def _flat(frames: Array) -> Array:
    return frames.reshape(*frames.shape[:2], -1)


def half_range(frames: Array) -> Array:
    """Half of each field's range, as (field,). A flat field is measured against its own size, or else 1."""
    others = (0, *range(2, frames.ndim))
    high, low = frames.max(others).astype(np.float64), frames.min(others).astype(np.float64)
    size = np.maximum(np.abs(high), np.abs(low))
    return np.where(high > low, (high - low) / 2, np.where(size > 0, size, 1.0))


@np.errstate(invalid="ignore", over="ignore")
def squared_errors(prediction: Array, truth: Array, scale: Array) -> Array:
    """Mean squared error as (time, field) in units of `scale` (field,); infinite where it would be NaN."""

    def summed(ours: Array, true: Array) -> Array:
        error = _flat(np.subtract(ours, true, dtype=np.float64))
        squares: Array = np.einsum("tcn,tcn->tc", error, error)
        return squares

    squares = _by_blocks(summed, *np.broadcast_arrays(prediction, truth)) / (truth[0, 0].size * scale**2)
    return np.where(np.isfinite(squares), squares, np.inf)


def rmse(prediction: Array, truth: Array, given: int) -> float:
    """The headline score. `truth` holds the `given` frames and then the predicted ones."""
    return float(np.sqrt(squared_errors(prediction, truth[given:], half_range(truth)).mean()))


def mean_by_step(curves: list[Array]) -> Array:
    """The mean at each step, over the curves that are that long."""
    return np.array(
        [np.mean([c[step] for c in curves if step < len(c)]) for step in range(max(map(len, curves)))]
    )


def tracked_quantity(frames: Array, problem: Problem) -> Array:
    """The problem's tracked quantity in each frame, as (time,)."""
    tracked, grid = problem.quantity, problem.domain

    def density(values: Array) -> Array:
        values = values.astype(np.float64)
        if tracked.kind == "integral":
            return grid.mean(values)
        wavenumbers = [
            2 * np.pi * np.fft.fftfreq(n, d) for n, d in zip(grid.shape, grid.spacing, strict=True)
        ]
        power = np.abs(np.fft.fftn(values, axes=grid.axes, norm="forward")) ** 2
        energy: Array = (power * inverse_laplacian(wavenumbers)).sum(grid.axes) / 2
        return energy

    quantity: Array = _by_blocks(density, frames[:, problem.fields.index(tracked.field)]) * grid.volume
    return quantity


def _cosine(a: Array, b: Array) -> Array:
    """Along the last axis. Two vectors of zeros agree; one that is not finite agrees with nothing."""
    a_size, b_size = np.linalg.norm(a, axis=-1), np.linalg.norm(b, axis=-1)
    cosine = (a * b).sum(axis=-1) / np.maximum(a_size * b_size, _TINY)
    return np.where((a_size == 0) & (b_size == 0), 1.0, np.nan_to_num(cosine, posinf=0, neginf=0))


def _correlation(prediction: Array, truth: Array) -> Array:
    flat = [_flat(frames).astype(np.float64) for frames in (prediction, truth)]
    correlation: Array = _cosine(*(frames - frames.mean(axis=-1, keepdims=True) for frames in flat)).mean(1)
    return correlation


@np.errstate(invalid="ignore", over="ignore")
def score_rollout(
    prediction: Array, truth: Array, given: int, problem: Problem, quantity: Quantity = tracked_quantity
) -> RolloutScores:
    """Every score of one rollout.

    Args:
        prediction: the predicted frames.
        truth: the `given` frames, and then those that were predicted.
        given: how many frames the model was given.
        problem: what the frames are of.
        quantity: whose drift is scored.
    """
    scale, future = half_range(truth), truth[given:]
    squares = squared_errors(prediction, future, scale)
    spectrum, true_spectrum = (
        _by_blocks(lambda block: power_spectrum(block, problem.domain), frames) / scale[:, None] ** 2
        for frames in (prediction, future)
    )
    similarity = _cosine(spectrum, true_spectrum).mean(axis=1)
    # A frame with no power has no peak to measure by, so the field's own scale serves.
    peak = true_spectrum.max(axis=-1, keepdims=True)
    floor = SPECTRUM_FLOOR * np.where(peak > SPECTRUM_FLOOR**2, peak, 1.0)
    log_error = np.abs(np.log10((spectrum + floor) / (true_spectrum + floor)))[..., 1:]
    values, true_values = quantity(prediction, problem), quantity(future, problem)
    # A quantity that cancels to nothing, such as a mean of zero, is measured against its gross size.
    gross = np.abs(_by_blocks(lambda block: quantity(np.abs(block), problem), future)).max()
    reference = np.where(np.abs(true_values) > 1e-3 * gross, np.abs(true_values), gross or 1.0)
    return RolloutScores(
        rmse=float(np.sqrt(squares.mean())),
        rmse_by_field=np.sqrt(squares.mean(axis=0)),
        rmse_by_step=np.sqrt(squares.mean(axis=1)),
        spectral_similarity=float(similarity.mean()),
        spectral_similarity_by_step=similarity,
        spectral_similarity_without_mean=float(_cosine(spectrum[..., 1:], true_spectrum[..., 1:]).mean()),
        log_spectrum_error=float(np.nan_to_num(log_error.mean(), nan=np.inf, posinf=np.inf)),
        horizon=int(np.cumprod(_by_blocks(_correlation, prediction, future) >= HORIZON_CORRELATION).sum()),
        quantity=values,
        true_quantity=true_values,
        drift_by_step=np.nan_to_num(np.abs(values - true_values) / reference, nan=np.inf, posinf=np.inf),
        spectrum=spectrum[-1],
        true_spectrum=true_spectrum[-1],
    )
