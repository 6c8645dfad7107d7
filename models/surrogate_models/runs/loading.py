"""A trained run, opened."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surrogate_common.artifacts import changes
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import InvalidOption, NotFound
from surrogate_common.records import to_plain
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.errors import Incompatible
from surrogate_fields.opening import open_dataset
from surrogate_fields.problem import Problem

from ..networks import NetworkClass, register
from ..stepper.stepper import Stepper
from .artifact import LEARNT_FROM, network_of
from .record import CORE, CORE_ALONE, WEIGHTS, RunRecord, find_run, read_run
from .weights import load_stepper


@dataclass(frozen=True)
class Run:
    """A trained surrogate, with its folder and its record."""

    path: Path
    record: RunRecord
    stepper: Stepper  # the best on validation; on the CPU, in evaluation mode

    @property
    def problem(self) -> Problem:
        return self.stepper.problem

    @cached_property
    def checksum(self) -> str:
        """Of the weights."""
        return file_checksum(self.path / WEIGHTS)[:16]

    def dataset(self) -> Dataset:
        """The dataset that it was trained on."""
        dataset = open_dataset(os.path.relpath(self.path.resolve() / self.record.dataset))
        if not dataset.had_checksum(self.record.dataset_checksum, *LEARNT_FROM):
            raise Incompatible(
                f"The training data in {dataset.path} has changed since {self.path} was trained.",
                "Train again with --force.",
            )
        if found := list(changes(to_plain(self.problem.physics), to_plain(dataset.problem.physics))):
            raise Incompatible(
                f"{dataset.path} has changed since {self.path} was trained ({'; '.join(found)}).",
                "Train again with --force.",
            )
        return dataset

    def core(self) -> Stepper | None:
        """The linear core alone; None where the grid and fields were too large to fit one."""
        held = CORE_ALONE in self.record.baselines and (self.path / CORE).exists()
        return load_stepper(self.path / CORE) if held else None

    def snapshots(self) -> dict[int, Path]:
        """Files for `weights.load_stepper`, by training step."""
        paths = {step: self.path / name for step, name in self.record.snapshots.items()}
        return {step: path for step, path in paths.items() if path.exists()}


def load_run(path: str | Path | Run | None = None, model: NetworkClass | str | None = None) -> Run:
    """Open a run.

    Args:
        path: its folder; the latest run by default.
        model: its own network, as a class or FILE.py:CLASS. It is needed for a class that was given in
            Python, and once for a file that this user has never named.
    """
    if isinstance(path, Run):
        return path
    folder = find_run(path)
    record = read_run(folder)
    if record.config is None:
        raise NotFound(f"{folder} was stopped before it had a model.", "Run the same training command again.")
    if model and ":" not in (record.settings.model or ""):
        raise InvalidOption(f"{folder} was not trained with a network of your own.", "Leave out --model.")
    if network := model if callable(model) else network_of(folder, record, model):
        register(network, record.settings.model)
    return Run(folder, record, load_stepper(folder / WEIGHTS))
