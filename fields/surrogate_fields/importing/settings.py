"""What users can say about their files. Everything is optional, and overrides the files."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar, cast, get_args

from surrogate_common.errors import InvalidOption, unknown_name
from surrogate_common.options import option, require_at_least

from ..grid import AXIS_NAMES, Boundary, describe_shape
from ..problem import Bound

T = TypeVar("T")

AXES = ("sim", "time", "field", *AXIS_NAMES)
_COUNTS = (1, 2, 3)  # of values, for an option that takes one for each axis
_SHORT_AXES = {"n": "sim", "t": "time", "c": "field"}


@dataclass(frozen=True)
class ImportSettings:
    """The options of `surrogate import`, as users write them. The properties give them parsed."""

    axes: str | None = option(None, "The arrays' axes, in order.", metavar="sim,time,field,x[,y[,z]]")
    field: tuple[str, ...] = option((), "Predict only this array or field. Repeatable.", metavar="NAME")
    constant: tuple[str, ...] = option((), "An input field fixed in time. Repeatable.", metavar="NAME")
    field_names: str | None = option(None, "Names for the fields, in order.", metavar="U,V")
    boundary: str | None = option(None, "For every axis, or for each.", metavar="periodic|wall|X,Y[,Z]")
    time_step: float | None = option(None, "Time between the files' frames.", metavar="DT")
    spacing: str | None = option(None, "Distance between the files' grid points.", metavar="DX[,DY[,DZ]]")
    grid_shape: str | None = option(
        None, "The shape of a grid that is stored flattened.", metavar="NX[,NY[,NZ]]"
    )
    parameters: str | None = option(None, "A table with a row for each simulation.", metavar="TABLE.csv")
    scalar: tuple[str, ...] = option(
        (), "A number in the files to use as a parameter. Repeatable.", metavar="NAME"
    )
    bounds: tuple[str, ...] = option((), "Limits a field never leaves. Repeatable.", metavar="NAME=LOW..HIGH")
    split: str | None = option(None, "Shares for training, validation and test.", metavar="80/10/10")
    ood_set: tuple[str, ...] = option(
        (), "Out-of-distribution files, to be scored only. Repeatable.", metavar="[NAME=]PATH"
    )
    keep_frames: str | None = option(None, "Keep these frames, counted from 0.", metavar="START:STOP")
    thin_time: int = option(1, "Keep every Nth frame.", metavar="N")
    thin_space: int = option(1, "Keep every Nth grid point.", metavar="N")

    def __post_init__(self) -> None:
        for name in ("field", "constant", "scalar", "bounds", "ood_set"):
            given = getattr(self, name)
            items = given if isinstance(given, list | tuple) else (given,)
            object.__setattr__(self, name, tuple(map(str, items)))
        if self.parameters is not None:
            object.__setattr__(self, "parameters", str(self.parameters))
        require_at_least(self, thin_time=1, thin_space=1)
        if self.time_step is not None and not 0 < self.time_step < math.inf:
            raise InvalidOption(f"--time-step cannot be {self.time_step}.", "Give a number above 0.")
        # Each of these refuses text that it cannot read.
        _ = self.axis_order, self.boundaries, self.steps, self.sides, self.limits, self.shares, self.kept

    @property
    def axis_order(self) -> tuple[str, ...] | None:
        """`axes`, with short names spelt out."""
        if self.axes is None:
            return None
        points = ",".join(AXIS_NAMES[: len(self.sides) or 2])
        short = _SHORT_AXES | {"points": points}
        order = _words(",".join(short.get(word, word) for word in _words(self.axes.lower())))
        for axis in order:
            if axis not in AXES:
                raise unknown_name("axis", axis, AXES)
        if len(set(order)) < len(order) or not set(order) & set(AXIS_NAMES):
            raise _invalid("--axes", self.axes, "Name the grid's axes (x, y, z), and no axis twice.")
        return order

    @property
    def names(self) -> tuple[str, ...]:
        """`field_names`."""
        return tuple(name.strip() for name in self.field_names.split(",")) if self.field_names else ()

    @property
    def boundaries(self) -> tuple[Boundary, ...]:
        """`boundary`: one for all axes, or one for each."""
        if self.boundary is None:
            return ()
        kinds = _words(self.boundary.lower())
        for kind in kinds:
            if kind not in get_args(Boundary):
                raise unknown_name("boundary", kind, get_args(Boundary))
        if len(kinds) not in _COUNTS:
            raise _invalid("--boundary", self.boundary, "Give one kind, or one for each axis: periodic,wall.")
        return cast(tuple[Boundary, ...], kinds)

    @property
    def steps(self) -> tuple[float, ...]:
        """`spacing`: one for all axes, or one for each."""
        return _positive("--spacing", self.spacing, _COUNTS, "0.1 or 0.1,0.2")

    @property
    def sides(self) -> tuple[int, ...]:
        """`grid_shape`."""
        sides = _positive(
            "--grid-shape", self.grid_shape and self.grid_shape.replace("x", ","), _COUNTS, "64,32"
        )
        if any(side % 1 for side in sides):
            raise _invalid("--grid-shape", self.grid_shape, "Give whole numbers.")
        return tuple(map(int, sides))

    @property
    def shares(self) -> tuple[float, ...]:
        """`split`, as fractions that sum to 1."""
        shares = _positive("--split", self.split and re.sub("[/:%]", " ", self.split), (3,), "80/10/10")
        return tuple(share / sum(shares) for share in shares)

    @property
    def kept(self) -> slice:
        """`keep_frames` and `thin_time` together."""
        found = re.fullmatch(r"\s*(-?\d+)?\s*:\s*(-?\d+)?\s*", self.keep_frames or ":")
        if not found:
            raise _invalid("--keep-frames", self.keep_frames, "Write it as 10:200, 10: or :-1.")
        start, stop = (end and int(end) for end in found.groups())
        return slice(start, stop, self.thin_time)

    @property
    def limits(self) -> tuple[Bound, ...]:
        """`bounds`."""
        return tuple(map(_bound, self.bounds))


def for_each_axis(flag: str, values: tuple[T, ...], grid: Sequence[int]) -> tuple[T | None, ...]:
    """An option's one value, or its several, as one for each of the grid's axes. None if it was not given."""
    if len(values) not in (0, 1, len(grid)):
        raise InvalidOption(
            f"{flag} has {len(values)} values, and the grid is {len(grid)}D ({describe_shape(grid)} points).",
            "Give one value, or one for each axis that is more than one cell thick, and check --axes.",
        )
    return values if len(values) > 1 else (values or (None,)) * len(grid)


def _invalid(flag: str, text: str | None, cure: str) -> InvalidOption:
    return InvalidOption(f"{flag} cannot be '{text}'.", cure)


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,;()\[\]]+", text))


def _positive(flag: str, text: str | None, counts: tuple[int, ...], example: str) -> tuple[float, ...]:
    if text is None:
        return ()
    try:
        numbers = tuple(map(float, _words(str(text))))
    except ValueError:
        numbers = ()
    if len(numbers) not in counts or not all(0 < number < math.inf for number in numbers):
        raise _invalid(flag, text, f"Give numbers above 0, such as {example}.")
    return numbers


def _bound(text: str) -> Bound:
    name, _, ends = text.rpartition("=")
    try:
        low, high = (
            float(end.strip() or side) for end, side in zip(ends.split(".."), ("-inf", "inf"), strict=True)
        )
    except ValueError:
        low = high = math.nan
    if not (name.strip() and low < high) or "..." in ends:
        raise _invalid("--bounds", text, "Write it as c=0..1, or c=0.. to leave one side open.")
    return Bound(name.strip(), *(end if math.isfinite(end) else None for end in (low, high)))
