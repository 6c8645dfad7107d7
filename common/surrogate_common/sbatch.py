"""A user's sbatch options, merged with our defaults into submitit's parameters."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .errors import InvalidOption

DEFAULT_MINUTES = 60  # a job that asks for more than its partition allows is never started
# The paper's 50 runs give a task up to four, of up to 42 hours each.
TASK_HOURS = 200
MOST_TIMEOUTS = 200
_UNLIMITED_MINUTES = 365 * 24 * 60  # submitit needs a number

_SHORT_NAMES = {
    "A": "account",
    "a": "array",
    "B": "extra-node-info",
    "b": "begin",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "e": "error",
    "F": "nodefile",
    "G": "gpus",
    "H": "hold",
    "i": "input",
    "J": "job-name",
    "k": "no-kill",
    "L": "licenses",
    "M": "clusters",
    "m": "distribution",
    "N": "nodes",
    "n": "ntasks",
    "O": "overcommit",
    "o": "output",
    "p": "partition",
    "Q": "quiet",
    "q": "qos",
    "S": "core-spec",
    "s": "oversubscribe",
    "t": "time",
    "v": "verbose",
    "W": "wait",
    "w": "nodelist",
    "x": "exclude",
}
# Options that we or submitit set, or that bear on those.
_MERGED_VALUES = (
    "cpus-per-gpu",
    "cpus-per-task",
    "error",
    "job-name",
    "nodes",
    "open-mode",
    "output",
    "signal",
    "time",
    "time-min",
    "wckey",
)
_MERGED_FLAGS = ("no-requeue", "requeue")
_REFUSED = {
    "array": ("the array's indices say which work a task does", "Set the number of tasks with --workers."),
    "parsable": ("the job's number is read from sbatch's usual output", "Leave it out."),
    "quiet": ("the job's number is read from sbatch's usual output", "Leave it out."),
    "wrap": ("the job has a script of its own", "Leave it out."),
}
_IRREGULAR_VARIABLES = {"array": "SBATCH_ARRAY_INX", "mem": "SBATCH_MEM_PER_NODE", "time": "SBATCH_TIMELIMIT"}


@dataclass(frozen=True)
class SbatchOptions:
    """The user's --sbatch options, with the time limit that they imply."""

    given: dict[str, str | bool]  # by long name
    minutes: int  # the least that a task runs before it is warned of its time limit
    signal: str | None  # that warning, if the user chose it

    @classmethod
    def parse(cls, words: Sequence[str]) -> "SbatchOptions":
        """Read options in any of sbatch's spellings, with or without dashes. The last of a name counts."""
        given = dict(map(_option, words))
        limit = given.get("time") or os.environ.get(_variable("time")) or DEFAULT_MINUTES
        minutes = _minutes(str(limit))
        if "time-min" in given:
            minutes = min(minutes, _minutes(str(given["time-min"])))
        signal, seconds_early = _signal(str(given["signal"])) if "signal" in given else (None, 0)
        return cls(given | {"time": str(limit)}, max(1, minutes - seconds_early // 60), signal)

    @property
    def timeouts(self) -> int:
        """How often a task is queued again at its time limit."""
        return min(MOST_TIMEOUTS, math.ceil(60 * TASK_HOURS / self.minutes))

    def parameters(self, threads: int) -> dict[str, Any]:
        """Keywords for `AutoExecutor.update_parameters`, which put each option in the script once."""
        options: dict[str, str | bool] = {"job-name": "surrogate"}
        if "cpus-per-gpu" not in self.given:  # sbatch refuses the two together
            options["cpus-per-task"] = str(threads)
        if "no-requeue" not in self.given:  # a cluster's default may forbid it
            options["requeue"] = True
        options |= self.given
        # srun would repeat the work on every node, has its own log files, and in Slurm 22.05 does not
        # inherit the number of CPUs.
        step = [
            f"--{name}={options[name]}" for name in ("cpus-per-task", "output", "error") if name in options
        ]
        return {
            "name": options.pop("job-name"),  # submitit's key is job_name, which job-name would not replace
            "timeout_min": self.minutes,  # by this, submitit tells a time-out from a pre-emption
            "slurm_additional_parameters": options,
            "slurm_srun_args": ["--nodes=1", "--ntasks=1", *step],
            "slurm_setup": [f"export SUBMITIT_PREEMPT_SIGNAL={self.signal}"] if self.signal else None,
        }

    @contextmanager
    def overriding_environment(self) -> Iterator[None]:
        """Hide the SBATCH_ variables that sbatch would prefer to these options in a script."""
        names = {_variable(name) for name in (*self.given, "array", "signal")}
        hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(hidden)


def _variable(name: str) -> str:
    return _IRREGULAR_VARIABLES.get(name, f"SBATCH_{name.upper().replace('-', '_')}")


def _option(word: str) -> tuple[str, str | bool]:
    attached = re.fullmatch(r"-([A-Za-z])([^=\s]+)", word)  # as in -c8
    match = attached or re.fullmatch(r"-{0,2}([A-Za-z][\w-]*)(?:(?:=| +)(.*))?", word.strip())
    if match is None:
        raise InvalidOption(
            f"--sbatch {word!r} is not an option.", "Write KEY=VALUE, such as partition=short."
        )
    name, value = _long_name(match[1]), match[2]
    if name in _REFUSED:
        why, cure = _REFUSED[name]
        raise InvalidOption(f"--sbatch {name} cannot be used, because {why}.", cure)
    if name in _MERGED_VALUES and not value:
        raise InvalidOption(f"--sbatch {name} has no value.", f"Write {name}=VALUE.")
    return name, True if value is None else value


def _long_name(key: str) -> str:
    if len(key) == 1:
        return _SHORT_NAMES.get(key, key)
    name = key.replace("_", "-")
    # sbatch takes any unambiguous abbreviation.
    matches = [known for known in (*_MERGED_VALUES, *_MERGED_FLAGS, *_REFUSED) if known.startswith(name)]
    return matches[0] if len(matches) == 1 else name


def _minutes(limit: str) -> int:
    """A Slurm time limit, rounded up to whole minutes as Slurm does."""
    if limit.lower() in ("-1", "infinite", "unlimited"):
        return _UNLIMITED_MINUTES
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", limit)
    if match is None:
        raise InvalidOption(
            f"'{limit}' is not a Slurm time limit.",
            "Write minutes, minutes:seconds, hours:minutes:seconds or days-hours[:minutes[:seconds]], "
            "as in --sbatch time=2:00:00.",
        )
    days, parts = match[1], match[2].split(":")
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = 86400 * int(days or 0) + sum(int(part) * unit for part, unit in zip(parts, units, strict=False))
    return math.ceil(seconds / 60) or _UNLIMITED_MINUTES


def _signal(value: str) -> tuple[str, int]:
    """The signal's name, and how many seconds before the time limit it is sent."""
    match = re.fullmatch(r"(?:R:)?(?:SIG)?(USR1|USR2|10|12)(?:@(\d+))?", value.upper())
    if match is None:
        raise InvalidOption(
            f"With --sbatch signal={value}, a task could not queue itself again at its time limit.",
            "Send USR1 or USR2, without B:, as in signal=USR2@300.",
        )
    return {"10": "USR1", "12": "USR2"}.get(match[1], match[1]), int(match[2] or 60)
