"""Whose files a rollout's outputs are, and whether it is new, half done or done."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from surrogate_fields.errors import BadInput
from surrogate_fields.records import read_record, write_record
from surrogate_fields.storage import LOCK_NAME, locked, require_same

from .results import RolloutResult
from .starts import stamp

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Job:
    """Saved beside the output, as <out>.json."""

    inputs: dict[str, Any]  # another value of any of these gives other frames
    steps: int
    strict: bool
    files: dict[str, str]  # the stamp of each output that this job wrote, or may replace
    result: RolloutResult | None = None
    format_version: int = FORMAT_VERSION


@dataclass
class Workplace:
    job: Job
    record: Path
    outputs: dict[str, Path]
    folder: Path  # holds the journal and the frames until the job is finished

    def clear(self) -> None:
        for entry in self.folder.iterdir():
            if entry.name != LOCK_NAME:
                entry.unlink()

    def finish(self, result: RolloutResult) -> None:
        self.job = replace(self.job, files=_stamps(self.outputs), result=result)
        write_record(self.record, self.job)
        self.clear()


def _stamps(outputs: dict[str, Path]) -> dict[str, str]:
    return {role: stamp(path) for role, path in outputs.items() if path.exists()}


@contextmanager
def workplace(out: Path, outputs: dict[str, Path], job: Job, force: bool) -> Iterator[Workplace]:
    """Be the only writer of `outputs`. The yielded job has a result if the same one was finished before."""
    job = replace(job, files=_stamps(outputs))
    place = Workplace(job, out.with_name(f"{out.name}.json"), outputs, out.with_name(f".{out.name}.work"))
    with locked(place.folder):
        try:
            earlier = (
                read_record(place.record, Job, FORMAT_VERSION)
                if place.record.exists() and not force
                else None
            )
            if not force:
                _require_ours(place, earlier)
            same = earlier and (earlier.inputs, earlier.steps, earlier.strict) == (
                job.inputs,
                job.steps,
                job.strict,
            )
            if same and earlier and earlier.result and _delivered(earlier, place):
                place.job = earlier
            else:
                if not same or (earlier and earlier.result):
                    place.clear()
                write_record(place.record, job)
            yield place
        finally:
            if all(entry.name == LOCK_NAME for entry in place.folder.iterdir()):
                shutil.rmtree(place.folder, ignore_errors=True)


def _delivered(earlier: Job, place: Workplace) -> bool:
    """Whether the earlier job's files are all still there, with a summary if one is now asked for."""
    return earlier.files == place.job.files and ("summary" in place.outputs) == ("summary" in earlier.files)


def _require_ours(place: Workplace, earlier: Job | None) -> None:
    for role, found in place.job.files.items():
        if not earlier or earlier.files.get(role) != found:
            raise BadInput(
                f"{place.outputs[role]} already exists, and this rollout did not write it.",
                f"Choose another --{role}, or add --force to replace it.",
            )
    unfinished = any(entry.stat().st_size for entry in place.folder.glob("*.jsonl"))
    if earlier and (place.job.files or unfinished):
        # More steps extend the result; fewer would lose some of it.
        before = earlier.inputs | {"--steps": max(earlier.steps, place.job.steps)}
        where = next((place.outputs[role] for role in place.job.files), place.record)
        require_same(where, before, place.job.inputs | {"--steps": place.job.steps})
