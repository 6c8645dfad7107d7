"""A user's system on one to three axes, with unequal sides and walls."""

from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from surrogate_common.errors import BadInput, InvalidOption, UserCodeError
from surrogate_solvers import GenerateSettings, Setting, System, estimate, first_frames, generate, regenerate

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = GenerateSettings(train=1, valid=0, test=0, ood=0, frames=3, workers=1)


def pattern(shape, boundaries, fine=0):
    """A wave that every grid holds, and `fine` times one that only a mesh finer than 48 does."""
    profiles = []
    for points, boundary in zip(shape, boundaries, strict=True):
        x = (np.arange(points) + 0.5) / points / 2 if boundary == "wall" else np.arange(points) / points
        phase, waves = (0, 40) if boundary == "wall" else (1, 24)
        short = np.cos(2 * np.pi * waves * x) if points > 48 else 0
        profiles.append(2 + np.cos(2 * np.pi * 3 * x + phase) + fine * short)
    return reduce(np.multiply.outer, profiles)


def system_on(shape, boundaries=(), **sides):
    """Two fields that stand still."""
    field = pattern(shape, boundaries or ("periodic",) * len(shape), fine=1)

    def evolve(values, state):
        while True:
            yield state

    settings = {
        name: Setting(value, name) for name, value in ({"side": 2.0, "frame_time": 1.0} | sides).items()
    }
    return System(
        name="toy",
        equation="",
        fields=("u", "v"),
        settings=settings,
        boundaries=boundaries,
        start=lambda *_: np.stack([field, -field]),
        evolve=evolve,
    )


@pytest.mark.parametrize(
    ("mesh", "boundaries", "grid"),
    [
        ((100,), ("periodic",), (32,)),
        ((100,), ("wall",), (32,)),
        ((64, 80), ("wall", "periodic"), (32, 40)),
        ((64, 50, 80), ("periodic", "wall", "wall"), (32, 25, 40)),
    ],
)
def test_truncation_keeps_the_long_waves_in_place_and_drops_the_short(mesh, boundaries, grid):
    sample = first_frames(system_on(mesh, boundaries), 2, grid=32, all_fields=True)
    assert (sample.problem.grid, sample.problem.boundaries) == (grid, boundaries)
    np.testing.assert_allclose(
        sample.frames[1], [pattern(grid, boundaries), -pattern(grid, boundaries)], 1e-5
    )


@pytest.mark.parametrize(
    ("mesh", "sides", "grid"),
    [
        ((100,), {}, (100,)),
        ((1024,), {}, (256,)),
        ((32, 48), {}, (64, 64)),
        ((32, 48), {"side_y": 3.0}, (32, 48)),
        ((256, 32), {"side_y": 0.25}, (64, 16)),
        ((24, 32, 40), {}, (24, 32, 40)),
        ((48, 96, 128), {"side_z": 5.0}, (24, 48, 64)),
    ],
)
def test_the_default_grid_is_the_one_that_its_first_side_asks_for(mesh, sides, grid):
    problem = first_frames(system_on(mesh, **sides), 1).problem
    assert problem.grid == grid
    lengths = [2.0, sides.get("side_y", 2.0), sides.get("side_z", 2.0)][: len(mesh)]
    assert np.multiply(problem.spacing, grid) == pytest.approx(lengths)
    assert first_frames(system_on(mesh, **sides), 1, grid=grid[0]).problem == problem


@pytest.mark.parametrize(
    ("system", "options", "message"),
    [
        (system_on((16,) * 3), {"grid": 129}, "--grid cannot be 129.*128³"),
        (system_on((16,)), {"grid": 2049}, "--grid cannot be 2049"),
        ("cdd", {"grid": 513}, "--grid cannot be 513.*from 16 to 512"),
        (system_on((16, 16, 8)), {}, "16 x 16 x 8.*give --grid"),
        (system_on((2,) * 4), {}, r"or \(2, x, y, z\)"),
        (replace(system_on((16,)), boundaries=("wall", "wall")), {}, "one boundary for each axis"),
        (replace(system_on((16,)), mesh=(16, 16)), {}, r"shaped \(2, x, y\)\."),
        (system_on((16, 16), side_y=1.0), {"set": ["side_y=1..2"]}, "cannot vary"),
    ],
)
def test_what_cannot_be_stored_is_refused(system, options, message):
    with pytest.raises(BadInput, match=message):
        first_frames(system, **options)


@pytest.mark.parametrize("boundaries", ["wall", ("open",)])
def test_unknown_boundaries_are_refused(boundaries):
    with pytest.raises(UserCodeError, match="'periodic' or 'wall'"):
        replace(system_on((16,)), boundaries=boundaries)


def test_planning_runs_a_users_solver_only_in_a_worker_and_only_if_it_must():
    calls, system = [], system_on((20, 24, 28))
    watched = replace(system, start=lambda *arguments: calls.append(1) or system.start(*arguments))
    assert estimate(watched, SMALL).disk_bytes == 3 * 20 * 24 * 28 * 4
    assert not calls
    with pytest.raises(InvalidOption, match="128³"):
        estimate(replace(system, mesh=(20, 24, 28), start=None), replace(SMALL, grid=128))


@pytest.mark.parametrize(("file", "grid"), [("burgers_1d.py", (256,)), ("fisher_3d.py", (24, 32, 40))])
def test_an_example_is_stored_and_made_again_from_its_record(file, grid, tmp_path):
    dataset = generate(EXAMPLES / file, tmp_path / "first", SMALL)
    assert dataset["train"][0].read().shape == (3, 1, *grid)
    assert regenerate(dataset, tmp_path / "again", workers=1).checksum() == dataset.checksum()


def test_the_burgers_example_follows_the_cole_hopf_solution():
    u = first_frames(EXAMPLES / "burgers_1d.py", 21, set=["viscosity=0.02"]).frames[:, 0].astype(float)
    k = 2 * np.pi * np.arange(129)
    heat = np.fft.rfft(np.exp(-np.fft.irfft(np.fft.rfft(u[0]) / (1j * np.maximum(k, 1))) / 0.04))
    heat *= np.exp(-0.02 * k**2 * 0.1)
    np.testing.assert_allclose(u[20], -0.04 * np.fft.irfft(1j * k * heat) / np.fft.irfft(heat), atol=1e-4)


def test_the_fisher_example_obeys_its_equation_up_to_the_walls():
    u = first_frames(EXAMPLES / "fisher_3d.py", 30).frames[-3:, 0].astype(float)
    now, walled = u[1], np.pad(u[1], ((0, 0), (0, 0), (1, 1)), mode="edge")
    around = (
        sum(np.roll(now, by, axis) for by in (1, -1) for axis in (0, 1)) + walled[..., 2:] + walled[..., :-2]
    )
    rate = 0.01 * (around - 6 * now) / 0.1**2 + now * (1 - now)
    assert np.abs((u[2] - u[0]) / 0.1 - rate).max() < 0.05 * np.abs(rate).max()
