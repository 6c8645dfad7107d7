"""Each start's constant fields and parameter values, from their options or else from the start's own file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import InvalidOption
from surrogate_fields.dataset.simulation import components, reading_hdf5
from surrogate_fields.errors import Incompatible
from surrogate_fields.inputs import Inputs, input_names
from surrogate_fields.tables import ParameterTable, is_label_heading, read_parameters, read_table

from ..card import ModelCard
from ..guard.start import SAME_SETTING
from ..settings import RolloutSettings
from .starts import HDF5_SUFFIXES, Starts, load_array, open_starts, require_grid

Lookup: TypeAlias = Callable[[int], Array]  # by simulation


def open_inputs(starts: Starts, settings: RolloutSettings, card: ModelCard) -> Inputs[Lookup]:
    """For each input that the model takes, a function from a start's number to its values."""
    lookups, names = {}, input_names(card.problem).present()
    for kind, read in {"constants": _read_constants, "parameters": _read_parameters}.items():
        if (path := getattr(settings, kind)) and kind not in names:
            raise InvalidOption(f"This model takes no {kind}.", f"Leave out --{kind}.")
        if path:
            lookups[kind] = _one_or_each(*read(path, card), path, starts)
        elif kind in names:
            lookups[kind] = _stored(starts, kind, names[kind])
    return Inputs(**lookups)


def _require_all_used(table: ParameterTable, path: Path, card: ModelCard) -> None:
    """A column that the model does not take may only repeat what it was trained with."""
    taken = {name.casefold() for name in card.problem.parameters}
    trained = {name.casefold(): value for name, value in card.settings.items()}
    for name, values in zip(table.names, table.values.T, strict=True):
        key = name.replace("/", "_").casefold()
        if key in taken or name.casefold() in taken:
            continue
        if key not in trained or not np.allclose(values, trained[key], SAME_SETTING, 0):
            fixed = f", and was trained with {name} = {trained[key]:g}" if key in trained else ""
            raise Incompatible(
                f"{path} has a column '{name}', which would be ignored: the model takes only "
                f"{', '.join(card.problem.parameters)}{fixed}.",
                "Remove the column, or train on simulations in which it varies.",
            )


def _require_in_order(table: ParameterTable, path: Path) -> None:
    """Starts have numbers and no names, so rows that are labelled otherwise cannot be matched to them."""
    count = len(table.values)
    numberings = [tuple(map(str, range(first, first + count))) for first in (0, 1)]
    labels = {
        h: column for h, column in table.labels.items() if is_label_heading(h) or len(set(column)) == count
    }
    counters = {h: column for h, column in labels.items() if all(map(str.isdecimal, column))}
    astray = {h: c for h, c in counters.items() if tuple(str(int(cell)) for cell in c) not in numberings}
    if count > 1 and (unmatched := astray if counters else labels):
        heading, column = next(iter(unmatched.items()))
        raise Incompatible(
            f"The labels under '{heading}' in {path}, such as '{column[-1]}', match no start.",
            "Number the rows from 0 under 'sim' or, if they are in the starts' order, head it 'notes'.",
        )


def _one_or_each(count: int, lookup: Lookup, path: Path, starts: Starts) -> Lookup:
    if count not in (1, len(starts.lengths)):
        raise Incompatible(
            f"{path} is for {count} simulations, and {starts.name} has {len(starts.lengths)}.",
            "Give values for each simulation, or one set for all.",
        )
    return lambda simulation: lookup(simulation % count)


def _stored(starts: Starts, kind: str, names: tuple[str, ...]) -> Lookup:
    simulations, missing = starts.simulations or [], list(names)
    if simulations:
        with reading_hdf5(simulations[0].path) as file:
            held = components(file) if kind == "constants" else file["scalars"]
            missing = [name for name in names if name not in held]
    if missing:
        raise Incompatible(
            f"This model needs the {kind} {', '.join(missing)}, which {starts.name} does not hold.",
            f"Give them with --{kind}.",
        )
    return lambda simulation: getattr(simulations[simulation], kind)()


def _read_constants(path: Path, card: ModelCard) -> tuple[int, Lookup]:
    problem, names = card.problem, card.problem.constants
    if path.suffix.lower() in HDF5_SUFFIXES:
        only = replace(problem, fields=names, constants=(), tracked=None, bounds=())
        stored = open_starts(path, only, steady=True)
        return len(stored.lengths), lambda simulation: stored.read(simulation, 0, 1)[0]
    shape, grid, count = load_array(path).shape, problem.domain, len(names)
    outer, axes = shape[: -grid.ndim], ", ".join(grid.names)
    require_grid(path, shape[-grid.ndim :], problem)
    if len(outer) > 2 or not (outer[-1:] == (count,) or (count == 1 and len(outer) < 2)):
        raise Incompatible(
            f"{path} has the shape {shape}, and the model's constants are {', '.join(names)}.",
            f"Save it as (sim, {count}, {axes}), or ({count}, {axes}) for all simulations.",
        )

    def every() -> Array:
        return load_array(path).reshape(-1, count, *problem.grid)

    return len(every()), lambda simulation: np.array(every()[simulation], np.float32)


def _read_parameters(path: Path, card: ModelCard) -> tuple[int, Lookup]:
    table = read_table(path)
    _require_all_used(table, path, card)
    _require_in_order(table, path)
    values = read_parameters(path, card.problem.parameters)
    return len(values), lambda simulation: values[simulation]
