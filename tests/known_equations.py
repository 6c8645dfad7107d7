"""Small datasets from equations whose coefficients are known, by finite differences and SciPy."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.ndimage import correlate1d, gaussian_filter
from toys import write_dataset

MODES = {"periodic": "wrap", "wall": "reflect"}


def smooth(rng, grid, width=3, boundary="periodic"):
    values = gaussian_filter(rng.normal(size=grid), width, mode=MODES[boundary])
    return values / values.std()


def laplacian(values, spacing, boundary="periodic"):
    return sum(
        correlate1d(values, [1, -2, 1], axis, mode=MODES[boundary]) / step**2
        for axis, step in enumerate(spacing)
    )


def integrate(rate, start, frame_time, frames=30):
    """(time, field, *grid), where `rate` takes the fields and gives their rates."""
    start, times = np.array(start), frame_time * np.arange(frames)
    solution = solve_ivp(
        lambda _, flat: np.ravel(rate(*flat.reshape(start.shape))),
        (0, times[-1]),
        start.ravel(),
        t_eval=times,
        rtol=1e-8,
        atol=1e-10,
    )
    return solution.y.T.reshape(frames, *start.shape)


def excitable(rng, amplitude=0.5):
    """u' = 0.3 u″ + 0.9 u − 1.2 u³ − w and w' = 0.8 w″ + 0.35 u − 0.2 w; w starts at 0, and is hidden."""

    def rate(u, w):
        return (
            0.3 * laplacian(u, [0.5]) + 0.9 * u - 1.2 * u**3 - w,
            0.8 * laplacian(w, [0.5]) + 0.35 * u - 0.2 * w,
        )

    return integrate(rate, [amplitude * smooth(rng, 64), np.zeros(64)], 0.4, 40)[:, :1]


def excitable_dataset(folder):
    return write_dataset(folder, excitable, spacing=(0.5,), frame_time=0.4)
