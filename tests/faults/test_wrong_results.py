"""Results that were once wrong with exit status 0, and messages that blamed the wrong cause."""

import csv
import itertools
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest
import torch
from cli.invoking import Page, refusal, surrogate, surrogate_json
from surrogate_common.errors import BadInput
from surrogate_common.events import Note, Progress
from surrogate_export import export_onnx
from surrogate_export.calibration import with_card
from surrogate_fields.dataset.simulation_writer import Trajectory
from surrogate_fields.problem import Bound, Problem, Units
from surrogate_fields.scores import rmse, score_rollout
from surrogate_fields.start_kinds import StartKind
from surrogate_models import evaluate, train
from surrogate_models.config import ModelConfig, NetworkConfig
from surrogate_models.rollout import roll_out
from surrogate_models.settings import TrainSettings
from surrogate_models.stepper.stepper import Stepper
from surrogate_models.training import loop
from surrogate_models.training_data import TrainingData
from surrogate_runtime import Engine, rollout
from torch.utils._python_dispatch import TorchDispatchMode
from toys import drifting_heat, smooth_noise, walled_reaction, wave, write_dataset

GRID = (16, 16)
STATED = ("frame_time", "spacing", "boundaries")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def laplacian(u):
    return sum(np.roll(u, step, axis) for step in (1, -1) for axis in (-1, -2)) - 4 * u


def evolved(u, rate, frames=20):
    states = [u]
    for _ in range(frames - 1):
        states.append(states[-1] + rate(states[-1]))
    return np.array(states)[:, None]


def phases(rng):
    """Allen-Cahn: every simulation settles at exactly -1 and 1."""
    return evolved(
        0.9 * np.tanh(2 * smooth_noise(rng, GRID, 2)), lambda u: 0.05 * laplacian(u) + 0.3 * (u - u**3)
    )


def exported(simulate, name="job", settings=None, **problem):
    dataset = write_dataset(Path(name, "dataset"), simulate, **problem)
    run = train(dataset, Path(name, "run"), **{"steps": 4, "device": "cpu"} | (settings or {}))
    return run, export_onnx(run).path


def test_a_large_grid_is_validated_on_enough_simulations():
    dataset = write_dataset(
        Path("set"), lambda rng: np.ones((40, 1, 256, 256), "f4"), train=1, valid=9, test=0
    )
    cases = TrainingData(dataset, TrainSettings(), torch.device("cpu")).validation_cases
    assert sum(len(some.truth) for some in cases) == 8
    assert {some.truth.shape[1] - some.given for some in cases} == {24}


class TestClamps:
    NETWORK = {"model": "me-unet", "without": ("core", "memory")}  # noqa: RUF012

    def test_a_networks_output_is_not_clamped(self):
        run, _ = exported(phases, settings=self.NETWORK)
        run.stepper.learned.network.head.bias.data.fill_(1 / run.stepper.learned.output_scale.item())
        frames = roll_out(run.stepper, torch.zeros(1, 1, 1, *GRID), 30)
        assert frames[0].mean((1, 2, 3)).diff().min() > 0.1 and frames.max() > 10

    def test_a_start_where_the_clamp_acted_fails(self):
        run, model = exported(phases, settings=self.NETWORK)
        start = run.dataset()["test"][0].read(0, 1)
        start[0, 0, 8, 8] = 6
        np.save("spot.npy", start[None])
        assert "the maximum of u is 6" in refusal("rollout", model, "--from", "spot.npy", status=3)

    def test_a_released_file_is_stopped_short_of_its_clamp(self):
        model = Path(__file__).with_name("kept") / "format-1-memory" / "model.onnx"
        engine = Engine(model, "cpu")
        low, high = engine.card.field_ranges[0]
        start = np.linspace(low, high + 0.5 * (high - low), 256).reshape(1, 1, 1, *GRID)
        assert engine.start(start).verdicts[0].failure.check == "maximum of u"

    def test_limits_are_tight_where_the_datas_extremes_agree_and_wide_where_they_vary(self):
        def margin(simulate, name):
            card = Engine(exported(simulate, name, self.NETWORK)[1], "cpu").card
            (low, high), check = (
                card.field_ranges[0],
                next(c for c in card.checks if c.name == "maximum of u"),
            )
            return (check.limits[1] - high) / (high - low)

        assert margin(phases, "agree") < 0.15
        assert margin(lambda rng: rng.uniform(0.3, 3) * phases(rng), "vary") == pytest.approx(0.5, abs=0.01)

    def test_a_start_outside_declared_bounds_is_not_clipped_into_them(self):
        run, model = exported(lambda rng: drifting_heat(rng) + 3, bounds=(Bound("u", 0),))
        start = run.dataset()["test"][0].read(0, 1)
        verdict = Engine(model, "cpu").start(start[None] - start.min() - 0.1).verdicts[0]
        assert verdict.failure.check == "minimum of u" and verdict.failure.step == 0

    def test_one_cell_cut_off_by_a_bound_counts_in_full(self):
        problem = Problem("toy", ("u",), GRID, ("periodic", "periodic"), bounds=(Bound("u", None, 1),))
        history = torch.zeros(1, 1, 1, *GRID)
        history[..., 3, 3] = 3
        assert Stepper(ModelConfig(problem, 1, (None,)))(history).correction.item() == 2


