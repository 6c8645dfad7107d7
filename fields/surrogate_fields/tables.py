"""Tables of parameters, as people save them from a spreadsheet: a row a simulation, a column a parameter."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import NotFound, Unreadable, Unsupported

from .errors import Ambiguous, InvalidData

LARGEST_TABLE = 2**24  # bytes
_LABEL = re.compile(
    r"|#|unnamed: 0|(sim|simulation|run|case|sample|trajectory|file|folder|path|name|id|index"
    r"|idx|traj|trial|experiment|member|reali[sz]ation|dir|directory|label)"
    r"([ _-]?(name|path|id|index|idx|number|num|nr\.?|no\.?|#))?"
)
_REMARK = re.compile(r"notes?|comments?|remarks?|description|date|seed")
_ASIDE = re.compile(r"#\s|#$|```|(totals?|sum|mean|average):?$", re.I)
_BAD_NUMBER = re.compile(r"^(nan|n/a|#n/a|#\S+[!?])$|^\w+ \d\.\d+$", re.I)
_PATH = re.compile(r"^[.~]*[/\\]|\.[a-z]{2}\w*$", re.I)
_FULL_WIDTH = {0xFEE0 + code: code for code in range(33, 127)}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


@dataclass(frozen=True)
class ParameterTable:
    """The columns of numbers in a table of parameters, and the columns that label its rows."""

    names: tuple[str, ...]
    values: Array  # float64 (row, parameter)
    labels: dict[str, tuple[str, ...]]  # by heading, the columns that may say which simulation a row is for


def is_label_heading(heading: str) -> bool:
    """Whether a heading, such as `file` or `sim`, says that its column labels the rows."""
    return bool(_LABEL.fullmatch(heading.casefold()))


def read_parameters(path: str | Path, names: Sequence[str]) -> Array:
    """The named columns, as float32 (row, parameter) in the order of `names`."""
    table = read_table(path)
    loose = {name.casefold(): column for column, name in enumerate(table.names)}
    columns = loose | {name.replace("/", "_"): column for column, name in enumerate(table.names)}
    for name in names:
        if name not in columns and name.casefold() not in columns:
            raise NotFound(
                f"{path} has no column '{name}'; it has {', '.join(table.names)}.",
                f"Give it the columns {', '.join(names)}.",
            )
    return table.values[:, [columns[n if n in columns else n.casefold()] for n in names]].astype(np.float32)


def read_table(path: str | Path) -> ParameterTable:
    """Read a CSV or similar file. Rows that are numbered are put in the order of their numbers."""
    header, rows = _header_and_rows(Path(path))
    numeric, labels = {}, {}
    certain = (cell for row in rows.values() for cell in row if not _GROUPED.fullmatch(cell))
    commas = any(re.fullmatch(r"[-−+]?[\d. ]*,\d+(e[-+]?\d+)?%?", cell, re.I) for cell in certain)
    for column, name in enumerate(header):
        cells = {line: row[column] for line, row in rows.items()}
        if not (name or any(cells.values())) or _REMARK.fullmatch(name.casefold()):
            continue
        if name in numeric or (name and name in labels):
            raise Unreadable(f"{path} has two columns called '{name}'.", "Rename or remove one.")
        if is_label_heading(name) or all(_is_name(cell) or _PATH.search(cell) for cell in cells.values()):
            labels[f"column {column + 1}" if name in labels else name] = tuple(cells.values())
        else:
            numeric[name] = _numbers(cells, name, path, commas)
    if not numeric:
        raise Unreadable(
            f"{path} has no column of numbers.", "Give each parameter a column, with its name on top."
        )
    values = np.array(list(numeric.values())).T
    counters = [list(map(int, column)) for column in labels.values() if all(map(str.isdecimal, column))]
    order = np.argsort(counters[0], kind="stable") if counters else np.arange(len(values))
    in_order = {name: tuple(column[row] for row in order) for name, column in labels.items()}
    return ParameterTable(tuple(numeric), values[order], in_order)


def _header_and_rows(path: Path) -> tuple[list[str], dict[int, list[str]]]:
    if not path.is_file():
        raise NotFound(f"{path} does not exist.", "Check the path of the table of parameters.")
    if path.stat().st_size > LARGEST_TABLE:
        raise Unsupported(
            f"{path} is over {LARGEST_TABLE // 2**20} MiB.", "Give a table with a row a simulation."
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
        readings = {mark: _rows(text, mark) for mark in "\t;|,"}
    except (UnicodeError, csv.Error) as error:
        raise Unreadable(f"{path} is not UTF-8 text ({error}).", "Save it as 'CSV UTF-8'.") from error
    last = next((line for line in text.splitlines()[::-1] if re.search(r"\d", line) and line[0] != "#"), "")
    separators = (mark for mark in "\t;|" if len(next(csv.reader([last], delimiter=mark), [])) > 1)
    rows = readings[next(separators, ",")]
    # Columns may be parted by spaces, as numpy.savetxt writes them.
    if all(len(row) == 1 for row in rows.values()) and re.fullmatch(r"\s*[-+.\d]\S*( +[-+.\d]\S*)+\s*", last):
        rows = {line: re.sub("^# *", "", row[0]).split() for line, row in rows.items()}
    first = next((line for line, row in rows.items() if _is_data(row)), 0)
    above = {line: row for line, row in rows.items() if line < first and any(map(_is_name, row))}
    if not above:
        raise Unreadable(
            f"{path} has no header above rows of numbers.", "Name the parameters in the first row."
        )
    # Titles above the header are narrower than it is, and a row of units below it is no wider.
    width = max(sum(map(bool, row)) for row in above.values())
    widest = [line for line, row in above.items() if sum(map(bool, row)) == width]
    top = widest[0] if width > 1 and len(rows[first]) > 1 else widest[-1]
    header = [name.lstrip("# ") for name in rows[top]]
    body = {
        line: row
        for line, row in rows.items()
        if line > top and not _ASIDE.match(row[0]) and (line >= first or any(map(_BAD_NUMBER.search, row)))
    }
    if len(header) == 1:  # there is no separator, so a comma is part of the number
        body = {line: [",".join(row).rstrip(",")] for line, row in body.items()}
    for line, row in body.items():
        if any(row[len(header) :]):
            raise Unreadable(f"Line {line} of {path} has more cells than its header.", "Name every column.")
    return header, {line: row + [""] * len(header) for line, row in body.items()}


def _rows(text: str, separator: str) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip().translate(_FULL_WIDTH) for cell in row]) for row in reader)
    return {line: row for line, row in rows if any(row)}


def _is_name(cell: str) -> bool:
    return bool(re.match(r"[#\s]*[^\W\d]", cell)) and not _BAD_NUMBER.search(cell)


def _is_data(row: list[str]) -> bool:
    return not row[0].startswith("#") and any(not math.isnan(_number(cell)) for cell in row)


def _number(cell: str) -> float:
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", cell).replace("−", "-").lower()
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.rfind), "")
    elif re.fullmatch(r"[-+]?\d{1,3}([.,]\d{3}){2,}", text):
        text = re.sub("[.,]", "", text)
    text = re.sub(r"(?<=[\d.])d(?=[-+]?\d)", "e", text.replace(",", "."))  # Fortran's exponent
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan


def _numbers(cells: dict[int, str], name: str, path: str | Path, commas: bool) -> list[float]:
    numbers = []
    for line, cell in cells.items():
        grouped = _GROUPED.fullmatch(cell)
        if grouped and (grouped[1] == ",") != commas:
            raise Ambiguous(
                f"'{cell}' under '{name}' on line {line} of {path} could hold a decimal or a thousands mark.",
                "Write it with a decimal point and no thousands mark.",
            )
        numbers.append(_number(cell))
        if not abs(numbers[-1]) <= float(np.finfo(np.float32).max):
            raise InvalidData(
                f"'{cell}' under '{name}' on line {line} of {path} is not a finite number.",
                "Give every simulation a plain number there.",
            )
    return numbers
