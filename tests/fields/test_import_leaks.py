"""Nothing in test or OOD data changes the problem, or what training and validation hold."""

import itertools

import h5py
import numpy as np
import pytest
from fields.layout_files import T, X, Y, write_well
from surrogate_fields import import_files

NOISE = 1e3 * np.random.default_rng(0).normal(size=(10, 20, 24)).astype("f4")


@pytest.fixture
def learnt(tmp_path):
    """All that a model is made from."""
    numbers = itertools.count()

    def run(files, **options):
        dataset = import_files(files, tmp_path / f"out{next(numbers)}", **options)
        return dataset.problem, dataset.checksum("train", "valid"), (dataset.path / "stats.yaml").read_text()

    return run


@pytest.mark.parametrize("split", ["test", "ood-far"])
@pytest.mark.parametrize(
    "change",
    [
        {"u": NOISE},
        {"u": np.zeros_like(NOISE)},
        {"u": NOISE[:3], "still": NOISE[:3] * 0},
        {"nu": 5.0},
        {"t": T, "x": X, "y": Y},
        {"extra": NOISE},
    ],
    ids=lambda change: ",".join(change),
)
def test_held_out_files(split, change, heat, tmp_path, learnt):
    def write(name, n, **changes):
        (tmp_path / "runs" / name).parent.mkdir(parents=True, exist_ok=True)
        arrays = {"u": heat[n], "still": heat[n, [0] * 10], "nu": 1.0, "g": float(n)}
        np.savez(tmp_path / "runs" / name, **arrays | changes)

    for n, name in enumerate(["train/a", "train/b", "valid/a", "test/a"]):
        write(name, n)
    before = learnt(tmp_path / "runs", scalar=["nu", "g"])
    write(f"{split}/a", 3, **change)
    assert learnt(tmp_path / "runs", scalar=["nu", "g"]) == before
    assert (before[0].constants, before[0].parameters, before[0].stated) == (("still",), ("g",), ())


def test_the_step_is_that_of_training(heat, tmp_path, learnt):
    for name, n, scale in (("train", 0, 1), ("valid", 1, 1), ("test", 2, 1.0005)):
        np.savez(tmp_path / f"{name}.npz", u=heat[n], t=scale * T, x=scale * X, y=Y)
    problem = learnt(list(tmp_path.glob("*.npz")))[0]
    assert (problem.frame_time, problem.spacing) == (0.1, (0.5, 0.25))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_the_test_simulation_of_one_array(order, heat, saved, learnt):
    data = heat.copy()
    before = learnt(saved(data.transpose(order)))
    for other in (NOISE, 0, 1e3 * np.arange(24) + np.arange(10)[:, None, None]):
        data[3] = other
        assert learnt(saved(data.transpose(order))) == before


def test_the_test_frames_of_one_simulation(heat, saved, learnt):
    data = heat[0].copy()
    before = learnt(saved(data))
    data[7:] = NOISE[7:]
    assert learnt(saved(data)) == before


def test_an_ood_set_cannot_take_a_parameter_away(heat, tmp_path, refusal):
    write_well(tmp_path / "a.hdf5", heat, np.arange(4))
    write_well(tmp_path / "b.hdf5", heat, np.arange(4))
    with h5py.File(tmp_path / "b.hdf5", "r+") as file:
        del file["scalars/nu"]
    assert "has no value for it" in refusal(tmp_path / "a.hdf5", ood_set=tmp_path / "b.hdf5")


def test_ood_frames_do_not_join_those_beside_them(heat, saved, learnt):
    files = [saved(frame, f"run/f{t}.npy") for t, frame in enumerate(heat[0])]
    before = learnt(files)
    for t in range(3):
        saved(heat[0, 9] + 0.01 * t, f"run/f{10 + t}.npy")
    assert learnt(files, ood_set=f"late={files[0].parent}/f1?.npy") == before
