"""A system with one axis, Burgers' equation: `surrogate run examples/burgers_1d.py`."""

import numpy as np
from surrogate_solvers import Setting, System

MESH = 256


def start(values, family, rng):
    """A few random waves with a top speed of 1, shaped (field, x)."""
    x = np.linspace(0, 2 * np.pi, MESH, endpoint=False)
    waves = range(4, 9) if family == "short-waves" else range(1, 5)
    u = sum(rng.normal() * np.sin(k * x + rng.uniform(0, 2 * np.pi)) for k in waves)
    return u[None] / np.abs(u).max()


def evolve(values, u):
    """Pseudo-spectral and dealiased. Diffusion is exact, and advection takes midpoint steps."""
    spacing = values["side"] / MESH
    steps = int(np.ceil(values["frame_time"] / (0.2 * spacing)))
    step, k = values["frame_time"] / steps, 2 * np.pi * np.fft.rfftfreq(MESH, spacing)
    decay = np.exp(-values["viscosity"] * k**2 * step / 2)

    def advection(modes):
        return -0.5j * k * (k < 2 / 3 * k[-1]) * np.fft.rfft(np.fft.irfft(modes) ** 2)

    modes = np.fft.rfft(u)
    while True:
        yield np.fft.irfft(modes)
        for _ in range(steps):
            middle = decay * (modes + step / 2 * advection(modes))
            modes = decay * (decay * modes + step * advection(middle))


SYSTEM = System(
    name="burgers",
    equation="∂u/∂t + u ∂u/∂x = ν ∂²u/∂x²",
    fields=("u",),
    settings={
        "viscosity": Setting(5e-3, "viscosity ν", "length²/time", positive=True),
        "side": Setting(1.0, "length of the periodic interval", "length", positive=True),
        "frame_time": Setting(0.005, "time between frames", "time", positive=True),
    },
    families={"short-waves": "waves 4 to 8 in place of 1 to 4"},
    start=start,
    evolve=evolve,
)
