"""Kolmogorov flow by jax-cfd's finite-volume scheme on a staggered grid.

A step is that of `jax_cfd.base.equations.semi_implicit_navier_stokes`: van Leer limited Lax–Wendroff
advection, forward Euler, and a pressure projection. It is written out here with one limiter and one
division a face, where the library evaluates both flow directions.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax_cfd.base import forcings, grids, initial_conditions
from numpy.random import Generator
from scipy import fft
from surrogate_common.arrays import Array

from . import shapes
from .system import Values, steps_for

# Of |u| + |v|. Rolled-up shear layers outrun their start, and the scheme turns unstable near 0.9.
HIGHEST_COURANT = 0.75
HALO = 3  # cells repeated around the square, so that a shift is a slice and not a copy

Velocity: TypeAlias = tuple[jax.Array, jax.Array]


def staggered_grid(values: Values) -> Any:
    """The mesh as jax-cfd's `Grid`."""
    return grids.Grid((values["mesh"],) * 2, domain=((0, values["side"]),) * 2)


def _inverse_laplacian(mesh: int) -> Array:
    """The symbol that inverts the five-point Laplacian of unit spacing, leaving the mean at 0."""
    x, y = (4 * np.sin(np.pi * waves) ** 2 for waves in (fft.fftfreq(mesh), fft.rfftfreq(mesh)))
    laplacian = -(x[:, None] + y)
    laplacian[0, 0] = np.inf
    inverse: Array = 1 / laplacian
    return inverse


def _dipoles(values: Values, rng: Generator) -> Array:
    core, vorticity = values["side"] / 30, np.zeros((values["mesh"],) * 2)
    for _ in range(shapes.count(rng, 2, 4)):
        centre, heading = rng.uniform(0, values["side"], 2), rng.uniform(0, 2 * np.pi)
        for sign in (1, -1):
            pole = centre + sign * 1.5 * core * np.array([np.cos(heading), np.sin(heading)])
            vorticity += sign * np.outer(*shapes.gaussian(shapes.offsets(values, pole), core))
    return vorticity


def _shear_layers(values: Values, rng: Generator) -> Array:
    side, vorticity = values["side"], np.zeros((values["mesh"],) * 2)
    first = rng.uniform(0, side)
    along = 2 * np.pi * np.arange(values["mesh"]) / values["mesh"]
    for sign, height in ((1, first), (-1, first + side / 2)):
        ripple = sum(rng.normal() * np.sin(mode * along + rng.uniform(0, 2 * np.pi)) for mode in (1, 2, 3))
        vorticity += sign * shapes.gaussian(shapes.offsets(values, height + side / 300 * ripple), side / 40)
    return vorticity


@partial(jax.jit, static_argnums=1)
def _filtered_noise(seed: int, grid: Any, top_speed: float, peak_wavenumber: float) -> jax.Array:
    flow = initial_conditions.filtered_velocity_field(jax.random.key(seed), grid, top_speed, peak_wavenumber)
    return jnp.stack([component.data for component in flow])


def start(values: Values, family: str, rng: Generator) -> Array:
    """An initial velocity (component, x, y) on the cells' upper faces."""
    shape = {"vortex-pairs": _dipoles, "shear-layers": _shear_layers}.get(family)
    if not shape:
        seed, grid = int(rng.integers(2**31)), staggered_grid(values)
        return np.asarray(_filtered_noise(seed, grid, values["top_speed"], values["peak_wavenumber"]))
    vorticity = shape(values, rng)
    stream = fft.irfft2(-fft.rfft2(vorticity) * _inverse_laplacian(values["mesh"]), vorticity.shape)
    velocity = np.stack([stream - np.roll(stream, 1, 1), np.roll(stream, 1, 0) - stream])
    scaled: Array = velocity * values["top_speed"] / np.hypot(*velocity).max()
    return scaled.astype(np.float32)


class _StepTerms(NamedTuple):
    """The equation's terms over one step, on cells of unit size."""

    courant: float  # per unit of speed
    diffusion: float
    retained: float  # by the drag
    force: Array  # along x, by y


def _face_flux(line: list[jax.Array], speed: jax.Array, step: _StepTerms) -> jax.Array:
    """What crosses the face in the middle of four cells in a line, by advection and viscosity."""
    before, left, right, after = line
    forward, jump = speed > 0, right - left
    upstream_jump = jnp.where(forward, left - before, after - right)
    product = upstream_jump * jump
    half_slope = jnp.where(product > 0, product / (upstream_jump + jump), 0)
    courant = step.courant * speed
    upwind = courant * jnp.where(forward, left, right)
    return upwind + jnp.abs(courant) * (1 - jnp.abs(courant)) * half_slope - step.diffusion * jump


