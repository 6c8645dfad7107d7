"""NumPy's `.npy`, and APEBench's, which has a `.json` beside it."""

import json
import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from surrogate_common.arrays import Array
from surrogate_common.errors import Unreadable

from ...errors import Incompatible
from ...grid import AXIS_NAMES, LARGEST_SIDES
from ...problem import Statable
from ..contents import Contents, Index, Variable, pickle_refusal

MAPPED_BYTES = 2**26  # mapped pages count as the process's memory, so map only this much at a time
_APEBENCH_KEYS: dict[Statable, str] = {"frame_time": "dt", "spacing": "domain_extent"}


def read(path: Path) -> list[Contents]:
    """The one array, called `u`."""
    with path.open("rb") as file:
        if file.peek(1)[:1] == b"\x80":
            raise pickle_refusal(path)
        variable = stored_array(path, "u", file, 0, path.stat().st_size)
    if variable.dtype.hasobject:
        raise pickle_refusal(path)
    return [_with_apebench_notes(Contents(path, "NumPy array", (variable,)))]


def stored_array(path: Path, name: str, stream: IO[bytes], start: int, size: int) -> Variable:
    """The array in `stream`, whose `size` bytes lie uncompressed in `path` from `start`."""
    first = npy_format.read_magic(stream) == (1, 0)
    header = npy_format.read_array_header_1_0 if first else npy_format.read_array_header_2_0
    shape, fortran, dtype = header(stream)
    needed, offset = stream.tell() + math.prod(shape) * dtype.itemsize, start + stream.tell()
    if size < needed and not dtype.hasobject:
        raise Unreadable(
            f"{path} is cut short: an array of shape {shape} needs {needed:,} bytes, and there are {size:,}.",
            "Copy or save it again.",
        )
    stored = shape[::-1] if fortran else shape
    variable = Variable(name, stored, dtype, partial(_part, path, offset, dtype, stored))
    return variable.transposed() if fortran else variable


def _part(path: Path, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...], index: Index) -> Array:
    if not shape:
        return np.fromfile(path, dtype, 1, offset=offset).reshape(())
    rows, row_bytes = range(shape[0])[index[0]], math.prod(shape[1:]) * dtype.itemsize
    together, parts = MAPPED_BYTES // (row_bytes * rows.step), []
    for first in range(0, len(rows), max(together, 1)):
        start = offset + rows[first] * row_bytes
        if together:
            span = (len(rows[first : first + together]) - 1) * rows.step + 1
            mapped = np.asarray(np.memmap(path, dtype, "r", start, (span, *shape[1:])))
            part = mapped[(slice(None, None, rows.step), *index[1:])]
        else:
            part = _part(path, start, dtype, shape[1:], index[1:])[None]
        if len(rows) <= max(together, 1):
            return part
        parts.append(part.copy())
    return np.concatenate(parts)


def _with_apebench_notes(contents: Contents) -> Contents:
    path, (variable,) = contents.path, contents.variables
    notes = path.with_name(re.sub("_(train|test)$", "", path.stem) + ".json")
    try:
        scenario = json.loads(notes.read_bytes())
        scenario = scenario.get("info", scenario)
        dimensions = scenario["num_spatial_dims"]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return contents  # no such notes, or some other program's
    if dimensions not in LARGEST_SIDES or len(variable.shape) != 3 + dimensions:
        raise Incompatible(
            f"{path} has shape {variable.shape}, and {notes.name} says that it is {dimensions}D.",
            "Save it as (sim, time, field, *grid), or move that file away if it describes other data.",
        )
    grid, frames, side = AXIS_NAMES[: int(dimensions)], variable.shape[1], variable.shape[3]
    points = np.arange(side) * scenario.get("domain_extent", 1.0) / side
    return replace(
        contents,
        layout="APEBench",
        variables=(replace(variable, axes=("sim", "time", "field", *grid)),),
        times=np.arange(frames) * scenario.get("dt", 1.0),
        coordinates=dict.fromkeys(grid, points),
        boundaries=dict.fromkeys(grid, "periodic"),
        linked=(notes,),
        placeholders=tuple(name for name, key in _APEBENCH_KEYS.items() if key not in scenario),
    )
