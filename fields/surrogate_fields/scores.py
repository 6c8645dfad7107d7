"""Scores of one simulation's rollout. Frames are (time, field, x, y); docs/scores.md defines each score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
from surrogate_common.arrays import Array

from .problem import Problem

HORIZON_CORRELATION = 0.8
SPECTRUM_FLOOR = 1e-12  # of the largest true power: float32 rounding lies below
_TINY = np.finfo(np.float64).tiny

Quantity: TypeAlias = Callable[[Array, Problem], Array]  # frames -> one value a frame


@dataclass(frozen=True)
class RolloutScores:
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


def half_range(frames: Array) -> Array:
    """Half of each field's range. A flat field is measured against its own size, or else 1."""
    high, low = frames.max(axis=(0, 2, 3)).astype(np.float64), frames.min(axis=(0, 2, 3)).astype(np.float64)
    size = np.maximum(np.abs(high), np.abs(low))
    return np.where(high > low, (high - low) / 2, np.where(size > 0, size, 1.0))


def squared_errors(prediction: Array, truth: Array, scale: Array) -> Array:
    """Mean squared error as (time, field) in units of `scale`; infinite where it would be NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.subtract(prediction, truth, dtype=np.float64)
        squares = np.einsum("tcxy,tcxy->tc", error, error) / (truth[0, 0].size * scale**2)
    return np.where(np.isfinite(squares), squares, np.inf)


def rmse(prediction: Array, truth: Array, given: int) -> float:
    """The headline score. `truth` holds the `given` frames and then the predicted ones."""
    return float(np.sqrt(squared_errors(prediction, truth[given:], half_range(truth)).mean()))


def mean_by_step(curves: list[Array]) -> Array:
    """The mean at each step, over the curves that are that long."""
    return np.array(
        [np.mean([c[step] for c in curves if step < len(c)]) for step in range(max(map(len, curves)))]
    )


@cache
def _rings(grid: tuple[int, int]) -> Array:
    """A (mode, wavenumber) matrix that averages Fourier modes over rings."""
    kx, ky = (np.fft.fftfreq(side) * min(grid) for side in grid)
    ring = np.rint(np.hypot(kx[:, None], ky)).ravel()
    members = ring[:, None] == np.arange(min(grid) // 2 + 1)
    averages: Array = members / members.sum(axis=0)
    return averages


def power_spectrum(frames: Array, problem: Problem) -> Array:
    """Ring-averaged power as (time, field, wavenumber). Across walls it uses cosines, which need no seam."""
    from scipy import fft

    modes = frames.astype(np.float64)
    for axis, boundary in zip((-2, -1), problem.boundaries, strict=True):
        if boundary == "wall":
            modes = np.concatenate([modes, np.flip(modes, axis)], axis)
    power = np.abs(fft.fft2(modes, norm="forward")) ** 2
    spectrum: Array = power.reshape(*frames.shape[:2], -1) @ _rings(modes.shape[-2:])
    return spectrum


def tracked_quantity(frames: Array, problem: Problem) -> Array:
    tracked = problem.quantity
    values = frames[:, problem.fields.index(tracked.field)].astype(np.float64)
    area = np.prod(problem.spacing) * np.prod(problem.grid)
    if tracked.kind == "integral":
        density = values.mean(axis=(1, 2))
    else:
        density = (np.abs(np.fft.fft2(values, norm="forward")) ** 2 * inverse_laplacian(problem)).sum(
            (1, 2)
        ) / 2
    quantity: Array = density * area
    return quantity


def inverse_laplacian(problem: Problem) -> Array:
    """1 / |k|² for each Fourier mode (x, y), and 0 for the mean."""
    kx, ky = (2 * np.pi * np.fft.fftfreq(n, d) for n, d in zip(problem.grid, problem.spacing, strict=True))
    squared = kx[:, None] ** 2 + ky**2
    squared[0, 0] = np.inf
    inverse: Array = 1 / squared
    return inverse


def _cosine(a: Array, b: Array) -> Array:
    """Along the last axis. Two vectors of zeros agree; one that is not finite agrees with nothing."""
    a_size, b_size = np.linalg.norm(a, axis=-1), np.linalg.norm(b, axis=-1)
    cosine = (a * b).sum(axis=-1) / np.maximum(a_size * b_size, _TINY)
    return np.where((a_size == 0) & (b_size == 0), 1.0, np.nan_to_num(cosine, posinf=0, neginf=0))


def _horizon(prediction: Array, truth: Array) -> int:
    flat = [frames.reshape(*frames.shape[:2], -1).astype(np.float64) for frames in (prediction, truth)]
    correlation = _cosine(*(frames - frames.mean(axis=-1, keepdims=True) for frames in flat)).mean(axis=1)
    return int(np.cumprod(correlation >= HORIZON_CORRELATION).sum())


@np.errstate(invalid="ignore", over="ignore")
def score_rollout(
    prediction: Array, truth: Array, given: int, problem: Problem, quantity: Quantity = tracked_quantity
) -> RolloutScores:
    """Every score. `truth` holds the `given` frames and then the predicted ones."""
    scale, future = half_range(truth), truth[given:]
    squares = squared_errors(prediction, future, scale)
    spectrum, true_spectrum = (
        power_spectrum(f / scale[:, None, None], problem) for f in (prediction, future)
    )
    similarity = _cosine(spectrum, true_spectrum).mean(axis=1)
    # A frame with no power has no peak to measure by, so the field's own scale serves.
    peak = true_spectrum.max(axis=-1, keepdims=True)
    floor = SPECTRUM_FLOOR * np.where(peak > SPECTRUM_FLOOR**2, peak, 1.0)
    log_error = np.abs(np.log10((spectrum + floor) / (true_spectrum + floor)))[..., 1:]
    values, true_values = quantity(prediction, problem), quantity(future, problem)
    # A quantity that cancels to nothing, such as a mean of zero, is measured against its gross size.
    gross = np.abs(quantity(np.abs(future), problem)).max()
    reference = np.where(np.abs(true_values) > 1e-3 * gross, np.abs(true_values), gross or 1.0)
    return RolloutScores(
        rmse=float(np.sqrt(squares.mean())),
        rmse_by_field=np.sqrt(squares.mean(axis=0)),
        rmse_by_step=np.sqrt(squares.mean(axis=1)),
        spectral_similarity=float(similarity.mean()),
        spectral_similarity_by_step=similarity,
        spectral_similarity_without_mean=float(_cosine(spectrum[..., 1:], true_spectrum[..., 1:]).mean()),
        log_spectrum_error=float(np.nan_to_num(log_error.mean(), nan=np.inf, posinf=np.inf)),
        horizon=_horizon(prediction, future),
        quantity=values,
        true_quantity=true_values,
        drift_by_step=np.nan_to_num(np.abs(values - true_values) / reference, nan=np.inf, posinf=np.inf),
        spectrum=spectrum[-1],
        true_spectrum=true_spectrum[-1],
    )
