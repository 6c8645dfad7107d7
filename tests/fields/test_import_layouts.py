"""Each layout, in a file written here the way that its own program writes it."""

import json

import h5py
import meshio
import numpy as np
import pytest
import scipy.io
import xarray
from fields.layout_files import CONTAINERS, T, X, Y, scrambled_mesh, write_hdf5, write_well
from numpy.testing import assert_allclose, assert_array_equal
from surrogate_fields import BadInput, import_files, is_dataset, open_dataset
from toys import drifting_heat


def flat(*fields):
    """Arrays shaped (..., x, y) as (frame, field, x, y)."""
    return np.stack([field.reshape(-1, *field.shape[-2:]) for field in fields], axis=1)


@pytest.mark.parametrize("name", CONTAINERS)
def test_named_arrays_give_fields_steps_and_chosen_extras(name, tmp_path, heat, imported):
    mask = (heat[0, 0] > 1.5).astype("u1")
    arrays = {"a": heat, "b": heat**2, "mask": mask, "x": X, "y": Y, "t": T, "nu": np.arange(4.0)}
    CONTAINERS[name](tmp_path / name, arrays)
    problem, frames = imported(tmp_path / name)
    assert (problem.fields, problem.spacing, problem.frame_time) == (("a", "b"), (0.5, 0.25), 0.1)
    assert_array_equal(frames, flat(heat, heat**2))
    dataset = import_files(tmp_path / name, tmp_path / "out", field="b", constant="mask", scalar="nu")
    (held_out,) = dataset["test"]
    assert_array_equal(held_out.constants(), [mask])
    assert_array_equal(held_out.read()[:, 0], heat[int(held_out.parameters()[0])] ** 2)


@pytest.mark.parametrize("name", ["v4-7.mat", "v73.mat"])
def test_fno_takes_frame_0_from_a(name, tmp_path, heat, imported):
    CONTAINERS[name](tmp_path / name, {"a": heat[:, 0], "u": np.moveaxis(heat[:, 1:], 1, 3), "t": T[1:]})
    problem, frames = imported(tmp_path / name)
    assert_array_equal(frames, flat(heat))
    assert problem.frame_time == 0.1
    assert_array_equal(imported(tmp_path / name, thin_time=3)[1], flat(heat[:, ::3]))


def test_matlab_struct_with_meshgrid_has_y_first(tmp_path, heat, imported):
    x, y = np.meshgrid(X, Y)
    scipy.io.savemat(tmp_path / "m.mat", {"out": {"c": heat[0].T, "X": x, "Y": y, "t": T}, "title": "run"})
    problem, frames = imported(tmp_path / "m.mat")
    assert (problem.fields, problem.spacing) == (("out_c",), (0.5, 0.25))
    assert_array_equal(frames, flat(heat[0]))


def test_matlab_flattens_along_x_first(tmp_path, heat, imported):
    scipy.io.savemat(tmp_path / "m.mat", {"snapshots": heat[0].T.reshape(480, 10)})
    assert_array_equal(imported(tmp_path / "m.mat", grid_shape="20x24")[1], flat(heat[0]))


@pytest.mark.parametrize("key", ["sim{}", "run_{}/u", "{}"])
def test_hdf5_with_numbered_simulations(key, tmp_path, heat, imported):
    path = write_hdf5(tmp_path / "a.h5", {key.format(8 + i): one for i, one in enumerate(heat)} | {"t": T})
    problem, frames = imported(path)
    assert (problem.fields, problem.frame_time) == (("u",), 0.1)
    assert_array_equal(frames, flat(heat))


