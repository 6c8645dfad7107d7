"""Equations that the search was not told, found from their frames."""

import itertools
import time

import numpy as np
import pytest
import torch
from known_equations import excitable, excitable_dataset, integrate, laplacian, smooth
from surrogate_common.events import Progress
from surrogate_fields.dataset.simulation_writer import Trajectory
from surrogate_fields.problem import Units
from surrogate_models import evaluate, load_run, train
from surrogate_models.budget import Budget
from surrogate_models.cores.equation_core import EquationCore
from surrogate_models.identification.stage import Identification
from surrogate_models.runs.record import EQUATION_CORE, MODEL, PERSISTENCE
from surrogate_models.settings import TrainSettings
from surrogate_models.training import schedule
from surrogate_models.training_data import TrainingData
from toys import write_dataset

ENOUGH = 4000  # steps. They set the search's budget, and none is taken once the equation is exact


def found(folder, simulate, **dataset):
    run = train(write_dataset(folder / "data", simulate, **dataset), folder / "run", steps=ENOUGH)
    assert run.stepper.config.label == "equation core"
    return run


def identify(dataset, report=lambda event: None, steps=ENOUGH):
    settings = TrainSettings(steps=steps)
    data = TrainingData(dataset, settings, torch.device("cpu"))
    return Identification(data, settings, Budget(settings, time.monotonic), report)


def within_a_percent(rates):
    return {field: pytest.approx(terms, rel=0.01) for field, terms in rates.items()}


def test_two_fields_between_walls_on_oblong_cells(tmp_path):
    spacing = (0.02, 0.03)

    def rate(u, v):
        return (
            2e-4 * laplacian(u, spacing, "wall") + 1.5 * u - 0.5 * u**2 - 0.8 * u * v,
            5e-4 * laplacian(v, spacing, "wall") - 0.6 * v + 0.4 * u * v,
        )

    def simulate(rng):
        return integrate(rate, [np.exp(0.4 * smooth(rng, (24, 20), 2, "wall")) for _ in "uv"], 0.2)

    units = Units(time="s", length="m")
    run = found(tmp_path, simulate, boundaries=("wall", "wall"), spacing=spacing, frame_time=0.2, units=units)
    assert run.record.equation.rates == within_a_percent(
        {
            "u": {"∇²u": 2e-4, "u": 1.5, "u²": -0.5, "u v": -0.8},
            "v": {"∇²v": 5e-4, "v": -0.6, "u v": 0.4},
        }
    )
    assert "time in s and length in m" in run.record.equation.caption()
    assert evaluate(run).splits["test"].rows[MODEL].rmse < 1e-4


def test_a_hidden_field(tmp_path):
    run = train(excitable_dataset(tmp_path / "data"), tmp_path / "run", steps=ENOUGH)
    # h is −w, since it is scaled to enter with a coefficient of 1.
    assert load_run(run.path).record.equation.rates == within_a_percent(
        {"u": {"∇²u": 0.3, "u": 0.9, "u³": -1.2, "h": 1}, "h": {"∇²h": 0.8, "u": -0.35, "h": -0.2}}
    )
    assert evaluate(run).splits["test"].rows[MODEL].rmse < 1e-3


def test_a_parameter_a_constant_field_and_a_forcing_that_is_not_stored(tmp_path):
    source = np.sin(2 * np.pi * 2 * np.arange(48) / 48)

    def simulate(rng):
        diffusivity, growth = rng.uniform(0.3, 1), 0.3 * smooth(rng, 48)

        def rate(u):
            return diffusivity * laplacian(u, [1]) + growth * u - 0.25 * u**3 + 0.15 * source

        return Trajectory(30, [integrate(rate, [smooth(rng, 48)], 0.3)], growth[None], {"D": diffusivity})

    run = found(tmp_path, simulate, train=10, constants=("growth",), parameters=("D",), frame_time=0.3)
    rates = {"u": {"D ∇²u": 1, "growth u": 1, "u³": -0.25, "f": 0.15}}
    assert run.record.equation.rates == within_a_percent(rates)


def test_dispersion_and_advection_keep_the_mean(tmp_path):
    k = 1j * np.fft.rfftfreq(64, 0.5 / (2 * np.pi))

    def rate(u):
        return np.fft.irfft((0.03 * k**2 - 0.2 * k**3) * np.fft.rfft(u) - 0.45 * k * np.fft.rfft(u**2))

    run = found(
        tmp_path,
        lambda rng: integrate(rate, [0.2 + 0.4 * smooth(rng, 64, 4)], 0.3),
        spacing=(0.5,),
        frame_time=0.3,
    )
    rates = run.record.equation.rates["u"]
    advection = rates.pop("∂(u²)/∂x", 0) + rates.pop("u ∂u/∂x", 0) / 2
    assert (advection, rates) == (
        pytest.approx(-0.45, rel=0.01),
        pytest.approx({"∇²u": 0.03, "∂³u/∂x³": -0.2}, rel=0.01),
    )
    assert evaluate(run).splits["test"].rows[MODEL].worst_drift < 1e-5


def test_three_axes_and_a_field_far_from_zero(tmp_path):
    def simulate(rng):
        def rate(u):
            return 0.4 * laplacian(u, [1] * 3) + 0.2 * (u - 500) - 0.01 * (u - 500) ** 3

        start = smooth(rng, (16, 16, 16), 2)
        return integrate(rate, [500 + 4 * start / np.abs(start).max()], 0.5, 12)

    rates = found(tmp_path, simulate, train=3, frame_time=0.5).record.equation.rates
    assert rates == within_a_percent({"u": {"∇²u": 0.4, "(u − 500)": 0.2, "(u − 500)³": -0.01}})


