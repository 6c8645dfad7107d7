"""One simulation, wherever its frames lie, read as (time, field, *grid)."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import Unsupported

from ..errors import Ambiguous, InvalidData
from .contents import Contents, Index
from .numbering import NUMBER
from .settings import AXES

FEWEST_FRAMES = 3
MOST_SIMULATIONS = 100_000
_DAY = r"(19|20)\d\d[-_]?[01]\d[-_]?[0-3]\d"
# A date, with its time or a second date, that no other number follows.
_LAST_DATE = re.compile(rf"(?<!\d){_DAY}([-_]{_DAY}|([-_T:]?[0-5]\d){{0,3}})(?=[^\d/\\]*$)")


@dataclass(frozen=True)
class Series:
    """One simulation in the user's files. Indexing with a slice picks frames, and reads nothing.

    Attributes:
        parts: one that has a time axis, or one for each frame.
        row: its place along their sim axis.
        frames: the stored frames that are kept.
        times: those of every stored frame.
        origin: where it is, for messages.
    """

    parts: tuple[Contents, ...]
    row: int
    frames: range
    times: Array | None
    origin: str
    parameters: Mapping[str, float] = field(default_factory=dict)

    @property
    def first(self) -> Contents:
        """The part that holds the first stored frame."""
        return self.parts[0]

    @property
    def kept_parts(self) -> Sequence[Contents]:
        """The parts that hold the frames that are kept."""
        return self.parts if len(self.parts) == 1 else [self.parts[frame] for frame in self.frames]

    @property
    def stored_frames(self) -> int:
        """How many frames the files hold, kept or not."""
        return max(len(self.parts), self.first.extent("time"))

    def __getitem__(self, frames: slice) -> "Series":
        return replace(self, frames=self.frames[frames])

    def own(self, values: Array) -> float:
        """This simulation's entry in an array that has one for each, or one for all."""
        return float(values.flat[self.row if values.size > 1 else 0])

    def read(self, names: Sequence[str], region: Index = (), dtype: Any = np.float32) -> Array:
        """The named fields in `region` (by default the whole grid), as (time, field, *grid)."""
        if len(self.parts) == 1:
            span = slice(self.frames.start, self.frames.stop, self.frames.step)
            return _read(self.first, self.row, span, names, region, dtype)
        return np.concatenate(
            [_read(self.parts[i], self.row, slice(1), names, region, dtype) for i in self.frames]
        )


def _read(
    contents: Contents, row: int, span: slice, names: Sequence[str], region: Index, dtype: Any
) -> Array:
    region = region or (slice(None),) * len(contents.grid)
    wanted = dict(zip(AXES, (slice(row, row + 1), span, slice(None), *region), strict=False))
    time, *grid = (
        len(range(contents.extent(axis))[wanted[axis]]) for axis in wanted if axis not in ("sim", "field")
    )
    block, read = np.empty((time, len(names), *grid), dtype), {}
    for channel, name in enumerate(names):
        variable, place = contents.channels[name]
        if variable.name not in read:
            axes = variable.axes or ()
            values = variable.read(tuple(wanted[a] if variable.length(a) > 1 else slice(1) for a in axes))
            axes += tuple(axis for axis in wanted if axis not in axes)
            values = values.reshape(values.shape + (1,) * (len(wanted) - values.ndim))
            read[variable.name] = values.transpose([axes.index(axis) for axis in wanted])[0]
        with np.errstate(over="ignore"):  # what float32 cannot hold is named later, with its place
            block[:, channel] = read[variable.name][:, place]
    return block


def gather(found: Sequence[Contents]) -> list[Series]:
    """The simulations in arranged contents. Single frames are joined by file, or by folder and name."""
    groups: dict[object, list[Contents]] = defaultdict(list)
    for number, contents in enumerate(found):
        groups[number if contents.extent("time") > 1 else family_of(contents)].append(contents)
    _refuse_mixed_names(groups)
    series: list[Series] = []
    for parts in groups.values():
        first, count = parts[0], parts[0].extent("sim")
        if len(series) + count > MOST_SIMULATIONS:
            raise Unsupported(
                f"There are over {MOST_SIMULATIONS:,} simulations.", "Import fewer, and check --axes."
            )
        times, origin = first.times, first.origin
        if len(parts) > 1:
            parts, times = _in_time_order(parts)
            origin = str(first.path) if first.part else f"{first.path} and the frames after it"
        frames = range(max(len(parts), first.extent("time")))
        for row in range(count):
            own = times[row if len(times) > 1 else 0] if times is not None and times.ndim > 1 else times
            name = f"simulation {row} of {origin}" if count > 1 else origin
            series.append(Series(tuple(parts), row, frames, own, name))
    return series


def label_of(contents: Contents) -> str:
    """The name whose last number may count frames."""
    return contents.part or str(contents.path.with_suffix(""))


def family_of(contents: Contents) -> tuple[str, ...]:
    """What the frames of one simulation share: everything but the last number in their names."""
    label = label_of(contents)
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
                raise Ambiguous(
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
    numbers = [float(re.findall(NUMBER, f"0 {label_of(part)}")[-1]) for part in parts]
    steps = np.diff(numbers)
    for part, step in zip(parts[1:], steps, strict=True):
        if not abs(step - np.median(steps)) < 0.4 * np.median(steps):
            raise InvalidData(
                f"The frames' numbers step by {np.median(steps):g}, but by {step:g} before {part.origin}.",
                "Restore the missing frames, or number them evenly.",
            )
    return parts, listed if listed is not None and listed.size > 1 else None
