"""Your own equation, here Allen–Cahn: `surrogate run examples/my_system.py`."""

import numpy as np
from surrogate_solvers import Setting, System


def start(values, family, rng):
    """One initial state, shaped (field, x, y). Take all randomness from `rng`."""
    x, y = np.meshgrid(*[np.linspace(0, 2 * np.pi, 64, endpoint=False)] * 2, indexing="ij")
    waves = rng.integers(-2, 3, (8, 2)) if family == "coarse" else rng.integers(-6, 7, (30, 2))
    return np.tanh(sum(np.cos(i * x + j * y + rng.uniform(0, 2 * np.pi)) for i, j in waves) / 4)[None]


def evolve(values, u):
    """Yield frame 0, then each later frame. Reaction and diffusion are each solved exactly, in turn."""
    steps = int(np.ceil(values["frame_time"] / 0.02))
    step, k = values["frame_time"] / steps, 2 * np.pi * np.fft.fftfreq(64, values["side"] / 64)
    decay = np.exp(-values["diffusivity"] * step * (k[:, None] ** 2 + k**2))
    while True:
        yield u
        for _ in range(steps):
            u = np.fft.ifft2(decay * np.fft.fft2(u / np.sqrt(u**2 + (1 - u**2) * np.exp(-2 * step)))).real


SYSTEM = System(
    name="allen-cahn",
    equation="∂u/∂t = D∇²u + u − u³",
    fields=("u",),
    settings={
        "diffusivity": Setting(2e-4, "diffusivity D", "length²/time", positive=True),
        "side": Setting(1.0, "side of the periodic square", "length", positive=True),
        "frame_time": Setting(0.1, "time between frames", "time", positive=True),
    },
    families={"coarse": "a few long waves"},
    start=start,
    evolve=evolve,
)
