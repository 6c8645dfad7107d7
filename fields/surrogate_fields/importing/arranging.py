"""Choosing a file's fields and naming their axes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import TypeVar

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import InvalidOption, Unreadable

from ..errors import Ambiguous, InvalidData
from ..grid import AXIS_NAMES
from .axes import MOST_STACKED, guess_axes
from .contents import Contents, Index, Variable
from .series import family_of
from .settings import ImportSettings
from .shapes import Order, grid_axes

T = TypeVar("T")

_IMAGINARY_ROUNDING = 1e-5  # of the largest real part


class Arranger:
    """Gives every chosen variable its axes. What the first file shows holds for the others."""

    def __init__(self, settings: ImportSettings, found: Sequence[Contents]) -> None:
        self.settings, self.found = settings, found
        self.readings: dict[str, tuple[Order, str]] = {}  # each array's stored axes, and what decided them
        self.left_out: list[str] = []
        self._guessed: dict[int, Order] = {}  # by rank

    def __call__(self, contents: Contents) -> Contents:
        contents = _guarded(contents)
        fields, constants = ([self._prepared(v, contents) for v in group] for group in self._choose(contents))
        fields = [self._with_axes(variable, contents) for variable in fields]
        chosen = fields + [_like(constant, fields[0], contents) for constant in constants]
        complex_ = [v.name for v in contents.variables if v.dtype.kind == "c" and v.name in self.readings]
        unread = (*contents.unread, *(f"the imaginary part of {name} (only rounding)" for name in complex_))
        return _renamed_from_x(replace(contents, variables=tuple(chosen), unread=unread))

    def _choose(self, contents: Contents) -> tuple[list[Variable], list[Variable]]:
        settings = self.settings
        arrays = [v for v in contents.variables if v.size > 1 and v.dtype.kind in "biufc"]
        if not arrays:
            raise Unreadable(
                f"{contents.origin} holds no array of numbers.", "Check that it is the right file."
            )
        constants = [v for v in arrays if v.name in settings.constant and len(arrays) > 1]
        others = [v for v in arrays if v not in constants] or arrays
        fields = [v for v in others if {v.name, *v.labels} & set(settings.field)]
        if not fields or set(settings.field) - {name for v in fields for name in (v.name, *v.labels)}:
            rank = max(_rank(v) for v in others)
            fullest = [v for v in others if _rank(v) == rank]
            described = [v for v in others if v.axes]
            fields = _on_one_grid(described, fields, contents) if any(v.axes for v in fullest) else fullest
        bare = [v for v in fields if not v.axes]
        if len({v.shape for v in bare}) > 1:
            listed = ", ".join(f"'{v.name}' {v.shape}" for v in bare)
            raise Ambiguous(
                f"{contents.origin} holds arrays of different shapes: {listed}.", "Choose with --field."
            )
        unused = (v.name for v in arrays if v not in fields + constants and _rank(v) > 1)
        self.left_out = list(dict.fromkeys([*self.left_out, *unused]))
        return fields, [v for v in constants if v not in fields]

    def _prepared(self, variable: Variable, contents: Contents) -> Variable:
        """Real, and with any flattened grid restored."""
        variable = _real_part(variable, contents) if variable.dtype.kind == "c" else variable
        sides = self.settings.sides
        if not sides or variable.axes:
            return variable
        if variable.shape.count(math.prod(sides)) != 1:
            raise InvalidOption(
                f"--grid-shape needs one axis of {math.prod(sides)} points, and '{variable.name}' in "
                f"{contents.origin} has shape {variable.shape}.",
                "Correct it, or leave it out if the grid is not flattened.",
            )
        at, count = variable.shape.index(math.prod(sides)), len(sides)

        def read(index: Index) -> Array:
            flat = variable.read((*index[:at], slice(None), *index[at + count :]))
            shape = (*flat.shape[:at], *sides, *flat.shape[at + 1 :])
            values = flat.reshape(shape, order="F" if contents.column_major else "C")
            return values[(slice(None),) * at + index[at : at + count]]

        shape = (*variable.shape[:at], *sides, *variable.shape[at + 1 :])
        return replace(variable, shape=shape, read=read, named_axes=())

    def _with_axes(self, variable: Variable, contents: Contents) -> Variable:
        given, rank = self.settings.axis_order, len(variable.shape)
        if variable.axes and (not given or len(given) != rank or contents.exact):
            order, source = variable.axes, "as given" if variable.axes == given else "from the file"
        elif given:
            order, source = given, "as given"
        else:
            order, source = self._guess(variable, contents), "from the shape and the values"
        if len(order) not in (rank, _rank(variable)):
            raise InvalidOption(
                f"'{variable.name}' in {contents.origin} has shape {variable.shape}, which does not "
                f"match the axes {','.join(order)}.",
                "Give --axes one name for each axis, and leave out files that hold something else.",
            )
        self.readings.setdefault(variable.name, (order, source))
        return replace(variable if len(order) == rank else variable.squeezed(), axes=order)

    def _guess(self, variable: Variable, contents: Contents) -> Order:
        rank = len(variable.shape)
        if rank not in self._guessed:
            key = family_of(contents)
            family = list(islice((one for one in self.found if family_of(one) == key), MOST_STACKED))
            for place, one in enumerate(map(_guarded, family)):
                same = [self._prepared(v, one) for v in one.variables if v.name == variable.name]
                family[place] = replace(one, variables=tuple(same))
            order = guess_axes(variable, contents, self.settings, family, len(self.found) > 1)
            shaped = variable if len(order) == rank else variable.squeezed()
            self._guessed[rank] = _by_coordinates(order, shaped, contents)
        return self._guessed[rank]


def _guarded(contents: Contents) -> Contents:
    return replace(contents, variables=tuple(v.guarded(v.file or contents.path) for v in contents.variables))


def _rank(variable: Variable) -> int:
    return sum(length > 1 for length in variable.shape)


def _grid_of(variable: Variable) -> set[str]:
    return {axis for axis in AXIS_NAMES if variable.length(axis) > 1}


def _on_one_grid(arrays: list[Variable], asked: Sequence[Variable], contents: Contents) -> list[Variable]:
    """Of volumes, surfaces and profiles in one file: those asked for, those on x and y, or the fullest."""
    if contents.exact:
        return arrays
    timed = asked or [variable for variable in arrays if "time" in (variable.axes or ())] or arrays
    grid = max(map(_grid_of, timed), key=lambda axes: (axes == {"x", "y"}, len(axes)))
    return [variable for variable in arrays if _grid_of(variable) == grid]


def _real_part(variable: Variable, contents: Contents) -> Variable:
    """Spectral solvers leave rounding in the imaginary part. Every value that is read is held to that."""
    some = variable.read(tuple(slice(None, None, -(-length // 16)) for length in variable.shape))
    size = np.abs(some.real[np.isfinite(some.real)]).max(initial=0)

    def read(index: Index) -> Array:
        values = variable.read(index)
        if (imaginary := np.abs(values.imag).max()) > _IMAGINARY_ROUNDING * max(
            size, np.abs(values.real).max()
        ):
            raise InvalidData(
                f"'{variable.name}' in {contents.origin} is complex, and its imaginary part, which reaches "
                f"{imaginary:.3g}, is more than rounding.",
                "Save its real and imaginary parts as two fields.",
            )
        return values.real

    return replace(variable, dtype=some.real.dtype, read=read)


def _by_coordinates(order: Order, variable: Variable, contents: Contents) -> Order:
    """Name the grid's axes as the file does, or after the coordinates that have their lengths."""
    places, points = grid_axes(order), contents.coordinates
    usual = [axis for axis in contents.grid_order if axis in order]
    stated = [axis for axis in contents.grid_order if len(points.get(axis, ())) > 1]
    names = [variable.named_axes[place] for place in places] if variable.named_axes else []
    if not (all(names) and len(set(names)) == len(places)):
        fitting = (
            list(names)
            for slack in ((0,), (0, 1))  # points, or the edges of cells
            for names in permutations(stated, len(places))
            if all(len(points[n]) - variable.shape[p] in slack for n, p in zip(names, places, strict=True))
        )
        names = next(fitting, usual)
    return (*order[: places[0]], *names, *order[places[-1] + 1 :])


