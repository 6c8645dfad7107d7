"""Bilinear finite elements on a uniform periodic mesh, from UFL forms through Basix and FFCx.

Every cell has the same matrix, so an assembled matrix is circulant and the FFT diagonalises it. A matrix
is therefore kept as its symbol: its eigenvalue for each wave of `rfft2`.
"""

from collections.abc import Callable, Iterator
from ctypes import POINTER, c_double
from functools import cache
from typing import Any, NamedTuple

import basix.ufl
import numpy as np
import ufl
from ffcx.compiler import compile_ufl_objects
from ffcx.options import get_options
from scipy import fft
from surrogate_common.arrays import Array

CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])  # in Basix's order


class Matrices(NamedTuple):
    """One matrix for each of `weak_forms`."""

    mass: Any
    slope_x: Any
    slope_y: Any
    stiffness_x: Any
    stiffness_y: Any


def weak_forms(space: Any) -> Matrices:
    """The UFL forms of the mass matrix, and of the gradient and stiffness matrices along each axis."""
    u, w = ufl.TrialFunction(space), ufl.TestFunction(space)
    integrands = (u * w, u.dx(0) * w, u.dx(1) * w, u.dx(0) * w.dx(0), u.dx(1) * w.dx(1))
    return Matrices(*(integrand * ufl.dx for integrand in integrands))


@cache
def _kernels() -> list[Callable[..., None]]:
    cells = ufl.Mesh(basix.ufl.element("Lagrange", "quadrilateral", 1, shape=(2,)))
    space = ufl.FunctionSpace(cells, basix.ufl.element("Lagrange", "quadrilateral", 1))
    kernels = []
    for form in weak_forms(space):
        # FFCx writes Python for numba. One cell needs no compiling, so the source runs as it is.
        (source,), _ = compile_ufl_objects([form], get_options({"language": "numba"}))
        names: dict[str, Any] = {}
        exec(source, names)
        kernels += [kernel for name, kernel in names.items() if name.startswith("tabulate_tensor_")]
    return kernels


def cell_matrices(spacing: float) -> Matrices:
    """Each form on one square cell, as (test corner, trial corner)."""
    coordinates = np.pad(CORNERS * float(spacing), ((0, 0), (0, 1)))
    matrices = np.zeros((len(Matrices._fields), 4, 4))
    for kernel, matrix in zip(_kernels(), matrices, strict=True):
        unused = np.zeros(1)  # there are no coefficients, constants or facets
        arrays = (matrix, unused, unused, coordinates, unused, unused)
        kernel(*(array.ctypes.data_as(POINTER(c_double)) for array in arrays), None)
    return Matrices(*matrices)


@cache
def symbols(mesh: int, side: float) -> Matrices:
    """The assembled matrices' eigenvalues, as (wave along x, wave along y)."""
    waves = np.stack(np.meshgrid(fft.fftfreq(mesh), fft.rfftfreq(mesh), indexing="ij"), axis=-1)
    phases = np.exp(2j * np.pi * waves @ CORNERS.T)
    return Matrices(*(((phases.conj() @ cell) * phases).sum(-1) for cell in cell_matrices(side / mesh)))


def crank_nicolson(rate: Array, frame_time: float, steps: int, state: Array) -> Iterator[Array]:
    """Frames of d(state)/dt = rate · state, where `rate` is a symbol (x, y, field, field)."""
    half_step, identity = rate * frame_time / steps / 2, np.eye(len(state))
    one_frame = np.linalg.matrix_power(np.linalg.solve(identity - half_step, identity + half_step), steps)
    one_frame = np.ascontiguousarray(one_frame.transpose(2, 3, 0, 1))
    spectrum = fft.rfft2(state)
    while True:
        yield state
        spectrum = (one_frame * spectrum).sum(axis=1)
        state = fft.irfft2(spectrum, state.shape[1:])
