"""The Swift-Hohenberg equation, as a user's own system. commands.py runs on it."""

import numpy as np
from surrogate_solvers import Setting, System


def _wavenumbers_squared(values):
    cells, spacing = values["mesh"], values["side"] / values["mesh"]
    return (
        4 * np.pi**2 * (np.fft.fftfreq(cells, spacing)[:, None] ** 2 + np.fft.rfftfreq(cells, spacing) ** 2)
    )


def start(values, family, rng):
    noise = np.fft.rfft2(rng.standard_normal((values["mesh"],) * 2))
    u = np.fft.irfft2(noise * np.exp(-_wavenumbers_squared(values)))
    return 0.3 * u[None] / u.std()


def evolve(values, u):
    """The linear part and the cubic one are each solved exactly, in turn."""
    step = values["frame_time"] / 2
    growth = np.exp(step * (values["drive"] - (1 - _wavenumbers_squared(values)) ** 2))
    while True:
        yield u
        for _ in range(2):
            u = np.fft.irfft2(growth * np.fft.rfft2(u / np.sqrt(1 + 2 * step * u**2)))


SYSTEM = System(
    name="swift-hohenberg",
    equation="∂u/∂t = r u − (1 + ∇²)² u − u³",
    fields=("u",),
    settings={
        "drive": Setting(0.4, "distance r from the onset of patterns"),
        "side": Setting(32.0, "side of the periodic square", "length", positive=True),
        "frame_time": Setting(0.5, "time between frames", "time", positive=True),
        "mesh": Setting(64, "solver cells along each side", low=16),
    },
    start=start,
    evolve=evolve,
)
