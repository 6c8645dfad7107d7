"""The finite-element solvers against exact solutions, known answers and plain sparse LU."""

from itertools import islice

import numpy as np
import pytest
from solvers.plain_solvers import PEER_OF
from surrogate_fields.grid import Grid
from surrogate_solvers import SYSTEMS, dislocations, transport
from surrogate_solvers.fourier import resample


def solve(name, state, frames, **changes):
    system = SYSTEMS[name]
    return np.stack(list(islice(system.evolve(system.defaults | changes, state), frames + 1)))


def exact_wave(name, mesh, time):
    """One oblique Fourier mode of each linear system at its default settings."""
    side = SYSTEMS[name].defaults["side"]
    k = 2 * np.pi / side * np.array([2, 1])
    x = np.arange(mesh) * side / mesh
    phase, size = k[0] * x[:, None] + k[1] * x, np.hypot(*k)
    along_k = np.array([1, *k / size])[:, None, None]
    return {
        "advection": np.cos(phase + k[0] * time)[None],
        "diffusion": np.exp(-(size**2) * time) * np.cos(phase)[None],
        "cdd-wave": along_k * np.cos(phase - 5 * size * time),
        "cdd-diffusion": along_k * np.exp(-25 * size**2 * time) * np.cos(phase),
    }[name]


def wave_error(name, mesh, frames=50, **changes):
    time = frames * (SYSTEMS[name].defaults | changes)["frame_time"]
    last = solve(name, exact_wave(name, mesh, 0), frames, mesh=mesh, **changes)[-1]
    return np.abs(last - exact_wave(name, mesh, time)).max()


@pytest.mark.parametrize(
    ("name", "order"), [("advection", 3), ("diffusion", 2), ("cdd-wave", 4), ("cdd-diffusion", 2)]
)
def test_linear_systems_converge_to_the_exact_wave_at_the_expected_order(name, order):
    coarse, fine = wave_error(name, 24), wave_error(name, 48)
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.15)
    assert wave_error(name, 100) < 1e-3


@pytest.mark.parametrize("name", ["advection", "diffusion", "cdd-wave", "cdd-diffusion"])
def test_linear_systems_are_second_order_in_time(name):
    state = exact_wave(name, 16, 0)
    one, two, four = (solve(name, state, 20, mesh=16, steps=steps)[-1] for steps in (1, 2, 4))
    assert np.log2(np.abs(one - two).max() / np.abs(two - four).max()) == pytest.approx(2, abs=0.05)


def test_a_blob_spreads_as_the_heat_kernel():
    x = np.arange(100) / 10 - 5
    squared = x[:, None] ** 2 + x**2
    last = solve("diffusion", np.exp(-10 * squared)[None], 50)[-1, 0]
    np.testing.assert_allclose(last, np.exp(-10 * squared / 21) / 21, atol=0.005 / 21)


@pytest.mark.parametrize("name", ["advection", "diffusion", "cdd-wave", "cdd-diffusion", "cdd"])
def test_fourier_space_gives_what_sparse_lu_gives(name):
    system = SYSTEMS[name]
    values = system.defaults | {"mesh": 25, "width": 150.0, "max_loops": 50}
    state = system.start(values, "usual", np.random.default_rng(1))
    ours, plain = (list(islice(evolve(values, state), 6)) for evolve in (system.evolve, PEER_OF[name]))
    tolerance = 2e-4 if name == "cdd" else 1e-10  # the plain loop damps q by an Euler step
    for first, mine, theirs in zip(ours[0], ours[-1], plain[-1], strict=True):
        assert np.abs(mine - theirs).max() < tolerance * np.abs(mine - first).max()
    if name != "cdd":
        assert ours[-1][0].sum() == pytest.approx(ours[0][0].sum(), rel=1e-12)


def test_a_loop_grows_by_5_b_a_frame_and_keeps_its_curvature_and_its_shape():
    values, centre = SYSTEMS["cdd"].defaults, np.array([1000.0, 1000.0])
    frames = solve("cdd", dislocations.loop(values, centre), 60)
    x = np.arange(100) * 20.0 - 1000
    distance, curvature = np.hypot(x[:, None], x), frames[:, 3]
    radii = (curvature * distance).sum((1, 2)) / curvature.sum((1, 2))
    np.testing.assert_allclose(radii, 400 + 5 * np.arange(61), atol=0.5)
    np.testing.assert_allclose(curvature.sum((1, 2)) * 20**2, 2 * np.pi, rtol=1e-9)
    grown = dislocations.loop(values | {"radius": 700.0}, centre)
    assert np.abs(frames[-1, 0] - grown[0]).max() < 0.01 * grown[0].max()


def test_line_length_grows_by_2_pi_v_a_loop_and_frame():
    values = SYSTEMS["cdd"].defaults | {"min_loops": 60, "max_loops": 60}
    frames = solve("cdd", dislocations.start(values, "usual", np.random.default_rng(0)), 20)
    lengths = frames[:, 0].sum((1, 2)) * 20**2
    np.testing.assert_allclose(lengths, 60 * 2 * np.pi * (400 + 5 * np.arange(21)), rtol=1e-9)


@pytest.mark.parametrize(("normal", "direction"), [(0, 1), (1, -1)])
def test_a_line_moves_across_the_seam_without_changing_shape(normal, direction):
    values = SYSTEMS["cdd"].defaults
    last = solve("cdd", dislocations.line(values, normal, -75 * direction, direction), 30)[-1]
    moved = dislocations.line(values, normal, 75 * direction, direction)
    assert np.abs(last - moved).max() < 0.005 * moved.max()


def test_faster_motion_gets_more_steps_and_stays_exact():
    assert dislocations.full_steps(SYSTEMS["cdd"].defaults) == 10
    assert dislocations.full_steps(SYSTEMS["cdd"].defaults | {"speed": 50.0}) == 100
    assert transport.linear_steps(SYSTEMS["diffusion"].defaults | {"diffusivity": 100.0}) == 200
    state = dislocations.loop(SYSTEMS["cdd"].defaults, np.zeros(2))
    np.testing.assert_allclose(solve("cdd", state, 1, speed=25.0)[-1], solve("cdd", state, 5)[-1], atol=1e-12)


@pytest.mark.parametrize(("mesh", "grid"), [(100, 64), (32, 64), (33, 17)])
def test_resampling_keeps_the_mean_and_every_wave_that_fits(mesh, grid):
    def field(n, ripple):
        x = 2 * np.pi * np.arange(n) / n
        return 3 + np.sin(2 * x[:, None] - 7 * x + 1) + ripple * np.cos(n // 2 * x)

    np.testing.assert_allclose(
        resample(field(mesh, 1), Grid((grid, grid), ("periodic",) * 2, (1, 1))), field(grid, 0), atol=1e-12
    )
