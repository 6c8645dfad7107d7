"""Only files that the program wrote are replaced, and only once their replacement is whole."""

import json
import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from cli.invoking import contents, refusal, save_simulations, surrogate, surrogate_json
from faults.quick import QUICKLY
from surrogate_fields import open_dataset
from surrogate_models import load_run
from surrogate_models.recipes.default import DefaultRecipe
from surrogate_models.runs.record import list_runs
from surrogate_pipeline.workspace import runs_in
from surrogate_runtime import Engine
from toys import drifting_heat

KEPT = Path(__file__).with_name("kept") / "format-1"
ONE_SIMULATION = "--grid 16 --frames 4 --train 1 --valid 0 --test 0 --ood 0 --workers 1"
GENERATE = ("generate", "diffusion", *ONE_SIMULATION.split())
IMPORT = ("import", "heat.npy", "--axes", "sim,time,field,x,y")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_simulations("heat.npy", drifting_heat, count=3, frames=10)


def put(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    return lambda: all(Path(name).read_text() == "mine" for name in names)


def visible(folder):
    return {name: checksum for name, checksum in contents(folder).items() if ".surrogate" not in name}


def test_a_dataset_is_replaced_around_the_users_own_data_folder():
    whole = put("data/thesis.txt", "data/train/0.hdf5", "data/train/notes.h5")
    surrogate(*GENERATE, "--out", ".")
    first = open_dataset(".").checksum()
    surrogate(*GENERATE, "--seed", 1, "--out", ".", "--force")
    assert whole() and open_dataset(".").checksum() != first and len(open_dataset(".")["train"]) == 1


@pytest.mark.parametrize("name", ["stats.yaml", "surrogate.json", "data", "data/train/000000.hdf5"])
def test_force_is_neither_obeyed_nor_recommended_for_a_foreign_file(name):
    whole = put(name)
    said = refusal(*IMPORT, "--out", ".", "--force")
    assert whole() and name in said and "--force" not in said


def test_a_run_is_replaced_around_the_users_own_files(heat):
    whole = put("mine.safetensors", "snapshots/day1.png", "snapshots/a.safetensors", "evaluation_2025.json")
    surrogate("train", heat, *QUICKLY, "--snapshots", 2, "--out", ".")
    surrogate("evaluate", ".")
    assert len(load_run(".").snapshots()) == 2
    surrogate("train", heat, *QUICKLY, "--seed", 1, "--out", ".", "--force")
    assert whole() and not Path("evaluation.json").exists() and not list(Path("snapshots").glob("0*"))


def test_a_failed_start_gives_no_right_to_later_files(heat):
    refusal("train", heat, "--model", "typo.py:Net", "--out", "out")
    whole = put("out/mine.safetensors", "out/weights.safetensors")
    assert "weights.safetensors is in the way" in refusal("train", heat, *QUICKLY, "--out", "out")
    assert whole()


def test_a_listing_that_outlives_its_files_gives_no_right_to_later_ones(heat):
    surrogate("train", heat, *QUICKLY, "--out", "out")
    for path in Path("out").glob("[!.]*"):
        path.unlink()
    whole = put("out/run.json")
    refusal("train", heat, *QUICKLY, "--out", "out", "--force")
    assert whole()


@pytest.mark.parametrize("network", ["typo.py:Net", "wrong.py:Net"])
def test_a_forced_run_that_is_refused_leaves_the_old_one(heat, network):
    Path("wrong.py").write_text("import torch\nNet = lambda spec: torch.nn.Conv2d(spec.inputs, 1, 3)")
    surrogate("train", heat, *QUICKLY, "--out", "out")
    before = visible("out")
    refusal("train", heat, "--steps", 2, "--model", network, "--out", "out", "--force")
    assert visible("out") == before


def test_a_forced_import_that_is_refused_leaves_the_old_dataset():
    surrogate(*IMPORT, "--out", "out")
    before, frames = visible("out"), np.load("heat.npy")
    frames[-1, 5, 0, 2, 2] = np.nan
    np.save("heat.npy", frames)
    assert "NaN" in refusal(*IMPORT, "--out", "out", "--force")
    assert visible("out") == before


def test_a_forced_rollout_with_no_good_frame_leaves_the_old_frames():
    command = ("rollout", KEPT / "model.onnx", "--steps", 3, "--out", "out/frames.npy", "--force")
    surrogate(*command, "--from", KEPT / "dataset")
    before = visible("out")
    np.save("noise.npy", np.random.default_rng(0).normal(size=(7, 16, 16)))
    assert "still holds the earlier rollout" in surrogate(*command, "--from", "noise.npy", status=3).stderr
    assert visible("out") == before


@pytest.mark.parametrize("replacing", [False, True])
def test_an_interrupted_forced_command_goes_on(heat, monkeypatch, replacing):
    surrogate("train", heat, *QUICKLY, "--out", "undisturbed")
    if replacing:
        surrogate("train", heat, *QUICKLY, "--seed", 1, "--out", "out")
    before, forward, updates = visible("out"), DefaultRecipe.forward, []

    def interrupted(recipe):
        updates.append(None)
        if len(updates) == 7:
            os.kill(os.getpid(), signal.SIGTERM)
        return forward(recipe)

    monkeypatch.setattr(DefaultRecipe, "forward", interrupted)
    command = ("train", heat, *QUICKLY, "--out", "out", "--force")
    assert "the same command goes on" in refusal(*command, status=1)
    assert not replacing or visible("out") == before
    assert "Going on from step 4" in surrogate(*command).stderr
    assert load_run("out").checksum == load_run("undisturbed").checksum


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("report run --out page.html", "page.html"),
        ("export run --out new.onnx", "new.onnx"),
        ("rollout model.onnx --from dataset --steps 2 --summary s.csv", "s.csv"),
    ],
)
def test_an_output_that_the_user_has_edited_is_theirs(command, name):
    shutil.copytree(KEPT, ".", dirs_exist_ok=True)
    surrogate(*command.split())
    edited = Path(name).read_bytes() + b" my notes"
    Path(name).write_bytes(edited)
    assert "is in the way" in refusal(*command.split(), "--force")
    assert Path(name).read_bytes() == edited


