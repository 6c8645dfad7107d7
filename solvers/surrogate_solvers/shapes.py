"""Pieces of initial conditions on the periodic square. `values` gives its `side` and `mesh`."""

import numpy as np
from numpy.random import Generator
from surrogate_common.arrays import Array

from .fourier import sine_cosine_basis
from .system import Values


def count(rng: Generator, fewest: int, most: int) -> int:
    """A random whole number from `fewest` to `most`, both included."""
    return int(rng.integers(fewest, most, endpoint=True))


def offsets(values: Values, centre: float | Array) -> Array:
    """The signed periodic distance from each centre to the mesh points of an axis, as (..., point)."""
    side, mesh = values["side"], values["mesh"]
    distances: Array = np.arange(mesh) * side / mesh - np.asarray(centre)[..., None]
    return (distances + side / 2) % side - side / 2  # type: ignore[no-any-return]


def gaussian(distance: Array, width: float) -> Array:
    """A Gaussian of height 1 and standard deviation `width`."""
    return np.exp(-0.5 * (distance / width) ** 2)


def blobs(values: Values, rng: Generator, number: int, width: float) -> Array:
    """The sum of Gaussians of height 1 at random places."""
    along_x, along_y = gaussian(offsets(values, rng.uniform(0, values["side"], (2, number))), width)
    total: Array = along_x.T @ along_y
    return total


def ridge(values: Values, normal: int, position: float, width: float) -> Array:
    """A Gaussian ridge of height 1 that varies along the axis `normal`."""
    profile = np.expand_dims(gaussian(offsets(values, position), width), 1 - normal)
    return np.broadcast_to(profile, (values["mesh"],) * 2)


def crossing_normals(rng: Generator) -> tuple[int, int, int]:
    """The normals of three lines, at least one along each axis."""
    return 0, 1, int(rng.integers(2))


def ridges(values: Values, rng: Generator, normals: tuple[int, ...], width: float) -> Array:
    """The sum of one ridge for each of `normals`, at random places."""
    total: Array = np.sum([ridge(values, n, rng.uniform(0, values["side"]), width) for n in normals], axis=0)
    return total


def smooth_noise(values: Values, rng: Generator, highest_mode: int) -> Array:
    """A random Fourier series, scaled to run from 0 to 1."""
    modes = min(2 * highest_mode + 1, values["mesh"])
    basis = sine_cosine_basis(values["mesh"], modes)
    series = basis @ rng.normal(size=(modes, modes)) @ basis.T
    scaled: Array = (series - series.min()) / np.ptp(series)
    return scaled