def _like(constant: Variable, field: Variable, contents: Contents) -> Variable:
    """A constant field has the axes of the others, less some of time, field and sim."""
    if constant.axes:
        return constant
    squeezed = constant.squeezed()
    for missing in ((), ("field",), ("time",), ("time", "field"), ("time", "field", "sim")):
        axes = tuple(axis for axis in field.squeezed().axes or () if axis not in missing)
        if squeezed.shape == tuple(map(field.length, axes)):
            return replace(squeezed, axes=axes)
    raise InvalidData(
        f"'{constant.name}' in {contents.origin} has shape {constant.shape}, "
        f"and '{field.name}' {field.shape}.",
        "Store a constant field like the others, without the time axis.",
    )


def _renamed_from_x(contents: Contents) -> Contents:
    """Drop the grid's axes that are one cell thick, and call those that are left x, y and z in turn."""
    kept = [axis for axis in AXIS_NAMES if contents.extent(axis) > 1]
    ours = dict(zip(kept, AXIS_NAMES, strict=False))

    def renamed(by_axis: Mapping[str, T]) -> dict[str, T]:
        return {ours.get(k, k): value for k, value in by_axis.items() if k in ours or k not in AXIS_NAMES}

    def without_thin_axes(variable: Variable) -> Variable:
        if any(axis in AXIS_NAMES and axis not in ours for axis in variable.axes or ()):
            variable = variable.squeezed(keep=("sim", "time", "field"))
        return replace(variable, axes=tuple(ours.get(axis, axis) for axis in variable.axes or ()))

    return replace(
        contents,
        variables=tuple(map(without_thin_axes, contents.variables)),
        coordinates=renamed(contents.coordinates),
        boundaries=renamed(contents.boundaries),
        units=renamed(contents.units),
    )
