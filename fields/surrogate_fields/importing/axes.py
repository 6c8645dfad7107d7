"""Which axis of a bare array is which, where its shape, its values and other arrays show it."""

import math
from collections.abc import Sequence

import numpy as np
from surrogate_common.arrays import Array

from ..errors import Ambiguous
from ..fill_values import find_fill_value
from ..grid import LARGEST_SIDES, SMALLEST_SIDE
from .contents import Contents, Variable
from .evidence import Clue, clues, third_coordinate
from .seams import BROKEN, CONTINUOUS, SMOOTH, roughness, seam_ratio
from .series import FEWEST_FRAMES
from .settings import ImportSettings
from .shapes import NOT_2D, USUAL, Order, Shape, as_options, impossible, possible, small_enough
from .splits import tested_part

_NOTHING = (0, ())  # left out
_UNLIKE_SIZES = 100  # simulations of one system are seldom this many times each other's size


def guess_axes(variable: Variable, contents: Contents, settings: ImportSettings) -> Order:
    """The order of the axes of `variable`. Refuses one that the file and the values leave open."""
    shape = variable.shape
    subject = f"'{variable.name}' in {contents.origin} has shape {shape}"
    orders = possible(shape, settings)
    if not any(small_enough(shape, order, settings) for order in orders):
        raise impossible(subject, shape, settings)
    evidence = [clue for clue in clues(variable, contents, settings) if any(map(clue.fits, orders))]
    allowed = [order for order in orders if all(clue.fits(order) for clue in evidence if clue.firm)]
    lines = [_Lines(variable, axis) for axis in range(len(shape))]
    # Each order is judged without what it would make test data, and must then come out as the only one.
    parts = {order: tested_part(dict(zip(order, shape, strict=True)), settings) for order in allowed}
    verdicts = {
        part: _judge(allowed, shape, [along.without(*part) for along in lines], evidence, settings)
        for part in {*parts.values(), _NOTHING}
    }
    confirmed = [order for order in allowed if verdicts[parts[order]][1] == [order]]
    rivals = [order for order in verdicts[_NOTHING][1] if order in verdicts[parts[order]][1]]
    if not confirmed or len({*confirmed, *rivals}) > 1:
        plausible = [order for order in allowed if order in verdicts[parts[order]][0]]
        usual = possible(shape, settings, USUAL)
        beside = ", ".join(clue.name for clue in evidence if not all(map(clue.fits, orders)))
        short = len(shape) < 5 and any(
            o[-1] == "y" and o not in usual for o in possible(shape, settings, USUAL, frames=0)
        )
        raise Ambiguous(
            f"{subject}, and its values{beside and f' and {beside}'} do not show which axis is which.",
            f"Add {as_options(plausible if len(plausible) > 1 else usual or orders)}, or whichever order it "
            f"has. {f'A simulation needs {FEWEST_FRAMES} frames or more. ' * short}{NOT_2D}",
        )
    (order,) = confirmed
    if name := third_coordinate(variable, contents, order):
        raise Ambiguous(
            f"{subject}, and '{name}' beside it suggests a 3D grid.",
            f"If '{name}' is no coordinate, add {as_options([order])}. {NOT_2D}",
        )
    if order[0] == "sim" and "field" not in order and _are_unlike(lines[0].without(*_NOTHING)):
        raise Ambiguous(
            f"{subject}, and the entries of its first axis differ in size as fields do.",
            f"Add {as_options([('field', *order[1:]), order])}.",
        )
    return order