@pytest.mark.parametrize("key", ["{name}_{number}", "step{number}/{name}", "{name}/{number}"])
def test_hdf5_with_numbered_frames(key, tmp_path, heat, imported):
    arrays = {key.format(name=n, number=5 * t): heat[i, t] for i, n in enumerate("pq") for t in range(10)}
    problem, frames = imported(write_hdf5(tmp_path / "a.h5", arrays))
    assert problem.fields == ("p", "q")
    assert_array_equal(frames, flat(heat[0], heat[1]))


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf"])
def test_netcdf_unpacks_integers_and_follows_dimension_names(engine, tmp_path, heat, imported, refusal):
    values = xarray.Dataset(
        {"u": (("sample", "time", "y", "x"), heat.swapaxes(2, 3)), "depth": (("x", "y"), heat[0, 0])},
        {"time": T, "x": X, "y": Y},
    )
    packing = {"u": {"dtype": "i2", "scale_factor": 1e-3, "add_offset": 1.0, "_FillValue": -32768}}
    values.to_netcdf(tmp_path / "a.nc", engine=engine, encoding=packing)
    problem, frames = imported(tmp_path / "a.nc")
    assert (problem.constants, problem.spacing, problem.frame_time) == (("depth",), (0.5, 0.25), 0.1)
    assert_allclose(frames, flat(heat), atol=6e-4)
    values.where(values.time < 0.85).to_netcdf(tmp_path / "gap.nc", engine=engine, encoding=packing)
    assert "NaN at frame 9" in refusal(tmp_path / "gap.nc", field="u")


def test_dated_netcdf_frames_beside_cell_corners_and_levels(tmp_path, heat, imported, refusal):
    (tmp_path / "run").mkdir()
    levels = {"k": ("k", np.arange(12), {"axis": "Z"})}
    solid = (("k", "x", "y"), np.repeat(heat[0, :1], 12, 0))
    for index, frame in enumerate(heat[0]):
        arrays = {"u": (("time", "x", "y"), frame[None]), "salt": solid}
        arrays["corners"] = (("x", "y", "vertex"), np.repeat(frame[..., None], 4, -1))
        coordinates = {"time": T[index : index + 1], "east": (("x", "y"), frame, {"bounds": "corners"})}
        day = np.datetime64("2020-01-27") + index
        xarray.Dataset(arrays, coordinates | levels).to_netcdf(tmp_path / "run" / f"out_{day}_00.nc")
    problem, frames = imported(tmp_path / "run")
    assert (problem.fields, problem.constants) == (("u",), ())
    assert_array_equal(frames, flat(heat[:1]))
    xarray.Dataset({"salt": solid}, levels).to_netcdf(tmp_path / "column.nc")
    assert "is 20 x 24 x 12" in refusal(tmp_path / "column.nc")


def test_pdebench_diffusion_reaction_stores_y_first(tmp_path, heat, imported):
    arrays = {}
    for i, one in enumerate(heat):
        arrays[f"{i:04d}/data"] = np.stack([one, -one], axis=-1).swapaxes(1, 2)
        arrays |= {f"{i:04d}/grid/{name}": values for name, values in zip("xyt", (X, Y, T), strict=True)}
    problem, frames = imported(write_hdf5(tmp_path / "a.h5", arrays))
    assert (problem.fields, problem.boundaries, problem.spacing) == (
        ("u", "v"),
        ("wall", "wall"),
        (0.5, 0.25),
    )
    assert_array_equal(frames, flat(heat, -heat))


def test_pdebench_flow_has_one_time_too_many(tmp_path, heat, imported):
    coordinates = {"x-coordinate": X, "y-coordinate": Y, "t-coordinate": np.arange(11) * 0.05}
    problem, frames = imported(write_hdf5(tmp_path / "a.hdf5", {"Vx": heat, "density": -heat} | coordinates))
    assert (problem.fields, problem.frame_time, problem.domain.periodic) == (("Vx", "density"), 0.05, True)
    assert_array_equal(frames, flat(heat, -heat))


def test_pdearena_keeps_its_splits(tmp_path, heat, imported):
    for name, split, rows in (("a", "test", [3]), ("b", "valid", [2]), ("c", "train", [0, 1])):
        arrays = {"u": heat[rows], "vx": -heat[rows], "vy": 2 * heat[rows], "t": np.tile(T, (len(rows), 1))}
        write_hdf5(tmp_path / f"{name}.h5", {f"{split}/{key}": a.astype("f8") for key, a in arrays.items()})
    problem, frames = imported(tmp_path)
    assert (problem.boundaries, problem.frame_time) == (("wall", "wall"), 0.1)
    assert_array_equal(frames, flat(heat, -heat, 2 * heat))


