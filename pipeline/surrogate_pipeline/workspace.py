"""What a work folder holds. Whatever cannot be read is listed with its fault."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from safetensors import SafetensorError, safe_open
from surrogate_common.errors import BadInput, SurrogateError, explain_failure
from surrogate_export.artifact import saved_export
from surrogate_export.record import Export
from surrogate_fields.dataset.folder import MANIFEST, Dataset, Manifest, read_manifest
from surrogate_fields.opening import open_dataset
from surrogate_models.evaluation.artifact import saved_evaluation
from surrogate_models.evaluation.results import Evaluation
from surrogate_models.runs.record import RECORD, WEIGHTS, RunRecord, find_run, read_run


@dataclass(frozen=True)
class DatasetEntry:
    path: Path
    manifest: Manifest | None = None  # None where it is damaged
    fault: SurrogateError | None = None

    @cached_property
    def dataset(self) -> Dataset | None:
        return Dataset(self.path, self.manifest) if self.manifest and not self.fault else None


@dataclass(frozen=True)
class RunEntry:
    path: Path
    record: RunRecord | None = None  # None where it is damaged
    fault: SurrogateError | None = None
    evaluation: Evaluation | None = None  # this and the export are None where they are stale
    export: Export | None = None

    @property
    def has_model(self) -> bool:
        return bool(self.record and self.record.config)

    @property
    def state(self) -> str:
        if self.record is None:
            return "damaged"
        if not self.record.complete:
            return "unfinished"
        return "exported" if self.export else "evaluated" if self.evaluation else "trained"

    @property
    def dataset_path(self) -> Path | None:
        return Path(os.path.relpath(self.path.resolve() / self.record.dataset)) if self.record else None

    @property
    def model_path(self) -> Path:
        """model.onnx beside run, and run-2.onnx beside run-2."""
        return self.path.parent / ("model.onnx" if self.path.name == "run" else f"{self.path.name}.onnx")


def as_fault(error: Exception) -> SurrogateError:
    return explain_failure(error) or BadInput(
        f"A file is damaged ({error}).", "Restore it, or make it again."
    )


def _folders(work: Path, *markers: str) -> list[Path]:
    """Those that hold one of `markers`, the latest first."""
    found = [
        path
        for depth in ("", "*/", "*/*/")
        for name in markers
        for path in work.glob(depth + name)
        if path.exists()
    ]
    return list(dict.fromkeys(path.parent for path in sorted(found, key=lambda path: -path.stat().st_mtime)))


def read_dataset(path: Path) -> DatasetEntry:
    manifest = None
    try:
        manifest = read_manifest(path) if (path / MANIFEST).exists() else None
        return DatasetEntry(path, open_dataset(path).manifest)
    except (SurrogateError, OSError) as error:
        return DatasetEntry(path, manifest, as_fault(error))


def datasets_in(work: Path) -> list[DatasetEntry]:
    return [read_dataset(folder) for folder in _folders(work, MANIFEST)]


def runs_in(work: Path) -> list[RunEntry]:
    return [read_run_entry(folder) for folder in _folders(work, RECORD, WEIGHTS)]


def read_run_entry(folder: Path) -> RunEntry:
    try:
        entry = RunEntry(folder, read_run(find_run(folder) if (folder / RECORD).is_file() else folder))
        if not entry.has_model:
            return entry
        with safe_open(folder / WEIGHTS, "numpy"):
            pass
    except (SurrogateError, OSError, SafetensorError) as error:
        return RunEntry(folder, fault=as_fault(error))
    try:
        entry = replace(entry, evaluation=saved_evaluation(folder))
        return replace(entry, export=saved_export(folder))
    except (SurrogateError, OSError) as error:
        return replace(entry, fault=as_fault(error))


def first_free(numbered: Callable[[str], Path]) -> Path:
    """The first of `numbered("")`, `numbered("-2")` and so on that holds nothing yet."""
    places = (numbered(f"-{number}" if number > 1 else "") for number in count(1))
    return next(path for path in places if not path.is_file() and not any(path.glob("[!.]*")))
