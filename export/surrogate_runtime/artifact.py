"""A rollout's outputs under the artifact rule."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surrogate_common.artifacts import Artifact, Listing, MadeFrom
from surrogate_common.checksums import file_checksum
from surrogate_common.records import read_record

from .files.outcomes import is_summary
from .results import RolloutResult

FORMAT_VERSION = 3
JOURNAL, DRAFT = ".outcomes", ".frames"  # of a rollout that is under way


@dataclass(frozen=True)
class RolloutRecord:
    """What a rollout was made from, and its result. It is saved beside the output, as <out>.json."""

    inputs: dict[str, Any]  # another value of any of these gives other frames
    steps: int
    strict: bool
    files: dict[str, str]  # the checksums of "out" and "summary", where they were written
    result: RolloutResult | None = None
    format_version: int = FORMAT_VERSION

    @property
    def made_from(self) -> dict[str, Any]:
        return self.inputs | {
            "--steps": self.steps,
            "--strict": self.strict,
            "the format": self.format_version,
        }

    def supersedes(self, earlier: MadeFrom) -> bool:
        """More steps extend a result; fewer, or stricter checks, would lose some of it."""
        same = all(earlier.get(key) == value for key, value in self.inputs.items())
        if not (same and earlier.keys() == self.made_from.keys()):
            return False
        return bool(self.steps >= earlier["--steps"] and self.strict <= earlier["--strict"])


def record_of(out: Path) -> Path:
    """Where the record of these frames is kept."""
    return out.with_name(f"{out.name}.json")


def read_job(out: Path) -> RolloutRecord | None:
    """The record of the rollout that wrote `out`, if there is one."""
    return read_record(record_of(out), RolloutRecord, FORMAT_VERSION) if record_of(out).is_file() else None


class RolloutArtifact(Artifact):
    """The frames with their record or, given `summary`, that table."""

    def __init__(self, out: Path, summary: Path | None = None) -> None:
        super().__init__(summary or out)
        self._out, self._role = out, "summary" if summary else "out"
        self.option = f"--{self._role}"

    def has_progress(self, folder: Path, listing: Listing) -> bool:
        journal, published = folder / JOURNAL, folder == self.folder and self.path.exists()
        return published or (journal.is_file() and journal.stat().st_size > 0)

    def recognise(self) -> Listing | None:
        if (job := read_job(self._out)) is None:  # a summary's record may have gone by another name
            ours = self._role == "summary" and is_summary(self.path)
            return Listing({}, {self.path.name: None}, complete=True) if ours else None
        names = [record_of(self._out).name] * (self._role == "out")
        if self.path.is_file():
            status = self.path.stat()
            stamp = f"{status.st_size} bytes at {status.st_mtime_ns}"  # as version 0.1 knew its outputs
            names += [self.path.name] * (job.files.get(self._role) in (stamp, file_checksum(self.path)))
        whole = job.result is not None and (self.path.name in names) == (self._role in job.files)
        return Listing(job.made_from, dict.fromkeys(names), whole) if names else None
