"""Making a dataset folder that passes as complete only once it is."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from .dataset import MANIFEST, Dataset, Manifest, read_manifest
from .moments import Moments
from .records import to_plain, write_record
from .storage import claim, committed, locked, require_same
from .summary import Summary, combined

OWNED = ("stats.yaml", "data")  # removed in this order, so that what a crash leaves does not pass as whole


@dataclass
class DatasetWriter:
    """Write each missing `file(split, index)` with `write_simulation`, from any process, then `finish`."""

    folder: Path
    manifest: Manifest

    def file(self, split: str, index: int) -> Path:
        return self.folder / "data" / split / f"{index:06d}.hdf5"

    def finish(
        self,
        counts: Mapping[str, int],
        solver_seconds_per_frame: float | None = None,
        known: Mapping[Path, Summary] | None = None,
    ) -> Dataset:
        """Seal the dataset. A split keeps the simulations it had if `counts` asks for fewer.

        Files whose summaries are `known` are not read again.
        """
        earlier = self.manifest
        counts = {**earlier.counts, **{s: max(n, earlier.counts.get(s, 0)) for s, n in counts.items()}}
        dataset = Dataset(self.folder, replace(earlier, counts=counts))
        checksums = dict(earlier.checksums)
        for split in dataset.splits:
            if counts[split] != earlier.counts.get(split):
                summaries = [(known or {}).get(one.path) or Summary.of(one) for one in dataset[split]]
                checksums[split] = combined(summary.checksum for summary in summaries)
                if split == "train":
                    _write_statistics(dataset, summaries)
        self.manifest = replace(
            dataset.manifest,
            complete=True,
            checksums=checksums,
            solver_seconds_per_frame=solver_seconds_per_frame or earlier.solver_seconds_per_frame,
        )
        write_record(self.folder / MANIFEST, self.manifest)
        return Dataset(self.folder, self.manifest)

    def discard(self) -> None:
        """Remove a dataset that was never finished."""
        if not self.manifest.complete:
            claim(self.folder, MANIFEST, OWNED, force=True)


@contextmanager
def writing_dataset(folder: Path, manifest: Manifest, force: bool = False) -> Iterator[DatasetWriter]:
    """Begin a dataset, or go on with one of the same problem and source."""
    with locked(folder):
        claim(folder, MANIFEST, OWNED, force)
        if (folder / MANIFEST).exists():
            earlier = read_manifest(folder)
            require_same(folder, earlier.source, to_plain(manifest.source))
            require_same(folder, to_plain(earlier.problem), to_plain(manifest.problem))
            manifest = earlier
        else:
            write_record(folder / MANIFEST, manifest)
        yield DatasetWriter(folder, manifest)


def _write_statistics(dataset: Dataset, summaries: list[Summary]) -> None:
    problem = dataset.problem
    values, changes = Moments.empty(len(problem.fields)), Moments.empty(len(problem.fields))
    constants = Moments.empty(len(problem.constants))
    for summary in summaries:
        values.merge(summary.values)
        changes.merge(summary.changes)
        constants.merge(summary.constants)
    statistics = {}
    for name in ("mean", "std", "rms"):
        both = [*getattr(values, name).tolist(), *getattr(constants, name).tolist()]
        statistics[name] = dict(zip(problem.fields + problem.constants, both, strict=True))
        statistics[f"{name}_delta"] = dict(zip(problem.fields, getattr(changes, name).tolist(), strict=True))
    with committed(dataset.path / "stats.yaml") as draft:
        draft.write_text(yaml.safe_dump(statistics), encoding="utf-8")
