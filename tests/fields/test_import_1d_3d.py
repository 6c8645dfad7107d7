"""Each format and option on grids of one and three axes, with unequal sides and mixed boundaries."""

import json
from types import SimpleNamespace

import h5py
import meshio
import numpy as np
import pytest
import scipy.io
import xarray
from fields.layout_files import CONTAINERS, T, write_hdf5
from numpy.testing import assert_allclose, assert_array_equal
from surrogate_common.errors import Unsupported
from surrogate_fields import import_files, inspect_files, open_dataset
from toys import walled_reaction


@pytest.fixture(scope="module", params=[(40,), (16, 18, 20)], ids=["1D", "3D"])
def case(request):
    """`data` is (sim, time, field, *grid), with walls along the last axis."""
    grid = request.param
    data = np.array([walled_reaction(np.random.default_rng(i), grid, 10) for i in range(4)], "f4")
    names, spacing = "xyz"[: len(grid)], (0.5, 0.25, 2.0)[: len(grid)]
    return SimpleNamespace(
        grid=grid,
        names=names,
        spacing=spacing,
        boundaries=("periodic",) * (len(grid) - 1) + ("wall",),
        points={axis: np.arange(n) * step for axis, n, step in zip(names, grid, spacing, strict=True)},
        data=data,
        u=data[:, :, 0],
        v=data[:, :, 1],
    )


@pytest.fixture
def check(case, imported):
    """Import, and compare with the first `sims` simulations."""

    def run(files, sims=4, **options):
        problem, frames = imported(files, **options)
        assert (problem.grid, problem.spacing, problem.frame_time) == (case.grid, case.spacing, 0.1)
        assert_array_equal(frames, np.concatenate(case.data[:sims]))
        return problem

    return run


@pytest.mark.parametrize("name", CONTAINERS)
def test_named_arrays(name, case, check, tmp_path):
    depth = case.u[0, 0] ** 2
    CONTAINERS[name](tmp_path / name, {"u": case.u, "v": case.v, "depth": depth, "t": T, **case.points})
    assert check(tmp_path / name).boundaries == case.boundaries
    dataset = import_files(tmp_path / name, tmp_path / "out", constant="depth")
    assert_array_equal(dataset["test"][0].constants(), [depth])


def test_meshgrids_show_the_order_of_the_axes(case, check, tmp_path):
    meshes = dict(zip(case.names.upper(), np.meshgrid(*case.points.values()), strict=True))
    u, v = (np.moveaxis(field[0], 0, -1) for field in (case.u, case.v))
    u, v = (u.swapaxes(0, 1), v.swapaxes(0, 1)) if len(case.grid) > 1 else (u, v)
    scipy.io.savemat(tmp_path / "a.mat", {"u": u, "v": v, "t": T, **meshes})
    check(tmp_path / "a.mat", sims=1)


def test_a_group_or_a_file_for_each_frame(case, check, saved, tmp_path):
    arrays = {f"step{t}/{n}": case.data[0, t, i] for t in range(10) for i, n in enumerate("uv")}
    check(write_hdf5(tmp_path / "a.h5", arrays | case.points | {"t": T}), sims=1)
    for t, frame in enumerate(case.data[0]):
        saved(frame, f"run/frame{t}.npy")
    check(tmp_path / "run", sims=1, time_step=0.1, spacing=",".join(map(str, case.spacing)))


def test_options_take_a_value_for_each_axis(case, check, saved, refusal):
    given = {
        "time_step": 0.1,
        "spacing": ",".join(map(str, case.spacing)),
        "boundary": ",".join(case.boundaries),
    }
    flat = saved(case.data.reshape(4, 10, 2, -1), "flat.npy")
    shape = ",".join(map(str, case.grid))
    assert check(flat, grid_shape=shape, axes="n,t,c,points", **given).boundaries == case.boundaries
    lines = inspect_files(flat, grid_shape=shape, **given).lines
    assert [line[:11] for line in lines if "Boundary" in line] == [f"Boundary {a}:" for a in case.names]
    assert f"--boundary has 2 values, and the grid is {len(case.grid)}D" in refusal(
        saved(case.data), boundary="wall,wall"
    )
    assert "--spacing has 2 values" in refusal(saved(case.data), spacing="1,2")


def test_thinning_and_the_place_of_a_bad_value(case, saved, imported, refusal):
    data = case.data
    for axis in range(3, data.ndim):
        data = data.repeat(2, axis)
    options = {"axes": ",".join(["n,t,c", *case.names]), "thin_space": 2, "boundary": "wall"}
    assert_array_equal(imported(saved(data), **options)[1], np.concatenate(case.data))
    point = (4, 6, 8)[: len(case.grid)]
    data[3, 7, 1, *point] = np.nan
    assert f"at frame 7, point ({', '.join(map(str, point))}) of simulation 3" in refusal(
        saved(data), **options
    )


