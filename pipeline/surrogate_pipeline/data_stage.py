"""The workflow's first stage: a dataset from a system, from files, or as it is."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import surrogate_fields
import surrogate_solvers
from surrogate_common.artifacts import Artifact, Listing, changes
from surrogate_common.errors import InvalidOption, Stale, unknown_name
from surrogate_common.events import Reporter
from surrogate_common.options import options_of, require_at_least
from surrogate_common.storage import WORK_FOLDER, default_folder
from surrogate_fields.dataset.folder import MANIFEST, Dataset, is_dataset
from surrogate_fields.dataset.writer import Check, writing_dataset
from surrogate_fields.importing.settings import ImportSettings
from surrogate_fields.opening import open_dataset
from surrogate_models.runs.record import RECORD, read_run
from surrogate_models.settings import TrainSettings
from surrogate_solvers import GenerateSettings, is_system
from surrogate_solvers.plan import DatasetPlan

from .stages import DATASET, RUN, redo_if_stale

T = TypeVar("T")

TRAINING_SIMULATIONS = 20
_TARGET = "the link's target"
_FLAGS = {
    field.name: flag
    for settings in (GenerateSettings, ImportSettings, TrainSettings)
    for flag, field in options_of(settings).items()
}


@dataclass(frozen=True)
class DataSource:
    """What `run` was asked to learn.

    Attributes:
        folder: where its results go by default.
        make: gives its dataset, as `make(out, force=, report=, check=)`.
    """

    folder: Path
    make: Callable[..., Dataset]


def settings_from(kind: type[T], options: Mapping[str, Any]) -> T:
    """A settings dataclass, from those of the options that are its fields."""
    return kind(**{name: options[name] for name in _names(kind) if name in options})


def _names(*kinds: type) -> list[str]:
    return [field.name for kind in kinds for field in options_of(kind).values()]


def refuse_others(options: Mapping[str, Any], applicable: Sequence[str], what: str) -> None:
    """Refuse the options that are not `applicable`. `what` completes "does not apply to ..."."""
    for name in options.keys() - _FLAGS:
        raise unknown_name("option", name, _FLAGS)
    if flags := [_FLAGS[name] for name in options if name not in applicable]:
        verb, pronoun = ("does", "it") if len(flags) == 1 else ("do", "them")
        raise InvalidOption(f"{', '.join(flags)} {verb} not apply to {what}.", f"Leave {pronoun} out.")


def find_source(names: Sequence[str], options: Mapping[str, Any]) -> DataSource:
    """Tell a system, a dataset and files to import apart, and refuse the options that do not apply."""
    first = names[0]
    if alone := [name for name in names if len(names) > 1 and (is_system(name) or _is_ours(Path(name)))]:
        raise InvalidOption(
            f"{alone[0]} cannot be combined with other sources.", "Run one system or dataset."
        )
    if is_system(first):
        refuse_others(options, _names(GenerateSettings, TrainSettings), "a system")
        settings = settings_from(GenerateSettings, options)
        require_at_least(settings, train=1, valid=1, test=1)
        name = DatasetPlan.of(first, settings).system.name
        return DataSource(default_folder(name), partial(_generate, first, settings))
    path, reading = Path(first).expanduser(), settings_from(ImportSettings, options)
    # A folder in The Well's layout is trained on in place, unless options ask for another reading of it.
    if len(names) == 1 and is_dataset(path) and (_is_ours(path) or reading == ImportSettings()):
        refuse_others(options, _names(TrainSettings), "a dataset that is already made")
        dataset, home = open_dataset(path), path.absolute().parent
        at_home = path.name == DATASET and home.parent == WORK_FOLDER.absolute()
        folder = WORK_FOLDER / home.name if at_home else default_folder(dataset.problem.name)
        return DataSource(folder, partial(link, dataset))
    if (path / RUN / RECORD).exists() or (path / RECORD).exists():
        raise InvalidOption(
            f"{path} holds results, not data.", "Name its dataset, or make it again with --repeat."
        )
    refuse_others(options, _names(ImportSettings, TrainSettings), "files")
    from surrogate_fields.importing.finding import default_name

    stage = partial(surrogate_fields.import_files, names, settings=reading)
    return DataSource(default_folder(default_name(names)), partial(make_dataset, stage))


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
        return Listing({_TARGET: str(self.path.readlink())}, {self.path.name: None}, True) if ours else None


def link(dataset: Dataset, out: Path, *, force: bool, report: Reporter, check: Check | None) -> Dataset:
    """Leave a dataset where it is, with a link to it at `out`."""
    if out.resolve() != dataset.path.resolve():
        if out.exists() and not out.is_symlink():
            raise InvalidOption(f"{out} holds another dataset than {dataset.path}.", "Choose another --out.")
        if check:
            check(dataset)
        artifact, target = _Link(out), Path(os.path.relpath(dataset.path.resolve(), out.parent.resolve()))
        with artifact.locked(), artifact.writing({_TARGET: str(target)}, force=force) as work:
            with suppress(OSError):  # some file systems have no links, and the run records the path anyway
                work.path().symlink_to(target, True)
            work.finish()
    return dataset


def make_dataset(stage: Callable[..., Dataset], out: Path, *, force: bool, **keywords: Any) -> Dataset:
    """Run `stage(out, **keywords)`, but never through a link, whose target belongs to another result."""
    if target := out.is_symlink() and out.readlink():
        _Link(out).require_free()
        if not force:
            raise Stale(
                f"{out} is a link to {out.resolve()}.",
                "Choose another --out, or add --force to replace the link; its target is left as it is.",
            )
        out.unlink()
    try:
        return redo_if_stale(force, stage, out, **keywords)
    finally:
        if target and not out.exists():  # the new input was refused
            out.symlink_to(target, True)


def _generate(system: str, settings: GenerateSettings, out: Path, *, force: bool, **keywords: Any) -> Dataset:
    asked = replace(settings, train=settings.train or TRAINING_SIMULATIONS)
    stage = partial(surrogate_solvers.generate, system, settings=asked)
    dataset = make_dataset(stage, out, force=force, **keywords)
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
        return writer.finish(wanted, check=keywords["check"])
