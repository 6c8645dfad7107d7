"""Write datasets of fourteen small PDEs, discretised in the various ways that users' solvers are.

    python benchmarks/equation_data.py FOLDER [--systems cahn-hilliard arrhenius]
    surrogate train FOLDER/cahn-hilliard

They test whether an equation can be found from frames. Each function's docstring gives the true one, of which
the dataset holds nothing but the stated parameters and constant fields.
"""

import argparse
from pathlib import Path

import numpy as np
from schemes import MODES, euler, exponential, filtered, laplacian, runge_kutta, squared_wavenumbers, stencil
from scipy import fft, ndimage
from surrogate_fields.dataset.folder import Manifest
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.writer import writing_dataset
from surrogate_fields.grid import Grid
from surrogate_fields.problem import Problem

COUNTS = {"train": 12, "valid": 4, "test": 4}
FRAMES = 80
SYSTEMS = {}


def system(fields, shape, boundary, spacing, frame_time, substeps, **inputs):
    """Register `setup(grid, rng)`, which returns a start, a scheme, and any inputs as `Trajectory` has them.

    The start is (field, *grid), or (*grid) for one field. Fields after the named ones are hidden, and a start
    on a finer mesh is subsampled.
    """

    def register(setup):
        name, stated = setup.__name__.replace("_", "-"), ("frame_time", "spacing", "boundaries")
        steps = tuple(np.broadcast_to(spacing, len(shape)).tolist())
        grid = shape, (boundary,) * len(shape), steps
        problem = Problem(name, tuple(fields.split()), *grid, frame_time, stated=stated, **inputs)
        SYSTEMS[name] = problem, setup, substeps
        return setup

    return register


def noise(grid, rng, width):
    """A random field of mean 0 and standard deviation 1, smoothed over `width` cells."""
    modes = [MODES[boundary] for boundary in grid.boundaries]
    values = ndimage.gaussian_filter(rng.normal(size=grid.shape), width, mode=modes)
    return (values - values.mean()) / values.std()


def gaussian(grid, centre, width):
    """A bump of height 1, with `centre` in shares of the sides and `width` in units of length."""
    axes = zip(grid.shape, grid.spacing, centre, strict=True)
    squares = sum(np.ix_(*[(step * (np.arange(side) + 0.5 - at * side)) ** 2 for side, step, at in axes]))
    return np.exp(-squares / (2 * width**2))


def spots(grid, rng, width):
    """Two to four such bumps at random places."""
    places = rng.uniform(size=(rng.integers(2, 5), grid.ndim))
    return 1 - np.prod([1 - gaussian(grid, place, width) for place in places], axis=0)


def reaction_diffusion(grid, diffusivities, reaction):
    """The rate of fields that diffuse by finite differences, and gain `reaction(*fields)`."""
    diffusivities = grid.uniform(np.array(diffusivities))
    return lambda state: diffusivities * laplacian(grid, state) + np.array(reaction(*state))


@system("u", (64, 64), "periodic", 1.0, frame_time=0.2, substeps=4)
def brusselator_hidden(grid, rng):
    """u_t = 0.8 ∇²u + 1 − 3.8 u + u² v,  v_t = 0.2 ∇²v + 2.8 u − u² v.

    v is hidden, and starts as 2.8 plus noise that is independent of u. Five-point differences and RK4.
    """
    rate = reaction_diffusion(grid, [0.8, 0.2], lambda u, v: [1 - 3.8 * u + u * u * v, 2.8 * u - u * u * v])
    return [np.exp(0.3 * noise(grid, rng, 3)), 2.8 + 0.3 * noise(grid, rng, 3)], runge_kutta(rate)


@system("u", (64, 48), "wall", 1.0, frame_time=0.5, substeps=20)
def fhn_hidden(grid, rng):
    """u_t = 0.6 ∇²u + u − u³ − v,  v_t = 0.2 ∇²v + 0.08 u − 0.04 v + 0.01.

    v is hidden, and starts at 0 everywhere. Five-point differences and forward Euler.
    """
    rate = reaction_diffusion(grid, [0.6, 0.2], lambda u, v: [u - u * u * u - v, 0.08 * u - 0.04 * v + 0.01])
    return [0.5 * noise(grid, rng, 3), np.zeros(grid.shape)], euler(rate)


@system("c", (64, 64), "periodic", 1.0, frame_time=1.5, substeps=30)
def cahn_hilliard(grid, rng):
    """c_t = ∇²(c³ − c − ∇²c).

    Spectral without dealiasing, and first order in time, with only ∇⁴ implicit. The mean of c is within ±0.2.
    """
    k2 = squared_wavenumbers(grid)

    def step(c, dt):
        return filtered(1 / (1 + dt * k2 * k2), c - filtered(dt * k2, c * c * c - c))

    return rng.uniform(-0.2, 0.2) + 0.2 * noise(grid, rng, 1.5), step


