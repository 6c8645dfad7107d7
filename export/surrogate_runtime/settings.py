"""The options of a rollout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from surrogate_common.errors import InvalidOption
from surrogate_common.options import option, require_at_least
from surrogate_fields.problem import PREDICTED_FRAMES

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class RolloutSettings:
    """The options of `rollout`. Each one's help says what it does."""

    steps: int = option(PREDICTED_FRAMES, "How many frames to predict.")
    after: int | None = option(
        None,
        "Continue after frame K, not after the last, and score against the frames that follow.",
        flag="--start",
        metavar="K",
    )
    every: int = option(1, "Write only every Nth frame. All of them are checked.", metavar="N")
    keep: Literal["all", "last", "none"] = option("all", "Which of each simulation's good frames to write.")
    summary: Path | None = option(
        None, "Write each start's verdict, first bad step and final statistics.", metavar="OUT.csv"
    )
    parameters: Path | None = option(
        None, "Parameter values: one row for each start, or one for all.", metavar="TABLE.csv"
    )
    constants: Path | None = option(
        None,
        "Constant input fields: .npy shaped ([sim,] [constant,] x[, y[, z]]), or our HDF5.",
        metavar="FILE",
    )
    strict: bool = option(False, "Treat a notice, such as an unusual start, as a failure.")
    device: Device = option("auto", "Where to run. `cuda` never falls back to the CPU.")
    batch: int | None = option(None, "Starts rolled out together.  [default: chosen from the grid]")
    threads: int | None = option(None, "CPU threads.  [default: OMP_NUM_THREADS, or every usable core]")

    def __post_init__(self) -> None:
        require_at_least(self, steps=1, after=0, every=1, batch=1, threads=1)
        if self.keep not in ("all", "last", "none"):
            raise InvalidOption(f"--keep cannot be {self.keep}.", "Choose from: all, last, none.")
        if self.every > self.steps:
            raise InvalidOption(
                f"--every {self.every} would keep none of {self.steps} steps.", "Make it at most --steps."
            )
