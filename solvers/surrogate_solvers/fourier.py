"""Fourier series on a periodic axis, as small real matrices."""

from functools import cache

import numpy as np
from surrogate_common.arrays import Array


def real_basis(points: int, modes: int) -> Array:
    """1, cos x, sin x, cos 2x, … as (point, mode), each with a mean square of 1."""
    columns = np.arange(modes)
    angles = 2 * np.pi * np.outer(np.arange(points) / points, (columns + 1) // 2)
    basis = np.where((columns % 2 == 1) | (columns == 0), np.cos(angles), np.sin(angles))
    normalised: Array = basis / np.sqrt(np.mean(basis**2, axis=0))
    return normalised


@cache
def _resampler(points: int, grid: int) -> Array:
    # An even grid holds only the cosine of its highest wave, which would make moving fields flicker.
    modes = (min(points, grid) - 1) // 2 * 2 + 1
    matrix: Array = real_basis(grid, modes) @ real_basis(points, modes).T / points
    return matrix


def resample(fields: Array, grid: int) -> Array:
    """Truncate or extend the Fourier series of (..., x, y) to a square grid. The mean is kept."""
    x, y = fields.shape[-2:]
    if x == y == grid:
        return fields
    resampled: Array = _resampler(x, grid) @ fields @ _resampler(y, grid).T
    return resampled
