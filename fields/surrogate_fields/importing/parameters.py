"""Each simulation's parameters, from its file and from the user's table."""

import math
from collections.abc import Sequence
from pathlib import Path

from ..errors import BadInput, unknown_name
from ..tables import read_table
from .naming import storable
from .series import Series, extent
from .settings import ImportSettings


def parameters_of(series: Sequence[Series], settings: ImportSettings) -> list[dict[str, float]]:
    values = [_stated(one, settings.scalar) for one in series]
    if settings.parameters:
        table = read_table(settings.parameters)
        if len(table.values) != len(series):
            raise BadInput(
                f"{settings.parameters} has {len(table.values)} rows for {len(series)} simulations.",
                "Give one row for each simulation, with those of any --ood-set last.",
            )
        rows = _rows(table.labels, series, settings.parameters)
        for own, row in zip(values, rows, strict=True):
            own.update(zip(table.names, table.values[row].tolist(), strict=True))
    shared = [name for name in values[0] if all(name in own for own in values)]
    return [{storable(name): own[name] for name in shared} for own in values]


def _stated(one: Series, chosen: Sequence[str]) -> dict[str, float]:
    offered = {**one.first.scalars, **one.first.parameters}
    values = {}
    for name in (*one.first.parameters, *chosen):
        if name not in offered:
            raise unknown_name(f"number in {one.first.origin}", name, offered)
        if offered[name].size not in (1, extent(one.first, "sim")) or not math.isfinite(
            one.own(offered[name])
        ):
            raise BadInput(
                f"'{name}' in {one.first.origin} is not one finite number for each simulation.",
                "Correct it, or give the values with --parameters.",
            )
        values[name] = one.own(offered[name])
    return values


def _rows(labels: Sequence[str], series: Sequence[Series], table: str) -> Sequence[int]:
    """Rows that name files, folders or groups go with them; other rows are taken in order."""
    places = {Path(label.replace("\\", "/")).as_posix().casefold(): row for row, label in enumerate(labels)}
    rows = [next((places[name] for name in _names(one) if name in places), None) for one in series]
    matched = [row for row in rows if row is not None]
    if len(set(matched)) == len(series):
        return matched
    if matched and len(places) == len(labels):
        lost = next(one for i, one in enumerate(series) if rows[i] is None or rows[i] in rows[:i])
        raise BadInput(
            f"{table} names some simulations, but has no row for {lost.origin}.", "Correct the names."
        )
    return range(len(series))


def _names(one: Series) -> list[str]:
    path = one.first.path.absolute()
    ways = (path, path.with_suffix(""), path.parent)
    endings = ("/".join(way.parts[-depth:]) for way in ways for depth in range(len(way.parts), 0, -1))
    return [name.casefold() for name in (one.first.part, path.as_posix(), *endings) if name]
