"""Which row of a table of parameters belongs to which simulation."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import Ambiguous, Incompatible
from ..tables import ParameterTable, is_label_heading
from .numbering import NUMBER, SPLITS
from .series import Series
from .splits import is_ood

_ROW_INDEX = ("", "#", "unnamed: 0")  # as a spreadsheet or pandas numbers any table


def match_rows(table: ParameterTable, series: Sequence[Series], path: str) -> tuple[list[int], str]:
    """Each simulation's row, and how it was found. Only a table without labels is taken in order."""
    words = {h: column for h, column in table.labels.items() if not all(map(NUMBER.fullmatch, column))}
    counters = {
        heading: [float(cell) for cell in column]
        for heading, column in table.labels.items()
        if heading not in words and heading.casefold() not in _ROW_INDEX
    }
    index = _Index(series if words else ())
    found = {heading: [index.find(cell) for cell in column] for heading, column in words.items()}
    # Words that repeat and name nothing, such as a scheme, describe the simulations and do not label them.
    naming = [heading for heading in words if any(found[heading])] or [
        heading
        for heading, column in words.items()
        if is_label_heading(heading) or len(set(column)) == len(column) or "." in "".join(column)
    ]
    unused = "".join(f"; '{heading}' is text, and is not used" for heading in words if heading not in naming)
    if len(table.values) != len(series):
        strays = [words[h][row] for h in naming for row, named in enumerate(found[h]) if not named]
        named = set().union(*(sims for heading in naming for sims in found[heading]))
        lacking = [one.origin for i, one in enumerate(series) if naming and i not in named]
        detail = (
            f": '{strays[0]}' names none" if strays else f", and none for {lacking[0]}" if lacking else ""
        )
        raise Incompatible(
            f"{path} has {len(table.values)} rows for {len(series)} simulations{detail}.",
            "Give one row for each simulation, with those of any --ood-set last.",
        )
    if naming:
        labels = [", ".join(cells) for cells in zip(*(words[h] for h in naming), strict=True)]
        named_sims = [frozenset.intersection(*row) for row in zip(*(found[h] for h in naming), strict=True)]
        rows, how = _by_name(labels, named_sims, counters, series, path)
        return rows, f"by the names under {', '.join(map(repr, naming))}{how}{unused}"
    if counters:
        rows, how = _by_number(counters, series, path)
        return rows, how + unused
    _require_clear_order(series, path)
    return list(range(len(series))), f"in order, {_span(series)}{unused}"


class _Index:
    """The simulations that a label could mean: with or without folders and suffix, in any case."""

    def __init__(self, series: Sequence[Series]) -> None:
        exact: dict[str, set[int]] = defaultdict(set)
        loose: dict[str, set[int]] = defaultdict(set)
        names: dict[int, set[str]] = {}  # the simulations of one array share theirs
        for number, one in enumerate(series):
            if id(one.first) not in names:
                names[id(one.first)] = _names(one)
            for name in names[id(one.first)]:
                exact[name].add(number)
                loose[name.casefold()].add(number)
        self.exact, self.loose = ({k: frozenset(v) for k, v in held.items()} for held in (exact, loose))

    def find(self, label: str) -> frozenset[int]:
        parts = [part for part in re.split(r"[/\\:]", label) if part not in ("", ".", "..", "~")]
        # A path written on another machine counts while it ends in the file's own folder and name.
        moved = 0 if os.path.exists(label) else max(len(parts) - 2, 0)  # noqa: PTH110 (never raises)
        for name in ("/".join(parts[start:]) for start in range(moved + 1)):
            if found := self.exact.get(name) or self.loose.get(name.casefold()):
                return found
        return frozenset()


def _names(one: Series) -> set[str]:
    """Every run of consecutive folders, file and groups on the way to a simulation."""
    first, names = one.first, set[str]()
    for file in (first.path, *first.linked):
        stems = {file.name, file.stem}
        if len(one.parts) > 1 and not first.part:  # sim3_t0.npy begins sim3
            shared = "".join(NUMBER.split(file.stem)[:-2])
            stems |= {shared.rstrip("_-. "), re.sub(r"[-_. ]+[^\W\d_]*[-_=. ]*$", "", shared)}
        for folder in {Path(os.path.abspath(file)).parent, file.resolve().parent}:  # noqa: PTH100
            for stem in stems:
                for inner in (first.part, *first.aliases):
                    steps = [s for s in re.split(r"[/\\:]", f"{folder}/{stem}/{inner}") if s]
                    names.update("/".join(steps[i:j]) for j in range(len(steps) + 1) for i in range(j))
    return names | set(first.part.split())


