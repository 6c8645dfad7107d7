"""Write two sets of simulations that the recipe was never tuned on, as a user's own solver would save them.

    python benchmarks/unseen_data.py FOLDER
    surrogate run FOLDER/basin        # or flame.npy

basin: shallow water over an uneven bed between walls, as NetCDF: three fields, and a constant depth.
flame.npy: the damped Kuramoto-Sivashinsky equation, which is chaotic.
"""

import sys
from pathlib import Path

import numpy as np
import xarray
from scipy.ndimage import gaussian_filter

SIMULATIONS, FRAMES = 30, 107


def smooth(rng, grid, width, mode):
    values = gaussian_filter(rng.normal(size=grid), width, mode=mode)
    return (values - values.mean()) / values.std()


def basin(rng, grid=(48, 72), spacing=1000.0, step=10.0, steps=5):
    depth = 20 + 3 * smooth(rng, grid, 8, "reflect")

    def slope(values, axis, sign=1):
        """`sign` is -1 for what vanishes at that axis's walls."""
        ghosts = [sign * values.take([0], axis), values, sign * values.take([-1], axis)]
        steps = np.diff(np.concatenate(ghosts, axis), axis=axis)
        return (np.delete(steps, 0, axis) + np.delete(steps, -1, axis)) / (2 * spacing)

    def rate(state):
        height, u, v = state
        flux = slope((depth + height) * u, 0, -1) + slope((depth + height) * v, 1, -1)
        du = u * slope(u, 0, -1) + v * slope(u, 1) + 9.81 * slope(height, 0) + 1e-4 * u
        dv = u * slope(v, 0) + v * slope(v, 1, -1) + 9.81 * slope(height, 1) + 1e-4 * v
        return -np.stack([flux, du, dv])

    state, frames = np.stack([0.3 * smooth(rng, grid, 4, "reflect"), *np.zeros((2, *grid))]), []
    for _ in range(FRAMES):
        frames.append(state)
        for _ in range(steps):
            state = state + step * rate(state + step / 2 * rate(state + step / 3 * rate(state)))
    fields = zip(("height", "u", "v"), np.swapaxes(frames, 0, 1), strict=True)
    return xarray.Dataset(
        {name: (("time", "x", "y"), values) for name, values in fields} | {"depth": (("x", "y"), depth)},
        {"time": step * steps * np.arange(FRAMES)}
        | {axis: spacing * (np.arange(side) + 0.5) for axis, side in zip("xy", grid, strict=True)},
    )


def flame(rng, side=64, spacing=0.8, step=0.05, steps=6):
    kx, ky = 2 * np.pi * np.fft.fftfreq(side, spacing)[:, None], 2 * np.pi * np.fft.rfftfreq(side, spacing)
    growth = np.exp(step * (kx**2 + ky**2 - (kx**2 + ky**2) ** 2 - 0.05))
    modes, frames = np.fft.rfft2(smooth(rng, (side, side), 1.5, "wrap")), []
    for _ in range(FRAMES):
        frames.append(np.fft.irfft2(modes))
        for _ in range(steps):
            steepness = sum(np.fft.irfft2(1j * k * modes) ** 2 for k in (kx, ky))
            modes = growth * (modes - step / 2 * np.fft.rfft2(steepness))
    return frames


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "basin").mkdir(parents=True, exist_ok=True)
    generators = [np.random.default_rng(seed) for seed in range(SIMULATIONS)]
    for index, rng in enumerate(generators):
        basin(rng).to_netcdf(folder / "basin" / f"run{index}.nc")
    np.save(folder / "flame.npy", np.array([flame(rng) for rng in generators], np.float32))
