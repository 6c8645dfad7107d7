"""One simulation, wherever its frames lie, read as (time, field, x, y)."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import BadInput

from .contents import Contents, Variable, decoding
from .finding import NUMBER
from .settings import AXES

FEWEST_FRAMES = 3
MOST_FIELDS = 64
MOST_SIMULATIONS = 100_000
_DAY = r"(19|20)\d\d[-_]?[01]\d[-_]?[0-3]\d"
# A date, with its time or a second date, that no other number follows.
_LAST_DATE = re.compile(rf"(?<!\d){_DAY}([-_]{_DAY}|([-_T:]?[0-5]\d){{0,3}})(?=[^\d/\\]*$)")


@dataclass(frozen=True)
class Series:
    parts: tuple[Contents, ...]  # one that has a time axis, or one for each frame
    row: int  # along the sim axis
    frames: range
    times: Array | None  # of every stored frame
    origin: str
    parameters: Mapping[str, float] = field(default_factory=dict)

    @property
    def first(self) -> Contents:
        return self.parts[0]

    @property
    def kept_parts(self) -> Sequence[Contents]:
        return self.parts if len(self.parts) == 1 else [self.parts[frame] for frame in self.frames]

    def __getitem__(self, frames: slice) -> "Series":
        return replace(self, frames=self.frames[frames])

    def own(self, values: Array) -> float:
        """This simulation's entry in an array that has one for each, or one for all."""
        return float(values.flat[self.row if values.size > 1 else 0])

    def read(self, names: Sequence[str], region: tuple[slice, slice], dtype: Any = np.float32) -> Array:
        if len(self.parts) == 1:
            span = slice(self.frames.start, self.frames.stop, self.frames.step)
            return _read(self.first, self.row, span, names, region, dtype)
        return np.concatenate(
            [_read(self.parts[i], self.row, slice(1), names, region, dtype) for i in self.frames]
        )


def channels(contents: Contents) -> dict[str, tuple[Variable, int]]:
    """Each scalar field by name, as its variable and its place on the field axis."""
    found: dict[str, tuple[Variable, int]] = {}
    for variable in contents.variables:
        count = variable.length("field")
        if len(found) + count > MOST_FIELDS:
            raise BadInput(
                f"{contents.origin} has more than {MOST_FIELDS} fields, which is the limit.",
                "Choose some with --field."
                if count <= MOST_FIELDS
                else f"Check --axes, or save fewer in '{variable.name}'. Of a 3D grid, save a 2D slice.",
            )
        numbered = [f"{variable.name}{i}" for i in range(count)] if count > 1 else [variable.name]
        for place, name in enumerate(variable.labels if len(set(variable.labels)) == count else numbered):
            found[f"{variable.name}_{name}" if name in found else name] = (variable, place)
    return found


def extent(contents: Contents, axis: str) -> int:
    lengths = {v.length(axis) for v in contents.variables if axis in (v.axes or ())}
    if len(lengths - {1}) > 1:
        raise BadInput(
            f"The fields in {contents.origin} differ along {axis}: {sorted(lengths)}.",
            "Choose fields on one grid with --field.",
        )
    return max(lengths, default=1)


def _read(
    contents: Contents, row: int, span: slice, names: Sequence[str], region: tuple[slice, slice], dtype: Any
) -> Array:
    wanted = dict(zip(AXES, (slice(row, row + 1), span, slice(None), *region), strict=True))
    time, x, y = (len(range(extent(contents, axis))[wanted[axis]]) for axis in ("time", "x", "y"))
    block, stored, read = np.empty((time, len(names), x, y), dtype), channels(contents), {}
    for channel, name in enumerate(names):
        variable, place = stored[name]
        if variable.name not in read:
            axes = variable.axes or ()
            with decoding(contents.path):
                values = variable.read(tuple(wanted[a] if variable.length(a) > 1 else slice(1) for a in axes))
            axes += tuple(axis for axis in AXES if axis not in axes)
            values = values.reshape(values.shape + (1,) * (len(AXES) - values.ndim))
            read[variable.name] = values.transpose([axes.index(axis) for axis in AXES])[0]
        with np.errstate(over="ignore"):  # what float32 cannot hold is named later, with its place
            block[:, channel] = read[variable.name][:, place]
    return block


def gather(found: Sequence[Contents]) -> list[Series]:
    """The simulations in arranged contents. Single frames are joined by file, or by folder and name."""
    groups: dict[object, list[Contents]] = defaultdict(list)
    for number, contents in enumerate(found):
        groups[number if extent(contents, "time") > 1 else _family(contents)].append(contents)
    _refuse_mixed_names(groups)
    series: list[Series] = []
    for parts in groups.values():
        first, count = parts[0], extent(parts[0], "sim")
        if len(series) + count > MOST_SIMULATIONS:
            raise BadInput(
                f"There are over {MOST_SIMULATIONS:,} simulations.", "Import fewer, and check --axes."
            )
        times, frames, origin = first.times, extent(first, "time"), first.origin
        if len(parts) > 1:
            parts, times = _in_time_order(parts)
            frames, origin = (
                len(parts),
                str(first.path) if first.part else f"{first.path} and the frames after it",
            )
        for row in range(count):
            own = times[row if len(times) > 1 else 0] if times is not None and times.ndim > 1 else times
            name = f"simulation {row} of {origin}" if count > 1 else origin
            series.append(Series(tuple(parts), row, range(frames), own, name))
    return series


def _label(contents: Contents) -> str:
    return contents.part or str(contents.path.with_suffix(""))


def _family(contents: Contents) -> tuple[str, ...]:
    """What the frames of one simulation share: everything but the last number in their names."""
    label = _label(contents)
    if contents.times is not None:  # its own time orders it, so a date can count as one number
        label = _LAST_DATE.sub("0", label)
    pieces = NUMBER.split(label)
    source = str(contents.path) if contents.part else contents.path.suffix
    return (contents.split or "", source, *pieces[:-2], pieces[-1])


def _refuse_mixed_names(groups: Mapping[object, list[Contents]]) -> None:
    """u_001 beside v_001 could be two fields or two simulations."""
    seen: dict[object, tuple[str, Contents]] = {}
    for first, *rest in groups.values():
        if rest and not first.part:
            pattern = NUMBER.sub("", first.path.name)
            other_pattern, other = seen.setdefault(first.path.parent, (pattern, first))
            if pattern != other_pattern:
                raise BadInput(
                    f"{other.path} and {first.path.name} begin two series of frames, which could be "
                    "two fields or two simulations.",
                    "Name each field with --field, or give each simulation a folder.",
                )


def _in_time_order(parts: list[Contents]) -> tuple[list[Contents], Array | None]:
    listed = parts[0].times
    stated = [
        float(part.times.flat[0]) + (part.epoch - parts[0].epoch)
        for part in parts
        if part.times is not None and part.times.size == 1
    ]
    if len(stated) == len(parts) and len(set(stated)) > 1:
        return [parts[i] for i in np.argsort(stated, kind="stable")], np.sort(stated)
    numbers = [float(re.findall(NUMBER, f"0 {_label(part)}")[-1]) for part in parts]
    steps = np.diff(numbers)
    for part, step in zip(parts[1:], steps, strict=True):
        if not abs(step - np.median(steps)) < 0.4 * np.median(steps):
            raise BadInput(
                f"The frames' numbers step by {np.median(steps):g}, but by {step:g} before {part.origin}.",
                "Restore the missing frames, or number them evenly.",
            )
    return parts, listed if listed is not None and listed.size > 1 else None
