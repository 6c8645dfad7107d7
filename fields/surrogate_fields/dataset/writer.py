"""Making a dataset folder that passes as complete only once it is."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import yaml
from surrogate_common.artifacts import Artifact, Listing, Work
from surrogate_common.checksums import combined
from surrogate_common.errors import BadInput
from surrogate_common.records import to_plain, write_record
from surrogate_common.storage import committed

from ..moments import Moments
from .folder import MANIFEST, Dataset, Manifest, read_manifest, simulation_name
from .simulation import reading_hdf5
from .summary import Summary

STATISTICS = "stats.yaml"

Check: TypeAlias = Callable[[Dataset], object]


def made_from(manifest: Manifest) -> dict[str, Any]:
    """What decides a dataset's values. A user's system file may move; its checksum says if it changed."""
    source = {key: value for key, value in to_plain(manifest.source).items() if key != "file"}
    return source | {"problem": to_plain(manifest.problem.physics) | {"name": manifest.problem.name}}


def _counted(counts: Mapping[str, int]) -> list[str]:
    return [simulation_name(split, index) for split, count in counts.items() for index in range(count)]


class DatasetArtifact(Artifact):
    """A dataset under the artifact rule."""

    grows_in_place = is_record = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / MANIFEST)

    def recognise(self) -> Listing | None:
        if not self.path.is_file():
            return None
        manifest = read_manifest(self.folder)
        names = [MANIFEST, *[STATISTICS] * bool(manifest.counts.get("train")), *_counted(manifest.counts)]
        # Those of an unfinished dataset, or of an unfinished extension, are not yet counted.
        others = {
            path.relative_to(self.folder).as_posix()
            for path in self.folder.glob(f"data/*/{'[0-9]' * 6}.hdf5")
        }
        names += [
            name for name in sorted(others - set(names)) if self._is_simulation(name, manifest.problem.name)
        ]
        return Listing(made_from(manifest), dict.fromkeys(names), manifest.complete)

    def _is_simulation(self, name: str, problem: str) -> bool:
        with suppress(BadInput, ValueError), reading_hdf5(self.folder / name) as file:
            return bool(json.loads(file.attrs["surrogate_problem"])["name"] == problem)
        return False

    def owns(self, listing: Listing | None, name: str) -> bool:
        if not (listing and super().owns(listing, name)):
            return False
        # A name that was listed and then left unwritten by a kill may since have been taken.
        return (
            name not in listing.planned
            or name in (MANIFEST, STATISTICS)
            or self._is_simulation(name, listing.made_from["problem"]["name"])
        )

    def damage(self, folder: Path) -> str | None:
        """A missing simulation is no damage, since it is made again in its place."""
        try:
            dataset = Dataset(folder, read_manifest(folder))
            for split in dataset.splits:
                whole = all(
                    (folder / name).exists() for name in _counted({split: dataset.manifest.counts[split]})
                )
                if whole and dataset.split_checksum(split) != dataset.manifest.checksums[split]:
                    return f"the values in '{split}' were edited"
        except (BadInput, FileNotFoundError) as error:
            return _why_unreadable(error)
        return None

    def has_progress(self, folder: Path, listing: Listing) -> bool:
        return any((folder / name).exists() for name in listing.files if name != MANIFEST)


def _why_unreadable(error: Exception) -> str:
    return error.cause.rstrip(".") if isinstance(error, BadInput) else f"{MANIFEST} is missing"


@dataclass
class DatasetWriter:
    """Write each missing `file(split, index)` with `write_simulation`, from any process, then `finish`."""

    work: Work
    manifest: Manifest

    @property
    def folder(self) -> Path:
        """Where the files are written, which is hidden while an earlier dataset still stands."""
        return self.work.folder

    def file(self, split: str, index: int) -> Path:
        """Where to write one simulation."""
        return self.work.path(simulation_name(split, index))

    def files(self, counts: Mapping[str, int]) -> dict[tuple[str, int], Path]:
        """Many at once, refusing now if a file that is not ours has one of their names."""
        self.work.artifact.require_free(_counted(counts))
        places = [(split, index) for split, count in counts.items() for index in range(count)]
        return dict(zip(places, self.work.paths(_counted(counts)), strict=True))

    def finish(
        self,
        counts: Mapping[str, int],
        solver_seconds_per_frame: float | None = None,
        known: Mapping[Path, Summary] | None = None,
        check: Check | None = None,
    ) -> Dataset:
        """Seal the dataset with these counts. Files whose summaries are `known` are not read again.

        `check` may refuse the dataset, before it takes the place of an earlier one.
        """
        earlier = self.manifest
        dataset = Dataset(self.folder, replace(earlier, counts=dict(counts)))
        if check:
            check(dataset)
        checksums, seen = {}, dict[Path, str]()
        for split in dataset.splits:
            if counts[split] == earlier.counts.get(split):
                checksums[split] = earlier.checksums[split]
                continue
            summaries = {one.path: (known or {}).get(one.path) or Summary.of(one) for one in dataset[split]}
            checksums[split] = combined(summary.checksum for summary in summaries.values())
            seen |= {
                self.work.artifact.folder / p.relative_to(self.folder): s.checksum
                for p, s in summaries.items()
            }
            if split == "train":
                _write_statistics(self.work.path(STATISTICS), dataset, list(summaries.values()))
        self.manifest = replace(
            dataset.manifest,
            complete=True,
            checksums=checksums,
            solver_seconds_per_frame=solver_seconds_per_frame or earlier.solver_seconds_per_frame,
        )
        write_record(self.work.path(), self.manifest)
        self.work.finish()
        finished = Dataset(self.work.artifact.folder, self.manifest)
        for split in finished.splits:  # so that the next command need not read the values again
            finished.split_checksum(split, seen)
        return finished


@contextmanager
def writing_dataset(folder: Path, manifest: Manifest, force: bool = False) -> Iterator[DatasetWriter]:
    """Begin a dataset, or go on with one of the same problem and source."""
    artifact = DatasetArtifact(folder)
    with artifact.locked(), artifact.writing(made_from(manifest), [STATISTICS], force) as work:
        if work.path().exists():
            manifest = read_manifest(work.folder)
        else:
            write_record(work.path(), manifest)
        yield DatasetWriter(work, manifest)


def _write_statistics(path: Path, dataset: Dataset, summaries: list[Summary]) -> None:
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
    with committed(path) as draft:
        draft.write_text(yaml.safe_dump(statistics), encoding="utf-8")
