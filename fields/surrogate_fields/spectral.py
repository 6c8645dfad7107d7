"""A grid's Fourier modes, as one small matrix for each axis. Across walls the modes are cosines.

Matrix products run fast on every ONNX provider, where an FFT is slow or absent. Wavenumbers are in radians a
cell.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from surrogate_common.arrays import Array

from .grid import Boundary, Values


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
    else:
        wavenumbers = 2 * np.pi * (np.fft.rfftfreq(side) if half else np.fft.fftfreq(side))
        waves = np.exp(-1j * wavenumbers[:, None] * cells)
        paired = half & (wavenumbers > 0) & (wavenumbers < np.pi - 1e-9)
    return waves / side, waves.conj().T * (1 + paired), wavenumbers


def real_basis(side: int, boundary: Boundary) -> tuple[Array, Array]:
    """The Hartley or cosine transform along one axis, which diagonalises the Laplacian at less cost.

    Returns:
        A matrix (mode, cell), scaled so that the modes' squares sum to the mean square, and the wavenumbers.
    """
    analysis, _, wavenumbers = complex_basis(side, boundary)
    waves = analysis.real - analysis.imag
    return waves / np.linalg.norm(waves, axis=1, keepdims=True) / side**0.5, wavenumbers


def wavenumber_squares(wavenumbers: Sequence[Array]) -> Array:
    """|k|² for every mode, (*modes), from each axis's wavenumbers."""
    return reduce(np.add.outer, (k**2 for k in wavenumbers))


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
