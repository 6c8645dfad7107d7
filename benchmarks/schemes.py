"""Finite differences and time steps for the scripts that make data. Arrays are (..., *grid).

A scheme is a function `step(state, dt)` that returns the next state.
"""

from functools import cache

import numpy as np
from scipy import fft, ndimage, special

# SciPy's name for each boundary's ghost cells. A wall lies half a cell beyond the last centre.
MODES = {"periodic": "wrap", "wall": "reflect"}


def stencil(grid, values, weights, axis):
    """The weighted sum of the cell before, the cell itself and the cell after, along one of `grid.axes`."""
    return ndimage.correlate1d(values, weights, axis, mode=MODES[grid.boundaries[axis]])


def laplacian(grid, values):
    """By three points along each axis, which in 2D is the five-point stencil."""
    return sum(stencil(grid, values, [1, -2, 1], axis) / grid.spacing[axis] ** 2 for axis in grid.axes)


def squared_wavenumbers(grid):
    """|k|² on a periodic grid, in the order of `fftn`."""
    return sum(np.ix_(*[(2 * np.pi * k) ** 2 for k in map(fft.fftfreq, grid.shape, grid.spacing)]))


def filtered(multiplier, values):
    """A real field with each Fourier mode multiplied by a function of |k|."""
    return fft.irfftn(multiplier[..., : values.shape[-1] // 2 + 1] * fft.rfftn(values), values.shape)


def euler(rate):
    """Forward Euler for state_t = rate(state)."""
    return lambda state, dt: state + dt * rate(state)


def runge_kutta(rate):
    """The classical fourth-order method for state_t = rate(state)."""

    def step(state, dt):
        a = rate(state)
        b = rate(state + dt / 2 * a)
        c = rate(state + dt / 2 * b)
        return state + dt / 6 * (a + 2 * (b + c) + rate(state + dt * c))

    return step


def exponential(symbol, nonlinear):
    """Cox and Matthews' ETDRK2 for u_t = L u + nonlinear(u), where L multiplies each mode by `symbol`."""

    @cache
    def weights(dt):
        z = dt * symbol
        return np.exp(z), dt * special.exprel(z), dt / 2 * special.hyp1f1(1, 3, z)

    def step(u, dt):
        decay, first, second = weights(dt)
        forcing = nonlinear(u)
        predicted = filtered(decay, u) + filtered(first, forcing)
        return predicted + filtered(second, nonlinear(predicted) - forcing)

    return step
