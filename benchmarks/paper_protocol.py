"""The paper's protocol at full size on a GPU, one piece of under ten minutes at a time.

    until python benchmarks/paper_protocol.py; do [ $? = 75 ] || break; done

Each piece goes on from the last finished epoch. Status 75 means that there is more to do, and 0 that all is
done. Other options go to `surrogate study`, so this rehearses it on a CPU:

    python benchmarks/paper_protocol.py --data DATASET --device cpu --size small --steps 8
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

MORE_TO_DO = 75
PARTS = {
    "architectures": ["architectures"],
    "data-efficiency": ["data-efficiency"],
    # Apart from `architectures`, where 25 snapshots of every network would take 700 GB.
    "grad-cam": ["architectures", "--model", "me-unet", "--axis", "snapshots=25"],
}


def surrogate(arguments: list[str], deadline: float) -> None:
    """Run a command. At the deadline, stop it as Ctrl-C would and end this piece."""
    with subprocess.Popen([sys.executable, "-m", "surrogate_cli", *arguments]) as process:
        try:
            status = process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.terminate()
            status = MORE_TO_DO
    if status:
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--out", type=Path, default=Path("surrogate-work/paper"))
    parser.add_argument("--piece-minutes", type=float, default=9.5)
    parser.add_argument("--part", choices=PARTS, action="append", help="all three, if left out")
    options, others = parser.parse_known_args()
    deadline = time.monotonic() + 60 * options.piece_minutes
    arguments = ["--recipe", "paper", "--size", "paper", "--device", "cuda", *others]
    for part in options.part or PARTS:
        folder = options.out / part
        done, command = folder / "done.txt", repr(arguments)
        if not done.exists() or done.read_text() != command:
            surrogate(["study", *PARTS[part], "--out", str(folder), *arguments], deadline)
            if "--only" in others:
                continue
            done.write_text(command)
        for run in sorted(folder.glob("runs/*/snapshots")):
            if not (run.parent / "explain.html").exists():
                surrogate(["explain", str(run.parent)], deadline)
        print(f"{part} is done: see {folder / 'report.html'}")


if __name__ == "__main__":
    main()