def test_a_users_own_link_is_not_replaced(heat):
    Path("job").mkdir()
    Path("job/dataset").symlink_to(heat)
    assert "is in the way" in refusal("run", *IMPORT[1:], *QUICKLY, "--out", "job", "--force")
    assert Path("job/dataset").readlink() == heat


def test_someone_elses_listing_cannot_lead_out_of_its_folder(heat):
    whole = put("thesis.txt")
    surrogate("train", heat, *QUICKLY, "--out", "out")
    listing = Path("out/.surrogate/run.json.d/listing.json")
    listed = json.loads(listing.read_text())
    listed["files"] |= {"../thesis.txt": None, str(Path("thesis.txt").resolve()): None}
    listing.write_text(json.dumps(listed))
    surrogate("train", heat, *QUICKLY, "--out", "out", "--force")
    assert whole()


def test_results_of_the_released_version_are_recognised():
    shutil.copytree(KEPT, ".", dirs_exist_ok=True)
    whole = put("run/mine.safetensors", "run/evaluation-mine.json", "dataset/data/train/mine.hdf5")
    same = ("train", "dataset", "--model", "me-unet", "--steps", 20, "--history", 2, "--out", "run")
    assert "already trained" in surrogate(*same).stderr
    assert "seed was 0, now 1" in refusal(*same, "--seed", 1)
    surrogate(*same, "--seed", 1, "--force")
    assert not {"evaluation.json", "evaluation.npz", "export.json"} & set(visible("run"))
    assert "--force" in refusal("export", "run")
    surrogate("export", "run", "--force")
    surrogate(*GENERATE, "--out", "dataset", "--force")
    assert sorted(visible("dataset/data")) == ["train/000000.hdf5", "train/mine.hdf5"] and whole()


def test_starts_are_known_by_their_contents():
    ends = []
    for folder, frames in zip("AB", np.load("heat.npy"), strict=False):
        Path(folder).mkdir()
        np.save(f"{folder}/start.npy", frames[None])
        os.utime(f"{folder}/start.npy", (1.7e9, 1.7e9))
        result = surrogate_json("rollout", KEPT / "model.onnx", "--from", f"{folder}/start.npy", "--steps", 1)
        ends.append(np.load(result["out"]))
    assert np.abs(ends[0] - ends[1]).max() > 0.1
    shutil.copy("A/start.npy", "moved.npy")
    assert (
        "is reused" in surrogate("rollout", KEPT / "model.onnx", "--from", "moved.npy", "--steps", 1).stderr
    )


