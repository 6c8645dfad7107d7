"""The Gray–Scott reaction–diffusion system, by exponax's ETDRK2 scheme. The state is (v, u).

This is the discretisation of `exponax.stepper.reaction.GrayScott` with less work. Its dealiasing lets only
the lowest quarter of the modes react, so only those are stepped, and the rest decay exactly. They are held
as real cosine and sine coefficients, whose transforms are small matrix products, and only uv² is
transformed back.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from exponax.etdrk import ETDRK2
from numpy.random import Generator
from scipy import fft
from surrogate_common.arrays import Array

from . import shapes
from .system import Values, steps_for

PARITIES = ((0, 0), (0, 1), (1, 0), (1, 1))
NEGLIGIBLE = 1e-9  # beside concentrations near 1 in float32

_product = partial(jnp.matmul, precision="highest")  # a GPU would round to TF32


def start(values: Values, family: str, rng: Generator) -> Array:
    """An initial state (2, x, y): blobs or ridges of v, inside which u is depleted."""
    if family == "lines":
        seeds = shapes.ridges(values, rng, shapes.crossing_normals(rng), values["line_width"])
    else:
        kind = "ood_" if family == "blobs" else ""
        number = shapes.count(rng, values[f"min_{kind}blobs"], values[f"max_{kind}blobs"])
        seeds = shapes.blobs(values, rng, number, values[f"{kind}width"])
    seeds = np.minimum(seeds, 1)
    return np.stack([values["v_peak"] * seeds, 1 - values["u_dip"] * seeds])


def solver_steps(values: Values) -> int:
    """Diffusion is exact, so only the reaction limits the step."""
    stiffness = max(1, 4 * (values["feed"] + values["kill"]))
    return steps_for(values["frame_time"] / values["time_step"] * stiffness)


def _waves(points: Array, count: int) -> Array:
    """Cosines and sines at these shares of the side, as (parity, point, wavenumber), of mean square 1."""
    angles = 2 * np.pi * np.outer(points, np.arange(count))
    waves: Array = np.stack([np.cos(angles), np.sin(angles)]) * np.where(np.arange(count), np.sqrt(2), 1)
    return waves


def _mirrored(parts: list[jax.Array]) -> list[jax.Array]:
    """Between the four parts of a field that are even or odd in x and y, and its values at (±x, ±y)."""
    a, b, c, d = parts
    return [(a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d), (a - b) - (c - d)]


def _reaction(waves: jax.Array, feed: float, kill: float, modes: jax.Array) -> jax.Array:
    """`modes` are (parity in x, wavenumber in x, field, parity in y, wavenumber in y).

    No product is aliased, so any mesh as fine gives the same result. On one that is symmetric about 0,
    `waves` need cover only half of an axis.
    """
    _, half, band = waves.shape
    along_x = _product(waves, modes.reshape(2, band, -1)).reshape(-1, 2, band)
    parts = [_product(along_x[:, j], waves[j].T).reshape(2, half, 2, half) for j in range(2)]
    v, u = (_mirrored([parts[j][i, :, field] for i, j in PARITIES]) for field in range(2))
    cubes = _mirrored([a * b * b for a, b in zip(u, v, strict=True)])
    blocks = [_product(_product(waves[i].T, c), waves[j]) for c, (i, j) in zip(cubes, PARITIES, strict=True)]
    growth = jnp.stack(blocks).reshape(2, 2, band, 1, band).transpose(0, 2, 3, 1, 4) / (2 * half) ** 2
    supply = np.zeros(modes.shape, np.float32)
    supply[0, 0, 1, 0, 0] = 1
    gain, loss = np.array([1, -1])[:, None, None], jnp.stack([feed + kill, feed])[:, None, None]
    rate: jax.Array = gain * growth - loss * modes + feed * supply
    return rate


_integrator = jax.jit(ETDRK2)


@jax.jit
def _advance(integrator: Any, modes: jax.Array, steps: int, basis: jax.Array) -> tuple[jax.Array, jax.Array]:
    modes = jax.lax.fori_loop(0, steps, lambda _, now: integrator.step_fourier(now), modes)
    size = basis.shape[1]
    along_x = _product(basis, modes.reshape(size, -1)).reshape(-1, size)
    return modes, _product(along_x, basis.T).reshape(len(basis), 2, -1)


def _diffusion(values: Values, waves_x: Array, waves_y: Array) -> Array:
    """The rate of each mode, as (field, x, y)."""
    laplacian = -((2 * np.pi / values["side"]) ** 2) * (waves_x[:, None] ** 2 + waves_y**2)
    rates: Array = np.multiply.outer([values["diffusivity_v"], values["diffusivity_u"]], laplacian)
    return rates


def evolve(values: Values, state: Array) -> Iterator[Array]:
    """Yield `state`, and then every later frame, each (2, x, y)."""
    mesh, steps = values["mesh"], solver_steps(values)
    band, half = mesh // 4, (mesh + 1) // 2
    basis = np.hstack(list(_waves(np.arange(mesh) / mesh, band)))
    coefficients = basis.T @ state @ basis / mesh**2
    modes = jnp.asarray(coefficients.reshape(2, 2, band, 2, band).transpose(1, 2, 0, 3, 4))
    rates = _diffusion(values, np.arange(band), np.arange(band)).transpose(1, 0, 2)[:, :, None]
    waves = jnp.asarray(_waves((np.arange(half) + 0.5) / (2 * half), band))
    reaction = jax.tree_util.Partial(_reaction, waves, values["feed"], values["kill"])  # type: ignore[no-untyped-call]
    integrator = _integrator(values["frame_time"] / steps, rates, reaction)

    high_modes = fft.rfft2(state - basis @ coefficients @ basis.T)
    decay = np.exp(
        values["frame_time"] * _diffusion(values, fft.fftfreq(mesh) * mesh, np.arange(mesh // 2 + 1))
    )
    on_device, high_modes_remain = jnp.asarray(basis), True
    while True:
        yield state
        modes, reacting = _advance(integrator, modes, steps, on_device)
        state = np.asarray(reacting).swapaxes(0, 1)
        if high_modes_remain:
            high_modes *= decay
            remainder = fft.irfft2(high_modes, (mesh, mesh))
            state, high_modes_remain = state + remainder, np.abs(remainder).max() > NEGLIGIBLE
