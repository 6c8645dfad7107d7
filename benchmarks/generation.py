"""Our solvers against the plain way to run the same discretisation, and the cost of whole datasets.

    python benchmarks/generation.py [SYSTEM...] [--frames 10] [--set KEY=VALUE]
    python benchmarks/generation.py --datasets [SYSTEM...] [--train 100]

The first times a frame of one simulation, without set-up or compiling, on one core: ours and the peer take
turns, and each keeps its median. The peers are in tests/solvers/plain_solvers.py: an assemble-once sparse
LU loop, and exponax's and jax-cfd's own jitted loops. The second runs `surrogate generate` on all cores.
"""

import argparse
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from commands import measure
from surrogate_common.parallel import JobSettings, map_jobs
from surrogate_solvers import SYSTEMS, find_system
from surrogate_solvers.assignments import resolve
from tui_session import SURROGATE

PEERS = Path(__file__).resolve().parents[1] / "tests" / "solvers"


def race(options, name):
    sys.path.insert(0, str(PEERS))
    from plain_solvers import PEER_OF

    system = find_system(name)
    values = resolve(system, options.set)
    state = system.start(values, "usual", np.random.default_rng(0))
    runners = [evolve(values, state) for evolve in (system.evolve, PEER_OF[system.name])]
    seconds, last = ([], []), [None, None]
    for _ in range(options.frames + 2):
        for side, runner in enumerate(runners):
            began = time.perf_counter()
            last[side] = next(runner)
            seconds[side].append(time.perf_counter() - began)
    ours, peer = (statistics.median(times[2:]) for times in seconds)
    difference = np.abs(last[0][0] - last[1][0]).max() / np.abs(last[1][0]).max()
    return f"| {system.name} | {ours * 1e3:.2f} | {peer * 1e3:.2f} | {peer / ours:.1f}x | {difference:.0e} |"


def whole_dataset(name, options):
    """Seconds, and the highest sampled memory of the command and its workers together."""
    with tempfile.TemporaryDirectory() as folder:
        words = ["generate", name, "--out", folder, "--train", str(options.train)]
        return measure([*SURROGATE, *words], allowed=(0,))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("systems", nargs="*", default=list(SYSTEMS))
    parser.add_argument("--frames", type=int, default=10)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--datasets", action="store_true")
    parser.add_argument("--train", type=int, default=100)
    options = parser.parse_args()
    if options.datasets:
        print("| System | Seconds | Peak memory, MB |\n|---|---|---|")
        costs = []
        for name in options.systems:
            costs.append(whole_dataset(name, options))
            print(f"| {name} | {costs[-1][0]:.0f} | {costs[-1][1] / 1e6:.0f} |", flush=True)
        print(f"| all | {sum(s for s, _ in costs):.0f} | {max(peak for _, peak in costs) / 1e6:.0f} |")
        return
    print("| System | Ours, ms a frame | Peer, ms a frame | Ratio | Difference |\n|---|---|---|---|---|")
    for row in map_jobs(partial(race, options), options.systems, JobSettings(workers=1), Path()):
        print(row, flush=True)


if __name__ == "__main__":
    main()