def _by_name(
    labels: Sequence[str],
    named: Sequence[frozenset[int]],
    counters: Mapping[str, Sequence[float]],
    series: Sequence[Series],
    path: str,
) -> tuple[list[int], str]:
    groups: dict[frozenset[int], list[int]] = defaultdict(list)
    for row, sims in enumerate(named):
        if not sims:
            raise Incompatible(
                f"'{labels[row]}' in {path} names no simulation; they run {_span(series)}.",
                "Correct the names. For the simulations of one array, number the rows from 0 under 'sim'. "
                "If the column only describes them, head it 'notes'.",
            )
        groups[sims].append(row)
    rows: dict[int, int] = {}
    how = ""
    # The most exact labels go first: beside hot/a.npy, a.npy means the other one.
    for sims, group in sorted(groups.items(), key=lambda item: len(item[0])):
        free, label = sorted(sim for sim in sims if sim not in rows), labels[group[0]]
        if len(group) > len(free):
            raise Incompatible(
                f"{path} has more than one row for {series[min(sims)].origin}, such as '{label}'.",
                "Give each simulation one row.",
            )
        own = {heading: [column[row] for row in group] for heading, column in counters.items()}
        if len(free) == len(group) > 1 and own:
            order, _ = _by_number(own, [series[sim] for sim in free], path)
            group, how = [group[i] for i in order], ", then by number"
        elif len(free) == len(group) > 1 and len({id(series[sim].first) for sim in free}) == 1:
            how = ", then in order within each array"
        elif len(free) > 1:
            raise Ambiguous(
                f"'{label}' in {path} could mean {series[free[0]].origin} or {series[free[1]].origin}.",
                "Give each simulation a row, with enough of its path to tell it from the others.",
            )
        rows.update(zip(free, group, strict=True))
    return [rows[sim] for sim in range(len(series))], how


def _by_number(
    counters: Mapping[str, Sequence[float]], series: Sequence[Series], path: str
) -> tuple[list[int], str]:
    """Numbers are those in the simulations' names or, if no name has one of them, count from 0 or 1."""
    in_names = [_numbers(one) for one in series]
    numberings = [[own[-k] for own in in_names] for k in range(1, min(map(len, in_names)) + 1)]
    ordinary = [i for i, one in enumerate(series) if not is_ood(one.first)]
    by_name, by_place = {}, {}
    for heading, column in counters.items():
        rows = {number: row for row, number in enumerate(column)}
        if len(rows) < len(series):
            continue
        for numbering in numberings:
            if set(numbering) == set(rows):
                by_name[tuple(rows[number] for number in numbering)] = heading
        start = min(rows)
        contradicted = any(
            len({own[i] for i in ordinary}) == len(ordinary) > 1
            and any(own[i] in rows for i in ordinary)
            and any(own[i] != start + i for i in ordinary)
            for own in numberings
        )
        if start in (0, 1) and set(rows) == {start + i for i in range(len(series))} and not contradicted:
            by_place[tuple(rows[start + i] for i in range(len(series)))] = heading
    matches = by_name or by_place
    if len(matches) != 1:
        heading, column = next(iter(counters.items()))
        fault = "fit in more than one way" if matches else "do not match the simulations one to one"
        raise (Ambiguous if matches else Incompatible)(
            f"The numbers under '{heading}' in {path}, {min(column):g} to {max(column):g}, {fault}; those "
            f"run {_span(series)}.",
            "Number the rows as the files are numbered, or those of one array from 0, or name each file "
            "in a column 'file'.",
        )
    ((order, heading),) = matches.items()
    if by_name:
        return list(order), f"by the numbers under '{heading}', which are those in the simulations' names"
    _require_clear_order(series, path)
    return list(order), f"by the numbers under '{heading}', which count {_span(series)}"


def _numbers(one: Series) -> list[float]:
    name = f"{one.first.path.absolute().with_suffix('')}/{one.first.part}"
    return [float(number) for number in NUMBER.findall(name)]


def _require_clear_order(series: Sequence[Series], path: str) -> None:
    """By name, test comes before train, which is not how people list them."""
    places = [SPLITS.index(one.first.split or "train") for one in series if not is_ood(one.first)]
    if places != sorted(places):
        raise Ambiguous(
            f"{path} does not name its simulations, and their order across the splits is not clear.",
            "Give the table a column 'file' with each simulation's file, folder or group.",
        )


def _span(series: Sequence[Series]) -> str:
    return f"from {series[0].origin} to {series[-1].origin}"
