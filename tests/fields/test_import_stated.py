"""What files state (steps, boundaries, units), and what is done where they disagree."""

import json

import h5py
import meshio
import numpy as np
import pytest
import xarray
from fields.layout_files import T, X, Y, scrambled_mesh, write_hdf5, write_well
from numpy.testing import assert_array_equal
from surrogate_fields import import_files, inspect_files
from surrogate_fields.problem import Units


@pytest.fixture
def netcdf(tmp_path, heat):
    def write(name, field="K", time="hours since 2020-01-01", length="m", t=T, x=X, frames=heat[0]):
        axes = {"time": (t, time), "x": (x, length), "y": (Y, length)}
        coordinates = {axis: (axis, values, {"units": units}) for axis, (values, units) in axes.items()}
        xarray.Dataset({"u": (tuple(axes), frames, {"units": field})}, coordinates).to_netcdf(tmp_path / name)
        return tmp_path / name

    return write


def test_only_what_was_given_is_stated(heat, saved, tmp_path):
    def stated(path, **options):
        return inspect_files(path, **options).problem.stated

    assert stated(saved(heat), thin_time=2) == ()
    assert stated(saved(heat), time_step=1, boundary="wall") == ("frame_time", "boundaries")
    np.savez(tmp_path / "a.npz", u=heat, t=np.arange(10), x=np.arange(20), y=np.arange(24))
    assert stated(tmp_path / "a.npz") == ("frame_time", "spacing")
    (tmp_path / "ks.json").write_text(json.dumps({"num_spatial_dims": 2, "domain_extent": 2}))
    assert stated(saved(heat[:, :, None, :, :20], "ks.npy")) == ("spacing", "boundaries")


def test_our_files_carry_what_was_stated(netcdf, heat, saved, tmp_path):
    for name, path in (("bare", saved(heat)), ("full", netcdf("a.nc"))):
        dataset = import_files(path, tmp_path / name, thin_time=2 if name == "bare" else 1)
        again = inspect_files(dataset.path / "data").problem
        for part in ("stated", "units", "frame_time", "spacing", "boundaries"):
            assert getattr(again, part) == getattr(dataset.problem, part)
    for path in import_files(saved(heat), tmp_path / "old", spacing="0.5").path.glob("data/*/*"):
        with h5py.File(path, "r+") as file:
            problem = json.loads(file.attrs["surrogate_problem"])
            del problem["stated"], problem["units"]
            file.attrs["surrogate_problem"] = json.dumps(problem)
    assert inspect_files(tmp_path / "old/data").problem.stated == ("spacing",)


def test_units_are_read(netcdf, heat, tmp_path):
    inspection = inspect_files(netcdf("a.nc"), field_names="temp")
    assert inspection.problem.units == Units({"temp": "K"}, "hours", "m")
    assert "Units:      temp in K, time in hours, length in m" in inspection.lines
    with h5py.File(write_hdf5(tmp_path / "a.h5", {"u": heat, "t": T}), "r+") as file:
        file["u"].attrs["units"], file["t"].attrs["Units"] = np.bytes_("Pa"), "s"
    assert inspect_files(tmp_path / "a.h5").problem.units == Units({"u": "Pa"}, "s")


@pytest.mark.parametrize("given", [{}, {"time_step": 0.1, "spacing": "0.5,0.25"}])
@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"field": "degC"}, "units of 'u'"),
        ({"time": "days since 2020-01-01"}, "units of 'time'"),
        ({"length": "km"}, "units of 'x'"),
        ({"t": 2 * T}, "time step is 0.1"),
        ({"x": X * 128 / 127}, "spacing along x is 0.5"),
        ({"x": X[::-1]}, "opposite ways"),
    ],
)
def test_files_that_disagree_are_refused(other, cause, given, netcdf, refusal):
    files = [netcdf("a.nc"), netcdf("b.nc", **other)]
    assert cause in refusal(files, **given)
    assert cause in refusal(files[0], ood_set=files[1], **given)


def test_other_spellings_and_silent_files_agree(netcdf, heat, saved):
    files = [netcdf("a.nc"), netcdf("b.nc", "kelvin", "h", "metres", t=(T + 5).astype("f4"))]
    assert inspect_files(files, ood_set=saved(heat[1])).problem.units.fields == {"u": "K"}


def test_the_summary_says_where_an_option_overrides_the_files(netcdf, heat, saved):
    inspection = inspect_files(netcdf("a.nc"), time_step=360, spacing="0.5,0.25")
    assert "Time step:  360 (as given; the time step in the files is 0.1)" in inspection.lines
    assert "Grid:       20 x 24, spacing 0.5 x 0.25 (as given)" in inspection.lines
    assert (inspection.problem.units.time, inspection.problem.units.length) == (None, "m")
    assert "are uneven" in "".join(inspect_files(netcdf("b.nc", t=T**2), time_step=1).lines)
    ramp = saved(heat + np.arange(24))
    assert "as given; the data breaks" in "".join(inspect_files(ramp, boundary="periodic").lines)


def test_frames_that_count_from_their_own_day(netcdf, heat, imported):
    files = [
        netcdf(
            f"f{k}.nc", time=f"hours since 2020-01-0{1 + k // 4}", t=[k % 4 * 6.0], frames=heat[0, k : k + 1]
        )
        for k in range(10)
    ]
    problem, frames = imported(files, time_step=6)
    assert_array_equal(frames[:, 0], heat[0])
    assert problem.units.time == "hours"


def test_no_data_is_dropped_without_a_word(heat, tmp_path, imported):
    points, order = scrambled_mesh()
    (tmp_path / "run").mkdir()
    for t in range(10):
        velocity = np.moveaxis(heat[:3, t], 0, -1).reshape(-1, 3)[order]
        cells = [("vertex", np.arange(480)[:, None])]
        meshio.Mesh(points, cells, {"w": velocity}, {"p": [np.ones(480)]}).write(tmp_path / f"run/f{t}.vtu")
    problem, frames = imported(tmp_path / "run")
    assert problem.fields == ("w_x", "w_y", "w_z")
    assert_array_equal(frames[:, 2], heat[2])
    assert "Not read:   p (cell data beside point data)" in inspect_files(tmp_path / "run").lines
    write_well(tmp_path / "a.hdf5", heat, np.ones((4, 10)))
    with h5py.File(tmp_path / "a.hdf5", "r+") as file:
        file["scalars/nu"].attrs["time_varying"] = True
    assert "Not read:   nu (a number that varies in time)" in inspect_files(tmp_path / "a.hdf5").lines
