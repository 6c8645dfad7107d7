"""Each simulation's parameters, from its file and from the user's table."""

import math
from collections.abc import Sequence
from dataclasses import replace

from surrogate_common.errors import unknown_name

from ..errors import InvalidData
from ..tables import read_table
from .matching import match_rows
from .naming import storable
from .precision import require_parameter_precision, varies
from .series import Series
from .settings import ImportSettings


def with_parameters(series: Sequence[Series], settings: ImportSettings) -> tuple[list[Series], str]:
    """The simulations with their parameters, and how the rows of any table were matched to them."""
    values, how = [_stated(one, settings.scalar) for one in series], ""
    if settings.parameters:
        table = read_table(settings.parameters)
        rows, how = match_rows(table, series, settings.parameters)
        for own, row in zip(values, rows, strict=True):
            own.update(zip(table.names, table.values[row].tolist(), strict=True))
    named = ({storable(name): value for name, value in own.items()} for own in values)
    return [replace(one, parameters=own) for one, own in zip(series, named, strict=True)], how


def varying(series: Sequence[Series]) -> tuple[str, ...]:
    """The names of the parameters that differ between these simulations."""
    names = dict.fromkeys(name for one in series for name in one.parameters)
    return tuple(n for n in names if varies([one.parameters[n] for one in series if n in one.parameters]))


def input_parameters(series: Sequence[Series], training: Sequence[Series]) -> tuple[str, ...]:
    """Those that vary in training. Every simulation must have them."""
    names = varying(training)
    for name in names:
        for one in series:
            if name not in one.parameters:
                raise InvalidData(
                    f"The parameter '{name}' varies in training, and {one.origin} has no value for it.",
                    "Add it to that file, or give every simulation's value with --parameters.",
                )
        require_parameter_precision(name, [one.parameters[name] for one in training])
    return names


def _stated(one: Series, chosen: Sequence[str]) -> dict[str, float]:
    offered = {**one.first.scalars, **one.first.parameters}
    values = {}
    for name in (*one.first.parameters, *chosen):
        if name not in offered:
            raise unknown_name(f"number in {one.first.origin}", name, offered)
        stored = offered[name]
        values[name] = one.own(stored) if stored.size in (1, one.first.extent("sim")) else math.nan
        if not math.isfinite(values[name]):
            raise InvalidData(
                f"'{name}' in {one.first.origin} is not one finite number for each simulation.",
                "Correct it in the file."
                if name in one.first.parameters
                else "Correct it, or give the values with --parameters instead of --scalar.",
            )
    return values
