from dataclasses import replace

import numpy as np
import pytest
import torch
from surrogate_common.events import Measurement
from surrogate_fields import BadInput
from surrogate_fields.dataset.simulation_writer import Trajectory
from surrogate_fields.problem import Bound
from surrogate_models import TrainSettings, evaluate, load_run, train
from surrogate_models import training_data as training_data
from surrogate_models.recipes.sampler import Sampler
from surrogate_models.rollout import cases_of
from surrogate_models.runs.record import CORE_ALONE, MODEL, PERSISTENCE
from toys import drifting_heat, smooth_noise, walled_reaction, write_dataset

WALLED = ("periodic", "wall")


def reaction(rng):
    return walled_reaction(rng, (16, 20), 16)


def scores(run):
    return {row: s.rmse for row, s in evaluate(run).splits["test"].rows.items()}


def same_weights(a, b):
    return a.checksum == b.checksum


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("reaction"), reaction, WALLED)


@pytest.fixture(scope="module")
def brief(dataset, tmp_path_factory):
    return train(dataset, tmp_path_factory.mktemp("brief"), model="me-unet", steps=12)


def test_the_network_learns_what_the_core_cannot(dataset, tmp_path):
    rmse = scores(train(dataset, tmp_path, steps=160, without=("equation",)))
    assert rmse[MODEL] < 0.5 * rmse[CORE_ALONE] < 0.5 * rmse[PERSISTENCE]


def test_a_linear_system_gets_no_network(tmp_path):
    run = train(write_dataset(tmp_path / "data", drifting_heat), tmp_path / "run")
    assert run.stepper.learned is None
    assert scores(run)[MODEL] < 1e-5


def test_a_network_that_adds_nothing_is_left_out(dataset, tmp_path):
    run = train(dataset, tmp_path, steps=1)
    assert run.stepper.learned is None
    assert run.record.validation_rmse == min(run.record.baselines.values())


def test_units_do_not_matter(brief, tmp_path):
    scaled = write_dataset(tmp_path / "data", lambda rng: 1e16 * reaction(rng) + 5e15, WALLED)
    assert scores(train(scaled, tmp_path / "run", brief.record.settings)) == pytest.approx(
        scores(brief), rel=0.03
    )


def test_a_tiny_ripple_on_a_large_value_beside_a_constant_field(tmp_path):
    def ripple(rng):
        frames = 1e4 + 0.01 * drifting_heat(rng)
        return np.concatenate([frames, np.full_like(frames, 7)], 1)

    run = train(write_dataset(tmp_path / "data", ripple), tmp_path / "run", model="me-unet", steps=4)
    assert run.stepper.scaling.std.flatten().tolist() == pytest.approx([0.009, 7], rel=0.2)
    assert scores(run)[MODEL] < 0.3 * scores(run)[PERSISTENCE]


def test_an_interrupted_run_ends_as_an_undisturbed_one(dataset, brief, tmp_path, monkeypatch):
    def interrupt(event):
        if isinstance(event, Measurement) and event.step == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr("surrogate_models.training.loop.REPORT_INTERVAL", 0)
    with pytest.raises(KeyboardInterrupt):
        train(dataset, tmp_path, brief.record.settings, report=interrupt)
    assert same_weights(train(dataset, tmp_path, brief.record.settings), brief)


def test_a_timed_run_can_be_replayed(dataset, tmp_path):
    timed = train(dataset, tmp_path / "timed", model="me-unet", minutes=0.015)
    again = train(dataset, tmp_path / "again", timed.record.replaying_settings)
    assert same_weights(again, timed)


def test_other_settings_never_overwrite_a_run(dataset, brief):
    with pytest.raises(BadInput, match="seed was 0, now 1"):
        train(dataset, brief.path, brief.record.settings, seed=1)
    assert same_weights(load_run(brief.path), brief)


def test_data_left_on_disk_trains_the_same(dataset, brief, tmp_path, monkeypatch):
    monkeypatch.setattr(training_data, "RESIDENT_BYTES", 0)
    assert same_weights(train(dataset, tmp_path, brief.record.settings), brief)


