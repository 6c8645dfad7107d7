"""How soon `surrogate rollout` takes its first step, and that its memory does not grow.

python benchmarks/rollout_footprint.py MODEL.onnx DATASET [--steps 1000000] [--starts 10000]

Give a model that passes its checks for that many steps, such as one of a linear system.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from commands import measure
from surrogate_fields import open_dataset
from tui_session import SURROGATE


def misses(options, folder):
    def measured(label, start, *words):
        command = ["rollout", options.model, "--from", start, "--out", folder / "out.npy", "--force", *words]
        seconds, peak = measure([*SURROGATE, *command], allowed=(0,))
        print(f"| {label} | {seconds:.2f} | {peak / 1e6:.0f} |", flush=True)
        return seconds, peak

    one, many = folder / "one.npy", folder / "many.npy"
    start = open_dataset(options.dataset)["test"][0].read(0, 7)
    np.save(one, start[None])
    print("| `surrogate rollout` | Seconds | Peak MB |\n|---|---|---|")
    if min(measured("1 step, from launch to exit", one, "--steps", 1)[0] for _ in range(3)) > 1:
        yield "the first step takes over a second"
    few, most = (
        measured(f"{n:,} steps", one, "--steps", n, "--every", 100)[1] for n in (1000, options.steps)
    )
    if most > 1.1 * few:
        yield "memory grows with the steps"
    peaks = []
    for count in (1000, options.starts):
        np.save(many, np.broadcast_to(start, (count, *start.shape)))
        words = ("--steps", 10, "--keep", "last", "--summary", folder / "out.csv")
        peaks.append(measured(f"{count:,} starts of 10 steps", many, *words)[1])
    if peaks[1] > 1.1 * peaks[0]:
        yield "memory grows with the starts"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("dataset")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--starts", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as folder:
        missed = list(misses(parser.parse_args(), Path(folder)))
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)


if __name__ == "__main__":
    main()
