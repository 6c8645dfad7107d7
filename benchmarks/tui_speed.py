"""How quickly the real `surrogate tui` answers, timed on what it writes to a pseudo-terminal.

python benchmarks/tui_speed.py [--columns 200 --rows 60] [--steps 60] [--repeats 2] [--only start,play]
"""

import argparse
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import psutil
from surrogate_models.runs.record import read_run
from tui_session import BACKSPACE, DOWN, ENTER, ESCAPES, F1, STOP, SURROGATE, TAB, UP, Session


def start(work, size, options):
    for name, folder in (("with a dataset and a run", work), ("in an empty folder", work / "empty")):
        seconds = []
        for _ in range(3):
            session = Session(folder, *size)
            seconds.append(session.first_screen)
            session.quit()
        yield f"First screen, {name}", f"{statistics.median(seconds):.2f} s", "1 s"


def play(work, size, options):
    session = Session(work, *size)
    session.read(1)
    for name, key, sign, unit in (("one field", "1", "", "frame"), ("three fields", "3", "truth", "step")):
        if sign:
            session.press(key, sign)
        session.press(" ", unit)
        frames = re.findall(rf"{unit} +(\d+)/".encode(), ESCAPES.sub(b"", session.read(3)))
        yield f"Playing {name} of 64²", f"{len(set(frames)) / 3:.0f} frames/s", "20"
    session.quit()


def keys(work, size, options):
    session = Session(work, *size)
    session.press("2", "Training loss")
    session.press(TAB, "Wall-clock")
    session.press("9", "--minutes 9")
    session.press(ENTER, r"step \d+, best", patience=120)
    changes = [
        ("1", "Source"),
        ("3", "RMSE|Scores"),
        ("4", "one file"),
        ("5", "Verdict"),
        ("2", "Training loss"),
    ]
    small = [
        (TAB, "Wall-clock"),
        ("x", "will not do"),
        (BACKSPACE, "batch"),
        (DOWN, "linear core\\.|Left out"),
    ]
    dialogs = [(F1, "learns from"), ("q", "Settings")]
    for name, script in (("a change of step", changes * 3), ("help", dialogs * 2), ("the form", small)):
        times = [1e3 * session.press(*stroke) for stroke in script]
        measured = f"{statistics.median(times):.0f} ms, at worst {max(times):.0f} ms"
        yield f"Keys while training: {name}", measured, "100 ms"
    yield "Stopping training", f"{session.press(STOP, 'Stopped'):.2f} s", "2 s"
    session.press(UP, "Wall-clock")
    session.press("9", "Resume")
    session.press(ENTER, "Starting", rest=3)
    yield "Processes left by quitting during a job", len(session.quit()), 0
    shutil.rmtree(work / "cdd" / "run-2")


def train(work, size, options):
    run, seconds = work / "cdd" / "run-2", {"command": [], "tui": []}
    for _ in range(options.repeats):
        surrogate("train", work / "cdd" / "dataset", "--out", run, "--steps", options.steps)
        seconds["command"].append(read_run(run).seconds)
        shutil.rmtree(run)
        session = Session(work, *size)
        session.press("2", "Training loss")
        for key in (TAB, BACKSPACE, *[DOWN] * 5):  # empty the minutes, and go down to the steps
            session.press(key, None, patience=0)
        session.press(str(options.steps), f"--steps {options.steps}")
        application = psutil.Process(session.process.pid)
        application.cpu_percent()
        session.press(ENTER, "Next: Evaluate", patience=3600)
        share = application.cpu_percent()
        session.quit()
        seconds["tui"].append(read_run(run).seconds)
        shutil.rmtree(run)
    command, tui = min(seconds["command"]), min(seconds["tui"])
    measured = f"{tui:.1f} s against {command:.1f} s: {tui / command - 1:+.0%}"
    yield f"Training {options.steps} steps, against the command", measured, "+10%"
    yield "The application's own load meanwhile", f"{share:.1f}% of a core", ""


def surrogate(*words):
    subprocess.run([*SURROGATE, *map(str, words)], check=True, capture_output=True)


def prepare(work):
    counts = ("--train", 8, "--valid", 2, "--test", 2, "--ood", 1)
    surrogate("generate", "cdd", "--out", work / "cdd" / "dataset", *counts)
    surrogate("train", work / "cdd" / "dataset", "--out", work / "cdd" / "run", "--minutes", 0.05)
    surrogate("evaluate", work / "cdd" / "run")


def main():
    parts = {part.__name__: part for part in (start, play, keys, train)}
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"columns": 200, "rows": 60, "steps": 60, "repeats": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", default=",".join(parts))
    parser.add_argument("--work", type=Path, help="Keep the dataset and run here, for the next time.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        if not (work / "cdd" / "run" / "evaluation.json").exists():
            prepare(work)
        print(f"| At {options.columns} x {options.rows} | Measured | Target |\n|---|---|---|")
        for name in options.only.split(","):
            for row in parts[name](work, (options.columns, options.rows), options):
                print("| {} | {} | {} |".format(*row), flush=True)


if __name__ == "__main__":
    main()