def test_apebench(case, saved, imported, tmp_path):
    cube = case.data[(..., *[slice(min(case.grid))] * len(case.grid))]
    (tmp_path / "a.json").write_text(json.dumps({"info": {"num_spatial_dims": len(case.grid), "dt": 0.5}}))
    problem, frames = imported(saved(cube, "a_train.npy"))
    assert (problem.domain.periodic, problem.frame_time) == (True, 0.5)
    assert_array_equal(frames, np.concatenate(cube))


def test_pdebench(case, check, tmp_path):
    points = {f"{axis}-coordinate": values for axis, values in case.points.items()}
    check(write_hdf5(tmp_path / "a.h5", {"a": case.u, "b": case.v, "t-coordinate": np.r_[T, 1], **points}))
    arrays = {f"{i:04d}/data": np.moveaxis(one, 1, -1) for i, one in enumerate(case.data)}
    arrays |= {
        f"{i:04d}/grid/{n}": values for i in range(4) for n, values in (case.points | {"t": T}).items()
    }
    check(write_hdf5(tmp_path / "b.h5", arrays))


def test_pypde(case, check, tmp_path):
    grid = {
        "class": "CartesianGrid",
        "shape": case.grid,
        "bounds": [[0, n * step] for n, step in zip(case.grid, case.spacing, strict=True)],
        "periodic": [kind == "periodic" for kind in case.boundaries],
    }
    fields = [{"class": '"ScalarField"', "label": json.dumps(n), "grid": json.dumps(grid)} for n in "uv"]
    described = json.dumps({"fields": json.dumps(fields)})
    path = write_hdf5(tmp_path / "a.h5", {"data": case.data[0], "times": T}, field_attributes=described)
    assert check(path, sims=1).boundaries == case.boundaries


@pytest.mark.parametrize("leading", ["sample", "viscosity"])
def test_netcdf(leading, case, check, tmp_path):
    dimensions = (leading, "time", *case.names)
    arrays = {"u": (dimensions, case.u), "v": (dimensions, case.v), "energy": ("time", T)}
    file = xarray.Dataset(arrays, {"time": T, **case.points})
    file.transpose(leading, "time", *case.names[::-1]).to_netcdf(tmp_path / "a.nc")
    check(tmp_path / "a.nc")


def test_netcdf_with_volumes_and_surfaces(tmp_path, imported):
    volume = walled_reaction(np.random.default_rng(0), (16, 18, 20), 10)[:, 0].astype("f4")
    arrays = {"salt": (("time", "x", "y", "z"), volume), "top": (("time", "x", "y"), volume[..., 0])}
    xarray.Dataset(arrays).to_netcdf(tmp_path / "a.nc")
    assert "Left out:   salt (add with --field or --constant)" in inspect_files(tmp_path / "a.nc").lines
    assert_array_equal(imported(tmp_path / "a.nc", field="salt")[1][:, 0], volume)


