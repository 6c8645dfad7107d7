"""Kill generate, import, train and export with SIGKILL, run each again, and compare with an undisturbed run.

    python tests/faults/kill_trials.py --random 25

Each stage is killed just before every file that it renames into place, and at seeded random moments.
Victims are forked from this process, so that the libraries are imported once. Linux only.
"""

import argparse
import itertools
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

os.environ["OMP_NUM_THREADS"] = "1"  # a pool of threads would not survive a fork
sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from cli.invoking import TINY_NETWORK, save_simulations
from surrogate_common.checksums import file_checksum
from surrogate_export import export_onnx
from surrogate_fields import BadInput, import_files, open_dataset
from surrogate_models import train
from surrogate_models.runs.record import read_run
from surrogate_solvers import generate, generation
from toys import drifting_heat


@dataclass
class Stage:
    run: Callable[[Path], object]
    outcome: Callable[[Path], object]  # None while the folder does not pass as complete
    in_one_process: Callable[[Path], object] | None = None  # so that every rename is seen


def dataset_in(folder):
    try:
        dataset = open_dataset(folder)
    except BadInput:
        return None
    values = [simulation.read().tobytes() for split in dataset.splits for simulation in dataset[split]]
    return values, dataset.manifest.checksums, (folder / "stats.yaml").read_text()


def run_in(folder):
    if not (folder / "run.json").exists() or not (record := read_run(folder)).complete:
        return None
    return [file_checksum(folder / f"{name}.safetensors") for name in ("weights", "core")], record.curve


def export_in(folder):
    return file_checksum(folder / "model.onnx") if (folder / "model.onnx").exists() else None


def stages(root):
    file = save_simulations(root / "heat.npy", drifting_heat, count=3, frames=10)

    def generating(out):
        generate("diffusion", out, train=1, valid=1, test=0, ood=0, grid=16, frames=4, workers=1)

    def generating_here(out):
        with mock.patch.object(generation, "map_jobs", lambda job, jobs, *_: (job(one) for one in jobs)):
            generating(out)

    def training(out):
        settings = {"model": TINY_NETWORK, "history": 1, "without": ("core", "symmetries", "hints", "memory")}
        train(root / "import" / "whole", out, steps=8, device="cpu", **settings)

    return {
        "generate": Stage(generating, dataset_in, generating_here),
        "import": Stage(lambda out: import_files(file, out, axes="sim,time,field,x,y"), dataset_in),
        "train": Stage(training, run_in),
        "export": Stage(lambda out: export_onnx(root / "train" / "whole", out / "model.onnx"), export_in),
    }


def is_alive_in(group, process):
    with suppress(ProcessLookupError, psutil.NoSuchProcess):
        return os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE
    return False


def was_killed(run, out, rename=None, seconds=None):
    """Run in a child, which dies with all its workers before that rename or after those seconds."""
    child = os.fork()
    if child == 0:
        os.setpgid(0, 0)
        renames = itertools.count()

        def die_at_rename(event, arguments):
            if event == "os.rename" and str(arguments[0]).endswith(".partial") and next(renames) == rename:
                os.killpg(os.getpid(), signal.SIGKILL)

        sys.addaudithook(die_at_rename)
        try:
            run(out)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if seconds is not None:
        os.setpgid(child, child)
        time.sleep(seconds)
        os.killpg(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    while any(is_alive_in(child, process) for process in psutil.process_iter()):
        time.sleep(0.01)  # a killed worker holds its files until the system has cleared it away
    assert status in (0, -signal.SIGKILL), f"{out}: exit status {status}"
    return status != 0


def try_stage(stage, folder, moments):
    """How many kills at renames and at random moments it came through."""
    direct = stage.in_one_process or stage.run
    began = time.monotonic()
    direct(folder / "whole")
    seconds, expected = time.monotonic() - began, stage.outcome(folder / "whole")
    assert expected is not None

    def recovers(out):
        nonlocal seconds
        assert stage.outcome(out) in (None, expected), f"{out} passes as complete, and is wrong"
        began = time.monotonic()
        direct(out)
        assert stage.outcome(out) == expected, f"{out} differs from an undisturbed run"
        assert not list(out.rglob("*.partial")), f"{out} keeps a draft"
        if out.name == "rename-0" and not stage.in_one_process:
            seconds = time.monotonic() - began  # now that nothing is left to import

    renames = 0
    while was_killed(direct, folder / f"rename-{renames}", rename=renames):
        recovers(folder / f"rename-{renames}")
        renames += 1
    killed = 0
    for index, share in enumerate(moments):
        killed += was_killed(stage.run, folder / f"moment-{index}", seconds=share * seconds)
        recovers(folder / f"moment-{index}")
    return renames, killed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, default=25, help="random moments a stage")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    draws = random.Random(arguments.seed)
    print("| Stage | Kills at a commit | Kills at random |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        for name, stage in stages(Path(root)).items():
            moments = [draws.random() for _ in range(arguments.random)]
            print("| {} | {} | {} |".format(name, *try_stage(stage, Path(root, name), moments)), flush=True)


if __name__ == "__main__":
    main()
