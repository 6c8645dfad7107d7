"""What the other arrays in a file (times, coordinates, masks) show about a field's axes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations, permutations

import numpy as np

from ..grid import AXIS_NAMES
from .contents import Contents, Variable
from .settings import ImportSettings
from .shapes import Order, grid_axes, sides

_TIME = re.compile(r"(.*[/_])?(time.*|t_.*|(steps?|frames?|dates?|days?|hours?))", re.I)
_SPACE = re.compile(r"(.*/)?(x(_.*|[cfgmuv12])?|grid_?x|lon(gitude)?s?)", re.I)
_SECOND_AXIS = re.compile(r"(.*/)?(y(_.*|[cfgmuv12])?|grid_?y|lat(itude)?s?)", re.I)
_THIRD_AXIS = re.compile(r"(.*/)?z(s|z|c|[-_]?(coord(inate)?s?|grid))?", re.I)
_MASK = re.compile("mask|obstacle|solid|land|geometry|sdf", re.I)
_MOST_MASK_LEVELS = 8


@dataclass(frozen=True)
class Clue:
    """Another array, called `name`, and a test of whether it fits an order of the axes."""

    name: str
    fits: Callable[[Order], bool]
    firm: bool  # it can mean nothing else, so it outweighs the field's values
    of_time: bool = False  # it says which axis is time


def clues(variable: Variable, contents: Contents, settings: ImportSettings) -> list[Clue]:
    """What each of the other arrays in `contents` shows about the axes of `variable`."""

    def in_time(length: int) -> Callable[[Order], bool]:
        return lambda order: variable.shape[order.index("time")] == length

    def in_space(*lengths: int, least_axes: int = 1) -> Callable[[Order], bool]:
        """Each length is that of another of the grid's axes, in points or in the edges of cells."""
        return lambda order: (
            len(grid := sides(variable.shape, order)) >= least_axes
            and any(
                all(n - side in (0, 1) for n, side in zip(lengths, chosen, strict=True))
                for chosen in permutations(grid, len(lengths))
            )
        )

    found = []
    if any(variable.named_axes):
        found.append(
            Clue(
                "its dimensions' names",
                partial(_has_names, variable.named_axes),
                True,
                "time" in variable.named_axes,
            )
        )
    if contents.times is not None:
        found.append(Clue("the times", in_time(contents.times.shape[-1]), True, of_time=True))
    coordinates = {axis: len(points) for axis, points in contents.coordinates.items() if len(points) > 1}
    for axis, length in coordinates.items():
        found.append(
            Clue(f"the coordinate {axis}", in_space(length, least_axes=1 + (axis == "y")), axis != "z")
        )
    if len(coordinates) > 1:
        found.append(Clue("the coordinates", in_space(*coordinates.values()), True))
    if coordinates:
        lengths = {length - edge for length in coordinates.values() for edge in (0, 1)}
        found.append(
            Clue("the lack of other coordinates", lambda o: set(sides(variable.shape, o)) <= lengths, False)
        )
    for name, values in contents.scalars.items():
        if values.size > 1 and _TIME.fullmatch(name):
            found.append(Clue(f"'{name}'", in_time(values.size), False, of_time=True))
        elif values.size > 1 and ((second := _SECOND_AXIS.fullmatch(name)) or _SPACE.fullmatch(name)):
            found.append(Clue(f"'{name}'", in_space(values.size, least_axes=2 if second else 1), False))
    for other in contents.variables:
        shape = tuple(length for length in other.shape if length > 1)
        if 1 < len(shape) < sum(length > 1 for length in variable.shape) and other.dtype.kind in "biuf":
            fits = partial(_lies_on_grid, shape, variable)
            found.append(Clue(f"'{other.name}' {other.shape}", fits, _is_mask(other, settings)))
    return found


def third_coordinate(variable: Variable, contents: Contents, order: Order) -> str | None:
    """The name of a coordinate z that runs along an axis which `order` does not take for space."""
    lengths = {n for axis, n in zip(order, variable.shape, strict=True) if axis not in AXIS_NAMES and n > 1}
    if "z" in order or (contents.times is not None and len(order) == len(grid_axes(order)) + 1):
        return None  # the grid or the times account for it
    named = (name for name, values in contents.scalars.items() if values.size in lengths)
    return next(filter(_THIRD_AXIS.fullmatch, named), None)


def _has_names(names: tuple[str, ...], order: Order) -> bool:
    """Which of the grid's axes is which is settled later."""
    return all(
        name in ("", axis) or {name, axis} <= set(AXIS_NAMES) for name, axis in zip(names, order, strict=True)
    )


def _lies_on_grid(shape: tuple[int, ...], variable: Variable, order: Order) -> bool:
    """Whether this is the field's shape without time, and perhaps without its simulations or fields."""
    lengths = {axis: n for axis, n in zip(order, variable.shape, strict=True) if axis != "time" and n > 1}
    return shape == sides(variable.shape, order)[::-1] or any(
        shape == tuple(lengths[axis] for axis in axes) and set(order) & set(AXIS_NAMES) <= set(axes)
        for axes in combinations(lengths, len(shape))
    )


def _is_mask(other: Variable, settings: ImportSettings) -> bool:
    """Any other array might be a history, such as a profile at each time."""
    if other.name in settings.constant or other.dtype.kind == "b" or _MASK.search(other.name):
        return True
    some = other.read(tuple(slice(None, None, -(-length // 64)) for length in other.shape))
    return len(np.unique(some)) <= _MOST_MASK_LEVELS