class _Lines:
    """Some hundreds of lines along an axis; of a long axis, only both ends."""

    def __init__(self, variable: Variable, axis: int) -> None:
        outer = len(variable.shape) - 2  # few places along these: each is another seek
        counts = [24 if outer == 1 else 5] * outer + [24, 24]
        strides = [-(-length // count) for length, count in zip(variable.shape, counts, strict=True)]
        index = [slice(stride // 2, None, stride) for stride in strides]
        parts = [np.s_[:128], np.s_[-128:]] if variable.shape[axis] > LARGEST_SIDES[2] + 1 else [np.s_[:]]
        self.axis = axis
        self.values = np.concatenate(
            [variable.read((*index[:axis], p, *index[axis + 1 :])) for p in parts], axis
        )
        self.places = [np.arange(length)[part] for length, part in zip(variable.shape, index, strict=True)]
        self.places[axis] = np.concatenate([np.arange(variable.shape[axis])[part] for part in parts])

    def without(self, axis: int, places: Sequence[int]) -> Array:
        """The lines as (position, line), leaving out these places along an axis."""
        kept = ~np.isin(self.places[axis], places)
        kept[0] = True
        values = np.moveaxis(self.values.compress(kept, axis), self.axis, 0)
        lines = values.reshape(len(values), -1).astype(np.float64)
        # Missing data, or a value that blew up, would drown the rest. It is refused later, with its place.
        while fill := find_fill_value(lines[:, None]):
            lines[lines == lines[:, None][fill]] = np.nan
        if not (finite := np.isfinite(lines)).all():
            lines[~finite] = np.median(lines[finite]) if finite.any() else 0
        if np.ptp(lines) < 1e-4 * np.abs(lines).max():  # beside an offset, variation would look like rounding
            lines -= np.median(lines)
        outlier = 10 * np.quantile(np.abs(lines), 0.99) or np.inf
        clipped: Array = lines.clip(-outlier, outlier)
        return clipped


def _judge(
    orders: list[Order], shape: Shape, lines: list[Array], evidence: list[Clue], settings: ImportSettings
) -> tuple[list[Order], list[Order]]:
    """The orders that the values allow, and those that something speaks for."""
    rough = [roughness(along) for along in lines]
    usual = [order for order in orders if " ".join(order) in USUAL]

    def faults(order: Order) -> int:
        return sum(_fault(axis, value) for axis, value in zip(order, rough, strict=True))

    if not any(value < CONTINUOUS for value in rough):
        plausible = usual  # noise: only the shape can speak
    elif not (plausible := _distinct([order for order in orders if not faults(order)])):
        # Neighbouring simulations of a sweep are alike too, but less so than the slices of a volume.
        sweep = 0.1 < rough[0] < CONTINUOUS and not _is_volume(shape[1:], lines[1:])
        plausible = [order for order in usual if sweep and faults(order) == 1 and order[0] == "sim"]
    if len(plausible) < 2:
        return plausible, plausible
    favoured = _favoured(plausible, shape, lines, settings)
    for clue in evidence:
        if len(fitting := list(filter(clue.fits, plausible))) == 1:
            favoured = list(dict.fromkeys(favoured + fitting))
    return plausible, favoured


def _distinct(orders: list[Order]) -> list[Order]:
    """Simulations and fields look alike, so of orders that differ only in those, keep the first."""
    first: dict[tuple[int, int], Order] = {}
    for order in orders:
        first.setdefault((order.index("time"), order.index("x")), order)
    return list(first.values())


def _fault(axis: str, rough: float) -> bool:
    if axis == "time":
        return not rough < CONTINUOUS
    return rough >= CONTINUOUS if axis in "xy" else rough < (CONTINUOUS if axis == "sim" else 0.3)


def _seam(along: Array) -> float:
    return seam_ratio(along[:, None]) if len(along) >= SMALLEST_SIDE else math.inf


def _log_step(along: Array) -> float:
    return float(np.log(np.mean(np.diff(along, axis=0) ** 2) + 1e-300)) if len(along) > 1 else 0


def _is_volume(shape: Shape, lines: list[Array]) -> bool:
    """Three axes that all wrap around, or are all equally rough, leave none for time."""
    long = [along for length, along in zip(shape, lines, strict=True) if length >= SMALLEST_SIDE]
    return len(long) == 3 and (
        all(_seam(along) <= SMOOTH for along in long) or bool(np.ptp(list(map(_log_step, long))) < 0.7)
    )


def _are_unlike(lines: Array) -> bool:
    """Whether a few entries look like different quantities, such as a velocity and a pressure."""
    sizes = [size for size in np.quantile(np.abs(lines[:3]), 0.9, axis=1) if size]
    return len(lines) <= 5 and bool(sizes) and bool(max(sizes) > _UNLIKE_SIZES * min(sizes))


def _favoured(orders: list[Order], shape: Shape, lines: list[Array], settings: ImportSettings) -> list[Order]:
    """The orders that some sign speaks for. Two of them means that the signs disagree."""
    steps, seams = list(map(_log_step, lines)), list(map(_seam, lines))
    places = [(order.index("x"), order.index("y"), order.index("time")) for order in orders]
    unlike = [abs(steps[x] - steps[y]) for x, y, _ in places]
    customary = [time < x for x, _, time in places]
    # x and y are more alike than either is to time. The custom, time before space, needs less to show for it.
    margins = [
        (0.25 if gap < 0.5 else 1.25) if usual else 1.5 for usual, gap in zip(customary, unlike, strict=True)
    ]

    def alone(sign: list[bool]) -> list[int]:
        return [sign.index(True)] if sum(sign) == 1 else []

    wraps = alone([max(seams[x], seams[y]) <= SMOOTH and seams[time] >= BROKEN for x, y, time in places])
    square = alone([shape[x] == shape[y] for x, y, _ in places])
    fits = alone([small_enough(shape, order, settings) for order in orders])
    alike = alone([gap + margin < max(unlike) for gap, margin in zip(unlike, margins, strict=True)])
    if wraps:  # a flow that repeats in time wraps around too
        chosen = wraps + [i for i in square if customary[i] and not customary[wraps[0]]]
    elif square or fits:
        chosen = square + fits + alike
        if not customary[chosen[0]] and unlike[chosen[0]] > min(unlike) + 0.7:  # as many frames as points?
            chosen.append(int(np.argmin(unlike)))
    else:  # what is carried along x changes as fast in time as in x, so roughness alone cannot put time last
        chosen = [i for i in alike if customary[i]]
    if chosen and seams[places[chosen[0]][2]] <= SMOOTH:  # time seldom wraps around where space does not
        chosen += [i for i, (_, _, time) in enumerate(places) if seams[time] >= BROKEN]
    return [orders[i] for i in sorted(set(chosen))]