def test_apebench_notes_tell_2d_from_1d(tmp_path, heat, saved, imported, refusal):
    saved(heat[:3, :, None, :, :20], "ks_train.npy"), saved(heat[3:, :, None, :, :20], "ks_test.npy")
    (tmp_path / "ks.json").write_text(json.dumps({"info": {"num_spatial_dims": 2, "dt": 0.5}}))
    problem, frames = imported(tmp_path)
    assert (problem.domain.periodic, problem.frame_time) == (True, 0.5)
    assert_array_equal(frames, flat(heat[..., :20]))
    (tmp_path / "line.json").write_text(json.dumps({"info": {"num_spatial_dims": 1}}))
    assert "says that it is 1D" in refusal(saved(heat[0], "line_train.npy"))
    problem, frames = imported(saved(heat[..., :2, :], "line_train.npy"))
    assert (problem.fields, problem.grid) == (("u0", "u1"), (24,))


def test_pypde_reads_nested_json_and_ignores_spare_frames(tmp_path, heat, imported, refusal):
    def write(**grid):
        fields = [
            {"class": json.dumps(kind), "label": json.dumps(label), "grid": json.dumps(grid)}
            for kind, label in (("ScalarField", "c"), ("VectorField", "w"))
        ]
        data = np.concatenate([flat(*heat[:3]), np.zeros((2, 3, 20, 24))])
        described = json.dumps({"class": '"FieldCollection"', "fields": json.dumps(fields)})
        arrays = {"data": data, "times": np.r_[T, 0, 0]}
        return write_hdf5(tmp_path / "a.hdf5", arrays, field_attributes=described, data_length="10")

    grid = {"shape": [20, 24], "bounds": [[0, 10], [0, 6]], "periodic": [True, False]}
    problem, frames = imported(write(**grid, **{"class": "CartesianGrid"}))
    assert (problem.fields, problem.boundaries) == (("c", "w_x", "w_y"), ("periodic", "wall"))
    assert problem.spacing == (0.5, 0.25)
    assert_array_equal(frames, flat(*heat[:3]))
    assert "CylindricalSymGrid" in refusal(write(shape=[20, 24], **{"class": "CylindricalSymGrid"}))


def test_the_well_opens_in_place_as_it_imports(tmp_path, heat):
    folder = tmp_path / "well"
    for split, rows in (("train", [0, 1]), ("valid", [2]), ("test", [3]), ("ood-thin", [0])):
        write_well(folder / "data" / split / "a.hdf5", heat[rows], np.array(rows) / 10)
    before = sorted(folder.rglob("*"))
    in_place, copied = open_dataset(folder), import_files(folder, tmp_path / "copy")
    assert sorted(folder.rglob("*")) == before
    assert in_place.problem == copied.problem
    assert (copied.problem.fields, copied.problem.boundaries) == (("w_x", "w_y"), ("periodic", "wall"))
    for dataset in (in_place, copied):
        assert dataset.scored_splits == ["test", "ood-thin"]
        second = dataset["train"][1]
        assert_array_equal(second.read(2, 5), flat(heat[1], -heat[1])[2:5])
        assert_array_equal(second.constants(), np.broadcast_to(Y, (1, 20, 24)))
        assert_allclose(second.parameters(), [0.1])
    with h5py.File(folder / "data/test/a.hdf5", "r+") as file:
        file["t1_fields/w"][0, 4, 5, 6, 1] = np.nan
    with pytest.raises(BadInput, match=r"'w_y' is nan at frame 4, point \(5, 6\)"):
        open_dataset(folder)["test"][0].read(2)
    assert not is_dataset(folder / "data")


