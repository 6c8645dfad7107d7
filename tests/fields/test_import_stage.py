"""Splits, parameters, resuming, and what the dataset keeps."""

import json

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from surrogate_common.events import Progress
from surrogate_fields import BadInput, Problem, import_files, inspect_files, open_dataset
from surrogate_fields.dataset import summary
from surrogate_fields.dataset.folder import MANIFEST, simulations_in
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from typer.testing import CliRunner

from surrogate_cli.main import build_app


def numbered(count, frames):
    """Frame k of simulation n holds 1000 n + k."""
    values = 1000 * np.arange(count)[:, None] + np.arange(frames)
    return np.broadcast_to(values[..., None, None], (count, frames, 16, 16)).astype("f4")


def held(dataset):
    return {split: [one.read()[:, 0, 0, 0].tolist() for one in dataset[split]] for split in dataset.splits}


@pytest.mark.parametrize(
    ("count", "frames", "split", "sizes"),
    [
        (3, 3, None, [3, 3, 3]),
        (20, 3, None, [48, 6, 6]),
        (10, 3, "50/20/30", [15, 6, 9]),
        (3, 3, "1/1/98", [3, 3, 3]),
        (1, 9, None, [3, 3, 3]),
        (1, 300, None, [240, 30, 30]),
        (2, 60, None, [72, 24, 24]),
        (1, 60, "0.8,0.1,0.1", [48, 6, 6]),
    ],
)
def test_splits_share_no_frame_and_lose_none(count, frames, split, sizes, saved, tmp_path):
    data = numbered(count, frames)
    splits = held(import_files(saved(data), tmp_path / "out", axes="sim,time,x,y", split=split))
    values = [np.concatenate(pieces) for pieces in splits.values()]
    assert [len(part) for part in values] == sizes
    assert_array_equal(np.sort(np.concatenate(values)), data[:, :, 0, 0].ravel())
    assert all((np.diff(piece) == 1).all() for pieces in splits.values() for piece in pieces)


def test_too_few_frames(saved, refusal):
    assert "too few frames" in refusal(saved(numbered(1, 8)), axes="sim,time,x,y")
    assert "too few frames" in refusal(saved(numbered(5, 2)), axes="sim,time,x,y")


def test_different_lengths_named_splits_and_an_ood_set(saved, tmp_path):
    for n, name in enumerate(["train/a", "train/b", "train/c", "test/a", "hot/a"]):
        saved(numbered(5, 4 + n)[n], f"runs/{name}.npy")
    dataset = import_files(tmp_path / "runs", tmp_path / "out", axes="t,x,y", ood_set=tmp_path / "runs/hot")
    starts = {split: [(one[0], len(one)) for one in pieces] for split, pieces in held(dataset).items()}
    assert starts == {
        "train": [(0, 4), (1000, 5)],
        "valid": [(2000, 6)],
        "test": [(3000, 7)],
        "ood-hot": [(4000, 8)],
    }


def test_a_copy_of_a_simulation_never_lands_in_another_split(heat, saved, tmp_path):
    files = [saved(one, f"runs/{n}.npy") for n, one in enumerate([*heat[:3], heat[0]])]
    inspection = inspect_files([*files, files[1]])
    assert inspection.counts == {"train": 2, "valid": 1, "test": 1}
    dataset = import_files(files, tmp_path / "out")
    assert_array_equal(*(one.read() for one in dataset["train"]))


@pytest.mark.parametrize("labelled", [False, True])
def test_parameters_follow_their_simulations_through_the_shuffle(labelled, saved, tmp_path):
    for n, one in enumerate(numbered(20, 3)):
        saved(one, f"runs/run{n}.npy")
    rows = [f"run{n}.npy,{n},7" for n in reversed(range(20))] if labelled else [f"{n},7" for n in range(20)]
    (tmp_path / "p.csv").write_text("\n".join(["file,nu,g" if labelled else "nu,g", *rows]))
    dataset = import_files(tmp_path / "runs", tmp_path / "out", axes="t,x,y", parameters=tmp_path / "p.csv")
    assert dataset.problem.parameters == ("nu",)
    values = {split: [one.parameters()[0] for one in dataset[split]] for split in dataset.splits}
    assert values == {split: [one[0] / 1000 for one in pieces] for split, pieces in held(dataset).items()}
    assert min(values["train"]) < min(values["test"]) < max(values["train"])
    (tmp_path / "runs/run3.npy").unlink()
    with pytest.raises(BadInput, match="20 rows for 19 simulations"):
        inspect_files(tmp_path / "runs", axes="t,x,y", parameters=tmp_path / "p.csv")