class TestWhatFilesState:
    @pytest.fixture
    def model(self):
        return exported(drifting_heat, stated=STATED, units=Units({"u": "K"}, "s"))[1]

    @pytest.mark.parametrize(
        ("other", "cause"),
        [
            ({"frame_time": 0.5}, "time step 1, and"),
            ({"spacing": (1.0, 2.0)}, "spacing 1, 1, and"),
            ({"boundaries": ("periodic", "wall")}, "boundaries"),
            ({"units": Units({"u": "degC"})}, "u in K, and"),
            ({"units": Units(time="hours")}, "time in s, and"),
        ],
    )
    def test_it_is_compared(self, model, other, cause):
        write_dataset(Path("other"), drifting_heat, train=1, valid=1, test=1, stated=STATED, **other)
        assert cause in refusal("rollout", model, "--from", "other")
        assert cause in refusal("rollout", model, "--from", "other/data/test/000000.hdf5")
        assert cause in refusal("evaluate", "job", "--data", "other")

    def test_what_is_not_stated_is_not_taken_for_1(self):
        model = exported(drifting_heat, frame_time=0.5, stated=STATED, units=Units({"u": "K"}))[1]
        write_dataset(
            Path("other"), drifting_heat, train=1, valid=1, test=1, stated=(), units=Units({"u": "kelvin"})
        )
        assert surrogate_json("rollout", model, "--from", "other", "--start", 0, "--steps", 9)["rmse"] < 1e-4
        surrogate("evaluate", "job", "--data", "other")

    def test_a_start_is_tested_on_the_frame_that_follows_it_or_promised_nothing(self, model):
        half = drifting_heat(np.random.default_rng(0), speed=0.15, diffusivity=0.01)
        np.save("half.npy", half[None])
        assert "one-step residual" in refusal(
            "rollout", model, "--from", "half.npy", "--start", 0, "--steps", 9, status=3
        )
        np.save("one.npy", half[None, :1])
        result = rollout(model, "one.npy", steps=9)
        assert result.expected_rmse is None and "Error to expect: unknown" in result.lines()[1]


def test_a_fresh_start_has_the_models_own_physics_and_leaves_quietly():
    size = "--grid 32 --frames 16 --train 4 --valid 1 --test 1 --ood 0 --workers 1"
    surrogate(*f"run advection {size} --set speed=1.5 --set sharpness=1 --steps 4 --out job".split())
    words = ["rollout", "job/model.onnx", "--from", "advection", "--start", "6", "--steps", "5", "--json"]
    done = subprocess.run([sys.executable, "-m", "surrogate_cli", *words], capture_output=True, text=True)
    assert done.returncode == 0 and "nanobind" not in done.stderr
    assert json.loads(done.stdout)["rmse"] < 1e-3


