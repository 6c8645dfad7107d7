"""Reasons to refuse the order of axes that the values favour: what else would look just the same."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..grid import AXIS_NAMES, SMALLEST_SIDE, describe_shape
from .profiles import Profile, flattened_sides
from .ranking import ALIKE_STEPS, CLOSE, FAIR, GOOD, OrderRanker, step_range
from .seams import CONTINUOUS
from .shapes import MOST_GUESSED_FIELDS, USUAL, Order, grid_axes

_UNLIKE_SIZES = 100  # simulations of one system are seldom this many times each other's size
_COUPLED = 0.2  # the share of a residual that is left once the other fields are known


class Doubt(NamedTuple):
    """Why an order may be wrong, with the other orders to choose from and any other cure."""

    reason: str
    rivals: Sequence[Order] = ()
    cure: str = ""


def find_doubt(
    ranker: OrderRanker, whole: OrderRanker, order: Order, allowed: Sequence[Order], several: bool
) -> Doubt | None:
    """The first reason to doubt `order`.

    Args:
        ranker: sees only what this order would not make test data.
        whole: sees everything, as the far end of an axis needs.
        allowed: every order that the shape and the rest of the file allow.
        several: there are other files or groups, which may be the simulations.
    """
    if not any(profile.roughness < CONTINUOUS for profile in ranker.profiles):
        return None  # noise, which only its shape could decide
    return (
        _flattened_grid(ranker, order)
        or _time_as_space(ranker, whole, order, allowed)
        or _layers_as_time(ranker, whole, order)
        or _simulations_as_fields(ranker, whole, order)
        or _fields_as_others(ranker, order, several)
    )


def _flattened_grid(ranker: OrderRanker, order: Order) -> Doubt | None:
    grid = grid_axes(order)
    stated = any(clue.firm and not clue.of_time for clue in ranker.clues)
    if len(grid) > 1 or stated or not (sides := flattened_sides(ranker.variable, grid[0])):
        return None
    cure = f"If it is one, add --grid-shape {sides[0]},{sides[1]}, or whichever shape it has."
    return Doubt(f"its values repeat as on a flattened grid of {describe_shape(sides)}", cure=cure)


def _time_as_space(
    ranker: OrderRanker, whole: OrderRanker, order: Order, allowed: Sequence[Order]
) -> Doubt | None:
    """Frames that lie far apart in time are as unrelated as simulations, and a lone frame has no time."""
    time, grid = whole.along(order, "time"), ranker.grid(order)
    sim = ranker.along(order, "sim") if "sim" in order else None
    if any(clue.of_time for clue in ranker.clues) and not (sim and sim.axis):
        return None
    rivals = [o for o in allowed if len(grid_axes(o)) > len(grid) or o.index("time") != time.axis]
    beside = time.axis in (grid[0].axis - 1, grid[-1].axis + 1)
    # Across a rough axis, only a seam that is no rougher at all shows that it wraps.
    closed = beside and time.bounded and (time.roughness < 0.4 or time.seam < 1.1)
    if len(grid) == 1:  # with no second axis to be like the first, less speaks for it
        unusual = order not in USUAL or bool(sim and sim.recurs)
        could_be_space = len(time.lines) >= SMALLEST_SIDE or time.axis > grid[0].axis
        suspect = unusual or (could_be_space and not grid[0].bounded)
        enough = CLOSE if unusual else GOOD if sim else FAIR
    else:  # a volume, or a piece of one
        lengths = [len(axis.lines) for axis in whole.grid(order)]
        is_cube = set(lengths) == {len(time.lines)}
        is_piece = not all(axis.wraps for axis in grid) and len(time.lines) >= SMALLEST_SIDE
        suspect = bool(sim) and beside and (is_cube or is_piece) and step_range([time, *grid]) < ALIKE_STEPS
        enough = GOOD
    if not (suspect or closed) or ranker.residual(order) < enough:
        return None
    if not closed and ranker.residual(order, second_order=True) < CLOSE / 10:
        return None
    return Doubt("nothing shows which of its smooth axes is time, if any", rivals)


def _layers_as_time(ranker: OrderRanker, whole: OrderRanker, order: Order) -> Doubt | None:
    """A grid that is too thin to be read as one leaves only orders in which its layers are the frames."""
    time, grid = whole.along(order, "time"), ranker.grid(order)
    first, is_thin = grid[0], time.axis == grid[-1].axis + 1 and len(time.lines) < SMALLEST_SIDE
    if not is_thin or first.wraps or any(clue.of_time for clue in ranker.clues):
        return None
    thin = (*order[: first.axis], "time", *AXIS_NAMES[: len(grid)], *order[time.axis + 1 :])
    ours, theirs = ranker.residual(order), ranker.residual(thin)
    if ours < min(GOOD, theirs) or (first.bounded and theirs >= min(ours, FAIR)):
        return None
    cure = f"If they are layers, interpolate onto {SMALLEST_SIDE} or more."
    return Doubt(f"what could be its {len(time.lines)} frames could be the layers of a thin grid", cure=cure)


def _simulations_as_fields(ranker: OrderRanker, whole: OrderRanker, order: Order) -> Doubt | None:
    if "sim" not in order or ranker.variable.shape[order.index("sim")] > MOST_GUESSED_FIELDS:
        return None
    sim, swapped = whole.along(order, "sim"), _swapped(order)
    if len(sim.lines) < 2 or ("field" in order and order.index("field") != 1):
        return None
    sizes = [size for size in np.quantile(np.abs(sim.lines[:3]), 0.9, axis=1) if size]
    if len(sim.lines) <= 5 and sizes and max(sizes) > _UNLIKE_SIZES * min(sizes):
        return Doubt("what could be its simulations differ in size as fields do", [swapped])
    if _start_together(ranker, order, "sim"):
        return None
    if ranker.stencils(swapped).coupling() < _COUPLED:
        return Doubt("what could be its simulations depend on each other as fields do", [swapped])
    return None


def _fields_as_others(ranker: OrderRanker, order: Order, several: bool) -> Doubt | None:
    """Three or more entries that are alike in size may be the layers of a thin grid, or simulations."""
    if "field" not in order or len(lines := ranker.along(order, "field").lines) < 3:
        return None
    deviations, place, grid = lines.std(axis=1), order.index("field"), grid_axes(order)
    if not deviations.max() < 5 * deviations.min():
        return None
    correlation = np.corrcoef(lines)
    next_to, two_apart = np.diagonal(correlation, 1), np.diagonal(correlation, 2)
    graded = next_to.mean() > 0.3 and (two_apart < np.minimum(next_to[1:], next_to[:-1]) + 0.02).all()
    if graded and place in (grid[0] - 1, grid[-1] + 1) and len(grid) < len(AXIS_NAMES):
        cure = f"If they are a grid's, interpolate onto {SMALLEST_SIDE} or more."
        rivals = [] if "sim" in order else [_swapped(order)]
        return Doubt("what could be its fields follow on from each other as layers do", rivals, cure)
    if several or "sim" in order or np.ptp(lines.mean(axis=1)) > 5 * deviations.max():
        return None
    if _start_together(ranker, order, "field") or ranker.stencils(order).coupling() > _COUPLED:
        return Doubt(
            "what could be its fields evolve apart from each other as simulations do", [_swapped(order)]
        )
    return None


def _start_together(ranker: OrderRanker, order: Order, axis: str) -> bool:
    """Whether the entries of an axis begin from nearly the same state, as an ensemble's members do."""
    time: Profile = ranker.along(order, "time")
    start = time.values.take([0], time.axis)
    between = start.var(axis=order.index(axis)).mean()
    return bool(between <= 0.02 * start.var(axis=tuple(grid_axes(order))).mean() > 0)


def _swapped(order: Order) -> Order:
    return tuple({"sim": "field", "field": "sim"}.get(axis, axis) for axis in order)
