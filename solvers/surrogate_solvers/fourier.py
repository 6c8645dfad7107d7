"""Fourier series on a periodic axis, and cosine series between walls, as small real matrices."""

from functools import cache

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.grid import Boundary, Grid
from surrogate_fields.spectral import along_axes


def sine_cosine_basis(points: int, modes: int) -> Array:
    """1, cos x, sin x, cos 2x, … as (point, mode), each with a mean square of 1."""
    columns = np.arange(modes)
    angles = 2 * np.pi * np.outer(np.arange(points) / points, (columns + 1) // 2)
    basis = np.where((columns % 2 == 1) | (columns == 0), np.cos(angles), np.sin(angles))
    normalised: Array = basis / np.sqrt(np.mean(basis**2, axis=0))
    return normalised


def _cosine_basis(points: int, modes: int) -> Array:
    """Half-waves at the cells' centres, as (point, mode), each with a mean square of 1."""
    waves = np.cos(np.pi * np.outer((np.arange(points) + 0.5) / points, np.arange(modes)))
    basis: Array = waves * np.where(np.arange(modes), np.sqrt(2), 1)
    return basis


@cache
def _resampler(points: int, side: int, boundary: Boundary) -> Array:
    basis, modes = _cosine_basis, min(points, side)
    if boundary == "periodic":
        # An even grid holds only the cosine of its highest wave, which would make moving fields flicker.
        basis, modes = sine_cosine_basis, (modes - 1) // 2 * 2 + 1
    matrix: Array = basis(side, modes) @ basis(points, modes).T / points
    return matrix


def resample(fields: Array, grid: Grid) -> Array:
    """Truncate or extend the series of (..., *mesh), to give (..., *grid). The mean is kept."""
    mesh = fields.shape[-grid.ndim :]
    if mesh == grid.shape:
        return fields
    return along_axes(fields, list(map(_resampler, mesh, grid.shape, grid.boundaries)))
