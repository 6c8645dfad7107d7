"""The work folder, and which dataset and run the five steps are about."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from surrogate_common.artifacts import State
from surrogate_common.errors import BadInput
from surrogate_common.storage import default_folder
from surrogate_export.record import Export
from surrogate_fields.dataset.folder import Dataset
from surrogate_models.runs.artifact import LEARNT_FROM, RunArtifact
from surrogate_models.settings import TrainSettings
from surrogate_pipeline.workspace import (
    DatasetEntry,
    RunEntry,
    datasets_in,
    first_free,
    read_dataset,
    read_run_entry,
    runs_in,
)


def same_place(one: Path | None, other: Path | None) -> bool:
    return one is not None and other is not None and one.resolve() == other.resolve()


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.dataset_path: Path | None = None
        self.run_path: Path | None = None
        self.rolled_out: set[str] = set()  # checksums of the exports that have passed a rollout
        self._elsewhere: list[DatasetEntry] = []  # opened from outside the folder
        self.rescan()
        self.choose_dataset(next((entry.path for entry in self.datasets if entry.dataset), None))

    def rescan(self) -> None:
        self.datasets = datasets_in(self.folder) + self._elsewhere
        self.runs = runs_in(self.folder)

    def refresh_run(self, path: Path) -> None:
        self.runs = [read_run_entry(path), *(entry for entry in self.runs if entry.path != path)]

    @property
    def dataset(self) -> Dataset | None:
        entry = self._dataset_at(self.dataset_path)
        return entry.dataset if entry else None

    @property
    def run(self) -> RunEntry | None:
        return next((entry for entry in self.runs if entry.path == self.run_path), None)

    @property
    def export(self) -> Export | None:
        return self.run.export if self.run else None

    def runs_on(self, dataset: Dataset) -> list[RunEntry]:
        runs = [entry for entry in self.runs if same_place(entry.dataset_path, dataset.path)]
        with suppress(BadInput):  # a dataset with damaged files still shows its runs
            return [
                e for e in runs if e.record and dataset.had_checksum(e.record.dataset_checksum, *LEARNT_FROM)
            ]
        return runs

    def choose_dataset(self, path: Path | None) -> None:
        """Its latest run comes with it."""
        self._turn_to(path)
        runs = self.runs_on(self.dataset) if self.dataset else []
        if self.run not in runs:
            self.run_path = runs[0].path if runs else None

    def choose_run(self, path: Path) -> None:
        """Its dataset comes with it."""
        self.run_path = path
        if self.run and self.run.dataset_path:
            self._turn_to(self.run.dataset_path)

    def _turn_to(self, path: Path | None) -> None:
        if path and not self._dataset_at(path) and (entry := read_dataset(path)).dataset:
            self._elsewhere.append(entry)
            self.datasets.append(entry)
        known = self._dataset_at(path)
        self.dataset_path = known.path if known else path

    def _dataset_at(self, path: Path | None) -> DatasetEntry | None:
        return next((entry for entry in self.datasets if same_place(entry.path, path)), None)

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
        return DatasetEntry(first_free(lambda suffix: self.folder / f"{stem}{suffix}" / "dataset"))

    def place_for_run(self, dataset: Dataset, settings: TrainSettings) -> RunEntry:
        """The run with these settings, or else an empty place."""
        for entry in sorted(self.runs_on(dataset), key=lambda entry: entry.path != self.run_path):
            if entry.record and replace(entry.record.settings, device=settings.device, replay=()) == settings:
                artifact = RunArtifact(entry.path)
                with suppress(BadInput):  # training will say what is wrong with the dataset
                    if artifact.state(artifact.made_from(dataset, settings)) is State.STALE:
                        continue
                return entry
        ours = dataset.path.name == "dataset" and dataset.path.is_relative_to(self.folder)
        home = dataset.path.parent if ours else self.folder / default_folder(dataset.problem.name).name
        return RunEntry(first_free(lambda suffix: home / f"run{suffix}"))
