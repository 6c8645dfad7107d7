"""Choosing a file's fields and naming their axes."""

import math
from dataclasses import replace

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import InvalidOption, Unreadable, Unsupported

from ..errors import Ambiguous, InvalidData
from .axes import guess_axes
from .contents import Contents, Index, Variable, decoding
from .settings import ImportSettings
from .shapes import NOT_2D, Order


class Arranger:
    """Gives every chosen variable its axes. What the first file shows holds for the others."""

    def __init__(self, settings: ImportSettings, several: bool) -> None:
        self.settings, self.several = settings, several
        self.guessed: dict[int, Order] = {}  # by rank
        self.left_out: list[str] = []

    def __call__(self, contents: Contents) -> Contents:
        fields, constants = self._choose(contents)
        fields, constants = ([self._unflattened(v, contents) for v in group] for group in (fields, constants))
        with decoding(contents.path):
            fields = [self._with_axes(variable, contents) for variable in fields]
        chosen = fields + [_like(constant, fields[0], contents) for constant in constants]
        return replace(contents, variables=tuple(chosen))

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
            fields = [v for v in others if v.axes] if any(v.axes for v in fullest) else fullest
        bare = [v for v in fields if not v.axes]
        if len({v.shape for v in bare}) > 1:
            listed = ", ".join(f"'{v.name}' {v.shape}" for v in bare)
            raise Ambiguous(
                f"{contents.origin} holds arrays of different shapes: {listed}.", "Choose with --field."
            )
        for variable in fields + constants:
            if variable.dtype.kind == "c":
                flat = " and not 2D frames" if len(variable.shape) < 3 else ""
                raise Unsupported(
                    f"'{variable.name}' in {contents.origin} is complex{flat} (shape {variable.shape}).",
                    "Only real 2D fields can be imported: save real and imaginary parts as two fields.",
                )
        unused = (v.name for v in arrays if v not in fields + constants and _rank(v) > 1)
        self.left_out = list(dict.fromkeys([*self.left_out, *unused]))
        return fields, [v for v in constants if v not in fields]

    def _unflattened(self, variable: Variable, contents: Contents) -> Variable:
        sides = self.settings.sides
        if not sides or variable.axes:
            return variable
        if variable.shape.count(math.prod(sides)) != 1:
            raise InvalidOption(
                f"--grid-shape needs one axis of {math.prod(sides)} points, and '{variable.name}' in "
                f"{contents.origin} has shape {variable.shape}.",
                "Correct it, or leave it out if the grid is not flattened.",
            )
        at, order = variable.shape.index(math.prod(sides)), -1 if contents.column_major else 1

        def read(index: Index) -> Array:
            flat = variable.read((*index[:at], slice(None), *index[at + 2 :]))
            values = flat.reshape(*flat.shape[:at], *sides[::order], *flat.shape[at + 1 :])
            values = values.swapaxes(at, at + 1) if contents.column_major else values
            return values[(slice(None),) * at + index[at : at + 2]]

        return replace(variable, shape=(*variable.shape[:at], *sides, *variable.shape[at + 1 :]), read=read)

    def _with_axes(self, variable: Variable, contents: Contents) -> Variable:
        given, rank = self.settings.axis_order, len(variable.shape)
        if variable.axes and (not given or len(given) != rank or contents.exact):
            return variable
        order = given or self.guessed.get(rank) or self._guess(variable, contents)
        if len(order) != rank:
            cure = "Give --axes one name for each axis, and leave out files that hold something else."
            raise InvalidOption(
                f"'{variable.name}' in {contents.origin} has shape {variable.shape}, which does not "
                f"match the axes {','.join(order)}.",
                f"{cure} {NOT_2D}" if rank > len(order) else cure,
            )
        return replace(variable, axes=order)

    def _guess(self, variable: Variable, contents: Contents) -> Order:
        if len(variable.shape) > 2:
            order = guess_axes(variable, contents, self.settings)
        elif self.several and len(variable.shape) == 2:
            order = ("x", "y")
        else:
            squares = [
                f"{math.isqrt(n)},{math.isqrt(n)}" for n in variable.shape if math.isqrt(n) ** 2 == n > 255
            ]
            raise Ambiguous(
                f"'{variable.name}' in {contents.origin} has shape {variable.shape}: a flattened grid, "
                "1D data or a single frame.",
                f"For a flattened grid, give the grid's shape: --grid-shape {(squares or ['NX,NY'])[0]}. "
                "Training needs several 2D frames.",
            )
        stated = [len(contents.coordinates.get(axis, ())) for axis in "xy"]
        sides = [variable.shape[order.index(axis)] for axis in "xy"]
        if contents.y_first or stated == sides[::-1] != sides:
            order = tuple({"x": "y", "y": "x"}.get(axis, axis) for axis in order)
        self.guessed[len(order)] = order
        return order


def _rank(variable: Variable) -> int:
    return int(np.sum(np.array(variable.shape) > 1))


def _like(constant: Variable, field: Variable, contents: Contents) -> Variable:
    """A constant field has the axes of the others, less some of time, field and sim."""
    if constant.axes:
        return constant
    for missing in ((), ("field",), ("time",), ("time", "field"), ("time", "field", "sim")):
        axes = tuple(axis for axis in field.axes or () if axis not in missing)
        if constant.shape == tuple(map(field.length, axes)):
            return replace(constant, axes=axes)
    raise InvalidData(
        f"'{constant.name}' in {contents.origin} has shape {constant.shape}, "
        f"and '{field.name}' {field.shape}.",
        "Store a constant field like the others, without the time axis.",
    )
