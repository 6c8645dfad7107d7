"""Run random commands into one folder that also holds a user's files, and see that nothing is lost.

    python tests/faults/random_commands.py --seed 0 --commands 200

Commands are forced or not, and finish, get Ctrl-C or are killed at a random rename. Linux only.
"""

import argparse
import contextlib
import itertools
import os
import random
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

os.environ["OMP_NUM_THREADS"] = "1"  # a pool of threads would not survive a fork
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from cli.invoking import TINY_NETWORK, app, save_simulations, surrogate
from surrogate_common.artifacts import Artifact
from surrogate_common.checksums import file_checksum
from surrogate_fields import BadInput, open_dataset
from surrogate_models import load_run
from surrogate_models.evaluation.results import read_evaluation
from surrogate_runtime import Engine
from surrogate_runtime.artifact import read_job
from surrogate_solvers import generation
from toys import drifting_heat
from typer.testing import CliRunner

OUT = Path("out")
TRAINING = f"--model {TINY_NETWORK} --history 1 --device cpu --without core --without memory"
SIZE = "--grid 16 --frames 8 --train 2 --valid 1 --test 1 --ood 0"
AXES = "--axes sim,time,field,x,y"
# What a command may replace, and its ways of being typed. Some of them are refused.
COMMANDS = [
    ({"dataset"}, [f"import {name}.npy {AXES} --out out" for name in ("a", "b", "nan")]),
    (
        {"dataset"},
        [f"generate diffusion {SIZE} --seed {seed} --out out" for seed in (0, 1)],
    ),
    (
        {"run", "scores"},
        [
            f"train {data} {options} --out out"
            for data in ("given/dataset", "out")
            for options in (
                f"{TRAINING} --steps 8",
                f"{TRAINING} --steps 12 --snapshots 2",
                "--model typo.py:N",
            )
        ],
    ),
    ({"scores"}, ["evaluate out"]),
    ({"model"}, [f"export {run} --out out/model.onnx" for run in ("out", "given/run")]),
    (
        {"frames", "summary"},
        [
            f"rollout given/model.onnx --from {name}.npy --steps {steps} --out out/frames.npy {more}"
            for name, steps in (("a", 3), ("a", 5), ("b", 3), ("nan", 3))
            for more in ("", "--batch 1 --summary out/verdicts.csv")
        ],
    ),
    ({"report", "scores"}, ["report given/run --out out/report.html", "report out --out out/report.html"]),
    (
        {"job's dataset", "job's run", "model", "report"},
        [
            f"run {source} --steps 4 --out out"
            for source in (f"a.npy {AXES}", f"b.npy {AXES}", "given/dataset")
        ],
    ),
]
KEPT_UNLESS_FORCED = {"dataset", "run", "job's dataset", "job's run"}
BESIDE_OURS = [
    *(
        "data/thesis.txt",
        "data/train/notes.txt",
        "data/train/0.hdf5",
        "data/valid/mine.h5",
        "data/mine/x.hdf5",
    ),
    *("mine.safetensors", "snapshots/day1.png", "snapshots/mine.safetensors", "evaluation_2025.json"),
    *("evaluation-mine.npz", ".lock", "logs/a.lease", "run/mine.safetensors", "run/evaluation-2.json"),
]
LIKE_OURS = [
    *("stats.yaml", "surrogate.json", "data/train/000001.hdf5", "data/test/000000.hdf5", "run.json"),
    *("weights.safetensors", "core.safetensors", "checkpoint.safetensors", "snapshots/000000012.safetensors"),
    *("evaluation.json", "evaluation.npz", "export.json", "model.onnx", "report.html", "frames.npy"),
    *("frames.npy.json", "verdicts.csv", "run/run.json", "run/guarded-rollout.json"),
]


def dataset_in(folder):
    dataset = open_dataset(folder)
    assert all(dataset.split_checksum(split) == dataset.manifest.checksums[split] for split in dataset.splits)
    assert "mean" in (folder / "stats.yaml").read_text()
    return dataset.checksum()


def run_in(folder):
    run = load_run(folder)
    if run.path != folder or not run.record.complete:
        return None
    assert run.core() and len(run.snapshots()) == run.record.settings.snapshots
    return run.checksum


def scores():
    evaluation = read_evaluation(OUT)
    with np.load(OUT / evaluation.examples) as examples:
        return evaluation.run_checksum, examples["test/prediction"].tobytes()


def frames():
    job = read_job(OUT / "frames.npy")
    if job and "out" in job.files:
        assert np.load(OUT / "frames.npy").shape[1] == job.steps
        assert job.files["out"] == file_checksum(OUT / "frames.npy")
        return job.files["out"]
    return None


