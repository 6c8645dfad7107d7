"""Kolmogorov flow and Gray–Scott against physics, and against their libraries' own steppers."""

from itertools import islice

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from solvers.plain_solvers import exponax_gray_scott, jax_cfd_vorticity
from surrogate_solvers import SYSTEMS, GenerateSettings, first_frames, gray_scott, kolmogorov
from surrogate_solvers.plan import DatasetPlan
from surrogate_solvers.simulate import SimulationRun

FLOW = SYSTEMS["kolmogorov"].defaults | {"mesh": 64}
REACTION = SYSTEMS["gray-scott-b"].defaults | {"mesh": 32, "side": 0.25, "min_blobs": 2, "max_blobs": 2}


def take(frames, count):
    return list(islice(frames, count + 1))


def test_flow_is_that_of_jax_cfd():
    velocity = kolmogorov.start(FLOW, "usual", np.random.default_rng(0))
    ours = take(kolmogorov.evolve(FLOW, velocity), 10)
    theirs = take(jax_cfd_vorticity(FLOW, velocity), 10)[-1][0]
    assert np.abs(ours[-1][0] - theirs).max() < 1e-4 * np.abs(theirs - ours[0][0]).max()


@pytest.mark.parametrize("family", ["usual", "vortex-pairs", "shear-layers"])
def test_starts_have_no_divergence_no_mean_vorticity_and_the_top_speed(family):
    u, v = velocity = kolmogorov.start(FLOW, family, np.random.default_rng(0))
    assert np.abs(u - np.roll(u, 1, 0) + v - np.roll(v, 1, 1)).max() < 1e-5
    assert np.hypot(u, v).max() == pytest.approx(7, rel=1e-5)
    assert abs(next(kolmogorov.evolve(FLOW, velocity))[0].mean()) < 1e-5


def test_viscous_flow_spins_up_to_the_laminar_profile():
    values = FLOW | {"viscosity": 0.5, "top_speed": 1.0}  # so viscous that diffusion sets the step
    frames = take(kolmogorov.evolve(values, np.zeros((2, 64, 64), np.float32)), 40)
    y, rate = 2 * np.pi * np.arange(64) / 64, 0.1 + 0.5 * 4**2
    for frame in (4, 40):
        amplitude = (1 - np.exp(-rate * 0.035 * frame)) / rate
        exact = np.stack([-4 * np.cos(4 * y), np.sin(4 * y), 0 * y])[:, None] * amplitude
        assert (np.abs(frames[frame] - exact).max((1, 2)) < np.array([0.06, 0.015, 1e-6]) * amplitude).all()


def test_energy_changes_by_the_work_of_the_force_less_viscosity_and_drag():
    values = FLOW | {"viscosity": 0.02, "top_speed": 1.0, "peak_wavenumber": 1.0, "courant": 0.02}
    start = kolmogorov.start(values, "usual", np.random.default_rng(0))
    velocity = np.array(take(kolmogorov.velocities(values, start), 30), float)
    vorticity = np.array([kolmogorov.at_nodes(frame, 2 * np.pi / 64)[0] for frame in velocity])
    energy = (velocity**2).sum(1).mean((1, 2)) / 2
    work = (velocity[:, 0] * np.sin(4 * 2 * np.pi * (np.arange(64) + 0.5) / 64)).mean((1, 2))
    terms = np.trapezoid([work, -0.02 * (vorticity**2).mean((1, 2)), -0.2 * energy], dx=0.035)
    assert abs(energy[-1] - energy[0] - terms.sum()) < 0.1 * np.abs(terms).min()


def test_shear_layers_that_outrun_their_start_stay_smooth():
    """At a fixed 20 steps a frame, this simulation grows mesh-scale noise from frame 45 and blows up."""
    plan = DatasetPlan.of("kolmogorov", GenerateSettings(grid=256, frames=62))
    peaks = [
        np.abs(frame).max() for frame in SimulationRun(plan, "ood-shear-layers", 3).frames("shear-layers")
    ]
    assert max(peaks) < 1.1 * peaks[0]


def test_flow_takes_20_steps_a_frame_and_more_when_it_must():
    usual = SYSTEMS["kolmogorov"].defaults
    assert kolmogorov.solver_steps(usual) == 20
    assert kolmogorov.solver_steps(usual | {"top_speed": 14.0}) == 40
    driven = first_frames("kolmogorov:shear-layers", 30, set=["mesh=64", "forcing=300"], all_fields=True)
    assert 30 < np.abs(driven.frames[:, 1]).max() < 300 * 30 * 0.035


@pytest.mark.parametrize("mesh", [32, 35])
def test_reaction_is_that_of_exponax(mesh):
    values = REACTION | {"mesh": mesh}
    state = gray_scott.start(values, "usual", np.random.default_rng(0))
    ours, theirs = (take(evolve(values, state), 10) for evolve in (gray_scott.evolve, exponax_gray_scott))
    assert np.ptp(ours[-1][0]) > 0.1
    np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_a_uniform_state_follows_the_homogeneous_ode():
    def rate(_, state):
        v, u = state
        return [u * v * v - (0.018 + 0.051) * v, 0.018 * (1 - u) - u * v * v]

    exact = solve_ivp(rate, (0, 100), [0.25, 0.5], t_eval=np.arange(11) * 10, rtol=1e-10, atol=1e-12).y.T
    state = np.ones((2, 32, 32)) * np.array([0.25, 0.5])[:, None, None]
    frames = np.array(take(gray_scott.evolve(REACTION | {"time_step": 0.1}, state), 10))
    assert np.abs(frames - exact[..., None, None]).max() < 3e-5


def test_reaction_is_second_order_in_the_step():
    state = gray_scott.start(REACTION, "usual", np.random.default_rng(0))
    one, half, quarter = (
        take(gray_scott.evolve(REACTION | {"time_step": step}, state), 2)[-1] for step in (1.0, 0.5, 0.25)
    )
    assert np.log2(np.abs(one - half).max() / np.abs(half - quarter).max()) == pytest.approx(2, abs=0.25)