def test_every_simulation_and_its_last_frame_are_drawn(dataset, brief):
    data = training_data.TrainingData(dataset, TrainSettings(), torch.device("cpu"))
    streams, targets = Sampler(data, brief.stepper, range(3), [0], 2, 0.0, data.problem.grid), set()
    for _ in range(250):
        batch = streams.draw()
        targets |= set(batch.future[:, -1].amax((1, 2, 3)).tolist())
        streams.advance(batch.history, batch.memory)
    assert {float(simulation.read()[-1].max()) for simulation in dataset["train"]} <= targets


def test_step_n_is_scored_against_frame_six_plus_n(tmp_path):
    counting = write_dataset(
        tmp_path / "data", lambda rng: np.arange(17.0)[:, None, None, None] * np.ones((1, 16, 16))
    )
    rows = evaluate(train(counting, tmp_path / "run")).splits["test"].rows
    assert rows[PERSISTENCE].rmse_by_step == pytest.approx(np.arange(1, 11) / 8)
    assert rows[MODEL].rmse == pytest.approx(0, abs=1e-6)


def test_a_parameter_reaches_the_model(tmp_path):
    def at_random_speed(rng):
        speed = rng.uniform(0.1, 0.3)
        return Trajectory(20, [drifting_heat(rng, speed=speed)], parameters={"speed": speed})

    errors = []
    for parameters in (("speed",), ()):
        folder = tmp_path / str(len(parameters))
        data = write_dataset(folder / "data", at_random_speed, train=12, parameters=parameters)
        errors.append(scores(train(data, folder / "run", history=1, steps=1))[MODEL])
    assert errors[0] < 0.05 * errors[1]


def test_a_constant_field_reaches_the_model_and_bounds_hold(tmp_path):
    def decay(rng):
        rate = 0.15 * (1 + np.tanh(smooth_noise(rng, (16, 16))))
        start = (smooth_noise(rng, (16, 16)) > -0.5).astype(float)
        return Trajectory(14, [start * np.exp(-rate * np.arange(14)[:, None, None, None])], rate[None])

    data = write_dataset(tmp_path / "data", decay, constants=("rate",), bounds=(Bound("u", 0, 1),))
    run = train(data, tmp_path / "run", history=1, steps=100, model="me-unet")
    cases = next(cases_of(data["test"]))
    right, wrong = (
        cases.predict(run.stepper),
        replace(cases, inputs=cases.inputs.map(lambda part: part[::-1].copy())).predict(run.stepper),
    )
    assert right.min() == 0
    assert np.abs(right - cases.truth[:, 7:]).mean() < 0.6 * np.abs(wrong - cases.truth[:, 7:]).mean()


def test_a_large_grid_learns_from_crops(tmp_path, monkeypatch):
    monkeypatch.setattr("surrogate_models.recipes.default.LARGEST_WHOLE_SIDES", {2: 32})
    monkeypatch.setattr("surrogate_models.recipes.default.CROP_SIDES", {2: 28})
    data = write_dataset(tmp_path / "data", lambda rng: walled_reaction(rng, (17, 45), 14), WALLED)
    rmse = scores(train(data, tmp_path / "run", steps=80, model="me-unet"))
    assert rmse[MODEL] < 0.5 * rmse[PERSISTENCE]


def test_evaluation_takes_a_users_quantity_and_refuses_another_grid(brief, dataset, tmp_path):
    (tmp_path / "mine.py").write_text("def peak(frame):\n    return frame[1].max()\n")
    evaluation = evaluate(brief, quantity=f"{tmp_path}/mine.py:peak")
    truth = dataset["test"][0].read()[7:, 1].max(axis=(1, 2))
    assert (evaluation.quantity, evaluation.splits["test"].true_example_quantity) == ("peak", truth.tolist())
    with pytest.raises(BadInput, match=r"grid \(16, 20\)"):
        evaluate(brief, write_dataset(tmp_path / "other", walled_reaction, WALLED))
