"""Continuum dislocation dynamics (Hochrainer et al. 2014) at a constant line speed.

The state is the density ρ, the rotated density vector m, which points where the lines travel, and the
curvature density q. Lengths are in Burgers vectors b.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import fft
from scipy.linalg import circulant
from surrogate_common.arrays import Array

from . import shapes
from .elements import Matrices, crank_nicolson, symbols
from .system import Values, steps_for
from .transport import linear_steps

COURANT = 0.025  # the midpoint rule feeds waves slightly, by the fourth power of this
DENSITY_FLOOR = 1e-3  # of the highest density


def loop(values: Values, centre: Array) -> Array:
    """The state (4, x, y) of one circular loop around `centre`."""
    x, y = shapes.offsets(values, centre)
    distance = np.sqrt(x[:, None] ** 2 + y**2)
    density = shapes.gaussian(distance - values["radius"], values["width"]) * _peak(values)
    curvature = density / np.maximum(distance, values["side"] / values["mesh"] / 2)
    return np.stack([density, curvature * x[:, None], curvature * y, curvature])


def line(values: Values, normal: int, position: float, direction: int) -> Array:
    """The state (4, x, y) of one straight line, which travels along the axis `normal` in `direction` (±1)."""
    state = np.zeros((4, values["mesh"], values["mesh"]))
    state[0] = shapes.ridge(values, normal, position, values["width"]) * _peak(values)
    state[1 + normal] = direction * state[0]
    return state


def _peak(values: Values) -> float:
    return float(1 / (values["width"] * math.sqrt(2 * math.pi)))


def start(values: Values, family: str, rng: Generator) -> Array:
    """An initial state (4, x, y): loops at random places, and lines if the family has them."""
    counts = {"few-loops": (3, 7), "lines-and-loop": (1, 1)}
    loops = shapes.count(rng, *counts.get(family, (values["min_loops"], values["max_loops"])))
    state = np.zeros((4, values["mesh"], values["mesh"]))
    for centre in rng.uniform(0, values["side"], (loops, 2)):
        state += loop(values, centre)
    if family == "lines-and-loop":
        for normal in shapes.crossing_normals(rng):
            state += line(values, normal, rng.uniform(0, values["side"]), rng.choice((-1, 1)))
    return state


def reduced_blocks(values: Values, matrices: Matrices) -> list[list[Any]]:
    """A of M d(ρ, m)/dt = A (ρ, m), from symbols or from sparse matrices."""
    diffusion = -values["diffusivity"] * (matrices.stiffness_x + matrices.stiffness_y)
    x, y = -values["speed"] * matrices.slope_x, -values["speed"] * matrices.slope_y
    return [[diffusion, x, y], [x, diffusion, 0 * x], [y, 0 * x, diffusion]]


def evolve_reduced(values: Values, state: Array) -> Iterator[Array]:
    """Without q, and with diffusion: a linear system."""
    matrices = symbols(values["mesh"], values["side"])
    rate = (np.array(reduced_blocks(values, matrices)) / matrices.mass).transpose(2, 3, 0, 1)
    return crank_nicolson(rate, values["frame_time"], linear_steps(values), state[:3])


def full_steps(values: Values) -> int:
    """Solver steps a frame of the full system, within the Courant limit."""
    cells = values["speed"] * values["frame_time"] * values["mesh"] / values["side"]
    return steps_for(cells / COURANT, least=values["steps"])


def curvature_flux(state: Array) -> Array:
    """m q / ρ at the nodes, with ρ kept from 0 and from below |m| so that q never outruns the lines."""
    density, m = state[0], state[1:3]
    floor = np.sqrt(np.einsum("ixy,ixy->xy", m, m))
    np.maximum(floor, density, out=floor)
    np.maximum(floor, max(DENSITY_FLOOR * density.max(), 1e-300), out=floor)
    flux: Array = m * np.divide(state[3], floor, out=floor)
    return flux


def damping_length(values: Values) -> float:
    """The diffusivity, over the speed, that acts on what the mesh cannot resolve of ∇q."""
    return float(values["stabilisation"] * values["side"] / values["mesh"] / 2)


def evolve(values: Values, state: Array) -> Iterator[Array]:
    """Galerkin elements with the flux interpolated at the nodes, stepped by the midpoint rule.

    After each step, q is damped by orthogonal subscales (Codina 2000): diffusion of only that part
    of its gradient which the elements cannot represent. This conserves ∫q and spares smooth fields.
    """
    matrices, steps = symbols(values["mesh"], values["side"]), full_steps(values)
    travel = values["speed"] * values["frame_time"] / steps
    # Bilinear elements are a product of two axes, so M⁻¹ times a slope matrix acts along one axis alone.
    slope = (matrices.slope_x / matrices.mass)[:, 0]
    unresolved = (matrices.stiffness_x / matrices.mass)[:, 0] + slope**2
    damp = circulant(fft.ifft(np.exp(-damping_length(values) * travel * unresolved)).real)
    descent = circulant(fft.ifft(-slope).real)
    half, whole = [(share * travel * descent, share * travel * descent.T.copy(), share) for share in (0.5, 1)]

    def advanced(state: Array, by: Array, along_x: Array, along_y: Array, share: float) -> Array:
        flux, change = curvature_flux(by), np.empty_like(state)
        np.add(along_x @ by[1], by[2] @ along_y, out=change[0])
        change[0] += share * travel * by[3]
        np.matmul(along_x, by[0], out=change[1])
        np.matmul(by[0], along_y, out=change[2])
        np.add(along_x @ flux[0], flux[1] @ along_y, out=change[3])
        change += state
        return change

    while True:
        yield state
        for _ in range(steps):
            state = advanced(state, advanced(state, state, *half), *whole)
            state[3] = damp @ state[3] @ damp
