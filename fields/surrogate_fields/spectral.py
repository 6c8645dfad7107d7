"""A grid's Fourier modes, as one small matrix for each axis. Across walls the modes are cosines.

Matrix products run fast on every ONNX provider, where an FFT is slow or absent. Wavenumbers are in radians a
cell.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, assert_never

import numpy as np
from surrogate_common.arrays import Array

from .grid import Boundary, Grid, Values


def complex_basis(side: int, boundary: Boundary, half: bool = False) -> tuple[Array, Array, Array]:
    """The discrete Fourier or cosine transform along one axis.

    Args:
        side: the cells along the axis.
        boundary: its kind.
        half: leave out negative wavenumbers, which a real field does not need along one of its axes.

    Returns:
        The analysis matrix (mode, cell), the synthesis matrix (cell, mode), and the wavenumbers (mode,).
    """
    cells = np.arange(side)
    if boundary == "wall":
        wavenumbers = np.pi * cells / side
        waves = np.cos(wavenumbers[:, None] * (cells + 0.5)).astype(complex)
        paired = cells > 0
    elif boundary == "periodic":
        wavenumbers = 2 * np.pi * (np.fft.rfftfreq(side) if half else np.fft.fftfreq(side))
        waves = np.exp(-1j * wavenumbers[:, None] * cells)
        paired = half & (wavenumbers > 0) & (wavenumbers < np.pi - 1e-9)
    else:
        assert_never(boundary)
    return waves / side, waves.conj().T * (1 + paired), wavenumbers


def real_basis(side: int, boundary: Boundary) -> tuple[Array, Array]:
    """The Hartley or cosine transform along one axis, which diagonalises the Laplacian at less cost.

    Returns:
        A matrix (mode, cell), scaled so that the modes' squares sum to the mean square, and the wavenumbers.
    """
    analysis, _, wavenumbers = complex_basis(side, boundary)
    waves = analysis.real - analysis.imag
    return waves / np.linalg.norm(waves, axis=1, keepdims=True) / side**0.5, wavenumbers


def trigonometric_basis(side: int, boundary: Boundary, points: int, modes: int) -> tuple[Array, Array, Array]:
    """The first modes of 1, cos x, sin x, cos 2x, … along one axis; between walls, of its cosine series.

    Args:
        side: the cells along the axis, which are the unit of length.
        boundary: its kind.
        points: how many to sample it at, over the same length.
        modes: how many to take.

    Returns:
        The modes' values (point, mode), their slopes divided by their wavenumbers, and the wavenumbers.
    """
    order = np.arange(modes)
    if boundary == "wall":
        places, wavenumbers, phases = np.arange(points) + 0.5, np.pi * order / side, np.zeros(modes)
    elif boundary == "periodic":
        places, wavenumbers = np.arange(points) + 0.0, 2 * np.pi * ((order + 1) // 2) / side
        phases = np.where((order > 0) & (order % 2 == 0), np.pi / 2, 0)
    else:
        assert_never(boundary)
    angles = np.outer(places * side / points, wavenumbers) - phases
    amplitudes = np.where(order, np.sqrt(2), 1)
    return amplitudes * np.cos(angles), -amplitudes * np.sin(angles), wavenumbers


def wavenumber_squares(wavenumbers: Sequence[Array]) -> Array:
    """|k|² for every mode, (*modes), from each axis's wavenumbers."""
    return reduce(np.add.outer, (k**2 for k in wavenumbers))


def inverse_laplacian(wavenumbers: Sequence[Array]) -> Array:
    """1 / |k|² for every mode, (*modes), and 0 for the mean."""
    squares = wavenumber_squares(wavenumbers)
    inverse: Array = 1 / np.where(squares > 0, squares, np.inf)
    return inverse


def along_axes(values: Values, matrices: Sequence[Any]) -> Values:
    """Apply one matrix (out, in) along each of the last axes of an array or a tensor."""
    for axis, matrix in enumerate(matrices, -len(matrices)):
        if axis == -1:
            values = values @ matrix.T
        elif axis == -2:
            values = matrix @ values
        else:
            before, after = values.shape[:axis], values.shape[axis + 1 :]
            values = (matrix @ values.reshape(*before, values.shape[axis], -1)).reshape(*before, -1, *after)
    return values


def power_spectrum(frames: Array, grid: Grid) -> Array:
    """The mean power of the modes at each |k|: (..., *grid) to (..., wavenumber).

    Across a wall it is the spectrum of the field joined to its mirror image, which has no seam.
    """
    from scipy import fft

    walls = [axis for axis, boundary in zip(grid.axes, grid.boundaries, strict=True) if boundary == "wall"]
    periodic = [axis for axis in grid.axes if axis not in walls]
    modes = fft.dctn(frames.astype(np.float64), axes=walls, norm="forward")
    modes = fft.fftn(modes, axes=periodic, norm="forward")
    power = (modes.real**2 + modes.imag**2).reshape(-1, grid.cells)
    spectrum: Array = (power @ _shell_means(grid)).reshape(*frames.shape[: -grid.ndim], -1)
    return spectrum


@lru_cache(4)
def _shell_means(grid: Grid) -> Any:
    """A sparse matrix (mode, wavenumber) that averages over shells of equal |k|."""
    from scipy import sparse

    periods = [n * (1 + (kind == "wall")) for n, kind in zip(grid.shape, grid.boundaries, strict=True)]
    # A cosine stands for two waves. One more, the highest, has no power but counts in the mean.
    lengths = [side + (period > side) for side, period in zip(grid.shape, periods, strict=True)]
    frequencies = [
        np.abs(np.fft.fftfreq(p)[:n]) * min(periods) for p, n in zip(periods, lengths, strict=True)
    ]
    waves = [np.r_[1, np.full(n - 2, 1 + (n < p)), 1] for p, n in zip(periods, lengths, strict=True)]
    shells = np.rint(reduce(np.hypot.outer, frequencies)).astype(int)
    counts = reduce(np.multiply.outer, waves)
    shares = counts / np.bincount(shells.ravel(), counts.ravel())[shells]
    stored = tuple(slice(side) for side in grid.shape)
    places = np.arange(grid.cells), shells[stored].ravel()
    means = sparse.csc_array((shares[stored].ravel(), places), (grid.cells, shells.max() + 1))
    return means[:, : min(periods) // 2 + 1]
