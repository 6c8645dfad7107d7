"""A study's data: datasets that exist, and systems that it generates."""

from dataclasses import dataclass, replace
from pathlib import Path

import surrogate_solvers
from surrogate_common.errors import InvalidOption, unknown_name
from surrogate_common.events import Reporter
from surrogate_common.parallel import JobSettings
from surrogate_common.storage import default_folder
from surrogate_fields.dataset.folder import MANIFEST, OOD_PREFIX, Dataset, read_manifest
from surrogate_fields.errors import InvalidData
from surrogate_fields.opening import open_dataset
from surrogate_fields.problem import Problem
from surrogate_solvers import SYSTEMS, GenerateSettings, estimate, is_system
from surrogate_solvers.plan import DatasetPlan

from ..stages import redo_if_stale
from .design import Design


@dataclass(frozen=True)
class StudyData:
    """One dataset of a study, which may be yet to be generated."""

    label: str
    path: Path
    problem: Problem
    counts: dict[str, int]  # simulations in each split
    frames: int  # of the first training simulation
    splits: list[str]  # that are scored
    system: str | None  # the paper's system that it simulates
    to_generate: tuple[str, GenerateSettings] | None = None

    def open(self, force: bool, report: Reporter) -> Dataset:
        """The dataset, generated first if need be."""
        if self.to_generate is None:
            return open_dataset(self.path)
        system, settings = self.to_generate
        return redo_if_stale(force, surrogate_solvers.generate, system, self.path, settings, report=report)

    @property
    def solver_seconds(self) -> float:
        """Roughly what generating it will take of one core."""
        done = (self.path / MANIFEST).exists() and read_manifest(self.path).complete
        return 0.0 if done or not self.to_generate else estimate(*self.to_generate).core_seconds or 0.0


def sources_of(design: Design, jobs: JobSettings, folder: Path) -> list[StudyData]:
    """The design's data, each once. Systems are generated under `folder`."""
    generating = replace(
        GenerateSettings(**design.generate), workers=jobs.workers, cluster=jobs.cluster, sbatch=jobs.sbatch
    )
    found = [
        _planned(name, generating, folder) if is_system(name) else _existing(name) for name in design.data
    ]
    by_path: dict[Path, StudyData] = {}
    for source in found:
        if by_path.setdefault(source.path.resolve(), source).problem != source.problem:
            raise InvalidOption(f"Two systems are called {source.label}.", "Rename one of them.")
    labels = [source.label for source in by_path.values()]
    return [
        replace(
            source,
            label=source.label if labels.count(source.label) == 1 else str(source.path),
            splits=_scored(source, design.splits),
        )
        for source in by_path.values()
    ]


def _planned(name: str, settings: GenerateSettings, folder: Path) -> StudyData:
    plan = DatasetPlan.of(name, settings)
    label = plan.system.name
    path, system = folder / "datasets" / default_folder(label).name, None if plan.file else label
    held = read_manifest(path).counts if (path / MANIFEST).exists() else {}  # generating never removes any
    counts = {split: max(count, held.get(split, 0)) for split, count in plan.counts.items()}
    return StudyData(label, path, plan.problem, counts, settings.frames, [], system, (name, settings))


def _existing(name: str) -> StudyData:
    if not Path(name).exists():
        raise unknown_name("dataset or system", name, SYSTEMS)
    dataset = open_dataset(name)
    counts = {split: len(dataset[split]) for split in dataset.splits}
    origin = dataset.manifest.source
    system = None if "file" in origin else origin.get("system")
    return StudyData(
        dataset.problem.name, dataset.path, dataset.problem, counts, dataset["train"][0].frames, [], system
    )


def _scored(source: StudyData, wanted: list[str] | None) -> list[str]:
    present = [split for split, count in source.counts.items() if count]
    scored = [split for split in present if split == "test" or split.startswith(OOD_PREFIX)]
    for split in wanted or ():
        if split not in scored:
            raise unknown_name(f"test or OOD split in {source.label}", split, scored)
    if not scored or not {"train", "valid"} <= set(present):
        raise InvalidData(f"{source.label} lacks training, validation or test simulations.", "Add some.")
    return list(dict.fromkeys(wanted or scored))
