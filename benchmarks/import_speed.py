"""Time `surrogate import` on a large .npy file, beside a plain copy of the same bytes.

    python benchmarks/import_speed.py FOLDER [--gigabytes 8] [--side 256] [--repeats 1] [--out DATASET]

Both run as fresh processes, start with the source out of the page cache and end with their output on disk.
FOLDER needs room for twice the size. Everything is removed afterwards, except a dataset given by --out.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COPY = """
import os, shutil, sys
with open(sys.argv[1], "rb") as source, open(sys.argv[2], "wb") as target:
    shutil.copyfileobj(source, target, 2**23)
    target.flush()
    os.fsync(target.fileno())
"""
WRITE = """
import sys
import numpy as np
path, (count, frames, side) = sys.argv[1], map(int, sys.argv[2:])
x = np.linspace(0, 2 * np.pi, side, endpoint=False)
t, rng = np.arange(frames)[:, None], np.random.default_rng(0)
with open(path, "wb") as file:
    header = {"descr": "<f4", "fortran_order": False, "shape": (count, frames, side, side)}
    np.lib.format.write_array_header_1_0(file, header)
    for _ in range(count):  # drifting, decaying waves
        k, phase = rng.integers(1, 7, (2, 8)), rng.uniform(0, 2 * np.pi, (2, 8))
        decay = np.exp(-1e-4 * t * (k**2).sum(0))[:, None]
        along_x = decay * np.sin(k[0] * (x[:, None] - 0.02 * t[..., None]) + phase[0])
        (along_x.astype("f4") @ np.sin(k[1] * x[:, None] + phase[1]).T.astype("f4")).tofile(file)
"""


def measure(source, *command):
    """Seconds and peak resident bytes."""
    with source.open("rb") as file:
        os.sync()
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *command], stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=8)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--frames", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    count = -int(-given.gigabytes * 1e9 // (4 * given.frames * given.side**2))
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        source, copy = Path(scratch, "big.npy"), Path(scratch, "copy")
        subprocess.run(
            [sys.executable, "-c", WRITE, source, *map(str, (count, given.frames, given.side))], check=True
        )
        size, copies, imports = source.stat().st_size / 1e9, [], []
        for repeat in range(given.repeats):  # in turn, because a shared disk's speed drifts
            copies.append(measure(source, "-c", COPY, source, copy))
            copy.unlink()
            out = given.out if given.out and repeat == given.repeats - 1 else Path(scratch, "out")
            imports.append(measure(source, "-m", "surrogate_cli", "import", source, "--out", out))
            shutil.rmtree(Path(scratch, "out"), ignore_errors=True)
    print(f"| {size:.1f} GB | Seconds, each run | Best against the copy's | Peak memory |\n|---|---|---|---|")
    for name, runs in (("Read and write the bytes", copies), ("surrogate import", imports)):
        seconds, peaks = zip(*runs, strict=True)
        each, ratio = ", ".join(f"{s:.1f}" for s in seconds), min(seconds) / min(copies)[0]
        print(f"| {name} | {each} | {ratio:.2f}x | {max(peaks) / 1e6:.0f} MB |")


if __name__ == "__main__":
    main()
