"""A system in a box with walls, the Fisher–KPP equation: `surrogate run examples/fisher_3d.py`."""

import numpy as np
from scipy import fft
from surrogate_solvers import Setting, System

MESH = (24, 32, 40)


def wavenumbers_squared(values):
    """Of Fourier modes along x and y, and of cosines between the walls in z."""
    x = 2 * np.pi * fft.fftfreq(MESH[0], values["side"] / MESH[0])
    y = 2 * np.pi * fft.fftfreq(MESH[1], values["side_y"] / MESH[1])
    z = np.pi * np.arange(MESH[2]) / values["side_z"]
    return x[:, None, None] ** 2 + y[:, None] ** 2 + z**2


def filtered(u, factor):
    """Multiply each mode of (field, x, y, z) by its factor."""
    return fft.idct(fft.ifft2(factor * fft.fft2(fft.dct(u), axes=(1, 2)), axes=(1, 2)).real)


def start(values, family, rng):
    """A few colonies at the peaks of smooth noise, shaped (field, x, y, z)."""
    noise = filtered(rng.normal(size=(1, *MESH)), np.exp(-0.04 * wavenumbers_squared(values)))
    return 1 / (1 + np.exp(6 - 2.5 * noise / noise.std()))


def evolve(values, u):
    """Growth and diffusion are each solved exactly, in turn."""
    steps = int(np.ceil(values["frame_time"] / 0.025))
    step = values["frame_time"] / steps
    decay = np.exp(-values["diffusivity"] * step * wavenumbers_squared(values))
    while True:
        yield u
        for _ in range(steps):
            u = filtered(u / (u + (1 - u) * np.exp(-step)), decay)


SYSTEM = System(
    name="fisher",
    equation="∂u/∂t = D∇²u + u(1 − u)",
    fields=("u",),
    settings={
        "diffusivity": Setting(0.01, "diffusivity D", "length²/time", positive=True),
        "side": Setting(2.4, "side of the box along x", "length", positive=True),
        "side_y": Setting(3.2, "side along y", "length", positive=True),
        "side_z": Setting(4.0, "distance between the walls", "length", positive=True),
        "frame_time": Setting(0.05, "time between frames", "time", positive=True),
    },
    boundaries=("periodic", "periodic", "wall"),
    start=start,
    evolve=evolve,
)
