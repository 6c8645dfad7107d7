"""Containers of named arrays (`.npz`, MATLAB, plain HDF5), where customary names stand for a layout."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array

from ...grid import AXIS_NAMES
from ..contents import Contents, Index, Variable
from ..numbering import NUMBER, SPLIT_WORDS, natural_key

_COORDINATE = re.compile(
    r"(?:.*/)?(t|time|x|y|z)(?:s|x|y|z|t|[-_]?(?:coord(?:inate)?s?|grid|span|eval|vec))?", re.I
)
_SERIES_WORD = re.compile(
    r"(|arr|sim|simulation|run|sample|case|traj|trajectory|frame|step|snapshot|t)[-_ ]?", re.I
)
_MOST_NUMBERED_FIELDS = 8
_LONGEST_VECTOR = 2**24


def from_named(path: Path, layout: str, variables: Sequence[Variable], part: str = "") -> list[Contents]:
    """Sort arrays into coordinates, numbers and fields by their names and shapes. `part` is their group."""
    scalars: dict[str, Array] = {}
    vectors: dict[str, Array] = {}
    fields, lines, units = [], [], {}
    along = {"x": 0.5, "y": 0.5, "z": 9.0}  # where each axis is stored; meshgrid's arrays say exactly
    numeric = [variable for variable in variables if variable.dtype.kind in "biufc" and variable.size]
    for variable in numeric:
        long_axes = sum(length > 1 for length in variable.shape)
        # A capital T is as often a temperature or the final time.
        doubtful = variable.name == "T" and (long_axes != 1 or any(v.name == "t" for v in numeric))
        axis = "" if doubtful else coordinate_axis(variable.name)
        small = variable.size <= _LONGEST_VECTOR and variable.dtype.kind != "c"
        if small and long_axes <= 1:
            values = np.ravel(variable.whole())
            if axis:
                vectors[axis] = values
            if axis in ("", "z"):  # a z is as often some other number
                scalars[variable.name] = values
            lines += [variable] * (long_axes == 1 and not axis)
        elif small and long_axes <= 3 and axis and (line := _mesh_line(variable)):
            vectors[axis], along[axis] = line
        elif small and axis == "t" and len(variable.shape) == 2 and (np.diff(variable.whole()) > 0).all():
            vectors[axis] = variable.whole()
        else:
            fields.append(variable)
            continue
        units["time" if axis == "t" else axis or variable.name] = variable.units
    times = vectors.pop("t", None)
    # Vectors are 1D frames where there is nothing else, and otherwise may be constant fields.
    fields, lines = (fields, lines) if fields else (lines, [])
    order = tuple(sorted(AXIS_NAMES, key=along.__getitem__))
    contents = Contents(
        path, layout, tuple(fields), part, times, vectors, scalars=scalars, grid_order=order, units=units
    )
    return [replace(one, variables=(*one.variables, *lines)) for one in map(_as_fno, _numbered(contents))]


def coordinate_axis(name: str) -> str:
    """t, x, y or z, if the name is a customary one for that coordinate."""
    named = _COORDINATE.fullmatch(name)
    return named[1].lower()[0] if named else ""


def _mesh_line(variable: Variable) -> tuple[Array, int] | None:
    """The coordinates in one of meshgrid's arrays, and the axis that they run along."""
    mesh = np.squeeze(variable.whole())
    for along, length in enumerate(mesh.shape):
        lines = np.moveaxis(mesh, along, -1).reshape(-1, length)
        if (lines == lines[0]).all() and np.diff(lines[0]).all():
            return lines[0], along
    return None


def _numbered(contents: Contents) -> list[Contents]:
    """Arrays called sim0, sim1, ... or train and test are not fields, but simulations or frames."""
    splits = {v: split for v in contents.variables if (split := SPLIT_WORDS.get(v.name.lower()))}
    others = [v for v in contents.variables if v not in splits]
    if len(splits) > 1 and all(len(v.shape) < len(next(iter(splits)).shape) for v in others):
        return [
            replace(contents, variables=(replace(v, name="u"), *others), part=v.name, split=split)
            for v, split in splits.items()
        ]
    groups: dict[str, list[Variable]] = defaultdict(list)
    stems, others = set(), []
    aliases: dict[str, list[str]] = defaultdict(list)
    for variable in contents.variables:
        *before, number, after = ["", "", *NUMBER.split(variable.name)]
        if number:
            stems.add(stem := "".join(before))
            plain = bool(_SERIES_WORD.fullmatch(stem.rpartition("/")[2]))
            name = ((stem.rpartition("/")[0] if plain else stem) + after).strip("_-/ ")
            groups[number].append(replace(variable, name=name or "u"))
            aliases[number].append(stem + number)
        else:
            others.append(variable)
    series = all(_SERIES_WORD.fullmatch(stem) for stem in stems) or len(groups) > _MOST_NUMBERED_FIELDS
    if len(groups) < 2 or not series:
        return [contents]
    numbers, times = sorted(groups, key=natural_key), contents.times
    rank = max(len(variable.shape) for variable in groups[numbers[0]])
    frames = (
        times is not None
        and times.shape == (len(numbers),)
        and len(numbers) not in groups[numbers[0]][0].shape
    )
    shared = [variable for variable in others if len(variable.shape) < rank]  # a mask, say
    return [
        replace(
            contents,
            variables=(*groups[number], *shared),
            aliases=tuple(aliases[number]),
            unread=tuple(f"{v.name} (not numbered like the rest)" for v in others if v not in shared),
            part=f"{contents.part} {number}".strip(),
            times=times[i : i + 1] if frames and times is not None else times,
        )
        for i, number in enumerate(numbers)
    ]


def _ends_in_time(variable: Variable, times: Array | None) -> bool:
    return times is not None and times.shape[-1] == variable.shape[-1] != variable.shape[1]


def _as_fno(contents: Contents) -> Contents:
    """FNO's Navier-Stokes files keep frame 0 in `a`, and the later frames in `u`."""
    arrays = {variable.name: variable for variable in contents.variables}
    if set(arrays) != {"a", "u"} or arrays["u"].shape[:-1] != arrays["a"].shape:
        return contents
    first, later, times = arrays["a"], arrays["u"], contents.times
    if times is not None and times.flat[0] == 0:  # `u` has its own frame 0
        return contents
    # Unless the times show the layout, it is taken to be FNO's own, which is 2D.
    if len(first.shape) != 3 and not (1 < len(first.shape) < 5 and _ends_in_time(later, times)):
        return contents
    if times is not None and times.shape[-1] != later.shape[-1] and times.shape[-1] in later.shape:
        return contents
    axes = ("sim", *AXIS_NAMES[: len(first.shape) - 1], "time")

    def read(index: Index) -> Array:
        frames = range(later.shape[-1] + 1)[index[-1]]
        parts = [first.read(index[:-1])[..., None]] if frames[0] == 0 else []
        if rest := frames[len(parts) :]:
            parts.append(later.read((*index[:-1], slice(rest[0] - 1, rest[-1], rest.step))))
        return np.concatenate(parts, axis=-1)

    joined = replace(later, shape=(*first.shape, later.shape[-1] + 1), read=read, axes=axes)
    times = None if times is None else np.insert(times, 0, 0, axis=-1)
    return replace(contents, layout="FNO, with frame 0 from 'a'", variables=(joined,), times=times)
