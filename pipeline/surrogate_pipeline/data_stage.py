"""The workflow's first stage: a dataset from a system, from files, or as it is."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import surrogate_fields
import surrogate_solvers
from surrogate_common.artifacts import Artifact, Listing, changes
from surrogate_common.errors import BadInput, Stale
from surrogate_common.events import Reporter
from surrogate_common.options import options_of, require_at_least
from surrogate_common.storage import WORK_FOLDER, default_folder
from surrogate_fields.dataset.folder import MANIFEST, Dataset, is_dataset
from surrogate_fields.dataset.writer import Check, writing_dataset
from surrogate_fields.importing.settings import ImportSettings
from surrogate_fields.opening import open_dataset
from surrogate_models.runs.record import RECORD, read_run
from surrogate_solvers import GenerateSettings, is_system
from surrogate_solvers.plan import DatasetPlan

from .early_checks import require_source
from .stages import DATASET, RUN, redo_if_stale

T = TypeVar("T")

TRAINING_SIMULATIONS = 20


class DataStage(Protocol):
    def __call__(self, out: Path, *, force: bool, report: Reporter, check: Check | None) -> Dataset: ...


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
        folder = default_folder(DatasetPlan.of(first, settings).system.name)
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


class _Link(Artifact):
    """DIR/dataset as a link to a dataset that is elsewhere."""

    def recognise(self) -> Listing | None:
        run = self.folder / RUN
        if not (self.path.is_symlink() and (run / RECORD).is_file()):
            return None
        target = (run / read_run(run).dataset).resolve()
        ours = self.path.readlink() == Path(os.path.relpath(target, self.folder.resolve()))
        return Listing(_linked(self.path.readlink()), {self.path.name: None}, True) if ours else None


def _linked(target: Path) -> dict[str, str]:
    return {"the link's target": str(target)}


def link(
    dataset: Dataset, out: Path, *, force: bool, report: Reporter, check: Check | None = None
) -> Dataset:
    """Leave a dataset where it is, with a link to it at `out`."""
    if out.resolve() != dataset.path.resolve():
        if out.exists() and not out.is_symlink():
            raise BadInput(f"{out} holds another dataset than {dataset.path}.", "Choose another --out.")
        if check:
            check(dataset)
        artifact, target = _Link(out), Path(os.path.relpath(dataset.path.resolve(), out.parent.resolve()))
        with artifact.locked(), artifact.writing(_linked(target), force=force) as work:
            with suppress(OSError):  # some file systems have no links, and the run records the path anyway
                work.path().symlink_to(target, True)
            work.finish()
    return dataset


@contextmanager
def in_place_of_link(out: Path, force: bool) -> Iterator[None]:
    """Nothing is ever written through a link: the dataset behind it belongs to another result."""
    if not out.is_symlink():
        yield
        return
    _Link(out).require_free()
    if not force:
        raise Stale(
            f"{out} is a link to {out.resolve()}.",
            "Choose another --out, or add --force to replace the link; its target is left as it is.",
        )
    target = out.readlink()
    out.unlink()
    try:
        yield
    finally:
        if not out.exists():  # the new input was refused
            out.symlink_to(target, True)


def _import(
    files: Sequence[str],
    settings: ImportSettings,
    out: Path,
    *,
    force: bool,
    report: Reporter,
    check: Check | None,
) -> Dataset:
    with in_place_of_link(out, force):
        return redo_if_stale(
            force, surrogate_fields.import_files, files, out, settings, report=report, check=check
        )


def _generate(
    system: str, settings: GenerateSettings, out: Path, *, force: bool, report: Reporter, check: Check | None
) -> Dataset:
    asked = replace(settings, train=settings.train or TRAINING_SIMULATIONS)
    with in_place_of_link(out, force):
        dataset = redo_if_stale(
            force, surrogate_solvers.generate, system, out, asked, report=report, check=check
        )
    # `generate` keeps simulations beyond those asked for, which here would leave a lower count unheeded.
    held, wanted = dataset.manifest.counts, DatasetPlan.of(system, asked).counts
    wanted["train"] = settings.train or held["train"]
    if held == wanted:
        return dataset
    if not force:
        raise Stale(
            f"{out} holds a result made differently ({'; '.join(changes(held, wanted))}).",
            "Choose another --out, or add --force to use fewer; the others stay on disk.",
        )
    with writing_dataset(out, dataset.manifest) as writer:
        return writer.finish(wanted, check=check)
