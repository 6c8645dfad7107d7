"""The workspace index: the datasets and runs in a work folder, and which of them are selected.

Whatever cannot be read is listed with its error.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from surrogate_common.artifacts import State
from surrogate_common.errors import BadInput, SurrogateError, Unreadable, explain_failure
from surrogate_common.storage import default_folder
from surrogate_export.artifact import saved_export
from surrogate_export.record import Export
from surrogate_fields.dataset.folder import MANIFEST, Dataset, Manifest, read_manifest
from surrogate_fields.opening import open_dataset
from surrogate_models.evaluation.artifact import saved_evaluation
from surrogate_models.evaluation.results import Evaluation
from surrogate_models.runs.artifact import LEARNT_FROM, RunArtifact, network_of
from surrogate_models.runs.record import RECORD, WEIGHTS, RunRecord, find_run, read_run
from surrogate_models.settings import TrainSettings


class RunState(StrEnum):
    """How far a run has got."""

    DAMAGED = "damaged"
    UNFINISHED = "unfinished"
    TRAINED = "trained"
    EVALUATED = "evaluated"
    EXPORTED = "exported"


@dataclass(frozen=True)
class DatasetEntry:
    """A dataset's folder. With a manifest and an error, it is unfinished."""

    path: Path
    manifest: Manifest | None = None  # None where it is damaged
    error: SurrogateError | None = None

    @cached_property
    def dataset(self) -> Dataset | None:
        """The dataset, if it is whole."""
        return Dataset(self.path, self.manifest) if self.manifest and not self.error else None


@dataclass(frozen=True)
class RunEntry:
    """A run's folder, with what has been made from it."""

    path: Path
    record: RunRecord | None = None  # None where it is damaged
    error: SurrogateError | None = None
    evaluation: Evaluation | None = None  # this and the export are None where they are stale
    export: Export | None = None

    @property
    def has_model(self) -> bool:
        """Whether there are weights to use, even if training is unfinished."""
        return bool(self.record and self.record.config)

    @property
    def state(self) -> RunState:
        if self.record is None:
            return RunState.DAMAGED
        if not self.record.complete:
            return RunState.UNFINISHED
        return (
            RunState.EXPORTED if self.export else RunState.EVALUATED if self.evaluation else RunState.TRAINED
        )

    @property
    def dataset_path(self) -> Path | None:
        """Where its dataset was, relative to the current folder."""
        return Path(os.path.relpath(self.path.resolve() / self.record.dataset)) if self.record else None

    @property
    def model_path(self) -> Path:
        """model.onnx beside run, and run-2.onnx beside run-2."""
        return self.path.parent / ("model.onnx" if self.path.name == "run" else f"{self.path.name}.onnx")


def explain_unreadable(error: Exception) -> SurrogateError:
    """The cause and cure of a failure to read a result."""
    damaged = Unreadable(f"A file is damaged ({error}).", "Restore it, or make it again.")
    return explain_failure(error) or damaged


def _folders(work: Path, *markers: str) -> list[Path]:
    """Those that hold one of `markers`, the latest first."""
    patterns = (depth + name for depth in ("", "*/", "*/*/") for name in markers)
    found = [path for pattern in patterns for path in work.glob(pattern) if path.exists()]
    return list(dict.fromkeys(path.parent for path in sorted(found, key=lambda path: -path.stat().st_mtime)))


def _read_dataset(path: Path) -> DatasetEntry:
    manifest = None
    try:
        manifest = read_manifest(path) if (path / MANIFEST).exists() else None
        return DatasetEntry(path, open_dataset(path).manifest)
    except (SurrogateError, OSError) as error:
        return DatasetEntry(path, manifest, explain_unreadable(error))


def runs_in(work: Path) -> list[RunEntry]:
    """The runs under a work folder, the latest first."""
    return [_read_run(folder) for folder in _folders(work, RECORD, WEIGHTS)]


def _read_run(folder: Path) -> RunEntry:
    try:
        entry = RunEntry(folder, read_run(find_run(folder) if (folder / RECORD).is_file() else folder))
        if not entry.has_model:
            return entry
        with safe_open(folder / WEIGHTS, "numpy"):
            pass
    except (SurrogateError, OSError, SafetensorError) as error:
        return RunEntry(folder, error=explain_unreadable(error))
    try:
        entry = replace(entry, evaluation=saved_evaluation(folder))
        return replace(entry, export=saved_export(folder))
    except (SurrogateError, OSError) as error:
        return replace(entry, error=explain_unreadable(error))


def safe_settings(run: Path, record: RunRecord) -> TrainSettings:
    """A run's settings, to be offered again. A network file that the user has never named is left out."""
    with suppress(BadInput):
        if ":" not in (record.settings.model or "") or network_of(run, record):
            return record.settings
    return replace(record.settings, model=None)


def _first_free(numbered: Callable[[str], Path]) -> Path:
    """The first of `numbered("")`, `numbered("-2")` and so on that holds nothing yet."""
    places = (numbered(f"-{number}" if number > 1 else "") for number in count(1))
    return next(path for path in places if not path.is_file() and not any(path.glob("[!.]*")))


