"""The orders of axes that an array's shape allows, and the reason where it allows none."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from surrogate_common.errors import BadInput, Unsupported

from ..errors import Ambiguous, InvalidData
from ..grid import AXIS_NAMES, LARGEST_SIDES, MOST_CELLS, SMALLEST_SIDE, describe_shape
from .contents import MOST_FIELDS
from .series import FEWEST_FRAMES
from .settings import ImportSettings

Order: TypeAlias = tuple[str, ...]
Shape: TypeAlias = tuple[int, ...]

MOST_GUESSED_FIELDS = 8


def _orders(*patterns: str) -> tuple[Order, ...]:
    grids = ("x y", "x", "x y z")  # the commonest first
    return tuple(tuple(pattern.replace("grid", grid).split()) for grid in grids for pattern in patterns)


USUAL = _orders(
    *("time grid", "grid time"),
    *("sim time grid", "time field grid", "time grid field", "sim grid time"),
    *("sim time field grid", "sim time grid field", "sim grid time field"),
)
RARE = _orders(
    *("grid time sim", "time grid sim", "time sim grid"),
    *("sim field time grid", "time sim field grid", "grid field time sim"),
)


def grid_axes(order: Order) -> list[int]:
    """Where the grid's axes are."""
    return [place for place, axis in enumerate(order) if axis in AXIS_NAMES]


def sides(shape: Shape, order: Order) -> Shape:
    """The grid's shape, if the axes are in this order."""
    return tuple(shape[place] for place in grid_axes(order))


def small_enough(grid: Shape, thin: int) -> bool:
    """Whether a grid is within the limits once it is thinned, and has lost any repeated end point."""
    kept = [len(range(0, side - 1, thin)) for side in grid]
    return max(kept) <= LARGEST_SIDES[len(grid)] and math.prod(kept) <= MOST_CELLS


def large_enough(grid: Shape, thin: int) -> bool:
    """Whether each side keeps enough points once it is thinned."""
    return min(grid) > (SMALLEST_SIDE - 1) * thin


def possible(
    shape: Shape,
    settings: ImportSettings,
    orders: Sequence[Order] = USUAL + RARE,
    *,
    frames: int = FEWEST_FRAMES,
    fields: float = MOST_GUESSED_FIELDS,
) -> list[Order]:
    """Those of `orders` with at least so many frames, at most so many fields, and long enough sides."""
    found = []
    for order in (order for order in orders if len(order) == len(shape)):
        lengths, grid = dict(zip(order, shape, strict=True)), sides(shape, order)
        enough = lengths["time"] >= frames and large_enough(grid, 1)
        if enough and lengths.get("field", 1) <= fields and grid == (settings.sides or grid):
            found.append(order)
    return found


def with_unit_axes(order: Order, stored: Shape) -> Order:
    """An order of the longer axes, with names for the axes of length 1 too, if there are names to spare."""
    spare, named = [axis for axis in ("sim", "field") if axis not in order], list(order)
    if len(stored) - len(order) > len(spare):
        return order
    for place in (place for place, length in enumerate(stored) if length == 1):
        named.insert(place, spare.pop(-1 if place else 0))
    return tuple(named)


def as_options(orders: Iterable[Order], stored: Shape) -> str:
    """Orders as the options to choose from, for an array of this shape."""
    return " or ".join(dict.fromkeys(f"--axes {','.join(with_unit_axes(o, stored))}" for o in orders))


