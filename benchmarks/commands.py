"""Time every command, and the TUI's jobs from evaluation on, with peak memory, beside their floors.

    python benchmarks/commands.py FOLDER [--sizes small large] [--only evaluate export]

The data is a Swift-Hohenberg pattern (pattern_system.py), on which nothing was tuned. The large size is ten
times the usual 120 simulations of 107 frames at 64 x 64, and needs 11 GB in FOLDER. Each floor is a fresh
process that does the same work with bare library calls (floors.py). What is made stays, for a later --only.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tui_session import ENTER, SURROGATE, Session

HERE = Path(__file__).resolve().parent
# Training and held-out simulations, frames, side.
SIZES = {"small": (6, 1, 30, 32), "large": (140, 10, 200, 128)}
UPDATES, STEPS = 100, 100
WORST_RATIO, QUICKEST = 3, 0.3
QUICK = {
    "--help": ["--help"],
    "train --help": ["train", "--help"],
    "list": ["list"],
    "a misspelt option": ["train", "data", "--minuts", "3"],
    "a value out of range": ["train", "data", "--minutes", "-1"],
    "an unknown system": ["run", "cdf"],
    "an unknown setting": ["generate", "cdd", "--set", "sped=1"],
    "a missing dataset": ["train", "nowhere"],
    "a missing run": ["evaluate", "nowhere"],
    "a missing file": ["import", "nowhere.npy"],
    "a missing model": ["rollout", "nowhere.onnx", "--from", "start.npy"],
}


def peak_until(pid, finished):
    """The most bytes that a process and its children held together."""
    leader, peak = psutil.Process(pid), 0
    while not finished():
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in (leader, *leader.children(recursive=True))))
    return peak


def measure(words, allowed=(0, 3)):
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def finished():
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=max(0.005, (time.perf_counter() - began) / 20))
        return process.returncode is not None

    peak = peak_until(process.pid, finished)
    if process.returncode not in allowed:
        sys.exit(f"{words} failed:\n{process.communicate()[1].decode()}")
    return time.perf_counter() - began, peak


def steadily(words):
    """The best of three, for what is brief enough to be at the mercy of noise."""
    first = measure(words)
    return first if first[0] > 1.5 else min(first, measure(words), measure(words))


def floor(*words):
    return steadily([sys.executable, HERE / "floors.py", *words])[0]


def commands(train, held_out, frames, side):
    """Each command's words and its floor's, in the order that they need one another."""
    counts = ["--train", train, "--valid", held_out, "--test", held_out]
    system = [
        HERE / "pattern_system.py",
        *counts,
        "--frames",
        frames,
        "--grid",
        side,
        "--set",
        f"mesh={side}",
        "--set",
        f"side={side * 0.8}",
    ]
    training = ["--model", "me-unet", "--steps", UPDATES]
    no_search = ["--without", "equation"]  # the floors train a network
    start = ["model.onnx", "--from", "starts.npy", "--steps", STEPS, "--out", "frames.npy"]
    study = ["study", "architectures", "--data", "dataset", *training, "--out", "study"]
    return {
        "generate": (
            ["generate", *system, "--out", "dataset"],
            ["solve", train + 2 * held_out, frames, side],
        ),
        "import": (["import", "raw.npy", "--out", "imported"], ["copy"]),
        "train": (["train", "dataset", *training, *no_search, "--out", "run"], ["train", UPDATES]),
        "evaluate": (["evaluate", "run"], ["evaluate"]),
        "export": (["export", "--onnx", "run"], ["export"]),
        "rollout": (["rollout", *start], ["rollout", STEPS]),
        "report": (["report", "run"], ["plot"]),
        "explain": (["explain", "run"], ["explain"]),
        "doctor": (["doctor", "model.onnx"], ["load"]),
        "study": (study, ["study", UPDATES]),
        "run": (["run", "raw.npy", *training, *no_search, "--out", "whole"], ["whole", UPDATES, STEPS]),
    }


def time_commands(size, only):
    for name, (words, bare) in commands(*SIZES[size]).items():
        if not only or name in only:
            for made in ("study", "whole"):
                shutil.rmtree(made, ignore_errors=True)
            forced = [] if name in ("evaluate", "doctor") else ["--force"]
            yield name, *steadily([*SURROGATE, *words, *forced]), floor(*bare)


def time_tui():
    """Its jobs are the commands' own stages, so they share their floors. tui_speed.py times its keys."""
    for made in ("model.onnx", "report.html", "run/evaluation.json", "run/export.json"):
        Path(made).unlink(missing_ok=True)
    Path("dataset/surrogate.json").touch()  # it opens on the latest
    os.environ["BROWSER"] = "true"
    session = Session(".", 200, 60)
    yield (
        "tui: first screen",
        session.first_screen,
        psutil.Process(session.process.pid).memory_info().rss,
        floor("screen"),
    )
    session.read(2)
    for name, approach, key, sign, bare in (
        ("evaluate", [("3", "Roll the model out")], ENTER, "Next: Export", ["evaluate"]),
        ("report", [], "o", "Opened", ["plot"]),
        ("export", [("4", "Write one ONNX")], ENTER, "Next: Rollout", ["export"]),
        ("rollout", [("5", "Run the exported")], ENTER, "passed|failed", ["rollout", STEPS, 1]),
    ):
        for stroke, answer in approach:
            session.press(stroke, answer, patience=5)
        began = time.perf_counter()
        os.write(session.terminal, key.encode())
        peak = peak_until(session.process.pid, lambda sign=sign: session.shows(sign, 0.1))
        yield f"tui: {name}", time.perf_counter() - began, peak, floor(*bare)
    session.quit()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", help="commands, `quick` or `tui`")
    options, missed = parser.parse_args(), []
    home = options.folder.resolve()
    print("| Size | Command | Seconds | Peak MB | Floor, s | Ratio |\n|---|---|--:|--:|--:|--:|")

    def show(size, name, seconds, peak, least):
        print(
            f"| {size} | {name} | {seconds:.2f} | {peak / 1e6:.0f} | {least:.2f} | {seconds / least:.1f} |",
            flush=True,
        )
        if seconds > (WORST_RATIO * least if size else QUICKEST):
            missed.append(f"{name} {size}".strip())

    if not options.only or "quick" in options.only:
        least = min(measure([sys.executable, "-c", "import typer"])[0] for _ in range(5))
        for name, words in QUICK.items():
            show("", name, *min(measure([*SURROGATE, *words], (0, 2)) for _ in range(5)), least)
    for size in options.sizes:
        (home / size).mkdir(parents=True, exist_ok=True)
        os.chdir(home / size)
        for row in time_commands(size, options.only):
            show(size, *row)
        for row in time_tui() if not options.only or "tui" in options.only else ():
            show(size, *row)
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)


if __name__ == "__main__":
    main()