@pytest.mark.parametrize("in_place", [False, True])
def test_an_edited_dataset_is_noticed_though_its_times_are_put_back(in_place):
    surrogate(*IMPORT, "--out", "set")
    if in_place:
        Path("set/surrogate.json").unlink()

    def edit(split):
        path = Path("set/data", split, "000000.hdf5")
        status = path.stat()
        with h5py.File(path, "r+") as file:
            file["t0_fields/u"][0, 8:] *= 1.01
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    command = ("run", "set", "--steps", 2, "--out", "job")
    first = surrogate_json(*command)
    edit("test")
    second = surrogate_json(*command)
    assert first["training"] == second["training"]
    for result, (low, high) in ((first, (0, 1e-4)), (second, (1e-3, 1))):
        assert low <= result["evaluation"]["splits"]["test"]["rows"]["surrogate"]["rmse"] < high
        assert low <= result["rollout"]["rmse"] < high
    edit("train")
    assert "the data's checksum was" in refusal(*command)
    assert "has changed since" in refusal("evaluate", "job")


def test_a_problem_that_is_corrected_is_trained_again():
    command = ("run", *IMPORT[1:], "--steps", 2, "--out", "job")
    surrogate(*command)
    surrogate(*command, "--boundary", "wall", "--time-step", 0.5, "--force")
    problem = Engine("job/model.onnx", "cpu").card.problem
    assert (problem.boundaries, problem.frame_time) == (("wall", "wall"), 0.5)
    surrogate(*IMPORT, "--boundary", "wall", "--time-step", 2, "--out", "job/dataset", "--force")
    assert "frame_time was 0.5, now 2" in refusal("export", "job", "--force")


@pytest.mark.parametrize("mistake", ["--history 30", "--first-simulations 9", "--model wrong.py:Net"])
def test_a_forced_job_that_training_refuses_keeps_the_earlier_data(mistake):
    Path("wrong.py").write_text("def Net(): ...")
    command = ("run", *IMPORT[1:], "--steps", 2, "--out", "job")
    surrogate(*command)
    before = visible("job")
    np.save("heat.npy", 2 * np.load("heat.npy"))
    refusal(*command, *mistake.split(), "--force")
    assert visible("job") == before
    surrogate(*command, "--force")
    assert visible("job")["dataset/surrogate.json"] != before["dataset/surrogate.json"]


def test_copies_of_a_released_runs_scores_are_the_users():
    shutil.copytree(KEPT, ".", dirs_exist_ok=True)
    copy = Path(shutil.copy("run/evaluation.json", "run/evaluation-before.json"))
    surrogate("train", "dataset", "--steps", 1, "--out", "run", "--force")
    assert copy.exists() and not Path("run/evaluation.json").exists()


def test_a_run_that_is_copied_over_another_is_taken_as_it_is(heat):
    for seed, folder in enumerate(("here", "cluster")):
        surrogate("run", heat, *QUICKLY, "--seed", seed, "--out", folder)
    shutil.copytree("cluster/run", "here/run", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    assert surrogate_json("evaluate", "here")["run_checksum"] == load_run("cluster").checksum
    assert "already trained" in surrogate("train", heat, *QUICKLY, "--seed", 1, "--out", "here/run").stderr
    surrogate("export", "here", "--force")


def test_frames_are_never_replaced_by_fewer_unasked():
    command = ("rollout", KEPT / "model.onnx", "--from", KEPT / "dataset", "--out", "frames.npy")
    surrogate(*command, "--steps", 3)
    assert "--strict was False" in refusal(*command, "--steps", 3, "--strict")
    assert "--keep none" in refusal(*command, "--keep", "none", "--force")
    Path("frames.npy").rename("kept.npy")
    surrogate(*command, "--steps", 2)
    assert [np.load(name).shape[1] for name in ("kept.npy", "frames.npy")] == [3, 2]


def test_the_hidden_listings_are_not_taken_for_results(heat):
    surrogate("train", heat, *QUICKLY, "--out", "surrogate-work/run")
    assert list_runs() == [Path("surrogate-work/run")]
    assert [entry.path for entry in runs_in(Path("surrogate-work"))] == list_runs()
