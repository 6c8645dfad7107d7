"""Finite-difference solvers on one to three axes, whose output import must find the axes of."""

import numpy as np

PADDING = {"p": {"mode": "wrap"}, "n": {"mode": "edge"}, "d": {"mode": "constant"}}


def smooth(seed, grid, length=3.0):
    """A random periodic field of unit variance, correlated over about `length` cells."""
    waves = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(n) for n in grid), indexing="ij")
    noise = np.fft.fftn(np.random.default_rng(seed).normal(size=grid))
    field = np.fft.ifftn(noise * np.exp(-0.5 * length**2 * sum(k**2 for k in waves))).real
    return (field - field.mean()) / field.std()


def start(seed, grid, ends, length=3.0):
    """`ends` has a letter for each axis: periodic, Neumann or Dirichlet."""
    larger = [n if end == "p" else 2 * n for n, end in zip(grid, ends, strict=True)]
    return smooth(seed, larger, length)[tuple(map(slice, grid))]


def solve(system, state, ends, frames=24, rate=1.0, steps=4):
    """From (field, *grid) to (time, field, *grid). `rate` is the system's one parameter."""

    def neighbours(u):
        for axis, end in enumerate(ends):
            padded = np.pad(u, [(int(i == axis),) * 2 for i in range(u.ndim)], **PADDING[end])
            yield np.delete(padded, [0, 1], axis), np.delete(padded, [-1, -2], axis)

    def laplacian(u):
        return sum(after + before - 2 * u for after, before in neighbours(u))

    def slopes(u):
        return [(after - before) / 2 for after, before in neighbours(u)]

    def change(u, v=None):
        if system == "heat":
            return [0.3 * rate * laplacian(u)]
        if system == "advection":
            return [0.05 * laplacian(u) - 0.7 * rate * slopes(u)[0]]
        if system == "burgers":
            return [0.2 * rate * laplacian(u) - 0.25 * sum(slopes(u * u))]
        if system == "allen-cahn":
            return [0.4 * laplacian(u) + 0.2 * rate * (u - u**3)]
        if system == "wave":
            return [v, 0.8 * rate * laplacian(u)]
        return [0.4 * laplacian(u) + 0.4 * (u - u**3 - v), 0.1 * laplacian(v) + 0.15 * rate * (u - 0.3 * v)]

    trajectory, state = [], np.array(state, float)
    for _ in range(frames):
        trajectory.append(state)
        for _ in range(steps):  # the midpoint rule
            state = state + 0.25 * np.array(change(*state + 0.125 * np.array(change(*state))))
    return np.array(trajectory, "f4")


def run(system, seed, grid, ends, length=3.0, **options):
    """One simulation from a random start, as (time, field, *grid). "fitzhugh" and "wave" have two fields."""
    state = [start(seed, grid, ends, length)]
    state += {"wave": [0 * state[0]], "fitzhugh": [0.5 * start(seed + 1000, grid, ends, length)]}.get(
        system, []
    )
    return solve(system, state, ends, **options)
