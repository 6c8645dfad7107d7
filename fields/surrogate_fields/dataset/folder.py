"""A dataset: a folder in The Well's layout, with our manifest beside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from surrogate_common.artifacts import Artifact
from surrogate_common.checksums import bulk_checksums, cached_checksums, combined
from surrogate_common.errors import NotFound, unknown_name
from surrogate_common.records import read_record

from ..problem import Problem
from .simulation import Simulation, reading_hdf5
from .summary import values_checksum

FORMAT_VERSION = 1
MANIFEST = "surrogate.json"
OOD_PREFIX = "ood-"
IN_PLACE = "in place"  # the source of a folder that has no manifest


@dataclass(frozen=True)
class Manifest:
    """What a dataset holds and how it was made; docs/formats.md describes its keys."""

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
    """An open dataset. `dataset[split]` gives the simulations of "train", "valid", "test" or "ood-NAME"."""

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
        """Identifies the values that these splits hold now; all of them by default."""
        return combined(map(self.split_checksum, splits or self.splits))[:16]

    def had_checksum(self, checksum: str, *splits: str) -> bool:
        """Whether a checksum from some record stands for these splits as they are now."""
        recorded = combined(self.manifest.checksums.get(split, "") for split in splits)[:16]
        return (self.in_place and checksum == recorded) or checksum == self.checksum(*splits)

    def split_checksum(self, split: str, known: Mapping[Path, str] | None = None) -> str:
        """From the files and not the manifest, which would miss an edit. `known` ones are not read."""

        def of_values(path: Path) -> str:
            return (known or {}).get(path) or "".join(
                map(values_checksum, simulations_in(path, self.problem))
            )

        files = self.files(split)
        return combined(
            bulk_checksums(files) if self.in_place else cached_checksums(files, "values", of_values)
        )

    @property
    def in_place(self) -> bool:
        """Whether it is a folder in The Well's layout that has no manifest."""
        return IN_PLACE in self.manifest.source

    def files(self, split: str) -> list[Path]:
        """Those that the manifest counts. Any other file beside them is not part of the dataset."""
        if split not in self.splits:
            raise unknown_name(f"split in {self.path}", split, self.splits)
        if self.in_place:
            return split_files(self.path, split)
        expected = [self.path / simulation_name(split, index) for index in range(self.manifest.counts[split])]
        if (present := sum(path.is_file() for path in expected)) < len(expected):
            raise NotFound(
                f"{self.path} should have {len(expected)} files in '{split}', and has {present}.",
                "Run the command that made it again.",
            )
        return expected

    def __getitem__(self, split: str) -> list[Simulation]:
        if split not in self._opened:
            files = self.files(split)
            self._opened[split] = [
                one for f in files for one in simulations_in(f, self.problem, self.in_place)
            ]
        return self._opened[split]

    @cached_property
    def _opened(self) -> dict[str, list[Simulation]]:
        return {}


def simulation_name(split: str, index: int) -> str:
    """A simulation's file, relative to the dataset's folder."""
    return f"data/{split}/{index:06d}.hdf5"


def split_files(folder: Path, split: str) -> list[Path]:
    """The HDF5 files in a split's folder, whoever wrote them."""
    entries = (folder / "data" / split).glob("[!.]*")
    return sorted(path for path in entries if path.suffix in (".hdf5", ".h5"))


def simulations_in(path: Path, problem: Problem, unchecked: bool = False) -> list[Simulation]:
    """Each trajectory in one file; `unchecked` is as in `Simulation`."""
    with reading_hdf5(path) as file:
        rows, frames = int(file.attrs["n_trajectories"]), file["dimensions/time"].shape[-1]
    return [Simulation(problem, path, row, frames, unchecked) for row in range(rows)]


def read_manifest(folder: Path) -> Manifest:
    """Of the dataset in `folder`, finished or not."""
    return read_record(folder / MANIFEST, Manifest, FORMAT_VERSION)


def is_dataset(path: str | Path) -> bool:
    """Whether this is a folder of ours, or one in The Well's layout that can be trained on in place."""
    folder = Path(path)
    Artifact(folder / MANIFEST).settle()
    if (folder / MANIFEST).is_file():
        return True
    if not all(split_files(folder, split) for split in ("train", "valid", "test")):
        return False
    with reading_hdf5(split_files(folder, "train")[0]) as file:
        # Without its statistics, one of ours was never finished.
        return "t0_fields" in file and (
            "surrogate_problem" not in file.attrs or (folder / "stats.yaml").exists()
        )