def test_fenics_xdmf_with_a_collection_for_each_function(tmp_path, heat, imported):
    points, order = scrambled_mesh()
    arrays, collections = {"Mesh/geometry": points[:, :2]}, ""
    item = '<DataItem Dimensions="480 {}" Format="HDF">a.h5:/{}</DataItem>'.format
    for name, frames in zip("pq", heat, strict=False):
        collections += '<Grid GridType="Collection" CollectionType="Temporal">'
        for t, frame in enumerate(frames):
            arrays[f"Function/{name}/{2 * t}"] = frame.reshape(-1, 1)[order]
            values = item(1, f"Function/{name}/{2 * t}")
            collections += (
                f'<Grid><Time Value="{2 * t}"/><Attribute Name="{name}">{values}</Attribute></Grid>'
            )
        collections += "</Grid>"
    write_hdf5(tmp_path / "a.h5", arrays)
    mesh = f"<Grid><Geometry>{item(2, 'Mesh/geometry')}</Geometry></Grid>"
    (tmp_path / "a.xdmf").write_text(f"<Xdmf><Domain>{mesh}{collections}</Domain></Xdmf>")
    problem, frames = imported(tmp_path)
    assert (problem.fields, problem.frame_time, problem.spacing) == (("p", "q"), 2, (0.5, 0.25))
    assert_array_equal(frames, flat(heat[0], heat[1]))


def test_xdmf_from_meshio_has_its_mesh_last(tmp_path, heat, imported):
    points, order = scrambled_mesh()
    with meshio.xdmf.TimeSeriesWriter(tmp_path / "a.xdmf", data_format="XML") as writer:
        writer.write_points_cells(points, [("vertex", np.arange(480)[:, None])])
        for time, frame in zip(T, heat[0], strict=True):
            writer.write_data(time, point_data={"c": frame.ravel()[order]})
    assert_allclose(imported(tmp_path / "a.xdmf")[1], flat(heat[0]), rtol=1e-6)


def write_pvd(folder, ending):
    entries = "".join(f'<DataSet timestep="{t}" part="0" file="f{i}{ending}"/>' for i, t in enumerate(T))
    (folder / "all.pvd").write_text(f"<VTKFile><Collection>{entries}</Collection></VTKFile>")


@pytest.mark.parametrize("ending", [".vtk", ".vtu"])
def test_vtk_frames_through_meshio(ending, tmp_path, heat, imported, refusal):
    points, order = scrambled_mesh()
    for t in range(10):
        velocity = np.stack([heat[0, t], heat[1, t], 0 * heat[0, t]], -1).reshape(-1, 3)[order]
        mesh = meshio.Mesh(points, [("vertex", np.arange(480)[:, None])], {"w": velocity})
        mesh.write(tmp_path / f"f{t}{ending}")
    assert_array_equal(imported(tmp_path)[1], flat(heat[0], heat[1]))
    write_pvd(tmp_path, ending)
    problem, frames = imported(tmp_path)
    assert (problem.fields, problem.frame_time) == (("w_x", "w_y"), 0.1)
    assert_array_equal(frames, flat(heat[0], heat[1]))
    mesh.points[:, :2] += np.random.default_rng(0).uniform(0, 0.2, (480, 2))
    mesh.write(tmp_path / f"f9{ending}")
    assert "regular grid" in refusal(tmp_path)


def test_legacy_vtk_structured_points_as_solvers_print_them(tmp_path, heat, imported):
    header = (
        "# vtk DataFile Version 3.0\nc\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 20 24 1\nORIGIN 0 0 0\n"
    )
    header += "SPACING 0.5 0.25 1\nPOINT_DATA 480\nSCALARS c float 1\nLOOKUP_TABLE default"
    for t, frame in enumerate(heat[0]):
        np.savetxt(tmp_path / f"c{50 * t}.vtk", frame.T, header=header, comments="")
    problem, frames = imported(tmp_path)
    assert problem.spacing == (0.5, 0.25)
    assert_array_equal(frames, flat(heat[0]))