def _transported(padded: Velocity, component: int, step: _StepTerms) -> jax.Array:
    """One component after the explicit terms, with one extra cell before each axis."""
    size, unit = len(padded[0]) - 2 * HALO + 1, np.eye(2, dtype=int)

    def window(field: jax.Array, shift: Array, extra: Array) -> jax.Array:
        (x, y), (width, height) = HALO - 1 + shift, size + extra
        return field[x : x + width, y : y + height]

    carried = padded[component]
    result = step.retained * carried[HALO - 1 : -HALO, HALO - 1 : -HALO]
    for along, carrier in zip(unit, padded, strict=True):
        speed = (window(carrier, -along, along) + window(carrier, unit[component] - along, along)) / 2
        flux = _face_flux([window(carried, cell * along, along) for cell in (-2, -1, 0, 1)], speed, step)
        result += flux[:size, :size] - flux[along[0] :, along[1] :]
    return result


@partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
def _advance(velocity: Array, step: _StepTerms, steps: int) -> jax.Array:
    inverse = _inverse_laplacian(velocity.shape[-1])
    force = jnp.concatenate([step.force[-1:], step.force])

    def projected(u: jax.Array, v: jax.Array) -> Velocity:
        divergence = u[1:, 1:] - u[:-1, 1:] + v[1:, 1:] - v[1:, :-1]
        pressure = jnp.fft.irfft2(jnp.fft.rfft2(divergence) * inverse, divergence.shape)
        pressure = jnp.pad(pressure, (0, 1), mode="wrap")
        here = pressure[:-1, :-1]
        return u[1:, 1:] + here - pressure[1:, :-1], v[1:, 1:] + here - pressure[:-1, 1:]

    # The loop is cut before the projection, or XLA would compute the explicit terms twice. The first
    # projection changes nothing.
    def once(_: int, unprojected: Velocity) -> Velocity:
        u, v = (jnp.pad(component, HALO, mode="wrap") for component in projected(*unprojected))
        return _transported((u, v), 0, step) + force, _transported((u, v), 1, step)

    first = tuple(jnp.pad(component, (1, 0), mode="wrap") for component in velocity)
    return jnp.stack(projected(*jax.lax.fori_loop(0, steps, once, first)))


def solver_steps(values: Values, fastest: float = 0.0) -> int:
    """Solver steps a frame within the advective and viscous limits, where |u| + |v| is at most `fastest`."""
    spacing = values["side"] / values["mesh"]
    advection = max(values["top_speed"] / values["courant"], fastest / HIGHEST_COURANT) / spacing
    damping = 16 * values["viscosity"] / spacing**2 + 2 * values["drag"]
    return steps_for(values["frame_time"] * max(advection, damping))


def at_nodes(velocity: Array, spacing: float) -> Array:
    """Vorticity and velocity at the cells' lower corners."""
    u, v = np.roll(velocity[0], 1, 0), np.roll(velocity[1], 1, 1)
    u_below, v_left = np.roll(u, 1, 1), np.roll(v, 1, 0)
    return np.stack([(v - v_left - u + u_below) / spacing, (u + u_below) / 2, (v + v_left) / 2])


def force_profile(values: Values) -> Array:
    """The body force along x, at each y."""
    wavenumber = 2 * math.pi * values["forcing_waves"] / values["side"]
    along_x, _ = forcings.kolmogorov_forcing(staggered_grid(values), values["forcing"], wavenumber)(None)
    profile: Array = np.asarray(along_x.data)[0]
    return profile


def velocities(values: Values, velocity: Array) -> Iterator[Array]:
    """The staggered velocity of every frame."""
    spacing, force = values["side"] / values["mesh"], force_profile(values)
    while True:
        yield velocity
        steps = solver_steps(values, float(np.abs(velocity).sum(0).max()))
        time = values["frame_time"] / steps
        step = _StepTerms(
            time / spacing, time * values["viscosity"] / spacing**2, 1 - time * values["drag"], time * force
        )
        velocity = np.asarray(_advance(velocity, step, steps))


def evolve(values: Values, velocity: Array) -> Iterator[Array]:
    """Yield the vorticity and velocity (3, x, y) of frame 0 and every later frame."""
    return (at_nodes(frame, values["side"] / values["mesh"]) for frame in velocities(values, velocity))
