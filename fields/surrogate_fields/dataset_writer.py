"""Making a dataset folder that passes as complete only once it is."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from .dataset import MANIFEST, Dataset, Manifest, read_manifest
from .moments import Moments
from .records import to_plain, write_record
from .simulation import Simulation
from .storage import claim, committed, locked, require_same

BLOCK_VALUES = 2**21


@dataclass
class DatasetWriter:
    """Write each missing `file(split, index)` with `write_simulation`, from any process, then `finish`."""

    folder: Path
    manifest: Manifest

    def file(self, split: str, index: int) -> Path:
        return self.folder / "data" / split / f"{index:06d}.hdf5"

    def finish(self, counts: Mapping[str, int], solver_seconds_per_frame: float | None = None) -> Dataset:
        """Seal the dataset. A split keeps the simulations it had if `counts` asks for fewer."""
        earlier = self.manifest
        counts = {**earlier.counts, **{s: max(n, earlier.counts.get(s, 0)) for s, n in counts.items()}}
        dataset = Dataset(self.folder, replace(earlier, counts=counts))
        checksums = dict(earlier.checksums)
        for split in dataset.splits:
            if counts[split] != earlier.counts.get(split):
                checksums[split] = _checksum(dataset[split])
                if split == "train":
                    _write_statistics(dataset)
        self.manifest = replace(
            dataset.manifest,
            complete=True,
            checksums=checksums,
            solver_seconds_per_frame=solver_seconds_per_frame or earlier.solver_seconds_per_frame,
        )
        write_record(self.folder / MANIFEST, self.manifest)
        return Dataset(self.folder, self.manifest)


@contextmanager
def writing_dataset(folder: Path, manifest: Manifest, force: bool = False) -> Iterator[DatasetWriter]:
    """Begin a dataset, or go on with one of the same problem and source."""
    with locked(folder):
        claim(folder, MANIFEST, ("data", "stats.yaml"), force)
        if (folder / MANIFEST).exists():
            earlier = read_manifest(folder)
            require_same(folder, earlier.source, to_plain(manifest.source))
            require_same(folder, to_plain(earlier.problem), to_plain(manifest.problem))
            manifest = earlier
        else:
            write_record(folder / MANIFEST, manifest)
        yield DatasetWriter(folder, manifest)


def block_starts(simulation: Simulation) -> range:
    """Starts of runs of frames that are small enough to hold in memory."""
    problem = simulation.problem
    frame_values = len(problem.fields) * problem.grid[0] * problem.grid[1]
    return range(0, simulation.frames, max(1, BLOCK_VALUES // frame_values))


def _checksum(simulations: list[Simulation]) -> str:
    digest = hashlib.sha256()
    for simulation in simulations:
        starts = block_starts(simulation)
        for start in starts:
            digest.update(simulation.read(start, start + starts.step).data)
        digest.update(simulation.constants().tobytes() + simulation.parameters().tobytes())
    return digest.hexdigest()


def _write_statistics(dataset: Dataset) -> None:
    problem = dataset.problem
    values, changes = Moments.empty(len(problem.fields)), Moments.empty(len(problem.fields))
    constants = Moments.empty(len(problem.constants))
    for simulation in dataset["train"]:
        starts = block_starts(simulation)
        for start in starts:
            block = simulation.read(start, start + starts.step + 1)
            values.add(block[: starts.step])
            changes.add(np.diff(block, axis=0))
        constants.add(simulation.constants()[None])
    statistics = {}
    for name in ("mean", "std", "rms"):
        both = [*getattr(values, name).tolist(), *getattr(constants, name).tolist()]
        statistics[name] = dict(zip(problem.fields + problem.constants, both, strict=True))
        statistics[f"{name}_delta"] = dict(zip(problem.fields, getattr(changes, name).tolist(), strict=True))
    with committed(dataset.path / "stats.yaml") as draft:
        draft.write_text(yaml.safe_dump(statistics), encoding="utf-8")
