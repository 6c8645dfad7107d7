"""Fill values, and variation that float32 would lose."""

import re

import numpy as np
import pytest
from fields.layout_files import write_well
from surrogate_fields import BadInput, inspect_files
from surrogate_fields.fill_values import find_fill_value

AXES = {"axes": "sim,time,x,y", "boundary": "periodic"}
MARKERS = [
    9.96921e36,
    1e20,
    -1e20,
    1e30,
    1e35,
    -1e34,
    3.4028235e38,
    9.999e20,
    -9999,
    -999,
    -999.9,
    -32767,
    9999,
]


@pytest.mark.parametrize("marker", MARKERS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_fill_values_are_found(marker, dtype, reaction):
    frames = (300 + 5 * reaction[0]).astype(dtype)
    assert find_fill_value(frames) is None
    frames[0, 1, 0, 0], frames[7, 1, 5, 6] = np.nan, marker
    assert find_fill_value(frames) == (7, 1, 5, 6)
    frames[:, 1, 3:] = marker  # most of the domain
    assert find_fill_value(frames) == (0, 1, 3, 0)


def test_several_markers_and_whole_frames(reaction):
    frames = reaction[0].copy()
    frames[2:5, 0, 1, 1] = 1e20, -9999, 1e30
    assert find_fill_value(frames)[1:] == (0, 1, 1)
    assert find_fill_value(np.full_like(frames, 1e20), reference=reaction[0]) == (0, 0, 0, 0)


def test_honest_extremes_are_not_fill_values():
    rng, shape = np.random.default_rng(0), (20, 1, 32, 32)
    blob = np.exp(-np.add.outer(*2 * [np.arange(-16.0, 16) ** 2]) * 8)[None, None]
    for frames in (
        rng.standard_cauchy(shape),
        rng.lognormal(0, 12, shape),
        1e33 * rng.lognormal(0, 2, shape),
        1e20 * blob,
        np.rint(rng.uniform(-999, 999, shape)),
        np.where(rng.random(shape) < 0.5, 1.2, 999),
        np.where(rng.random(shape) < 0.5, 1e15, 1e20),
        np.where(rng.random(shape) < 0.5, 0, 65535),
        np.full(shape, 1e20),
    ):
        assert find_fill_value(frames.astype("f4")) is None


@pytest.mark.parametrize("simulation", [0, 3])
@pytest.mark.parametrize("marker", [9.96921e36, -999])
def test_a_fill_value_is_named_with_its_place(simulation, marker, heat, saved, refusal):
    data = heat.astype("f8")
    data[simulation, 7, 4, 5] = marker
    message = refusal(saved(data))
    assert f"'u' is {marker:g} at frame 7, point (4, 5) of simulation {simulation} of" in message
    assert all(part in message for part in ("data.npy", "fill value", "--keep-frames"))


def test_the_file_that_holds_a_fill_value_is_named(heat, saved, refusal, tmp_path):
    for t, frame in enumerate(heat[0]):
        saved(np.where(t == 6, 1e20, frame), f"frames/f{t}.npy")
    assert "f6.npy" in refusal(tmp_path / "frames", axes="x,y")
    saved(heat, "fields/u.npy"), saved(np.where(heat == heat.max(), 1e20, heat), "fields/v.npy")
    assert "v.npy" in refusal(tmp_path / "fields")


@pytest.mark.parametrize("marker", [np.nan, 9.96921e36])
def test_missing_land_is_not_cured_by_dropping_frames(marker, heat, saved, refusal):
    data = heat.copy()
    data[:, :, 4:12, 5:15] = marker
    message = refusal(saved(data))
    assert "--constant" in message
    assert "--keep-frames" not in message


def test_a_fill_value_in_a_constant(heat, tmp_path, refusal):
    depth = np.where(heat[0, 0] == heat[0, 0].max(), -9999, heat[0, 0])
    np.savez(tmp_path / "a.npz", u=heat, depth=depth)
    assert "'depth' is -9999" in refusal(tmp_path / "a.npz", constant="depth")


@pytest.mark.parametrize(("offset", "size"), [(300, 1e-4), (300, 1e-3), (101325, 0.05), (-1, 1e-9)])
def test_rounding_is_refused_with_an_offset_that_works(offset, size, heat, saved, refusal):
    data = offset + size * heat.astype("f8")
    advised = re.search(r"float32 .* Subtract (\S+) from", refusal(saved(data)))
    inspect_files(saved(data - float(advised[1])))


def test_a_change_below_rounding_is_refused(heat, saved, refusal):
    slow = 10 * heat[:, :1].astype("f8") + 1e-6 * heat
    assert "change from frame to frame" in refusal(saved(slow), **AXES)
    inspect_files(saved(slow - slow[:, :1]), **AXES)


def test_a_steady_field_with_solver_noise_imports_as_a_constant(heat, saved, refusal, imported):
    steady = heat[:, :1].astype("f8") - heat[0, 0, 0, 0] + 1e-10 * heat
    path = saved(np.stack([heat, steady], axis=2))
    assert "--constant u1" in refusal(path, axes="n,t,c,x,y")
    assert imported(path, axes="n,t,c,x,y", constant="u1")[0].constants == ("u1",)


def test_one_offset_is_not_advised_where_each_simulation_has_its_own(heat, saved, refusal):
    data = np.array([280, 300, 320, 340])[:, None, None, None] + 1e-5 * heat.astype("f8")
    assert "each simulation's first frame" in refusal(saved(data), **AXES)


def test_what_loses_nothing_is_imported(heat, saved, imported):
    fine = heat.astype("f8") / 3
    for data in (300 + fine, 1e-20 * fine, (300 + 1e-4 * heat).astype("f8"), 300 + 1e-4 * heat):
        imported(saved(data), **AXES)
    both = np.stack([fine, 0.1 + 1e-16 * fine], axis=2)
    imported(saved(both), axes="n,t,c,x,y")


def test_constants_parameters_and_stated_layouts_are_held_to_the_same(heat, tmp_path, refusal):
    faint = 300 + 1e-4 * heat.astype("f8")
    np.savez(
        tmp_path / "a.npz", u=heat, k=faint[0, 0], nu=1 + 1e-8 * np.arange(4), g=[0.3, 0.1 * 3, 0.3, 0.3]
    )
    assert "'k' lies around 300" in refusal(tmp_path / "a.npz", constant="k")
    assert "'nu' lies around 1" in refusal(tmp_path / "a.npz", scalar="nu")
    assert inspect_files(tmp_path / "a.npz", scalar="g").problem.parameters == ()
    write_well(tmp_path / "well.hdf5", faint, np.arange(4))
    with pytest.raises(BadInput, match="float32"):
        inspect_files(tmp_path / "well.hdf5")