def test_resuming_reusing_repeating_and_changed_inputs(heat, saved, tmp_path):
    def interrupt(event):
        if isinstance(event, Progress) and event.task == "Importing":
            raise KeyboardInterrupt

    path, out = saved(heat), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        import_files(path, out, report=interrupt)
    with pytest.raises(BadInput, match="unfinished"):
        open_dataset(out)
    first = out / "data/train/000000.hdf5"
    written = first.stat().st_mtime_ns
    source = import_files(path, out).manifest.source
    repeated = import_files(source["files"], tmp_path / "again", **source["settings"])
    assert import_files(path, out).manifest == repeated.manifest
    assert (out / "stats.yaml").read_text() == (tmp_path / "again/stats.yaml").read_text()
    assert first.stat().st_mtime_ns == written
    with pytest.raises(BadInput, match="made differently"):
        import_files(path, out, time_step=2)
    with pytest.raises(BadInput, match="made differently"):
        import_files(saved(2 * heat), out)
    assert import_files(path, out, force=True).checksum() != repeated.checksum()


def test_force_never_removes_the_files_being_imported(heat, saved, tmp_path):
    path = saved(heat, "data/a.npy")
    with pytest.raises(BadInput, match="written over"):
        import_files(path, tmp_path, force=True)
    assert path.exists()


def test_a_dataset_without_its_manifest_opens_only_if_it_was_finished(heat, saved, tmp_path):
    folder = import_files(saved(heat), tmp_path / "out").path
    (folder / MANIFEST).unlink()
    assert_array_equal(open_dataset(folder)["test"][0].read()[:, 0], heat[3])
    (folder / "stats.yaml").unlink()
    with pytest.raises(BadInput, match="not a dataset"):
        open_dataset(folder)


def test_statistics_keep_float64_precision_across_blocks(heat, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "BLOCK_VALUES", 3 * 2 * 20 * 24)
    data = np.stack([1e4 + 0.01 * heat, np.full_like(heat, 3)], axis=2)
    out = import_files(saved(data), tmp_path / "out", axes="n,t,c,x,y", boundary="periodic").path
    statistics, train = yaml.safe_load((out / "stats.yaml").read_text()), data[:2, :, 0].astype("f8")
    measured = [statistics[name]["u0"] for name in ("mean", "std", "std_delta")]
    assert_allclose(measured, [train.mean(), train.std(), np.diff(train, axis=1).std()], rtol=1e-9)
    assert (statistics["mean"]["u1"], statistics["std"]["u1"]) == (3, 0)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    names=st.lists(st.text("abµ <&'_", min_size=1, max_size=4), min_size=3, max_size=5, unique=True),
    grid=st.tuples(st.integers(16, 21), st.integers(16, 21)),
    frames=st.integers(1, 7),
    data=st.data(),
)
def test_what_is_written_is_read(tmp_path_factory, names, grid, frames, data):
    problem = Problem(
        "p", tuple(names[2:]), grid, ("wall", "periodic"), constants=(names[0],), parameters=(names[1],)
    )
    values = np.random.default_rng(frames).normal(size=(frames, len(names) - 1, *grid)).astype("f4")
    blocks = np.array_split(values[:, 1:], data.draw(st.integers(1, frames)))
    path = tmp_path_factory.mktemp("written") / "a.hdf5"
    write_simulation(path, problem, Trajectory(frames, blocks, values[0, :1], {names[1]: 0.25}))
    (simulation,) = simulations_in(path, problem)
    start = data.draw(st.integers(0, frames - 1))
    assert_array_equal(simulation.read(start), values[start:, 1:])
    assert_array_equal(simulation.constants(), values[0, :1])
    assert simulation.parameters().tolist() == [0.25]


def test_the_command(reaction, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, app = str(saved(reaction, "mine.npy")), build_app()
    assert "Boundary y: wall" in CliRunner().invoke(app, ["import", path, "--dry-run"]).stdout
    assert not (tmp_path / "surrogate-work").exists()
    result = json.loads(CliRunner().invoke(app, ["import", path, "--field", "u1", "--json"]).stdout)
    assert result["counts"] == {"train": 2, "valid": 1, "test": 1}
    assert open_dataset("surrogate-work/mine/dataset").problem.fields == ("u1",)
    assert CliRunner().invoke(app, ["import", "missing.npy"]).exit_code == 2
