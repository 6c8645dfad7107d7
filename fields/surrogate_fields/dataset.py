"""A dataset: a folder in The Well's layout, with our manifest beside it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .errors import BadInput, unknown_name
from .problem import Problem
from .records import read_record
from .simulation import Simulation, reading_hdf5

FORMAT_VERSION = 1
MANIFEST = "surrogate.json"
OOD_PREFIX = "ood-"
IN_PLACE = "in place"  # the source of a folder that has no manifest


@dataclass(frozen=True)
class Manifest:
    problem: Problem
    source: dict[str, Any]  # the system with its settings and seed, or the imported files with their reading
    versions: dict[str, str]
    complete: bool = False
    counts: dict[str, int] = field(default_factory=dict)  # files in each split
    checksums: dict[str, str] = field(default_factory=dict)  # of each split's values
    solver_seconds_per_frame: float | None = None
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Dataset:
    path: Path
    manifest: Manifest

    @property
    def problem(self) -> Problem:
        return self.manifest.problem

    @property
    def splits(self) -> list[str]:
        return [split for split, count in self.manifest.counts.items() if count]

    @property
    def scored_splits(self) -> list[str]:
        """The splits that nothing was chosen on."""
        return [split for split in self.splits if split == "test" or split.startswith(OOD_PREFIX)]

    def checksum(self, *splits: str) -> str:
        """Identifies the values in these splits; in all of them by default."""
        parts = [self.manifest.checksums[split] for split in splits or self.splits]
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]

    def __getitem__(self, split: str) -> list[Simulation]:
        if split not in self.splits:
            raise unknown_name(f"split in {self.path}", split, self.splits)
        if split not in self._opened:
            self._opened[split] = self._open(split)
        return self._opened[split]

    @cached_property
    def _opened(self) -> dict[str, list[Simulation]]:
        return {}

    def _open(self, split: str) -> list[Simulation]:
        files, expected = split_files(self.path, split), self.manifest.counts[split]
        if len(files) < expected:
            raise BadInput(
                f"{self.path} should have {expected} files in '{split}', and has {len(files)}.",
                "Run the command that made it again.",
            )
        unchecked = IN_PLACE in self.manifest.source
        return [one for path in files[:expected] for one in simulations_in(path, self.problem, unchecked)]


def split_files(folder: Path, split: str) -> list[Path]:
    entries = (folder / "data" / split).glob("[!.]*")
    return sorted(path for path in entries if path.suffix in (".hdf5", ".h5"))


def simulations_in(path: Path, problem: Problem, unchecked: bool = False) -> list[Simulation]:
    with reading_hdf5(path) as file:
        rows, frames = int(file.attrs["n_trajectories"]), file["dimensions/time"].shape[-1]
    return [Simulation(problem, path, row, frames, unchecked) for row in range(rows)]


def read_manifest(folder: Path) -> Manifest:
    return read_record(folder / MANIFEST, Manifest, FORMAT_VERSION)


def is_dataset(path: str | Path) -> bool:
    """Whether this is a folder of ours, or one in The Well's layout that can be trained on in place."""
    folder = Path(path)
    if (folder / MANIFEST).is_file():
        return True
    if not all(split_files(folder, split) for split in ("train", "valid", "test")):
        return False
    with reading_hdf5(split_files(folder, "train")[0]) as file:
        # Without its statistics, one of ours is what an interrupted --force left.
        return "t0_fields" in file and (
            "surrogate_problem" not in file.attrs or (folder / "stats.yaml").exists()
        )


def open_dataset(path: str | Path | Dataset) -> Dataset:
    if isinstance(path, Dataset):
        return path
    folder = Path(path)
    if not is_dataset(folder):
        raise BadInput(
            f"{folder} is not a dataset." if folder.exists() else f"{folder} does not exist.",
            "Make one with `surrogate generate` or `surrogate import`.",
        )
    if not (folder / MANIFEST).is_file():
        from .importing.in_place import describe_in_place  # which builds on this module

        return Dataset(folder, describe_in_place(folder))
    manifest = read_manifest(folder)
    if not manifest.complete:
        raise BadInput(f"The dataset {folder} is unfinished.", "Run the command that began it again.")
    return Dataset(folder, manifest)