@pytest.mark.parametrize(
    ("ending", "where"), [(".vti", "PointData"), (".vti", "CellData"), (".vtr", "PointData")]
)
def test_vtk_xml_grids(ending, where, tmp_path, heat, imported, refusal):
    pytest.importorskip("vtkmodules")

    def array(name, values):
        text = " ".join(map(str, np.ravel(values).tolist()))
        return f'<DataArray type="Float64" Name="{name}" format="ascii">{text}</DataArray>'

    kind = "ImageData" if ending == ".vti" else "RectilinearGrid"
    extent = "0 19 0 23 0 0" if where == "PointData" else "0 20 0 24 0 0"
    axes = f"<Coordinates>{array('x', X)}{array('y', Y)}{array('z', [0])}</Coordinates>" * (ending == ".vtr")
    for t, frame in enumerate(heat[0]):
        piece = f'<Piece Extent="{extent}"><{where}>{array("c", frame.T)}</{where}>{axes}</Piece>'
        grid = f'<{kind} WholeExtent="{extent}" Origin="0 0 0" Spacing="0.5 0.25 1">{piece}</{kind}>'
        (tmp_path / f"f{t}{ending}").write_text(f'<VTKFile type="{kind}">{grid}</VTKFile>')
    write_pvd(tmp_path, ending)
    problem, frames = imported(tmp_path / "all.pvd")
    assert (problem.spacing, problem.frame_time) == ((0.5, 0.25), 0.1)
    assert_array_equal(frames, flat(heat[0]))
    (tmp_path / f"f3{ending}").write_text(f'<VTKFile type="{kind}">{grid[:500]}')
    assert f"f3{ending} cannot be read" in refusal(tmp_path / "all.pvd")


def test_folders_of_frames_in_natural_order(tmp_path, heat, saved, imported, refusal):
    for i, t in np.ndindex(4, 10):
        saved(heat[i, t], f"run{8 + i}/frame{5 + t}.npy")
    for files in (tmp_path, tmp_path / "run*/frame*", sorted(tmp_path.glob("*/*"))):
        assert_array_equal(imported(files)[1], flat(heat))
    (tmp_path / "run9/frame7.npy").unlink()
    assert "frame8.npy" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["sim{i}_step{t:03d}.npy", "{i}/t={time}.npy"])
def test_frames_numbered_in_other_ways(name, tmp_path, heat, saved, imported):
    for i, t in np.ndindex(3, 10):
        saved(heat[i, t], name.format(i=i, t=t, time=t / 4))
    assert_array_equal(imported(tmp_path)[1], flat(heat[:3]))


def test_two_series_of_frames_in_a_folder_are_ambiguous(tmp_path, heat, saved, imported, refusal):
    for i, t in np.ndindex(2, 10):
        saved(heat[i, t], f"{'ab'[i]}_{t}.npy")
    assert "two fields or two simulations" in refusal(tmp_path)
    assert_array_equal(imported(tmp_path, field=["a", "b"])[1], flat(heat[0], heat[1]))


def test_a_file_for_each_field_coordinate_and_constant(tmp_path, heat, saved, imported):
    for name, values in {"u": heat, "v": -heat, "t": T, "x": X, "y": Y, "mask": heat[0, 0] > 1}.items():
        saved(values, f"{name}.npy")
    problem, frames = imported(tmp_path, constant="mask")
    assert (problem.fields, problem.constants) == (("u", "v"), ("mask",))
    assert (problem.frame_time, problem.spacing) == (0.1, (0.5, 0.25))
    assert_array_equal(frames, flat(heat, -heat))


def test_1d_simulations_are_not_taken_for_frames(tmp_path, saved, imported):
    for i in range(12):
        saved(drifting_heat(np.random.default_rng(i), (32, 16))[:, 0, :, 0], f"run{i}.npy")
    assert imported(tmp_path)[1].shape == (12 * 20, 1, 32)


def test_a_volume_of_few_levels_is_refused(tmp_path, heat, refusal):
    xarray.Dataset({"u": (("z", "time", "x", "y"), heat)}).to_netcdf(tmp_path / "a.nc", engine="scipy")
    assert "is 20 x 24 x 4" in refusal(tmp_path / "a.nc")