def _same_path(one: Path | None, other: Path | None) -> bool:
    return one is not None and other is not None and one.resolve() == other.resolve()


class Workspace:
    """The index of a work folder. It starts with the latest whole dataset selected, and its latest run.

    Attributes:
        datasets, runs: what the last `rescan` found, the latest first.
        dataset_path, run_path: the selection.
        rolled_out: the checksums of the exports that have passed a rollout.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.dataset_path: Path | None = None
        self.run_path: Path | None = None
        self.rolled_out: set[str] = set()
        self._elsewhere: list[DatasetEntry] = []  # opened from outside the folder
        self.rescan()
        self.choose_dataset(next((entry.path for entry in self.datasets if entry.dataset), None))

    def rescan(self) -> None:
        """Read the folder again."""
        self.datasets = [*map(_read_dataset, _folders(self.folder, MANIFEST)), *self._elsewhere]
        self.runs = runs_in(self.folder)

    def refresh_run(self, path: Path) -> RunEntry:
        """Read one run again, as while it trains."""
        self.runs = [_read_run(path), *(entry for entry in self.runs if entry.path != path)]
        return self.runs[0]

    @property
    def dataset(self) -> Dataset | None:
        """The selected dataset, if it is whole."""
        entry = self._dataset_at(self.dataset_path)
        return entry.dataset if entry else None

    @property
    def run(self) -> RunEntry | None:
        """The selected run."""
        return next((entry for entry in self.runs if entry.path == self.run_path), None)

    @property
    def export(self) -> Export | None:
        """The selected run's export, if that is up to date."""
        return self.run.export if self.run else None

    @property
    def finished_stages(self) -> list[bool]:
        """For the selected dataset and run: data, training, evaluation, export and a rollout that passed."""
        run, export = self.run or RunEntry(self.folder), self.export
        trained, passed = run.record and run.record.complete, export and export.checksum in self.rolled_out
        return [bool(result) for result in (self.dataset, trained, run.evaluation, export, passed)]

    def runs_on(self, dataset: Dataset) -> list[RunEntry]:
        """The runs that were trained on this dataset's values."""
        runs = [entry for entry in self.runs if _same_path(entry.dataset_path, dataset.path)]
        with suppress(BadInput):  # a dataset with damaged files still shows its runs
            runs = [
                e for e in runs if e.record and dataset.had_checksum(e.record.dataset_checksum, *LEARNT_FROM)
            ]
        return runs

    def choose_dataset(self, path: Path | None) -> None:
        """Select a dataset, and its latest run unless one of its runs is selected."""
        self._select_dataset(path)
        runs = self.runs_on(self.dataset) if self.dataset else []
        if self.run not in runs:
            self.run_path = runs[0].path if runs else None

    def choose_run(self, path: Path) -> None:
        """Select a run, and its dataset."""
        self.run_path = path
        if self.run and self.run.dataset_path:
            self._select_dataset(self.run.dataset_path)

    def _select_dataset(self, path: Path | None) -> None:
        if path and not self._dataset_at(path) and (entry := _read_dataset(path)).dataset:
            self._elsewhere.append(entry)
            self.datasets.append(entry)
        known = self._dataset_at(path)
        self.dataset_path = known.path if known else path

    def _dataset_at(self, path: Path | None) -> DatasetEntry | None:
        return next((entry for entry in self.datasets if _same_path(entry.path, path)), None)

    def label(self, path: Path) -> str:
        """A short name: cdd for surrogate-work/cdd/dataset, and cdd/run for its run."""
        short = path.relative_to(self.folder) if path.is_relative_to(self.folder) else path
        return str(short.parent if short.name == "dataset" and short.parent.name else short)

    # New work never lands on an earlier result, unless it is the same work going on.

    def place_for_dataset(self, name: str, is_same: Callable[[dict[str, Any]], bool]) -> DatasetEntry:
        """The dataset whose source `is_same`, or else an empty place."""
        for entry in self.datasets:
            if entry.manifest and is_same(entry.manifest.source):
                return entry
        stem = default_folder(name).name
        return DatasetEntry(_first_free(lambda suffix: self.folder / f"{stem}{suffix}" / "dataset"))

    def place_for_run(self, dataset: Dataset, settings: TrainSettings) -> RunEntry:
        """The run with these settings, or else an empty place."""
        for entry in sorted(self.runs_on(dataset), key=lambda entry: entry.path != self.run_path):
            if (
                entry.record
                and replace(entry.record.settings, device=settings.device, replay=(), replay_stops=None)
                == settings
            ):
                artifact = RunArtifact(entry.path)
                with suppress(BadInput):  # training will say what is wrong with the dataset
                    if artifact.state(artifact.made_from(dataset, settings)) is State.STALE:
                        continue
                return entry
        ours = dataset.path.name == "dataset" and dataset.path.is_relative_to(self.folder)
        home = dataset.path.parent if ours else self.folder / default_folder(dataset.problem.name).name
        return RunEntry(_first_free(lambda suffix: home / f"run{suffix}"))
