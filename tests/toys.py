"""Small exact datasets that need no solver."""

from functools import reduce

import numpy as np
from surrogate_fields.dataset.folder import Manifest
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.writer import writing_dataset
from surrogate_fields.problem import Problem


def wavenumbers(grid, spacing):
    return np.meshgrid(*map(np.fft.fftfreq, grid, spacing), indexing="ij")


def smooth_noise(rng, grid, modes=3):
    size = reduce(np.hypot, wavenumbers(grid, [1 / n for n in grid]), 0)
    field = np.fft.ifftn(np.fft.fftn(rng.normal(size=grid)) * (size <= modes)).real
    return field / field.std()


def drifting_heat(rng, grid=(16, 16), frames=20, speed=0.3, diffusivity=0.02):
    """Advection along x with diffusion, exactly, as (time, 1, *grid)."""
    k = [2 * np.pi * along for along in wavenumbers(grid, [1] * len(grid))]
    rate = -1j * speed * k[0] - diffusivity * sum(along**2 for along in k)
    start = np.fft.fftn(smooth_noise(rng, grid) + rng.uniform(1, 2))
    return np.stack([np.fft.ifftn(start * np.exp(rate * time)).real for time in range(frames)])[:, None]


def wave(rng, frames=20):
    """The height of a wave without its velocity, so that a step takes two frames, as (time, 1, 16, 16)."""
    k = np.hypot(*np.meshgrid(*[2 * np.pi * np.fft.fftfreq(16)] * 2))
    a, b = (np.fft.fft2(smooth_noise(rng, (16, 16))) for _ in range(2))
    time = np.arange(frames)[:, None, None, None]
    return np.fft.ifft2(a * np.cos(0.5 * k * time) + b * np.sin(0.5 * k * time)).real


def walled_reaction(rng, grid=(24, 40), frames=20, rate=0.3):
    """Two reacting fields, with walls along the last axis and periodic otherwise, as (time, 2, *grid)."""
    doubled = (*grid[:-1], 2 * grid[-1])
    state = 0.5 * np.stack([smooth_noise(rng, doubled, 5)[..., : grid[-1]] for _ in range(2)])
    trajectory = []
    for _ in range(frames):
        trajectory.append(state)
        walls = np.concatenate([state[..., :1], state, state[..., -1:]], -1)
        around = sum(np.roll(state, shift, axis) for axis in range(1, len(grid)) for shift in (1, -1))
        around = around + walls[..., 2:] + walls[..., :-2]
        u, v = state
        state = (
            state + 0.1 * (around - 2 * len(grid) * state) + rate * np.stack([u - u**3 - v, 0.3 * (u - v)])
        )
    return np.stack(trajectory)


def write_dataset(folder, simulate, boundaries=None, train=6, valid=2, test=2, **problem):
    """`simulate(rng)` gives (time, field, *grid), or a Trajectory with one block. Periodic by default."""
    counts = {"train": train, "valid": valid, "test": test}
    made = {}
    for number, (split, count) in enumerate(counts.items()):
        for index in range(count):
            result = simulate(np.random.default_rng([number, index]))
            made[split, index] = (
                result if isinstance(result, Trajectory) else Trajectory(len(result), [result])
            )
    _, fields, *grid = made["train", 0].blocks[0].shape
    problem = Problem(
        "toy", tuple("uvw"[:fields]), tuple(grid), boundaries or ("periodic",) * len(grid), **problem
    )
    with writing_dataset(folder, Manifest(problem, {"toy": True}, {})) as writer:
        for (split, index), trajectory in made.items():
            write_simulation(writer.file(split, index), problem, trajectory)
        return writer.finish(counts)