def text(name, ending):
    content = (OUT / name).read_text()
    return content if ending in content else None


READERS = {
    "dataset": lambda: dataset_in(OUT),
    "run": lambda: run_in(OUT),
    "job's dataset": lambda: dataset_in(OUT / "dataset"),
    "job's run": lambda: run_in(OUT / "run"),
    "scores": scores,
    "model": lambda: Engine(OUT / "model.onnx", "cpu", threads=1).card.made["weights"],
    "frames": frames,
    "summary": lambda: text("verdicts.csv", "\n2,"),
    "report": lambda: text("report.html", "</html>"),
}


def finished_results():
    """What identifies each result that reads as finished."""
    Artifact(OUT / "frames.npy").settle()  # as the next rollout would, if a kill came between its two files
    found = {}
    for name, read in READERS.items():
        with contextlib.suppress(BadInput, FileNotFoundError):
            found[name] = read()
    return {name: identity for name, identity in found.items() if identity}


def execute(words, interrupt, rename):
    """The exit status of a command in a child, which sends itself `interrupt` before that rename."""
    child = os.fork()
    if child == 0:
        renames = itertools.count()

        def at_rename(event, _):
            if event == "os.rename" and interrupt and next(renames) == rename:
                os.kill(os.getpid(), interrupt)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(at_rename)
        result = CliRunner().invoke(app(), words)
        if not isinstance(result.exception, SystemExit | None):
            sys.excepthook(*result.exc_info)
            os._exit(70)
        os._exit(result.exit_code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def scatter(draws, theirs):
    """A user adds a file, and sooner or later moves away one that has a name of ours."""
    for name in [name for name in theirs if name in LIKE_OURS and draws.random() < 0.4]:
        (OUT / name).unlink()
        del theirs[name]
    name = draws.choice(draws.choice((BESIDE_OURS, LIKE_OURS)))
    if not os.path.lexists(OUT / name):
        theirs[name] = draws.choice(('{"mine": %r}', "mine %r")) % draws.random()
        (OUT / name).parent.mkdir(parents=True, exist_ok=True)
        (OUT / name).write_text(theirs[name])


def prepare():
    save_simulations("a.npy", drifting_heat, count=3, frames=8)
    save_simulations("b.npy", drifting_heat, count=4, frames=9)
    spoiled = np.load("a.npy")
    spoiled[:, -1, 0, 3, 3] = np.nan
    np.save("nan.npy", spoiled)
    surrogate(*f"run a.npy {AXES} --steps 4 --out given".split())
    surrogate(*COMMANDS[1][1][0].replace("--out out", "--out warm").split())


def try_commands(draws, count):
    theirs, seen, before = {}, Counter(), {}
    for number in range(count):
        scatter(draws, theirs)
        targets, lines = draws.choice(COMMANDS)
        words = draws.choice(lines).split()
        words += ["--force"] * (forced := words[0] != "evaluate" and draws.random() < 0.6)
        interrupt = draws.choice((None, None, signal.SIGINT, signal.SIGKILL))
        status = execute(words, interrupt, draws.randrange(40 if words[0] == "run" else 16))
        story = f"command {number}, `{' '.join(words)}`, exit status {status}"
        assert status in (0, 1, 2, 3, -signal.SIGKILL), story
        for name, content in theirs.items():
            assert (OUT / name).is_file() and (OUT / name).read_text() == content, f"{story}: {name} is lost"
        after = finished_results()
        for name, identity in before.items():
            if name == "scores" and "run" in targets and forced:
                continue  # they go with their run
            assert name in after, f"{story}: the {name} is no longer whole"
            if after[name] != identity:
                assert name in targets and (forced or name not in KEPT_UNLESS_FORCED), (
                    f"{story}: {name} changed"
                )
                seen["replaced"] += 1
        seen[{0: "finished", 1: "interrupted", -signal.SIGKILL: "killed"}.get(status, "refused")] += 1
        before = after
    return seen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--commands", type=int, default=200)
    arguments = parser.parse_args()
    here = mock.patch.object(generation, "map_jobs", lambda job, jobs, *_: (job(one) for one in jobs))
    with tempfile.TemporaryDirectory() as root, contextlib.chdir(root), here:
        prepare()
        seen = try_commands(random.Random(arguments.seed), arguments.commands)
    print(", ".join(f"{count} {what}" for what, count in sorted(seen.items())))


if __name__ == "__main__":
    main()
