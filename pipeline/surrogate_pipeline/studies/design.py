"""A study's file and options, as the list of variants to train."""

import itertools
import math
import os
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_origin, get_type_hints

import msgspec
from surrogate_common.errors import InvalidOption, NotFound, Unreadable, Unsupported, unknown_name
from surrogate_common.options import options_of
from surrogate_models.settings import DEFAULT_MODEL, TrainSettings
from surrogate_solvers import GenerateSettings, is_system

from .settings import StudySettings

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
MOST_RUNS = 10_000
_OTHER_BUDGET = {"steps": "minutes", "minutes": "steps"}


@dataclass(frozen=True)
class Variant:
    """The training settings of one point of a study."""

    settings: TrainSettings
    grid: dict[str, Any]  # its place on each crossed axis that has several values
    varied: str | None = None  # the one setting in which it leaves the grid


@dataclass(frozen=True)
class Design:
    """A study's TOML file."""

    data: list[str] = field(default_factory=list)
    splits: list[str] | None = None  # every test and OOD split, if left out
    generate: dict[str, Any] = field(default_factory=dict)  # for data that is a system
    train: dict[str, Any] = field(default_factory=dict)  # the same in every run
    grid: dict[str, Any] = field(default_factory=dict)  # lists, taken in every combination
    vary: dict[str, Any] = field(default_factory=dict)  # lists, taken one at a time from each combination

    def variants(self) -> list[Variant]:
        """Every point of the grid, each followed by those that vary one setting from it."""
        runs = (
            math.prod(map(len, self.grid.values())) * (1 + sum(map(len, self.vary.values()))) * len(self.data)
        )
        if runs > MOST_RUNS:
            raise Unsupported(
                f"This study has {runs:,} runs, and the limit is {MOST_RUNS:,}.", "Shorten an axis."
            )
        variants = []
        for values in itertools.product(*self.grid.values()):
            chosen = dict(zip(self.grid, values, strict=True))
            base = TrainSettings(**self.train, **chosen)
            place = {key: value for key, value in chosen.items() if len(self.grid[key]) > 1}
            variants.append(Variant(base, place))
            for key, others in self.vary.items():
                different = (value for value in others if value != getattr(base, key))
                variants += (Variant(replace(base, **{key: value}), place, key) for value in different)
        return variants


def short_name(model: str | None) -> str:
    """A network without its file's folder, so that a study reads the same from wherever it is run."""
    return Path(model or DEFAULT_MODEL).name


def read_design(study: str | Path, settings: StudySettings) -> Design:
    """A built-in study or a file, with what `settings` replace in it."""
    path = BUILT_IN.get(str(study), Path(study))
    if not path.is_file():
        raise unknown_name("study", str(study), [*BUILT_IN, "FILE.toml"])
    try:
        plain = tomllib.loads(path.read_text("utf-8-sig"))
        for key in plain.keys() - vars(Design()).keys():
            raise unknown_name(f"entry of {path}", key, vars(Design()))
        design = _with_options(_checked(msgspec.convert(plain, Design), path.parent), settings)
    except (ValueError, msgspec.ValidationError) as error:
        raise Unreadable(
            f"{path} cannot be read ({error}).", "Mend it, and save it as UTF-8 TOML."
        ) from error
    if not design.data:
        raise InvalidOption(f"{path} names no data.", 'Begin it with data = ["cdd"], or give --data.')
    return design


def _key(name: str, settings: type) -> str:
    known = [option.name for option in options_of(settings).values()]
    if (key := name.strip().replace("-", "_")) not in known:
        raise unknown_name("setting", name, known)
    return key


def _value(key: str, value: Any, settings: type, folder: Path) -> Any:
    """In the setting's own type. A network's file is looked for from `folder`."""
    kind = get_type_hints(settings)[key]
    if get_origin(kind) is tuple and isinstance(value, str):
        value = [word for word in value.split("+") if word]
    if value == "null":  # which lax conversion would read as "not given"
        raise InvalidOption(f"{key} cannot be null.", "Leave it out instead.")
    try:
        value = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidOption(
            f"{key} cannot be {value!r} ({error}).", "Give it a value of that kind."
        ) from error
    if key == "model" and ":" in value:
        file, _, name = value.rpartition(":")
        if not (folder / file).is_file():
            raise NotFound(f"{folder / file} does not exist.", "Name a network as FILE.py:CLASS.")
        return f"{(folder / file).resolve()}:{name}"
    return value


def _axis(key: str, values: Any, folder: Path) -> list[Any]:
    if not isinstance(values, list) or not values:
        raise InvalidOption(
            f"The axis {key} is not a list of values.", "Give it some, or put its one under [train]."
        )
    axis = list(dict.fromkeys(_value(key, value, TrainSettings, folder) for value in values))
    if key == "model" and len(set(map(short_name, axis))) < len(axis):
        raise InvalidOption("Two networks share the names of both file and class.", "Rename one of them.")
    return axis


def _checked(design: Design, folder: Path) -> Design:
    def keyed(table: dict[str, Any], settings: type = TrainSettings) -> dict[str, Any]:
        if len(named := {_key(name, settings): value for name, value in table.items()}) < len(table):
            raise InvalidOption(f"A setting is given twice among {', '.join(table)}.", "Keep one spelling.")
        return named

    generate, train = (
        {key: _value(key, value, settings, folder) for key, value in keyed(table, settings).items()}
        for table, settings in ((design.generate, GenerateSettings), (design.train, TrainSettings))
    )
    grid, vary = (
        {key: _axis(key, values, folder) for key, values in keyed(table).items()}
        for table in (design.grid, design.vary)
    )
    for key in grid.keys() & {*train, *vary}:
        raise InvalidOption(f"{key} is under [grid] and in another table too.", "Keep one of them.")
    data = [
        name if is_system(name) and not name.endswith(".py") else os.path.relpath(folder / name)
        for name in design.data
    ]
    return Design(data, design.splits, generate, train, grid, vary)


def _with_options(design: Design, settings: StudySettings) -> Design:
    given: dict[str, list[Any]] = {"model": list(settings.model)} if settings.model else {}
    for key in ("recipe", "size", "minutes", "steps", "device"):
        given |= {} if getattr(settings, key) is None else {key: [getattr(settings, key)]}
    for text in settings.axis:
        name, equals, values = text.partition("=")
        if not equals:
            raise InvalidOption(f"--axis {text} has no values.", "Write it as KEY=A,B.")
        given.setdefault(_key(name, TrainSettings), []).extend(word.strip() for word in values.split(","))
    axes = {key: _axis(key, values, Path()) for key, values in given.items()}
    crossed = {key: values for key, values in axes.items() if key not in design.vary}
    displaced = {_OTHER_BUDGET.get(key) for key in axes}
    train, grid, vary = (
        {key: value for key, value in table.items() if key not in displaced}
        for table in (design.train, design.grid, design.vary)
    )
    return replace(
        design,
        data=list(settings.data) or design.data,
        train={key: value for key, value in train.items() if key not in crossed},
        grid=grid | crossed,
        vary={key: axes.get(key, values) for key, values in vary.items()},
    )
