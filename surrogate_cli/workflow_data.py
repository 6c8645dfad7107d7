"""The workflow's first stage: a dataset from a system, from files, or as it is."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import surrogate_fields
import surrogate_solvers
from surrogate_fields.dataset import MANIFEST, Dataset, is_dataset, open_dataset
from surrogate_fields.errors import BadInput
from surrogate_fields.events import Reporter
from surrogate_fields.importing.settings import ImportSettings
from surrogate_fields.options import options_of, require_at_least
from surrogate_fields.records import write_record
from surrogate_fields.storage import WORK_FOLDER, default_folder, locked, require_same
from surrogate_models.runs import RECORD
from surrogate_solvers import GenerateSettings, is_system
from surrogate_solvers.plan import Plan

from .early_checks import require_source
from .workflow_stages import DATASET, RUN, redo_if_different

T = TypeVar("T")

TRAINING_SIMULATIONS = 20


class DataStage(Protocol):
    def __call__(self, out: Path, *, force: bool, report: Reporter) -> Dataset: ...


@dataclass(frozen=True)
class Source:
    description: str  # completes "does not apply to ..."
    settings: tuple[type, ...]  # whose options apply to it
    folder: Path  # where its results go by default
    make: DataStage


def settings_from(kind: type[T], options: Mapping[str, Any]) -> T:
    return kind(**{f.name: options[f.name] for f in options_of(kind).values() if f.name in options})


def find_source(names: Sequence[str], options: Mapping[str, Any]) -> Source:
    require_source(names, ())
    first = names[0]
    if alone := [name for name in names if len(names) > 1 and (is_system(name) or _is_ours(Path(name)))]:
        raise BadInput(f"{alone[0]} cannot be combined with other sources.", "Run one system or dataset.")
    if is_system(first):
        settings = settings_from(GenerateSettings, options)
        require_at_least(settings, train=1, valid=1, test=1)
        folder = default_folder(Plan.of(first, settings).system.name)
        return Source("a system", (GenerateSettings,), folder, partial(_generate, first, settings))
    path, reading = Path(first).expanduser(), settings_from(ImportSettings, options)
    # A folder in The Well's layout is trained on in place, unless options ask for another reading of it.
    if len(names) == 1 and is_dataset(path) and (_is_ours(path) or reading == ImportSettings()):
        dataset = open_dataset(path)
        at_home = path.name == DATASET and path.absolute().parent.parent == WORK_FOLDER.absolute()
        folder = (
            WORK_FOLDER / path.absolute().parent.name if at_home else default_folder(dataset.problem.name)
        )
        return Source("a dataset that is already made", (), folder, partial(link, dataset))
    if (path / RUN / RECORD).exists() or (path / RECORD).exists():
        raise BadInput(
            f"{path} holds results, not data.", "Name its dataset, or make it again with --repeat."
        )
    from surrogate_fields.importing.finding import default_name

    make = partial(_import, names, reading)
    return Source("files", (ImportSettings,), default_folder(default_name(names)), make)


def _is_ours(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def link(dataset: Dataset, out: Path, *, force: bool, report: Reporter) -> Dataset:
    """Leave a dataset where it is, with a link to it at `out`."""
    if out.resolve() != dataset.path.resolve():
        drop_link(out, force)
        if out.exists():
            raise BadInput(f"{out} holds another dataset than {dataset.path}.", "Choose another --out.")
        with suppress(OSError):  # some file systems have no links, and the run records the path anyway
            out.symlink_to(os.path.relpath(dataset.path.resolve(), out.parent.resolve()), True)
    return dataset


def drop_link(out: Path, force: bool) -> None:
    """Nothing is ever written through a link: the dataset behind it belongs to another result."""
    if out.is_symlink():
        if not force:
            raise BadInput(
                f"{out} is a link to {out.resolve()}.",
                "Choose another --out, or add --force to replace the link; its target is left as it is.",
            )
        out.unlink()


def _import(
    files: Sequence[str], settings: ImportSettings, out: Path, *, force: bool, report: Reporter
) -> Dataset:
    drop_link(out, force)
    return redo_if_different(force, surrogate_fields.import_files, files, out, settings, report=report)


def _generate(
    system: str, settings: GenerateSettings, out: Path, *, force: bool, report: Reporter
) -> Dataset:
    drop_link(out, force)
    asked = replace(settings, train=settings.train or TRAINING_SIMULATIONS)
    dataset = redo_if_different(force, surrogate_solvers.generate, system, out, asked, report=report)
    # `generate` keeps simulations beyond those asked for, which here would leave a lower count unheeded.
    held, wanted = dataset.manifest.counts, Plan.of(system, asked).counts
    wanted["train"] = settings.train or held["train"]
    if force and held != wanted:
        with locked(out):
            write_record(out / MANIFEST, replace(dataset.manifest, complete=False, counts={}, checksums={}))
        return surrogate_solvers.generate(system, out, asked, train=wanted["train"])
    require_same(out, held, wanted)
    return dataset
