"""Which axis of a bare array is which, where its shape and its values make that plain."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..arrays import Array
from ..errors import BadInput
from ..problem import LARGEST_SIDE, SMALLEST_SIDE
from .contents import Contents, Variable
from .seams import BROKEN, CONTINUOUS, SMOOTH, roughness, seam_ratio
from .settings import ImportSettings

Order: TypeAlias = tuple[str, ...]

FEWEST_FRAMES = 3
MOST_GUESSED_FIELDS = 8
USUAL = (
    *("time x y", "x y time"),
    *("sim time x y", "time field x y", "time x y field", "sim x y time"),
    *("sim time field x y", "sim time x y field", "sim x y time field"),
)
RARE = (
    "x y time sim",
    "time x y sim",
    "time sim x y",
    "sim field time x y",
    "time sim field x y",
    "x y field time sim",
)


def guess_axes(variable: Variable, contents: Contents, settings: ImportSettings) -> Order:
    subject = f"'{variable.name}' in {contents.origin} has shape {variable.shape}"
    usual, rare = (_possible(variable, contents, settings, orders) for orders in (USUAL, RARE))
    if not any(_fits(variable, order, settings) for order in usual + rare):
        raise _impossible(variable, subject, settings)
    lines = [_lines(variable, axis) for axis in range(len(variable.shape))]
    rough = [roughness(along) for along in lines]

    def faults(order: Order) -> int:
        return sum(_fault(axis, value) for axis, value in zip(order, rough, strict=True))

    if any(value < CONTINUOUS for value in rough):
        # Neighbouring simulations of a sweep are alike too, but less so than the slices of a volume.
        sweeps = [o for o in usual if faults(o) == 1 and o[0] == "sim" and 0.1 < rough[0] < CONTINUOUS]
        plausible = _distinct([order for order in usual + rare if not faults(order)]) or sweeps
    else:
        plausible = usual  # noise: only the shape can speak
    favoured = plausible if len(plausible) < 2 else _favoured(plausible, variable, lines, settings)
    if len(favoured) != 1:
        choices = " or ".join(f"--axes {','.join(order)}" for order in plausible or usual or rare)
        raise BadInput(
            f"{subject}, and its values do not make plain which axis is which.",
            f"Add {choices}, or whichever order it has. 1D or 3D data, and simulations with too few frames "
            f"(under {FEWEST_FRAMES}), cannot be imported.",
        )
    return favoured[0]


def _distinct(orders: list[Order]) -> list[Order]:
    """Values cannot tell simulations from fields, so of orders that differ only in that, keep the first."""
    first: dict[tuple[int, int], Order] = {}
    for order in orders:
        first.setdefault((order.index("time"), order.index("x")), order)
    return list(first.values())


def _sides(variable: Variable, order: Order) -> tuple[int, ...]:
    return variable.shape[order.index("x") :][:2]


def _fits(variable: Variable, order: Order, settings: ImportSettings) -> bool:
    return max(_sides(variable, order)) <= LARGEST_SIDE * settings.thin_space + 1


def _possible(
    variable: Variable, contents: Contents, settings: ImportSettings, orders: Sequence[str]
) -> list[Order]:
    found = []
    for order in (tuple(text.split()) for text in orders if len(text.split()) == len(variable.shape)):
        lengths, sides = dict(zip(order, variable.shape, strict=True)), _sides(variable, order)
        if (
            lengths["time"] >= FEWEST_FRAMES
            and lengths.get("field", 1) <= MOST_GUESSED_FIELDS
            and min(sides) >= SMALLEST_SIDE
            and sides == (settings.sides or sides)
        ):
            found.append(order)
    if contents.times is not None:
        found = [o for o in found if variable.shape[o.index("time")] == contents.times.shape[-1]] or found
    stated = sorted(len(points) for points in contents.coordinates.values())
    return [order for order in found if sorted(_sides(variable, order)) == stated] or found


def _impossible(variable: Variable, subject: str, settings: ImportSettings) -> BadInput:
    *outer, nx, ny = variable.shape
    if (
        len(outer) <= 3
        and min(nx, ny) >= SMALLEST_SIDE
        and _fits(variable, ("",) * len(outer) + ("x",), settings)
    ):
        return BadInput(
            f"{subject}, which is too few frames to train on.",
            f"Give simulations of at least {FEWEST_FRAMES} frames. If each file is one frame of several "
            "fields, add --axes field,x,y.",
        )
    return BadInput(
        f"{subject}, which is not frames of a 2D grid with {SMALLEST_SIDE} to {LARGEST_SIDE} points a side.",
        "Add --thin-space for a larger grid, --grid-shape for a flattened one, or --axes for an unusual "
        "order. 1D and 3D data cannot be imported.",
    )


def _lines(variable: Variable, axis: int) -> Array:
    """Some hundreds of lines along an axis, as (position, line); of a long axis, only both ends."""
    outer = len(variable.shape) - 2  # few places along these: each is another seek
    counts = [24 if outer == 1 else 5] * outer + [24, 24]
    strides = [-(-length // count) for length, count in zip(variable.shape, counts, strict=True)]
    index = [slice(stride // 2, None, stride) for stride in strides]
    long = variable.shape[axis] > LARGEST_SIDE + 1
    parts = [np.s_[:128], np.s_[-128:]] if long else [np.s_[:]]
    values = np.concatenate([variable.read((*index[:axis], p, *index[axis + 1 :])) for p in parts], axis)
    lines = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1).astype(np.float64)
    lines = np.nan_to_num(lines, posinf=0, neginf=0)
    wild = 10 * np.quantile(np.abs(lines), 0.99) or np.inf  # a value that blew up would drown the rest
    clipped: Array = lines.clip(-wild, wild)
    return clipped


def _fault(axis: str, rough: float) -> bool:
    if axis == "time":
        return not rough < CONTINUOUS
    return rough >= CONTINUOUS if axis in "xy" else rough < (CONTINUOUS if axis == "sim" else 0.3)


def _favoured(
    orders: list[Order], variable: Variable, lines: list[Array], settings: ImportSettings
) -> list[Order]:
    """The orders that some sign speaks for. Two of them means that the signs disagree."""
    steps = [
        np.log(np.mean(np.diff(along, axis=0) ** 2) + 1e-300) if len(along) > 1 else 0 for along in lines
    ]
    seams = [seam_ratio(along[:, None]) if len(along) >= SMALLEST_SIDE else math.inf for along in lines]
    places = [(order.index("x"), order.index("y"), order.index("time")) for order in orders]
    unlike = [abs(steps[x] - steps[y]) for x, y, _ in places]
    # x and y are more alike than either is to time. The custom, time before space, needs less to show for it.
    margins = [
        0.25 if time < x and gap < 0.5 else 1.5 for (x, _, time), gap in zip(places, unlike, strict=True)
    ]
    wraps = [max(seams[x], seams[y]) <= SMOOTH and seams[time] >= BROKEN for x, y, time in places]
    signs = (
        [variable.shape[x] == variable.shape[y] for x, y, _ in places],
        [_fits(variable, order, settings) for order in orders],
        [gap + margin < max(unlike) for gap, margin in zip(unlike, margins, strict=True)],
    )
    decisive = [sign for sign in ([wraps] if sum(wraps) == 1 else signs) if sum(sign) == 1]
    return [order for i, order in enumerate(orders) if any(sign[i] for sign in decisive)]