class TestInputs:
    @staticmethod
    def obstacle(rng):
        return Trajectory(20, [drifting_heat(rng)], smooth_noise(rng, GRID)[None])

    @staticmethod
    def viscous(rng):
        nu = rng.uniform(0.02, 0.0201)
        return Trajectory(20, [drifting_heat(rng, diffusivity=nu)], None, {"nu": nu, "speed": 0.3})

    def test_a_model_that_would_ignore_a_constant_is_no_candidate(self):
        run, model = exported(self.obstacle, constants=("c",))
        assert run.stepper.config.label == "linear core + me-unet"
        simulation, engine = run.dataset()["test"][0], Engine(model, "cpu")
        one, moved = (
            next(
                engine.frames(simulation.read(0, 1)[None], 1, constants=np.roll(simulation.constants(), n))
            ).values
            for n in (0, 5)
        )
        assert not np.array_equal(one, moved)

    @pytest.mark.parametrize("without", [(), ("scheduling",)])
    def test_nor_is_one_that_would_ignore_a_parameter(self, without):
        run, _ = exported(self.viscous, settings={"without": without}, parameters=("nu",))
        assert bool(run.stepper.config.network) == bool(without)
        assert without or run.stepper.config.core.degree > 0

    def test_a_constant_that_never_varied_in_training_is_no_basis_for_a_promise(self):
        mask = np.zeros((1, *GRID))
        mask[0, 4:8, 4:8] = 1
        _, model = exported(lambda rng: Trajectory(20, [drifting_heat(rng)], mask), constants=("c",))
        for cells in (0, 3):
            np.save("mask.npy", np.roll(mask, cells))
            result = rollout(model, "job/dataset", after=6, steps=5, constants=Path("mask.npy"))
            assert (result.expected_rmse is None) == bool(cells)
        assert "the constant c is not the one" in result.warnings()[0]

    def test_a_column_or_a_setting_that_the_model_does_not_take_is_not_passed_over(self):
        _, model = exported(self.viscous, parameters=("nu",))
        command = ("rollout", model, "--from", "job/dataset", "--start", 6, "--steps", 2)
        Path("same.csv").write_text("sim,file,nu,speed\n1,b.npy,0.02005,0.3\n0,a.npy,0.02004,0.3\n")
        surrogate(*command, "--parameters", "same.csv")
        Path("other.csv").write_text("nu,speed\n0.02005,0.6\n")
        assert "speed = 0.3" in refusal(*command, "--parameters", "other.csv")
        for labels in (
            "file,nu\nb.npy,0.02\na.npy,0.0201",
            "sim,nu\n3,0.02\n7,0.0201",
            ",sim,nu\n0,1,0.02\n1,0,0.0201",
        ):
            Path("labelled.csv").write_text(labels)
            assert "match no start" in refusal(*command, "--parameters", "labelled.csv")
        with h5py.File("job/dataset/data/test/000000.hdf5", "r+") as file:
            file["scalars/speed"][()] = 0.6
        assert "the setting speed is 0.6, and was 0.3" in surrogate(*command, "--force").stderr


class TestStarts:
    @staticmethod
    def hidden(rng):
        return walled_reaction(rng, GRID)[:, :1]

    def test_each_way_of_starting_is_validated_scored_and_promised(self):
        settings = {"model": "me-unet", "without": ("core",), "steps": 40}
        run, model = exported(self.hidden, settings=settings, boundaries=("periodic", "wall"))
        kinds = [*map(StartKind, (1, 3, 7)), StartKind(1, True), StartKind(7, True)]
        scores, card = evaluate(run).splits["test"], Engine(model, "cpu").card
        assert [start.kind for start in scores.starts] == [one.kind for one in card.starts] == kinds

        truth = np.stack([simulation.read() for simulation in run.dataset()["test"]])
        for start in scores.starts:
            some, given = truth[:, start.kind.span(20)], start.kind.given
            predicted = roll_out(run.stepper, torch.from_numpy(some[:, :given]), start.steps).numpy()
            assert start.rmse == pytest.approx(
                np.mean([rmse(*pair, given) for pair in zip(predicted, some, strict=True)])
            )

        first, _, seven, later, _ = card.starts
        assert run.record.earliest_validation_rmse != run.record.validation_rmse
        assert rollout(model, "job/dataset", after=0, steps=5).initial_rmse == first.error_at(5)
        assert rollout(model, "job/dataset", after=6, steps=5).initial_rmse == seven.error_at(5)
        np.save("one.npy", truth[:, :1])
        assert rollout(model, "one.npy", steps=5).midway_rmse == later.error_at(5)
        assert "frame 0 alone" in surrogate("evaluate", "job").stdout
        assert "frame 0 alone" in Page(surrogate_json("report", "job")["report"]).text

    def test_a_model_that_is_no_use_from_frame_0_says_so_and_refuses_it(self):
        def made_up_start(rng):
            frames = wave(rng, 40)
            frames[0] += smooth_noise(rng, GRID) * (next(numbers) >= 6)  # in all but the training data
            return frames

        numbers = itertools.count()
        run, model = exported(made_up_start, settings={"history": 2})
        assert "needs 7 frames" in surrogate("export", run.path).stdout
        assert "starts from 7" in refusal("rollout", model, "--from", "job/dataset", "--start", 1)
        with pytest.raises(BadInput, match="at least 7 frames"):
            Engine(model).start(np.zeros((1, 6, 1, *GRID)))
        assert {p.key: p.value for p in onnx.load(model).metadata_props}["surrogate.fewest_frames"] == "7"
        surrogate("rollout", model, "--from", "job/dataset", "--start", 6, "--steps", 5)

    def test_a_file_that_never_measured_such_a_start_promises_nothing(self):
        _, model = exported(drifting_heat)
        card = replace(Engine(model, "cpu").card, starts=())
        Path("old.onnx").write_bytes(with_card(onnx.load(model), card))
        assert rollout("old.onnx", "job/dataset", after=1, steps=5).expected_rmse is None
        assert rollout("old.onnx", "job/dataset", after=6, steps=5).expected_rmse is not None


