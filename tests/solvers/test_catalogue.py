"""Naming systems, and changing their settings."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from surrogate_fields import BadInput
from surrogate_solvers import SYSTEMS, GenerateSettings, estimate, find_system, first_frames, is_system
from surrogate_solvers.assignments import Range, resolve
from surrogate_solvers.plan import DatasetPlan
from surrogate_solvers.simulate import SimulationRun

FLOW = SYSTEMS["kolmogorov"]


def test_systems_answer_to_the_papers_names():
    assert {find_system(name).name for name in ("cdd", "DS-4", "ds-4", "ds4")} == {"cdd"}
    assert find_system("DS6b").name == "gray-scott-b"
    assert is_system("mine.py") and not is_system("cdd.npy")
    with pytest.raises(BadInput, match="Did you mean 'kolmogorov'"):
        find_system("kolmogorow")


def test_listing_loads_no_solver():
    code = (
        "import sys, atexit; from surrogate_cli.main import main; "
        "atexit.register(lambda: print({'numpy', 'scipy', 'jax', 'numba'} & set(sys.modules))); main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "list", "--json"], capture_output=True, check=True)
    listing, loaded = done.stdout.splitlines()
    assert [len(system["families"]) for system in json.loads(listing)["systems"]] == [2] * 10
    assert loaded == b"set()"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["viscosty=1"], "Did you mean 'viscosity'"),
        (["viscosity"], "gives no value"),
        (["viscosity=0,01"], "cannot be '0,01'"),
        (["viscosity=-1"], "at least 0"),
        (["forcing=nan"], "finite"),
        (["mesh=64.5"], "whole number"),
        (["courant=5"], "at most 0.75"),
        (["viscosity=2..1"], "lower value first"),
        (["viscosity=0...5"], "ambiguous"),
        (["frame_time=1..2"], "cannot vary"),
        (["drag=1", "drag=2"], "two values"),
    ],
)
def test_bad_assignments_are_explained(words, message):
    with pytest.raises(BadInput, match=message):
        resolve(FLOW, words)


def test_a_least_count_cannot_pass_its_most():
    with pytest.raises(BadInput, match="Set max_blobs too"):
        resolve(SYSTEMS["diffusion"], ["min_blobs=11"])


def test_assignments_are_read_as_people_type_them():
    chosen = resolve(FLOW, [" top-speed = 3 ", "forcing=−1 .. 2E0", "mesh=1e2"])
    assert (chosen["top_speed"], chosen["forcing"], chosen["mesh"]) == (3, Range(-1, 2), 100)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.floats(0, 1e6, allow_subnormal=False), min_size=2, max_size=2, unique=True).map(sorted))
def test_any_range_is_read_exactly_and_drawn_from(ends):
    plan = DatasetPlan.of(FLOW, GenerateSettings(set=("viscosity={!r}..{!r}".format(*ends),)))
    assert plan.ranges == {"viscosity": tuple(ends)}
    assert ends[0] <= SimulationRun(plan, "train", 0).values()["viscosity"] <= ends[1]
    for index in range(2):
        outside = SimulationRun(plan, "ood-parameters", index).values()["viscosity"]
        assert outside >= 0 and not ends[0] < outside < ends[1]


@pytest.mark.parametrize("name", ["advection", "diffusion", "cdd-wave", "cdd", "kolmogorov", "gray-scott-b"])
def test_every_setting_reaches_the_solver(name):
    system = SYSTEMS[name]
    small = {"mesh": {"kolmogorov": 64, "gray-scott-b": 32}.get(name, 24)}
    small |= {key: 4 for key in ("min_loops", "max_loops") if key in system.settings}

    def values(**changes):
        plan = DatasetPlan(
            system, GenerateSettings(frames=2, grid=16), system.defaults | small | changes, None
        )
        families = ["usual", *system.families] if system.redraws else ["usual"]
        return np.array([list(SimulationRun(plan, "train", 0).frames(family)) for family in families])

    usual = values()
    for key, value in (system.defaults | small).items():
        if name == "kolmogorov" and key in ("mesh", "side"):
            continue  # each compiles anew; the tests of the flow's physics use both
        changed = value * 0.7 or 0.3
        if system.settings[key].whole:
            changed = {"steps": 1, "mesh": 35}.get(key, 4 * value)
        if key.startswith("min"):  # one draw may come out the same from a wider range
            changed = (system.defaults | small)[key.replace("min", "max")] if value == 1 else 1
        assert not np.array_equal(values(**{key: changed}), usual), key


def test_a_fresh_simulation_comes_with_its_problem():
    sample = first_frames("ds3a:few-loops", 3, grid=32, all_fields=True, set=["speed=4..6"])
    assert sample.frames.shape == (3, 3, 32, 32) and sample.problem.parameters == ("speed",)
    assert 4 < sample.parameters[0] < 6
    loops = sample.frames[0, 0].mean() * 2000**2 / (2 * np.pi * 400)
    assert 3 <= round(loops) <= 7 and loops == pytest.approx(round(loops), abs=1e-4)
    with pytest.raises(BadInput, match="Did you mean 'few-loops'"):
        first_frames("cdd:few-loop")


def test_the_estimate_counts_every_split():
    cost = estimate("cdd", GenerateSettings(train=20))
    assert (cost.simulations, cost.disk_bytes) == (60, 60 * 107 * 64 * 64 * 4)
