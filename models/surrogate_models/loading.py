"""A trained run, opened."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surrogate_fields.dataset import Dataset, open_dataset
from surrogate_fields.errors import BadInput
from surrogate_fields.problem import Problem
from surrogate_fields.checksums import file_checksum

from .networks import NetworkClass, register
from .runs import CORE, SNAPSHOTS, WEIGHTS, RunRecord, find_run, read_run
from .stepper import Stepper
from .weights import load_stepper


@dataclass(frozen=True)
class Run:
    path: Path
    record: RunRecord
    stepper: Stepper  # the best on validation; on the CPU, in evaluation mode

    @property
    def problem(self) -> Problem:
        return self.stepper.problem

    @cached_property
    def checksum(self) -> str:
        return file_checksum(self.path / WEIGHTS)[:16]

    def dataset(self) -> Dataset:
        """The dataset that it was trained on."""
        dataset = open_dataset(os.path.relpath(self.path.resolve() / self.record.dataset))
        if dataset.checksum("train", "valid") != self.record.dataset_checksum:
            raise BadInput(
                f"The training data in {dataset.path} has changed since {self.path} was trained.",
                "Train again with --force.",
            )
        return dataset

    def core(self) -> Stepper | None:
        """The linear core alone; None where the grid and fields were too large to fit one."""
        return load_stepper(self.path / CORE) if (self.path / CORE).exists() else None

    def snapshots(self) -> dict[int, Path]:
        """Files for `weights.load_stepper`, by training step."""
        return {int(path.stem): path for path in sorted((self.path / SNAPSHOTS).glob("*.safetensors"))}


def load_run(path: str | Path | Run | None = None, model: NetworkClass | None = None) -> Run:
    """Open a run; the latest by default. `model` is the class, for a run that was given one in Python."""
    if isinstance(path, Run):
        return path
    if model:
        register(model)
    folder = find_run(path)
    record = read_run(folder)
    if record.blueprint is None:
        raise BadInput(f"{folder} was stopped before it had a model.", "Run the same training command again.")
    return Run(folder, record, load_stepper(folder / WEIGHTS))
