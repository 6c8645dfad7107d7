"""Advection and diffusion of one field, ∂u/∂t = c ∂u/∂x + D∇²u."""

import math
from collections.abc import Iterator
from typing import Any

from numpy.random import Generator
from surrogate_common.arrays import Array

from . import shapes
from .elements import Matrices, crank_nicolson, symbols
from .system import Values, steps_for


def start(values: Values, family: str, rng: Generator) -> Array:
    """An initial state (1, x, y) of the family."""
    width = math.sqrt(0.5 / values["sharpness"])
    if family == "stripes":
        return shapes.ridges(values, rng, tuple(rng.integers(2, size=3)), width)[None]
    if family == "smooth-noise":
        return shapes.smooth_noise(values, rng, highest_mode=8)[None]
    return shapes.blobs(values, rng, shapes.count(rng, values["min_blobs"], values["max_blobs"]), width)[None]


def upwind_shift(values: Values) -> float:
    """SUPG tests with w + shift · ∂w/∂x (Brooks and Hughes 1982), and with plain w where nothing moves."""
    speed, spacing = values["speed"], values["side"] / values["mesh"]
    peclet = abs(speed) * spacing / (2 * values["diffusivity"]) if values["diffusivity"] else math.inf
    return -math.copysign(spacing / 2, speed) * min(1, peclet / 3) if speed else 0.0


def semi_discrete(values: Values, matrices: Matrices) -> tuple[Any, Any]:
    """M and A of M du/dt = A u, from symbols or from sparse matrices."""
    shift = upwind_shift(values)
    # On a periodic mesh the transpose of a slope matrix is its negative.
    mass = matrices.mass - shift * matrices.slope_x
    advection = values["speed"] * (matrices.slope_x + shift * matrices.stiffness_x)
    return mass, advection - values["diffusivity"] * (matrices.stiffness_x + matrices.stiffness_y)


def linear_steps(values: Values) -> int:
    """Crank–Nicolson is always stable, but rings if a step carries or spreads over more than a cell."""
    spacing = values["side"] / values["mesh"]
    cells = max(abs(values["speed"]) / spacing, values["diffusivity"] / spacing**2) * values["frame_time"]
    return steps_for(2 * cells, least=values["steps"])


def evolve(values: Values, state: Array) -> Iterator[Array]:
    """Yield `state`, and then every later frame, each (1, x, y)."""
    mass, operator = semi_discrete(values, symbols(values["mesh"], values["side"]))
    rate = (operator / mass)[..., None, None]
    return crank_nicolson(rate, values["frame_time"], linear_steps(values), state)
