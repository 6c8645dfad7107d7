"""The orders of axes that an array's shape allows, and the reason where it allows none."""

from collections.abc import Sequence
from typing import TypeAlias

from surrogate_common.errors import BadInput, Unsupported

from ..errors import Ambiguous, InvalidData
from ..grid import LARGEST_SIDES, SMALLEST_SIDE
from .contents import MOST_FIELDS
from .series import FEWEST_FRAMES
from .settings import ImportSettings

Order: TypeAlias = tuple[str, ...]
Shape: TypeAlias = tuple[int, ...]

MOST_GUESSED_FIELDS = 8
USUAL = (
    *("time x y", "x y time"),
    *("sim time x y", "time field x y", "time x y field", "sim x y time"),
    *("sim time field x y", "sim time x y field", "sim x y time field"),
)
RARE = (
    *("x y time sim", "time x y sim", "time sim x y"),
    *("sim field time x y", "time sim field x y", "x y field time sim"),
)
NOT_2D = "1D and 3D grids cannot be imported; of a 3D grid, save a 2D slice."


def sides(shape: Shape, order: Order) -> Shape:
    """The grid's shape, if the axes are in this order."""
    return shape[order.index("x") :][:2]


def small_enough(shape: Shape, order: Order, settings: ImportSettings) -> bool:
    """Whether the grid is within the limits once it is thinned."""
    return max(sides(shape, order)) <= LARGEST_SIDES[2] * settings.thin_space + 1


def possible(
    shape: Shape,
    settings: ImportSettings,
    orders: Sequence[str] = USUAL + RARE,
    *,
    frames: int = FEWEST_FRAMES,
    fields: float = MOST_GUESSED_FIELDS,
) -> list[Order]:
    """Those of `orders` with at least so many frames, at most so many fields, and long enough sides."""
    found = []
    for order in (tuple(text.split()) for text in orders if len(text.split()) == len(shape)):
        lengths, grid = dict(zip(order, shape, strict=True)), sides(shape, order)
        enough = lengths["time"] >= frames and min(grid) >= SMALLEST_SIDE
        if enough and lengths.get("field", 1) <= fields and grid == (settings.sides or grid):
            found.append(order)
    return found


def as_options(orders: Sequence[Order]) -> str:
    """Orders as the options to choose from."""
    return " or ".join(f"--axes {','.join(order)}" for order in orders)


def impossible(subject: str, shape: Shape, settings: ImportSettings) -> BadInput:
    """The refusal for a shape that no order fits: which one limit stands in the way?"""
    if large := possible(shape, settings, USUAL):
        return wrong_grid(f"{subject}. As {','.join(large[0])}, its grid", sides(shape, large[0]), settings)
    if many := possible(shape, settings, USUAL, fields=MOST_FIELDS):
        return Ambiguous(
            f"{subject}: either {shape[many[0].index('field')]} fields, where at most {MOST_GUESSED_FIELDS} "
            "are assumed, or a 3D grid.",
            f"If they are fields, add {as_options(many)}. {NOT_2D}",
        )
    if short := possible(shape, settings, USUAL, frames=0):
        one_frame = " If each file is one frame of several fields, add --axes field,x,y." * (len(shape) == 3)
        return InvalidData(
            f"{subject}, which as {','.join(short[0])} is too few frames to train on.",
            f"Give simulations of at least {FEWEST_FRAMES} frames.{one_frame}",
        )
    if len(shape) > 5 or possible(shape, settings, USUAL, fields=float("inf")):
        return Unsupported(
            f"{subject}: a 3D grid, or more than "
            + ("5 axes." if len(shape) > 5 else f"{MOST_FIELDS} fields."),
            f"Save it as sim,time,field,x,y with at most {MOST_FIELDS} fields. {NOT_2D}",
        )
    return Unsupported(
        f"{subject}, in which no two neighbouring axes make a 2D grid of {SMALLEST_SIDE} to "
        f"{LARGEST_SIDES[2]} points a side with frames beside it.",
        "Interpolate a coarser grid onto more points. Add --grid-shape for a flattened grid, or --axes for "
        f"an unusual order. {NOT_2D}",
    )


def wrong_grid(subject: str, grid: Shape, settings: ImportSettings) -> Unsupported:
    """The error for a grid that is too small or too large, with the thinning that would fit it."""
    thin = settings.thin_space
    least, most = -(-(max(grid) - 1) // LARGEST_SIDES[2]) or 1, (min(grid) - 1) // (SMALLEST_SIDE - 1)
    if least <= most:
        factor = next((n for n in range(least, most + 1) if not grid[0] % n + grid[1] % n), least)
        cure = f"Use --thin-space {factor}" if factor > 1 else "Leave out --thin-space"
    else:
        cure = "Interpolate it onto a grid of that size"
    thinned = f", thinned by {thin}," if thin > 1 else ""
    return Unsupported(
        f"{subject} is {grid[0]} x {grid[1]}, and each side{thinned} must be from {SMALLEST_SIDE} to "
        f"{LARGEST_SIDES[2]}.",
        f"{cure}. If those are not x and y, give --axes, or --grid-shape for a flattened grid.",
    )