@system("u", (64, 64), "periodic", 0.8, frame_time=0.5, substeps=8)
def swift_hohenberg(grid, rng):
    """u_t = 0.3 u − (1 + ∇²)² u + 0.4 u² − u³.

    Spectral without dealiasing, and ETDRK2.
    """
    symbol = 0.3 - (1 - squared_wavenumbers(grid)) ** 2
    return 0.2 * noise(grid, rng, 2), exponential(symbol, lambda u: u * u * (0.4 - u))


@system("u v", (64, 64), "periodic", 0.75, frame_time=0.25, substeps=8)
def ginzburg_landau(grid, rng):
    """A_t = A + (1 + 0.8i) ∇²A − (1 − 1.4i) |A|² A for A = u + iv. That is,

    u_t = u + ∇²u − 0.8 ∇²v − (u² + v²)(u + 1.4 v),  v_t = v + ∇²v + 0.8 ∇²u − (u² + v²)(v − 1.4 u).

    Spectral, by Strang splitting with both parts exact.
    """
    symbol = 1 - (1 + 0.8j) * squared_wavenumbers(grid)

    def saturated(a, dt):
        return a * np.exp(-(0.5 - 0.7j) * np.log1p(2 * dt * np.abs(a) ** 2))

    def step(state, dt):
        modes = fft.fftn(saturated(state[0] + 1j * state[1], dt / 2))
        a = saturated(fft.ifftn(np.exp(dt * symbol) * modes), dt / 2)
        return np.array([a.real, a.imag])

    return [0.5 * noise(grid, rng, 3), 0.5 * noise(grid, rng, 3)], step


@system("u", (128,), "periodic", 0.05, frame_time=0.03, substeps=40, parameters=("viscosity",))
def burgers_viscosity(grid, rng):
    """u_t = viscosity u_xx − u u_x, with the viscosity log-uniform from 0.02 to 0.1.

    Conservative central differences and RK4 on a mesh four times finer, stored at every fourth point.
    """
    fine, viscosity = Grid((512,), grid.boundaries, (grid.spacing[0] / 4,)), 0.02 * 5 ** rng.uniform()

    def rate(u):
        return viscosity * laplacian(fine, u) - stencil(fine, u * u, [-1, 0, 1], -1) / (4 * fine.spacing[0])

    start = rng.uniform(-0.5, 0.5) + 0.6 * noise(fine, rng, 24)
    return start, runge_kutta(rate), {"parameters": {"viscosity": viscosity}}


@system("n c", (64, 64), "periodic", 0.3, frame_time=0.4, substeps=16)
def keller_segel(grid, rng):
    """n_t = 0.5 ∇²n − 2.5 ∇·(n ∇c) + 0.5 n (1 − n),  c_t = ∇²c + n − c.

    Finite volumes, with n averaged to the faces, and RK4.
    """

    def reaction(n, c):
        growth = 0.5 * n * (1 - n)
        for axis in grid.axes:
            flux = 2.5 * stencil(grid, n, [0, 0.5, 0.5], axis) * stencil(grid, c, [0, -1, 1], axis)
            growth -= stencil(grid, flux, [-1, 1, 0], axis) / grid.spacing[axis] ** 2
        return growth, n - c

    start = [np.exp(0.2 * noise(grid, rng, 3)), 1 + 0.1 * noise(grid, rng, 3)]
    return start, runge_kutta(reaction_diffusion(grid, [0.5, 1], reaction))


@system("u", (64, 40), "wall", (0.1, 0.15), frame_time=0.125, substeps=2, constants=("growth",))
def fisher_habitat(grid, rng):
    """u_t = 0.03 ∇²u + growth(x, y) u (1 − u), where growth is log-normal about 1.

    Five-point differences on oblong cells, and RK4.
    """
    growth = np.exp(0.4 * noise(grid, rng, 5))
    rate = reaction_diffusion(grid, [0.03], lambda u: [growth * u * (1 - u)])
    return [0.5 * spots(grid, rng, 0.3)], runge_kutta(rate), {"constants": growth[None]}


@system("T", (48, 48), "wall", 0.005, frame_time=0.5, substeps=10)
def heated_plate(grid, rng):
    """T_t = 1e-5 ∇²T + 1.5 exp(−|x − x₀|² / (2 · 0.025²)) − 2e-5 (T − 293)³, in kelvin, metres and seconds.

    The source is not stored; x₀ is (0.084, 0.144) from the corner. Five-point differences; backward Euler
    for the diffusion and forward Euler for the rest.
    """
    source = 1.5 * gaussian(grid, (0.35, 0.6), 0.025)
    along = (2 * np.sin(np.pi / 2 * np.arange(grid.shape[0]) / grid.shape[0]) / grid.spacing[0]) ** 2
    decay = 1e-5 * np.add.outer(along, along)

    def step(temperature, dt):
        heated = temperature + dt * (source - 2e-5 * (temperature - 293) ** 3)
        return fft.idctn(fft.dctn(heated) / (1 + dt * decay))

    return rng.uniform(295, 305) + 10 * noise(grid, rng, 4), step


