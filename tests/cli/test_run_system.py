"""`surrogate run SYSTEM` at a small size, and what the same or a changed command then does."""

import json
import shutil

import h5py
import numpy as np
import onnxruntime
import pytest
from cli.invoking import Page, contents, refusal, surrogate, surrogate_json, write_times
from surrogate_fields import open_dataset
from surrogate_fields.scores import rmse

SIZE = ("--grid", 16, "--frames", 14, "--valid", 2, "--test", 2, "--ood", 1, "--workers", 1)
RUN = ("run", "diffusion", *SIZE, "--seed", 3, "--steps", 2, "--without", "symmetries")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, surrogate_json(*RUN)


@pytest.fixture
def home(made, tmp_path, monkeypatch):
    """A copy of the finished result, at its default place."""
    shutil.copytree(made[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "surrogate-work" / "diffusion"


def test_it_leaves_every_result_with_one_seed_and_twenty_simulations(made, home):
    printed, dataset = made[1], open_dataset(home / "dataset")
    assert {path.name for path in home.glob("[!.]*")} == {"dataset", "run", "model.onnx", "report.html"}
    assert dataset.manifest.counts["train"] == printed["training"]["training_simulations"] == 20
    assert dataset.manifest.source["seed"] == printed["training"]["settings"]["seed"] == 3
    assert list(printed["evaluation"]["splits"]) == ["test", "ood-stripes", "ood-smooth-noise"]
    rows = printed["evaluation"]["splits"]["test"]["rows"]
    assert rows["surrogate"]["rmse"] < rows["persistence"]["rmse"] / 2
    assert (printed["rollout"]["simulations"], printed["rollout"]["failed"]) == (2, 0)
    assert "than the solver" in Page(home / "report.html").text


def test_a_plain_onnxruntime_loop_gives_the_evaluated_rmse(made, home):
    session = onnxruntime.InferenceSession(home / "model.onnx", providers=["CPUExecutionProvider"])
    length = session.get_inputs()[0].shape[1]
    truth = np.stack([simulation.read() for simulation in open_dataset(home / "dataset")["test"]])
    history, frames = truth[:, 7 - length : 7], []
    for _ in range(7):
        (history,) = session.run(["next_history"], {"history": history})
        frames.append(history[:, -1])
    ours = np.mean([rmse(p, t, 7) for p, t in zip(np.stack(frames, 1), truth, strict=True)])
    evaluated = made[1]["evaluation"]["splits"]["test"]["rows"]["surrogate"]["rmse"]
    assert ours == pytest.approx(evaluated, rel=1e-2, abs=2e-6)


@pytest.mark.parametrize("extra", [(), ("--force",)])
def test_the_same_command_again_redoes_no_stage(home, extra):
    before = write_times(home)
    shown = surrogate(*RUN, *extra).stdout
    redone = {name for name, time in write_times(home).items() if time != before.get(name)}
    assert redone <= {"dataset/surrogate.json"}
    assert all(word in shown for word in ("persistence", "2 of 2", "report.html", "surrogate rollout"))


@pytest.mark.parametrize(
    ("change", "named"),
    [(("--seed", 4), "seed was 3, now 4"), (("--steps", 3), "steps was 2"), (("--train", 5), "train was 20")],
)
def test_a_changed_setting_is_refused_and_nothing_is_lost(home, change, named):
    before = contents(home)
    assert named in refusal(*RUN, *change)
    assert contents(home) == before


def test_force_redoes_what_differs_and_simulates_nothing_again(home):
    before, files = contents(home), write_times(home / "dataset" / "data")
    printed = surrogate_json(*RUN, "--train", 12, "--force")
    assert printed["training"]["training_simulations"] == 12
    assert write_times(home / "dataset" / "data") == files
    for name in ("run/evaluation.json", "run/guarded-rollout.json", "model.onnx", "report.html"):
        assert contents(home)[name] != before[name]


def test_more_test_simulations_are_scored_without_training_again(home):
    trained = write_times(home)["run/weights.safetensors"]
    printed = surrogate_json(*RUN, "--test", 3)
    assert printed["evaluation"]["splits"]["test"]["simulations"] == printed["rollout"]["simulations"] == 3
    assert write_times(home)["run/weights.safetensors"] == trained


def test_repeat_needs_only_the_records_and_names_what_differs(home):
    shutil.rmtree(home / "dataset" / "data")
    (home / "run" / "weights.safetensors").unlink()
    verdict = surrogate_json("run", "--repeat", home, "--workers", 1)["repeat"]
    assert verdict["same"] == {"dataset": True, "weights": True, "scores": True, "ONNX file": True}
    assert verdict["differences"] == []
    assert (home.with_name("diffusion-repeat") / "model.onnx").read_bytes() == (
        home / "model.onnx"
    ).read_bytes()

    record = json.loads((home / "run" / "run.json").read_text())
    record["versions"]["torch"], record["validation_rmse"] = "1.0", 0.5
    (home / "run" / "run.json").write_text(json.dumps(record))
    shown = surrogate("run", "--repeat", home).stdout
    assert "weights:   different" in shown and "torch was 1.0, now" in shown and "RMSE was 0.5" in shown


def test_a_forced_repeat_keeps_the_data_in_its_folder_if_training_would_refuse(home):
    other = shutil.copytree(home, home.with_name("other"))
    surrogate("generate", "diffusion", *SIZE, "--train", 2, "--out", other / "dataset", "--force")
    record = json.loads((home / "run" / "run.json").read_text())
    record["settings"]["first_simulations"] = 21
    (home / "run" / "run.json").write_text(json.dumps(record))
    before = contents(other / "dataset" / "data")
    assert "not 21" in refusal("run", "--repeat", home, "--out", other, "--force", "--workers", 1)
    assert contents(other / "dataset" / "data") == before


def test_repeat_keeps_off_the_original_and_takes_no_settings(home):
    assert "another --out" in refusal("run", "--repeat", home, "--out", home, "--force")
    assert "--seed does not apply" in refusal("run", "--repeat", home, "--seed", 0)
    assert "from the records" in refusal("run", "cdd", "--repeat", home)


def test_a_dataset_is_linked_and_never_written_through_the_link(home):
    other, before = home.with_name("other"), contents(home / "dataset")
    shutil.copytree(home, other, ignore=shutil.ignore_patterns("dataset"))
    surrogate("run", home / "dataset", *RUN[-6:], "--out", other)
    assert (other / "dataset").resolve() == (home / "dataset").resolve()
    assert "is a link" in refusal(*RUN, "--out", other)
    np.save("short.npy", np.zeros((3, 1, 16, 16)))
    refusal("run", "short.npy", "--out", other, "--force")
    assert contents(home / "dataset") == before


def test_evaluate_and_report_take_the_latest_run_and_say_which(made, home):
    (home / "run" / "evaluation.json").unlink()
    (home / "report.html").unlink()
    assert "Using the latest run, surrogate-work/diffusion/run" in surrogate("report").stderr
    assert "ood-stripes" in Page(home / "report.html").text
    assert surrogate_json("evaluate")["splits"] == made[1]["evaluation"]["splits"]
    assert list(surrogate_json("evaluate", home, "--split", "ood-stripes")["splits"]) == ["ood-stripes"]


def test_a_users_own_page_is_not_replaced(home):
    (home / "report.html").write_text("mine")
    assert "did not write it" in refusal(*RUN)
    assert "did not write it" in refusal("report")
    assert (home / "report.html").read_text() == "mine"


def test_a_failed_check_exits_3_and_keeps_the_results(home):
    with h5py.File(home / "dataset" / "data" / "test" / "000000.hdf5", "r+") as file:
        file["t0_fields/u"][0, :7] = np.random.default_rng(0).normal(size=(7, 16, 16)) * 1e3
    assert "the values in 'test' were edited" in refusal(*RUN)
    printed = surrogate_json("run", home / "dataset", "--steps", 2, "--force", status=3)
    assert printed["rollout"]["failed"] == 1 and printed["error"]["cause"]
    assert "1 of 2" in Page(home / "report.html").text
