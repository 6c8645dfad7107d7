"""Datasets: repeatable, resumable, extensible, and the same wherever they are made."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from surrogate_common.events import Note
from surrogate_fields import BadInput, open_dataset
from surrogate_solvers import GenerateSettings, Setting, System, first_frames, generate, regenerate

EXAMPLE = Path(__file__).parents[2] / "examples" / "my_system.py"
SMALL = GenerateSettings(train=2, valid=0, test=0, ood=0, grid=16, frames=4, workers=1)


def decaying(draw_rate, **more):
    """Noise that shrinks by a factor drawn for each simulation."""

    def start(values, family, rng):
        return draw_rate(rng), rng.normal(size=(1, 16, 16))

    def evolve(values, state):
        rate, field = state
        while True:
            yield field
            field = field * rate * values["gain"]

    settings = {name: Setting(1.0, name) for name in ("side", "frame_time", "gain")}
    return System(
        name="toy", equation="", fields=("u",), settings=settings, start=start, evolve=evolve, **more
    )


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("data/*/*.hdf5")}


@pytest.fixture(scope="module")
def ranged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranged")
    return generate("ds2", folder, SMALL, ood=2, grid=32, set=["diffusivity=0.5..2", "mesh=32"])


def test_a_drawn_setting_is_stored_and_is_the_one_that_was_solved(ranged):
    assert ranged.splits == ["train", "ood-stripes", "ood-smooth-noise", "ood-parameters"]
    assert ranged.manifest.solver_seconds_per_frame > 0
    for simulation in ranged["train"] + ranged["ood-parameters"]:
        mode = np.abs(np.fft.rfft2(simulation.read()[:, 0])[:, 1, 0])
        diffusivity = -np.log(mode[3] / mode[0]) / 0.03 / (2 * np.pi / 10) ** 2
        assert diffusivity == pytest.approx(simulation.parameters()[0], rel=0.01)
    above, below = (simulation.parameters()[0] for simulation in ranged["ood-parameters"])
    assert 0.25 <= below < 0.5 and 2 < above <= 2.375
    with h5py.File(ranged["train"][0].path) as file:
        assert file["scalars/mesh"][()] == 32


def test_the_record_makes_the_same_bytes_again_through_submitit(ranged, tmp_path):
    again = regenerate(ranged.path, tmp_path, cluster="local", workers=1)
    assert contents(again.path) == contents(ranged.path) and again.checksum() == ranged.checksum()


def test_other_settings_need_force(ranged):
    before = contents(ranged.path)
    with pytest.raises(BadInput, match=r"seed was 0, now 1"):
        generate("diffusion", ranged.path, SMALL, seed=1)
    assert contents(ranged.path) == before


def test_extending_keeps_what_exists_and_equals_making_all_at_once(tmp_path):
    system = decaying(lambda rng: 0.9)
    first = generate(system, tmp_path / "a", SMALL)["train"][0].path
    written = first.stat().st_mtime_ns
    extended = generate(system, tmp_path / "a", SMALL, train=3, test=1)
    whole = generate(system, tmp_path / "b", SMALL, train=3, test=1, workers=2)
    assert first.stat().st_mtime_ns == written
    assert contents(extended.path) == contents(whole.path) and len(set(contents(whole.path).values())) == 4
    with pytest.raises(BadInput, match="its code has changed"):
        generate(decaying(lambda rng: 0.8), tmp_path / "a", SMALL, train=4)


def test_simulations_that_end_uniform_are_redrawn_only_at_default_settings(tmp_path):
    system, events = decaying(lambda rng: rng.choice([0.01, 1]), redraws=True), []
    dataset = generate(system, tmp_path / "a", SMALL, train=6, report=events.append)
    assert min(np.ptp(simulation.read()[-1]) for simulation in dataset["train"]) > 1
    generate(system, tmp_path / "b", SMALL, train=6, set=["gain=0.9"], report=events.append)
    redrawn, uniform = (event for event in events if isinstance(event, Note))
    assert uniform.warning and redrawn.text.split(":")[1] == uniform.text.split(":")[1]


def test_a_blow_up_names_its_time_and_leaves_no_dataset(tmp_path):
    with pytest.raises(BadInput, match=r"blew up by t = 2 .*time step"):
        generate(decaying(lambda rng: 1e20), tmp_path, SMALL)
    assert not list(tmp_path.glob("[!.]*"))
    with pytest.raises(BadInput, match="blew up"):
        first_frames("gray-scott-b", 9, set=["mesh=32", "side=0.25", "time_step=40", "frame_time=400"])


@pytest.mark.parametrize(
    ("evolve", "message"),
    [
        (lambda _, state: [state[1]], "stopped after 1"),
        (lambda _, state: state[1], r"shaped \(1, x\) or \(1, x, y\) or"),
    ],
)
def test_a_users_mistakes_are_explained(evolve, message):
    with pytest.raises(BadInput, match=message):
        first_frames(replace(decaying(lambda rng: 1), evolve=evolve))


def test_more_than_the_disk_holds_is_refused_at_once(tmp_path):
    with pytest.raises(BadInput, match="MB free"):
        generate("cdd", tmp_path, train=10**12)


def test_a_killed_script_takes_its_workers_along_and_resumes(tmp_path):
    """The script has no __main__ guard, and simulates the example of a user's system."""
    script, folder = tmp_path / "script.py", tmp_path / "killed"
    counts = {"train": 6, "valid": 0, "test": 0, "ood": 1, "workers": 1}
    script.write_text(f"import surrogate_solvers as s\ns.generate({str(EXAMPLE)!r}, 'killed', **{counts})")
    command = psutil.Popen([sys.executable, script], cwd=tmp_path, stderr=subprocess.DEVNULL)
    while not contents(folder):
        assert command.poll() is None
        time.sleep(0.005)
    children = command.children(recursive=True)
    command.kill()
    command.wait()
    with pytest.raises(BadInput, match="unfinished"):
        open_dataset(folder)
    assert children
    deadline = time.monotonic() + 30
    while any(map(alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    resumed = generate(EXAMPLE, folder, **counts)
    assert contents(regenerate(resumed, tmp_path / "whole", workers=1).path) == contents(folder)
    assert np.abs(resumed["train"][0].read()[-1]).mean() > 0.8  # the phases have separated


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