@system("u", (256,), "periodic", 0.25, frame_time=0.2, substeps=8)
def klein_gordon(grid, rng):
    """u_tt = u_xx − u − u³.

    u_t is hidden, and starts as noise that is independent of u. Three-point differences and leapfrog.
    """

    def step(state, dt):
        u = state[0] + dt / 2 * state[1]
        velocity = state[1] + dt * (laplacian(grid, u) - u - u * u * u)
        return np.array([u + dt / 2 * velocity, velocity])

    return [0.8 * noise(grid, rng, 5), 0.5 * noise(grid, rng, 5)], step


@system("u", (256,), "periodic", 0.5, frame_time=0.5, substeps=8)
def two_hidden(grid, rng):
    """u_t = 0.5 u_xx + u − u³ − v − 0.6 w,  v_t = 0.1 v_xx + 0.3 (u − v),  w_t = 1.5 w_xx + 0.05 (u − w).

    v and w are hidden, and start at 0 everywhere. Three-point differences and RK4.
    """
    rate = reaction_diffusion(
        grid, [0.5, 0.1, 1.5], lambda u, v, w: [u - u * u * u - v - 0.6 * w, 0.3 * (u - v), 0.05 * (u - w)]
    )
    return [0.5 * noise(grid, rng, 4), *np.zeros((2, *grid.shape))], runge_kutta(rate)


@system("T Y", (64, 64), "wall", 0.75, frame_time=0.25, substeps=4)
def arrhenius(grid, rng):
    """T_t = ∇²T + 1.8 R − 0.03 (T − 1),  Y_t = 0.7 ∇²Y − R,  where R = 250 Y exp(−12 / T).

    Flames spread from hot spots through the fuel Y. Five-point differences and RK4.
    """

    def reaction(temperature, fuel):
        burning = 250 * fuel * np.exp(-12 / temperature)
        return 1.8 * burning - 0.03 * (temperature - 1), -burning

    hot = spots(grid, rng, 3)
    start = [1 + 1.8 * hot, (1 - hot) * (1 + 0.1 * noise(grid, rng, 5))]
    return start, runge_kutta(reaction_diffusion(grid, [1, 0.7], reaction))


@system("u v", (256,), "periodic", 0.25, frame_time=0.25, substeps=5)
def sine_gordon_damped(grid, rng):
    """u_t = v,  v_t = u_xx − sin u − 0.05 v.

    The largest |u| at the start is 3π, so that no cubic fits the sine. Spectral, and RK4.
    """
    k2, u = squared_wavenumbers(grid), noise(grid, rng, 10)

    def rate(state):
        u, v = state
        return np.array([v, filtered(-k2, u) - np.sin(u) - 0.05 * v])

    return [3 * np.pi * u / np.abs(u).max(), 0.5 * noise(grid, rng, 10)], runge_kutta(rate)


@system("u", (256,), "periodic", 0.5, frame_time=0.25, substeps=25)
def stochastic(grid, rng):
    """du = (0.5 u_xx + u − u³) dt + 0.5 dW, with an independent Wiener process W in each cell.

    No model can predict the noise, which is not stored. Three-point differences and Euler–Maruyama.
    """
    drift = euler(reaction_diffusion(grid, [0.5], lambda u: [u - u * u * u]))
    return [0.5 * noise(grid, rng, 4)], lambda u, dt: drift(u, dt) + 0.5 * rng.normal(0, dt**0.5, u.shape)


def simulate(problem, setup, substeps, rng):
    start, step, *inputs = setup(problem.domain, rng)
    states = [np.array(start)]
    while len(states) < FRAMES:
        state = states[-1]
        for _ in range(substeps):
            state = step(state, problem.frame_time / substeps)
        states.append(state)
    mesh = states[0].shape[-len(problem.grid) :]
    stored = np.reshape(states, (FRAMES, -1, *mesh))[:, : len(problem.fields)]
    subsample = problem.domain.index(slice(None, None, mesh[0] // problem.grid[0]))
    return Trajectory(FRAMES, [stored[subsample]], **dict(*inputs))


def write(folder, problem, setup, substeps):
    with writing_dataset(folder, Manifest(problem, {"benchmark": problem.name}, {})) as writer:
        for number, (split, count) in enumerate(COUNTS.items()):
            for index in range(count):
                trajectory = simulate(problem, setup, substeps, np.random.default_rng([number, index]))
                write_simulation(writer.file(split, index), problem, trajectory)
        writer.finish(COUNTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systems", nargs="+", default=list(SYSTEMS), choices=list(SYSTEMS))
    args = parser.parse_args()
    for name in args.systems:
        write(args.folder / name, *SYSTEMS[name])
        print(args.folder / name, flush=True)
