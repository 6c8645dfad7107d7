"""What an import decides from bare arrays, and what it refuses."""

import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from surrogate_fields import BadInput, ImportSettings, import_files, inspect_files
from surrogate_fields.importing.readers import npy
from surrogate_fields.problem import Bound
from toys import drifting_heat

AXES = ("sim", "time", "field", "x", "y")


@settings(max_examples=24, derandomize=True, deadline=None, database=None)
@given(
    order=st.permutations((*AXES, "z")),
    left_out=st.sets(st.sampled_from(["sim", "field", "y", "z"])),
    dtype=st.sampled_from(["<f2", ">f4", "<f8", ">f8", "u1", ">i2", "<i8"]),
    fortran=st.booleans(),
    thin=st.tuples(st.integers(1, 2), st.integers(1, 2)),
    mapped=st.sampled_from([30000, 2**26]),
)
def test_any_stored_order_and_type_reads_back(
    tmp_path_factory, order, left_out, dtype, fortran, thin, mapped
):
    folder = tmp_path_factory.mktemp("order")
    names, lengths = (*AXES, "z"), (3, 18, 2, 31, 34, 32)
    shape = [1 if axis in left_out else n for axis, n in zip(names, lengths, strict=True)]
    truth = np.random.default_rng(0).integers(0, 200, shape, "u1")
    stored = truth.transpose([names.index(axis) for axis in order]).squeeze()
    np.save(folder / "a.npy", stored.astype(dtype, order="F" if fortran else "C"))
    axes = ",".join(axis for axis in order if axis not in left_out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(npy, "MAPPED_BYTES", mapped)
        dataset = import_files(
            folder / "a.npy", folder / "out", axes=axes, thin_time=thin[0], thin_space=thin[1]
        )
    frames = np.concatenate([one.read() for split in dataset.splits for one in dataset[split]])
    kept = np.concatenate(truth[:, :: thin[0], :, :: thin[1], :: thin[1], :: thin[1]])
    assert_array_equal(frames, kept.squeeze(tuple(axis for axis in (3, 4) if kept.shape[axis] == 1)))


@pytest.mark.parametrize(
    "axes",
    [
        *("time,x,y", "x,y,time", "sim,time,x,y", "sim,x,y,time", "x,y,time,sim", "time,field,x,y"),
        *("time,x,y,field", "sim,time,field,x,y", "sim,time,x,y,field"),
    ],
)
@pytest.mark.parametrize("shape", [(4, 30, 2, 24, 40), (16, 16, 2, 16, 16)])
def test_the_data_shows_its_axes(axes, shape, saved):
    rng = np.random.default_rng(1)
    sims, frames, fields, *grid = shape
    data = np.array([[drifting_heat(rng, grid, frames)[:, 0] for _ in range(fields)] for _ in range(sims)])
    data = data.swapaxes(1, 2)[tuple(slice(None) if axis in axes.split(",") else 0 for axis in AXES)]
    present = [axis for axis in AXES if axis in axes.split(",")]
    inspection = inspect_files(saved(data.transpose([present.index(axis) for axis in axes.split(",")])))
    assert ",".join(inspection.axes) == axes
    assert inspection.problem.domain.periodic
    assert axes in inspection.lines[1]
    assert pickle.loads(pickle.dumps(inspection)) == inspection


def test_shapes_that_the_rank_alone_would_misread(saved, refusal):
    rng = np.random.default_rng(0)
    lines = np.array([drifting_heat(rng, (64, 16), 201)[:, 0, :, 0] for _ in range(10)])  # 1D: (sim, time, x)
    assert inspect_files(saved(lines[None])).axes == ("field", "sim", "time", "x")
    assert inspect_files(saved(lines[:, :, None])).axes == ("sim", "time", "field", "x")
    noise = saved(rng.normal(size=(32, 32, 32, 32)).astype("f4"))
    assert "--axes sim,time,x,y or --axes sim,x,y,time" in refusal(noise)
    assert inspect_files(noise, axes="N,T,X,Y").counts == {"train": 26, "valid": 3, "test": 3}
    assert "--grid-shape 21,21" in refusal(saved(rng.normal(size=(441, 100))))
    assert "too few frames" in refusal(saved(rng.normal(size=(1, 2, 32, 32))))


def waves(x, y):
    t = np.arange(12)[:, None, None]
    return np.sin(x[:, None] - 0.2 * t) * np.exp(-0.02 * t) + y


@pytest.mark.parametrize("boundary", [None, "periodic"])
@pytest.mark.parametrize("repeated", [0, 1])
def test_a_repeated_end_point_is_dropped(boundary, repeated, saved, imported):
    x = np.arange(32 + repeated) * 2 * np.pi / 32
    standing = np.sin(x)[:, None] * np.sin(x + 1) * np.exp(-0.1 * np.arange(12))[:, None, None]
    for data in (waves(x, np.cos(x + 1)), standing):
        problem, frames = imported(saved(data), boundary=boundary)
        assert problem.domain.periodic
        assert_array_equal(frames[:, 0], data[:, :32, :32].astype("f4"))


@pytest.mark.parametrize(
    "profile",
    [
        np.sin(np.linspace(0, np.pi, 32)),  # zero at both walls, which is not a repeated point
        np.cos(np.linspace(0, np.pi, 32)),
        np.cos((np.arange(32) + 0.5) * 2 * np.pi / 32),  # mirrored about the middle
        np.exp(-(np.linspace(-8, 8, 32) ** 2)),  # never reaches the edges
        np.exp(-(np.linspace(-2.7, 3.3, 32) ** 2)),  # only just does
    ],
)
def test_walls_are_not_taken_for_seams(profile, saved):
    problem = inspect_files(saved(waves(np.arange(32) * 2 * np.pi / 32, profile))).problem
    assert (problem.boundaries, problem.grid) == (("periodic", "wall"), (32, 32))


def test_options_give_what_a_file_lacks(reaction, saved):
    options = {
        "field_names": "a, b/c",
        "spacing": "0.1,0.2",
        "time_step": 0.5,
        "bounds": ["a=-9..", "b_c=..9"],
    }
    problem = inspect_files(saved(reaction), thin_time=2, **options).problem
    assert (problem.fields, problem.spacing, problem.frame_time) == (("a", "b_c"), (0.1, 0.2), 1.0)
    assert problem.boundaries == ("periodic", "wall")
    assert problem.bounds == (Bound("a", -9, None), Bound("b_c", None, 9))
    assert inspect_files(saved(reaction), field_names="a,b", field="b").problem.fields == ("b",)


def test_a_field_that_never_changes_is_an_input(reaction, saved, refusal):
    data = reaction.copy()
    assert "unlike at the start" in refusal(saved(data), constant="u1")
    data[:, :, 1] = data[:, :1, 1]
    problem = inspect_files(saved(data)).problem
    assert (problem.fields, problem.constants) == (("u0",), ("u1",))


@pytest.mark.parametrize(("value", "shown"), [(np.nan, "NaN"), (-np.inf, "-inf"), (1e60, "1e+60")])
def test_bad_values_are_named_with_their_place(value, shown, reaction, saved, refusal):
    data = reaction.astype("f8")
    data[2, 7, 1, 5, 6] = value
    assert f"'u1' is {shown} at frame 7, point (5, 6) of simulation 2 of" in refusal(saved(data))


def test_data_outside_its_bounds_is_refused(heat, saved, refusal):
    assert "outside its bounds" in refusal(saved(heat), bounds="u=0..1")


def test_changes_too_small_for_float32_are_refused(heat, saved, refusal):
    assert "float32" in refusal(saved(1e6 + 1e-3 * heat.astype("f8")))


def test_uneven_steps_are_named_with_their_place(tmp_path, heat, refusal):
    np.savez(tmp_path / "a.npz", u=heat, t=np.r_[np.arange(9), 8.5])
    assert "0.5 between frames 8 and 9, where most are 1" in refusal(tmp_path / "a.npz")
    assert inspect_files(tmp_path / "a.npz", keep_frames=":-1").problem.frame_time == 1
    np.savez(tmp_path / "b.npz", u=heat, t=2 * np.arange(10))
    assert "time step is 1" in refusal(tmp_path, keep_frames=":-1")
    np.savez(tmp_path / "c.npz", u=heat, x=np.arange(20) ** 1.5, y=np.arange(24))
    assert "steps along x" in refusal(tmp_path / "c.npz")


def test_files_that_do_not_belong_together(heat, saved, refusal):
    files = [saved(heat, "a.npy"), saved(heat[..., :20], "b.npy")]
    assert "20 x 24 points, but" in refusal(files)
    assert "complex" in refusal(saved(heat * 1j))
    assert "Did you mean 'u'" in refusal(files[0], field="uu")
    assert "factor of 50" in refusal(
        saved(np.ones((9, 50, 48))), axes="t,x,y", boundary="periodic", thin_space=3
    )


@pytest.mark.parametrize(
    "ending", [".npy", ".npz", ".mat", ".h5", ".nc", ".xdmf", ".vtk", ".vtu", ".pvd", ".txt"]
)
@pytest.mark.parametrize("content", [b"", b"not what the ending says\n" * 20])
def test_damaged_files_are_named(ending, content, tmp_path, refusal):
    (tmp_path / f"a{ending}").write_bytes(content)
    assert f"a{ending}" in refusal(tmp_path / f"a{ending}")


def test_a_truncated_or_missing_file(heat, saved, refusal):
    path = saved(heat)
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in refusal(path)
    assert "does not exist" in refusal(path.with_name("other.npy"))


class Marker:
    """Unpickling one makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.mkdir, ()


def test_pickles_are_never_loaded(tmp_path, heat, saved, refusal):
    marker = Marker(tmp_path / "loaded")
    np.savez(tmp_path / "only.npz", u=np.array([marker]))
    for name in ("a.pkl", "renamed.npy"):
        (tmp_path / name).write_bytes(pickle.dumps(marker))
    for path in (
        saved(np.array([marker])),
        tmp_path / "only.npz",
        tmp_path / "a.pkl",
        tmp_path / "renamed.npy",
    ):
        assert "pickled" in refusal(path)
    np.savez_compressed(tmp_path / "beside.npz", u=heat, notes=np.array(marker))
    assert import_files(tmp_path / "beside.npz", tmp_path / "out").problem.fields == ("u",)
    assert not marker.path.exists()


def test_limits_are_refused_from_the_header(tmp_path, refusal, monkeypatch):
    np.lib.format.open_memmap(tmp_path / "wide.npy", "w+", "u1", (4, 10, 1024, 1024))
    np.lib.format.open_memmap(tmp_path / "many.npy", "w+", "u1", (10, 65, 16, 16))
    monkeypatch.setattr(np, "memmap", None)  # any read of values would fail differently
    assert "16 to 512" in refusal(tmp_path / "wide.npy")
    assert "1024 x 1024" in refusal(tmp_path / "wide.npy", axes="sim,time,x,y")
    assert "more than 64 fields" in refusal(tmp_path / "many.npy", axes="time,field,x,y")
    with zipfile.ZipFile(tmp_path / "big.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("u.npy", b"")
        archive.getinfo("u.npy").file_size = 2**31 - 1
    assert "limit is 1 GiB" in refusal(tmp_path / "big.npz")


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"axes": "sim,time"},
            {"axes": "x,x,y"},
            {"axes": "tim,x,y"},
            {"boundary": "open"},
            {"spacing": "0"},
        ),
        *(
            {"split": "80/20"},
            {"bounds": "c=1..0"},
            {"bounds": "0..1"},
            {"bounds": "c=0...1"},
            {"thin_time": 0},
        ),
        *({"grid_shape": "3.5,4"}, {"keep_frames": "5"}, {"spacing": "1,1,1,1"}, {"time_step": float("nan")}),
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(BadInput):
        ImportSettings(**options)
