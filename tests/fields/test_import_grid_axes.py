"""How many axes a bare array's grid has: read rightly from the values, or refused with the right --axes."""

import numpy as np
import pytest
from fields.little_solvers import run, smooth, solve
from surrogate_fields import inspect_files
from surrogate_fields.errors import Ambiguous

SYSTEMS = ["heat", "advection", "burgers", "allen-cahn", "wave", "fitzhugh"]


@pytest.fixture
def read(saved):
    """The axes that import finds in an array that is stored as `order`, or None if it asks for `--axes`."""

    def find(array, axes, order=None, files=None, **options):
        order = order or axes
        array = array.transpose([axes.split(",").index(axis) for axis in order.split(",")])
        if files:
            path = [saved(part, f"{files}/{files}{i}.npy") for i, part in enumerate(array)]
            order = order.partition(",")[2]
        else:
            path = saved(array)
        try:
            found = ",".join(inspect_files(path, **options).axes)
        except Ambiguous as error:
            assert f"--axes {order} " in error.cure.replace(", or", " or")
            return None
        assert found == order
        return found

    return find


def runs(system, count, grid, ends, **options):
    return np.array([run(system, seed, grid, ends, **options) for seed in range(count)])


@pytest.mark.parametrize("ends", "pnd")
@pytest.mark.parametrize("system", SYSTEMS)
def test_many_1d_runs_are_read_as_such(system, ends, read, saved):
    data = runs(system, 16, (48,), ends, frames=32)
    assert read(data, "sim,time,field,x")
    problem = inspect_files(saved(data)).problem
    assert (problem.grid, problem.boundaries) == ((48,), ("periodic" if ends == "p" else "wall",))


@pytest.mark.parametrize("ends", "pn")
@pytest.mark.parametrize("system", SYSTEMS)
def test_1d_runs_that_are_alike_are_never_one_2d_run(system, ends, read):
    """As many frames as points, so that they make a square. One of two fields alone obeys no law."""
    first, other = (run(system, seed, (32,), ends, frames=1)[0] for seed in range(2))
    sweep = np.array([solve(system, first, ends, 32, rate) for rate in np.linspace(0.5, 1.5, 20)])[:, :, 0]
    starts = np.array([solve(system, first + a * other, ends, 32) for a in np.linspace(0, 1, 20)])[:, :, 0]
    for data in (sweep, starts, sweep[:, 10:], sweep[np.random.default_rng(0).permutation(20)]):
        read(data, "sim,time,x", boundary="wall")
    read(sweep, "sim,time,x", "time,x,sim", boundary="wall")
    read(sweep, "sim,time,x", files="u", boundary="wall")


def test_a_sweep_is_imported_where_its_law_or_its_times_show_it(read, tmp_path):
    rates = np.linspace(0.5, 1.5, 20)
    assert read(np.array([run("heat", 0, (32,), "p", rate=rate)[:, 0] for rate in rates]), "sim,time,x")
    hidden = np.array([run("fitzhugh", 0, (32,), "p", rate=rate)[:, 0] for rate in rates])
    assert not read(hidden, "sim,time,x")
    assert read(hidden, "sim,time,x", files="run")
    np.savez(tmp_path / "a.npz", u=hidden, t=np.arange(24))
    assert inspect_files(tmp_path / "a.npz").axes == ("sim", "time", "x")


@pytest.mark.parametrize("system", ["heat", "allen-cahn"])
def test_noise_as_the_initial_condition(system, read):
    assert read(runs(system, 16, (64,), "p", frames=40, length=0)[:, :, 0], "sim,time,x", boundary="periodic")
    assert read(run(system, 0, (32, 32), "pp", frames=40, length=0)[:, 0], "time,x,y", boundary="periodic")


@pytest.mark.parametrize("ends", ["ppp", "dpn"])
@pytest.mark.parametrize("system", ["heat", "allen-cahn"])
def test_a_3d_run_is_neither_fields_nor_2d_runs(system, ends, read, saved):
    data = run(system, 0, (16, 20, 24), ends, frames=16, length=2)
    assert read(data[:, 0], "time,x,y,z")
    assert read(data[:, 0], "time,x,y,z", "x,y,z,time")
    assert read(data[:, 0], "time,x,y,z", files="u")
    boundaries = tuple("periodic" if end == "p" else "wall" for end in ends)
    assert inspect_files(saved(data)).problem.boundaries == boundaries


@pytest.mark.parametrize("layers", [3, 4, 8])
def test_the_layers_of_a_thin_grid_are_not_fields(layers, saved, refusal):
    assert "--axes" in refusal(saved(run("heat", 0, (16, 20, 24), "ppp", frames=10)[:, 0, ..., :layers]))


@pytest.mark.parametrize("grid", [(24, 20, 6), (24, 20, 12), (48, 7), (48, 12), (7, 48)])
@pytest.mark.parametrize("system", ["allen-cahn", "wave"])
def test_the_layers_of_a_thin_grid_are_not_frames(system, grid, saved, refusal):
    data = runs(system, 4, grid, "n" * len(grid), length=1.5, frames=40)[:, :, 0]
    assert "--axes" in refusal(saved(data))
    assert "--axes" in refusal(saved(data[0]))


def test_a_few_frames_that_come_last_are_read_as_frames(read):
    assert read(runs("allen-cahn", 6, (24, 20), "nn", frames=10)[:, :, 0], "sim,time,x,y", "sim,x,y,time")


@pytest.mark.parametrize("grid", [(24, 32), (16, 20, 24)])
def test_unrelated_frames_are_not_runs_with_an_axis_fewer(grid, read):
    frames = np.array([smooth(seed, grid, 2) for seed in range(12)])
    assert not read(frames, ",".join(["time", *"xyz"[: len(grid)]]))


def test_a_flattened_grid_is_not_a_line(saved, refusal):
    data = runs("heat", 4, (20, 24), "pp")[:, :, 0].reshape(4, 24, -1)
    assert "--grid-shape 20,24" in refusal(saved(data))


@pytest.mark.parametrize("ends", ["pp", "nn", "dd"])
@pytest.mark.parametrize("system", ["heat", "allen-cahn"])
def test_a_2d_run_with_time_last_and_as_many_frames_as_points(system, ends, read):
    assert read(run(system, 0, (24, 32), ends, frames=32)[:, 0], "time,x,y", "x,y,time")


def test_fields_and_simulations_are_told_apart_by_whether_they_interact(read):
    fields, alone = run("fitzhugh", 0, (24, 32), "pn"), runs("allen-cahn", 4, (24, 32), "pn")[:, :, 0]
    assert read(fields, "time,field,x,y")
    assert not read(fields, "time,field,x,y", "field,time,x,y")
    assert read(alone, "sim,time,x,y")
    assert not read(alone, "sim,time,x,y", "time,sim,x,y")
    three = np.concatenate([fields, fields[:, :1] * fields[:, 1:]], axis=1)
    assert read(three, "time,field,x,y")


def test_a_2d_sweep_in_files_is_not_the_frames_of_a_3d_run(read):
    sweep = np.array([run("allen-cahn", 0, (16, 24), "pn", rate=r)[:, 0] for r in np.linspace(0.5, 1.5, 12)])
    assert read(sweep, "sim,time,x,y", files="u")
    assert read(sweep, "sim,time,x,y")
