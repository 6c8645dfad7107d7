"""What the other arrays in a file (times, coordinates, masks) show about a field's axes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from .contents import Contents, Variable
from .settings import ImportSettings
from .shapes import Order

_TIME = re.compile(r"(.*[/_])?(time.*|t_.*|(steps?|frames?|dates?|days?|hours?))", re.I)
_SPACE = re.compile(r"(.*/)?([xy](_.*|[cfgmuv12])?|grid_?[xy]|lat(itude)?s?|lon(gitude)?s?)", re.I)
_THIRD_AXIS = re.compile(r"(.*/)?z(s|z|c|[-_]?(coord(inate)?s?|grid))?", re.I)
_MASK = re.compile("mask|obstacle|solid|land|geometry|sdf", re.I)
_MOST_MASK_LEVELS = 8


@dataclass(frozen=True)
class Clue:
    """Another array, called `name`, and a test of whether it fits an order of the axes."""

    name: str
    fits: Callable[[Order], bool]
    firm: bool  # it can mean nothing else, so it outweighs the field's values


def clues(variable: Variable, contents: Contents, settings: ImportSettings) -> list[Clue]:
    """What each of the other arrays in `contents` shows about the axes of `variable`."""

    def along(axes: tuple[str, ...], lengths: tuple[int, ...]) -> Callable[[Order], bool]:
        return lambda order: any(variable.shape[order.index(axis)] in lengths for axis in axes)

    found = []
    if contents.times is not None:
        found.append(Clue("the times", along(("time",), contents.times.shape[-1:]), True))
    for axis, points in contents.coordinates.items():
        found.append(Clue(f"the coordinate {axis}", along(("x", "y"), (len(points), len(points) - 1)), True))
    if len(sides := sorted(map(len, contents.coordinates.values()))) == 2:
        found.append(Clue("the coordinates", partial(_lies_on_grid, tuple(sides), variable), True))
    for name, values in contents.scalars.items():
        if values.size > 1 and (_TIME.fullmatch(name) or _SPACE.fullmatch(name)):
            axes = ("time",) if _TIME.fullmatch(name) else ("x", "y")
            found.append(Clue(f"'{name}'", along(axes, (values.size,)), False))
    for other in contents.variables:
        shape = tuple(length for length in other.shape if length > 1)
        if 1 < len(shape) < sum(length > 1 for length in variable.shape) and other.dtype.kind in "biuf":
            fits = partial(_lies_on_grid, shape, variable)
            found.append(Clue(f"'{other.name}' {other.shape}", fits, _is_mask(other, settings)))
    return found


def third_coordinate(variable: Variable, contents: Contents, order: Order) -> str | None:
    """The name of a coordinate z that runs along an axis which `order` does not take for space."""
    lengths = {n for axis, n in zip(order, variable.shape, strict=True) if axis not in ("x", "y") and n > 1}
    if contents.times is not None and len(order) == 3:
        return None  # the times account for the only other axis
    named = (name for name, values in contents.scalars.items() if values.size in lengths)
    return next(filter(_THIRD_AXIS.fullmatch, named), None)


def _lies_on_grid(shape: tuple[int, ...], variable: Variable, order: Order) -> bool:
    """Whether this is the field's shape without time, and perhaps without its simulations or fields."""
    lengths = {axis: n for axis, n in zip(order, variable.shape, strict=True) if axis != "time" and n > 1}
    return shape == (lengths.get("y"), lengths.get("x")) or any(
        shape == tuple(lengths[axis] for axis in axes) and {"x", "y"} <= set(axes)
        for axes in combinations(lengths, len(shape))
    )


def _is_mask(other: Variable, settings: ImportSettings) -> bool:
    """Any other array might be a history, such as a profile at each time."""
    if other.name in settings.constant or other.dtype.kind == "b" or _MASK.search(other.name):
        return True
    some = other.read(tuple(slice(None, None, -(-length // 64)) for length in other.shape))
    return len(np.unique(some)) <= _MOST_MASK_LEVELS