def test_noisy_frames_give_the_same_equation(tmp_path):
    def simulate(rng):
        frames = excitable(rng)
        return frames + 0.01 * frames.std() * rng.normal(size=frames.shape)

    dataset = write_dataset(tmp_path / "data", simulate, train=10, spacing=(0.5,), frame_time=0.4)
    rates = train(dataset, tmp_path / "run", steps=ENOUGH).record.equation.rates["u"]
    assert (rates["∇²u"], rates["u³"]) == pytest.approx((0.3, -1.2), rel=0.05)


def test_no_equation_is_claimed_for_a_random_walk(tmp_path):
    dataset = write_dataset(tmp_path / "data", lambda rng: rng.normal(size=(30, 1, 64)).cumsum(0))
    run = train(dataset, tmp_path / "run", steps=300)
    assert run.record.equation is None and not run.stepper.config.has_equation
    assert "Equation core: the search found no equation that fits." in run.record.findings


def rippled(rng):
    """A polynomial law with a slight ripple, which no polynomial follows."""

    def rate(u):
        return 0.5 * laplacian(u, [1]) + u - u**3 + 0.005 * np.sin(7 * u)

    return integrate(rate, [0.3 * smooth(rng, 64)], 0.2)


def test_a_network_learns_what_a_polynomial_leaves(tmp_path):
    run = train(write_dataset(tmp_path / "data", rippled), tmp_path / "run", steps=600)
    rows = evaluate(run).splits["test"].rows
    assert run.stepper.config.label == "equation core + me-unet"
    assert rows[MODEL].rmse < 0.8 * rows[EQUATION_CORE].rmse < 0.1 * rows[PERSISTENCE].rmse


def test_a_law_that_no_polynomial_is_near_ends_the_search_at_once(tmp_path):
    def simulate(rng):
        return integrate(lambda u: 0.5 * laplacian(u, [1]) + np.sin(2 * u), [2 * smooth(rng, 64)], 0.1)

    events = []
    assert identify(write_dataset(tmp_path, simulate), events.append).equation is None
    assert not any("unexplained" in event.detail for event in events if isinstance(event, Progress))


def test_a_hidden_field_that_starts_at_random_is_inferred_from_the_given_frames(tmp_path):
    def rate(u, v):
        return 0.8 * laplacian(u, [1, 1]) + 1 - 3.6 * u + u * u * v, 0.3 * laplacian(
            v, [1, 1]
        ) + 2.6 * u - u * u * v

    def simulate(rng):
        start = [np.exp(0.4 * smooth(rng, (24, 24), 2)), 2.6 + 0.3 * smooth(rng, (24, 24), 2)]
        return integrate(rate, start, 0.2, 40)[:, :1]

    equation = identify(write_dataset(tmp_path, simulate, train=4, frame_time=0.2), steps=1200).equation
    assert "observer" in equation.stepper.config.core.multipliers
    assert equation.found.rates["u"]["∇²u"] == pytest.approx(0.8, rel=0.05)
    assert equation.validation.rmse < 0.01


def test_an_equation_that_blows_up_on_some_samples_does_not_end_training(tmp_path, monkeypatch):
    forward, calls = EquationCore.forward, itertools.count()

    def unreliable(core, window, memory):
        change, memory = forward(core, window, memory)
        return change + (np.nan if torch.is_grad_enabled() and next(calls) % 3 == 0 else 0), memory

    monkeypatch.setattr(EquationCore, "forward", unreliable)
    run = train(write_dataset(tmp_path / "data", rippled), tmp_path / "run", steps=100, model="me-unet")
    assert run.stepper.config.label == "equation core + me-unet" and run.record.rounds[-1].restarts == 0
    assert run.record.validation_rmse < 0.1 * run.record.baselines[PERSISTENCE]


def test_a_search_that_the_clock_cut_short_is_repeated_exactly(tmp_path, monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(schedule, "clock", lambda: next(ticks) / 20)
    dataset = excitable_dataset(tmp_path / "data")
    first = train(dataset, tmp_path / "first", minutes=0.1)
    assert first.record.stops[0] is not None
    monkeypatch.undo()
    assert train(dataset, tmp_path / "again", first.record.replaying_settings).checksum == first.checksum


def test_finite_volumes_with_a_stiff_flux_are_matched_on_their_own_grid(tmp_path):
    def rate(n, c):
        flux = (n + np.roll(n, 1)) / 2 * (c - np.roll(c, 1)) / 0.3
        drift = (np.roll(flux, -1) - flux) / 0.3
        return 0.5 * laplacian(n, [0.3]) - 2.5 * drift + 0.5 * n * (1 - n), laplacian(c, [0.3]) + n - c

    def simulate(rng):
        return integrate(rate, [1 + 0.2 * smooth(rng, 64), 1 + 0.1 * smooth(rng, 64)], 0.4, 40)

    equation = identify(write_dataset(tmp_path, simulate, spacing=(0.3,), frame_time=0.4)).equation
    assert equation.stepper.config.core.refinement == 1 and equation.validation.rmse < 1e-3
    assert equation.found.rates["u"]["∇·(u ∇v)"] == pytest.approx(-2.5, rel=0.01)