def write_well(path, vector, points, boundaries):
    """`vector` is (sim, time, *grid, component)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(grid_type="cartesian", n_trajectories=len(vector))
        file.update({f"dimensions/{name}": values for name, values in (points | {"time": T}).items()})
        file["dimensions"].attrs["spatial_dims"] = list(points)
        file["t1_fields/w"] = vector
        file["t1_fields/w"].attrs.update(
            sample_varying=True, time_varying=True, dim_varying=[True] * len(points)
        )
        for rank, names in enumerate(([], ["w"], [])):
            file.require_group(f"t{rank}_fields").attrs["field_names"] = names
        for axis, kind in zip(points, boundaries, strict=True):
            file.create_group(f"boundary_conditions/{axis}").attrs.update(
                bc_type=kind, associated_dims=[axis]
            )


def test_the_well_in_place_and_imported(case, tmp_path):
    vector = np.stack([case.u, case.v, -case.u][: len(case.grid)], axis=-1)
    for split, rows in (("train", [0, 1]), ("valid", [2]), ("test", [3])):
        write_well(tmp_path / f"well/data/{split}/a.hdf5", vector[rows], case.points, case.boundaries)
    copied = import_files(tmp_path / "well", tmp_path / "copy")
    for dataset in (open_dataset(tmp_path / "well"), copied):
        assert dataset.problem.fields == tuple(f"w_{axis}" for axis in case.names)
        assert (dataset.problem.boundaries, dataset.problem.spacing) == (case.boundaries, case.spacing)
        assert_array_equal(dataset["train"][1].read(), np.moveaxis(vector[1], -1, 1))
    assert inspect_files(copied.path / "data").problem.physics == copied.problem.physics


@pytest.mark.parametrize("ending", [".xdmf", ".vtu"])
def test_points_in_any_order(ending, case, tmp_path, imported):
    axes = [*case.points.values(), [0.0], [0.0]][:3]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3)
    order = np.random.default_rng(0).permutation(len(points))
    cells = [("vertex", np.arange(len(points))[:, None])]
    vectors = np.stack(
        [case.u[0], case.v[0] * (len(case.grid) > 1), case.u[1] * (len(case.grid) > 1)], axis=1
    )
    frames = [{"w": frame.reshape(3, -1).T[order]} for frame in vectors]
    if ending == ".vtu":
        for t, frame in enumerate(frames):
            meshio.Mesh(points[order], cells, frame).write(tmp_path / f"f{t}.vtu")
    else:
        with meshio.xdmf.TimeSeriesWriter(tmp_path / "a.xdmf", data_format="XML") as writer:
            writer.write_points_cells(points[order], cells)
            for time, frame in zip(T, frames, strict=True):
                writer.write_data(time, point_data=frame)
    problem, found = imported(tmp_path)
    assert (problem.fields, problem.spacing) == (tuple(f"w_{axis}" for axis in case.names), case.spacing)
    assert_allclose(found, vectors[:, : len(case.grid)], rtol=1e-6)


def test_a_grid_one_cell_thick_has_an_axis_fewer(heat, saved, tmp_path, imported):
    points, slab = {"x": np.arange(20) / 2, "y": np.zeros(1), "z": np.arange(24) / 4}, heat[:, :, :, None]
    np.savez(tmp_path / "a.npz", u=slab, **points)
    xarray.Dataset({"u": (("sample", "time", *points), slab)}, points).to_netcdf(tmp_path / "a.nc")
    for split, rows in (("train", [0, 1]), ("valid", [2]), ("test", [3])):
        vector = slab[rows][..., None].repeat(3, -1)
        write_well(tmp_path / f"well/data/{split}/a.hdf5", vector, points, ("periodic", "periodic", "wall"))
    (tmp_path / "mesh").mkdir()
    layers = np.stack(np.meshgrid(points["x"], [0, 0.1], points["z"], indexing="ij"), -1).reshape(-1, 3)
    for t, frame in enumerate(slab[0]):
        mesh = meshio.Mesh(layers, [("vertex", np.arange(960)[:, None])], {"u": frame.repeat(2, 1).ravel()})
        mesh.write(tmp_path / f"mesh/f{t}.vtu")
    given = {"axes": "sim,time,x,y,z", "spacing": "0.5,0.25"}
    for path, options in (("a.npz", {}), ("a.nc", {}), ("mesh", {}), (saved(slab), given), ("well", {})):
        problem, frames = imported(tmp_path / path, **options)
        assert (problem.grid, problem.spacing) == ((20, 24), (0.5, 0.25))
        assert_array_equal(frames[:10, 0], heat[0])
    assert problem.boundaries == ("periodic", "wall")
    with pytest.raises(Unsupported, match="one cell thick"):
        open_dataset(tmp_path / "well")


@pytest.mark.parametrize("name", ["v4-7.mat", "v73.mat"])
def test_an_imaginary_part_is_dropped_only_if_it_is_rounding(name, tmp_path, imported, refusal):
    def write(values):
        if name == "v73.mat":
            values = np.rec.fromarrays([values.real, values.imag], names=["real", "imag"])
        CONTAINERS[name](tmp_path / name, {"usol": values.T, "x": np.arange(40), "t": T})
        return tmp_path / name

    u = walled_reaction(np.random.default_rng(0), (40,), 10)[:, 0].astype("f4")
    values = u + 1e-9j * np.ones(u.shape)
    assert_array_equal(imported(write(values))[1][:, 0], u)
    values[9, 5] += 0.1j
    assert "more than rounding" in refusal(write(values))


@pytest.mark.parametrize(("grid", "cure"), [((4096,), "--thin-space 2"), ((256, 128, 128), "--thin-space 2")])
def test_a_grid_past_the_limits_is_refused_from_the_header(grid, cure, tmp_path, refusal):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u1", (9, *grid))
    assert cure in refusal(tmp_path / "a.npy", axes=",".join(["time", *"xyz"[: len(grid)]]))