def other_readings(stored: Shape, settings: ImportSettings) -> str:
    """Sentences on the readings of an array that a limit or a flattened grid keeps from being offered."""
    shape, hints = tuple(length for length in stored if length > 1), []
    usual, thin = possible(shape, settings, USUAL), settings.thin_space
    squares = [math.isqrt(n) for n in shape if math.isqrt(n) ** 2 == n >= SMALLEST_SIDE**2]
    if len(shape) == 2 or (len(squares) == 1 and max(shape) > LARGEST_SIDES[2]):
        flattened = f"{squares[0]},{squares[0]}" if squares else "NX,NY"
        hints.append(f"If the grid is flattened, add --grid-shape {flattened}.")
    if large := [order for order in usual[:1] if not small_enough(sides(shape, order), thin)]:
        hints.append(f"As {','.join(large[0])} it is too large: {_resizing(sides(shape, large[0]))}.")
    many = [order for order in possible(shape, settings, USUAL, fields=MOST_FIELDS) if order not in usual]
    if many and len(shape) > 3:
        hints.append(f"If it has {shape[many[0].index('field')]} fields, add {as_options(many[:1], stored)}.")
    if len(shape) > 2 and shape[0] < FEWEST_FRAMES:
        hints.append(f"If time comes first, it has too few frames: a simulation needs {FEWEST_FRAMES}.")
    elif len(shape) > 2 and FEWEST_FRAMES < shape[-1] < SMALLEST_SIDE:
        hints.append(f"If the last axis is the grid's, interpolate it onto {SMALLEST_SIDE} points or more.")
    return " ".join(hints)


def impossible(subject: str, stored: Shape, settings: ImportSettings) -> BadInput:
    """The refusal for a shape that no order fits: which one limit stands in the way?"""
    shape = tuple(length for length in stored if length > 1)
    if large := possible(shape, settings, USUAL):
        return wrong_grid(f"{subject}. As {','.join(large[0])}, its grid", sides(shape, large[0]), settings)
    if many := possible(shape, settings, USUAL, fields=MOST_FIELDS):
        return Ambiguous(
            f"{subject}: either {shape[many[0].index('field')]} fields, where at most {MOST_GUESSED_FIELDS} "
            f"are assumed, or a grid with a side of under {SMALLEST_SIDE} points.",
            f"If they are fields, add {as_options(many, stored)}. If not, interpolate onto more points.",
        )
    if len(shape) < 2 or possible(shape, settings, USUAL, frames=0):
        return InvalidData(
            f"{subject}, which is too few frames to train on.",
            f"Give simulations of at least {FEWEST_FRAMES} frames. If each file is one frame, add --axes "
            "without time, such as --axes field,x,y.",
        )
    most = max(map(len, USUAL))
    if len(shape) > most or possible(shape, settings, USUAL, fields=math.inf):
        return Unsupported(
            f"{subject}: more than " + (f"{most} axes." if len(shape) > most else f"{MOST_FIELDS} fields."),
            f"Save it as sim,time,field,x[,y[,z]] with at most {MOST_FIELDS} fields.",
        )
    return Unsupported(
        f"{subject}, in which no neighbouring axes make a grid of {SMALLEST_SIDE} points a side or more, "
        "with frames beside it.",
        "Interpolate a coarser grid onto more points. Add --grid-shape for a flattened grid, or --axes for "
        "an unusual order.",
    )


def _resizing(grid: Shape) -> str:
    factors = range(1, min(grid) // (SMALLEST_SIDE - 1) + 1)
    if not (fitting := [n for n in factors if large_enough(grid, n) and small_enough(grid, n)]):
        return "interpolate it onto a grid within the limits"
    factor = next((n for n in fitting if not any(side % n for side in grid)), fitting[0])
    return f"use --thin-space {factor}" if factor > 1 else "leave out --thin-space"


def wrong_grid(subject: str, grid: Shape, settings: ImportSettings) -> Unsupported:
    """The error for a grid that is too small or too large, with the thinning that would fit it."""
    thinned = f", thinned by {settings.thin_space}," if settings.thin_space > 1 else ""
    largest = LARGEST_SIDES[len(grid)]
    cells = f", with at most {MOST_CELLS:,} points in all" * (largest ** len(grid) > MOST_CELLS)
    return Unsupported(
        f"{subject} is {describe_shape(grid)}, and each side{thinned} must be from {SMALLEST_SIDE} to "
        f"{largest}{cells}.",
        f"{_resizing(grid).capitalize()}. If those are not the grid's axes, give --axes, or --grid-shape for "
        "a flattened grid.",
    )