class TestLabels:
    def test_a_study_does_not_call_the_core_a_network(self, heat):
        Path("s.toml").write_text(f"data = [{json.dumps(str(heat))}]\n[train]\nsteps = 2\n")
        surrogate("study", "s.toml", "--out", "study", "--workers", 1)
        with Path("study/summary.csv").open() as file:
            row = next(csv.DictReader(file))
        assert (row["label"], row["parameters"]) == ("default model (linear core)", "0")
        assert "me-unet" not in Page("study/report.html").text

    def test_a_study_shows_no_score_of_data_that_has_changed(self, heat):
        shutil.copytree(heat, "set")
        Path("s.toml").write_text('data = ["set"]\n[train]\nsteps = 2\n')
        surrogate("study", "s.toml", "--out", "study", "--workers", 1)
        with h5py.File("set/data/test/000000.hdf5", "r+") as file:
            file["t0_fields/u"][0, -1] *= 2
        (row,) = surrogate_json("study", "s.toml", "--out", "study", "--only", "report")["rows"]
        assert (row["status"], row["rmse"]) == ("unfinished", None)

    def test_training_names_what_it_scores_and_what_it_keeps(self, monkeypatch):
        monkeypatch.setattr(loop, "REPORT_INTERVAL", 0)
        events = []
        run = train(
            write_dataset(Path("set"), phases),
            "run",
            steps=40,
            learning_rate=1e-9,
            without=("equation",),
            report=events.append,
        )
        kept = run.stepper.config.label
        assert kept in ("linear core", "persistence")
        assert any("me-unet" in e.detail and kept in e.detail for e in events if isinstance(e, Progress))
        assert f"the model is {kept} alone" in [e.text for e in events if isinstance(e, Note)][-1]
        assert f"The surrogate: {kept}." in surrogate("evaluate", "run").stdout


def test_a_fill_value_in_a_folder_used_in_place_is_named(heat):
    shutil.copytree(heat, "well", ignore=shutil.ignore_patterns("surrogate.json", ".*"))
    with h5py.File("well/data/train/000001.hdf5", "r+") as file:
        file["t0_fields/u"][0, 3, 4, 5] = 9.96921e36
    said = refusal("train", "well", "--steps", 2)
    assert "9.96921e+36" in said and "frame 3" in said and "rate" not in said


def test_a_truth_of_zeros_gives_a_log_spectrum_error_on_the_usual_scale():
    problem, zeros = Problem("toy", ("u",), GRID, ("periodic", "periodic")), np.zeros((9, 1, *GRID))
    assert score_rollout(zeros[7:], zeros, 7, problem).log_spectrum_error == 0
    rounding = 1e-8 * np.random.default_rng(0).normal(size=zeros[7:].shape)
    assert score_rollout(rounding, zeros, 7, problem).log_spectrum_error < 1e-3


def test_one_channel_is_whitened_without_the_outer_product_that_needs_triton():
    class Products(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            if function is torch.ops.aten.bmm.default:
                inner.append(arguments[0].shape[-1])
            return function(*arguments, **keywords or {})

    inner, problem = [], Problem("toy", ("u",), GRID, ("periodic", "periodic"))
    stepper = Stepper(ModelConfig(problem, 1, (None,), network=NetworkConfig("me-unet", "small")))
    with Products():
        stepper(torch.ones(2, 1, 1, *GRID, requires_grad=True)).next_history.sum().backward()
    assert 1 not in inner
