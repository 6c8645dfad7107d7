"""Which axis of a bare array is which, where its shape, its values and the rest of its file show it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from surrogate_common.arrays import Array

from ..errors import Ambiguous
from ..grid import AXIS_NAMES
from .contents import Contents, Index, Variable
from .doubts import Doubt, find_doubt
from .evidence import clues, third_coordinate
from .numbering import NUMBER
from .profiles import SampledLines, cleaned
from .ranking import OrderRanker, Ranking
from .seams import CONTINUOUS, roughness
from .series import FEWEST_FRAMES, label_of
from .settings import ImportSettings
from .shapes import (
    MOST_GUESSED_FIELDS,
    USUAL,
    Order,
    as_options,
    grid_axes,
    impossible,
    large_enough,
    other_readings,
    possible,
    sides,
    small_enough,
    with_unit_axes,
)
from .splits import tested_part

MOST_STACKED = 16  # files that are looked at together
_IF_3D = "If the grid is 3D, it needs a time axis too, and enough points along each side."
_FRAME_WORD = re.compile(r"(frame|step|snap(shot)?|time|iter(ation)?|(?<![a-z])i?t)[-_= ]*$", re.I)
_RUN_WORD = re.compile(r"(sim(ulation)?|run|case|sample|traj(ectory)?|member|seed)[-_= ]*$", re.I)


def guess_axes(
    variable: Variable,
    contents: Contents,
    settings: ImportSettings,
    family: Sequence[Contents],
    several: bool,
) -> Order:
    """The order of the axes of `variable`. Refuses one that the file and the values leave open.

    Args:
        contents: what holds it.
        family: the first files or groups that are named like that one but for a number, in order.
        several: whether there are any others at all.
    """
    stored, variable = variable.shape, variable.squeezed()
    subject = f"'{variable.name}' in {contents.origin} has shape {stored}"

    def refusal(doubt: Doubt, orders: Sequence[Order]) -> Ambiguous:
        lone_frame = several and len(variable.shape) <= len(AXIS_NAMES) and large_enough(variable.shape, 1)
        listed = [*doubt.rivals, *orders, *[AXIS_NAMES[: len(variable.shape)]] * lone_frame]
        few = variable.shape[0] <= MOST_GUESSED_FIELDS
        listed += [("field", *o[1:]) for o in listed if few and o[0] == "sim" and "field" not in o]
        choices = as_options(listed, stored)
        cures = [f"Add {choices}, or whichever order it has.", doubt.cure or other_readings(stored, settings)]
        if lone_frame and contents.path.suffix.lower() == ".npy" and len(family) == 1:
            cures.append(f"If it is a mask or another fixed input, add --constant {contents.path.stem}.")
        return Ambiguous(f"{subject}, and {doubt.reason}.", " ".join(filter(None, cures)))

    stack = _stacked(variable, family) if len(family) >= FEWEST_FRAMES else None
    follows = stack is not None and _follows_on(stack)
    if stack and follows:
        found = _as_frames(stack, contents, settings, _named_as(family))
        if len(found) > 1:
            reason = "its values do not show whether the files are frames or simulations"
            raise refusal(Doubt(reason), [order[1:] for order in found])
        if found:
            return with_unit_axes(found[0][1:], stored)

    orders = possible(variable.shape, settings)
    if not any(small_enough(sides(variable.shape, order), settings.thin_space) for order in orders):
        raise impossible(subject, stored, settings)
    search = _Search(variable, contents, settings, orders, sweep_unlikely=len(family) >= FEWEST_FRAMES)
    if not (order := search.winner):
        beside = ", ".join(clue.name for clue in search.clues if not all(map(clue.fits, orders)))
        reason = f"its values{beside and f' and {beside}'} do not show which axis is which"
        plausible, usual = search.plausible, [order for order in orders if order in USUAL]
        # The values can mislead, so the customary order for each number of grid axes is offered too.
        customary = [o for o in usual if o[: o.index("x")] in (("time",), ("sim", "time"))]
        listed = [*plausible, *(customary if len(plausible) > 1 else usual or orders)]
        raise refusal(Doubt(reason), listed)
    if name := third_coordinate(variable, contents, order):
        raise refusal(Doubt(f"'{name}' beside it suggests a 3D grid", cure=_IF_3D), [order])
    if not settings.sides and (
        doubt := find_doubt(search.ranker_of(order), search.whole, order, search.allowed, several)
    ):
        raise refusal(doubt, [order])
    return with_unit_axes(order, stored)


class _Search:
    """Each order is judged without what it would make test data, and must then come out as the only one."""

    def __init__(
        self,
        variable: Variable,
        contents: Contents,
        settings: ImportSettings,
        orders: Sequence[Order],
        sweep_unlikely: bool,
    ) -> None:
        self.clues = [clue for clue in clues(variable, contents, settings) if any(map(clue.fits, orders))]
        self.allowed = [
            order for order in orders if all(clue.fits(order) for clue in self.clues if clue.firm)
        ]
        lines = [SampledLines(variable, axis) for axis in range(len(variable.shape))]
        squeezed = (other.squeezed() for other in contents.variables if other.name != variable.name)
        companions = [
            other for other in squeezed if other.shape == variable.shape and other.dtype.kind == "f"
        ]
        whole: tuple[int, tuple[int, ...]] = (0, ())
        self._parts = {
            o: tested_part(dict(zip(o, variable.shape, strict=True)), settings) for o in self.allowed
        }
        self._rankers: dict[tuple[int, tuple[int, ...]], OrderRanker] = {}
        for axis, places in {*self._parts.values(), whole}:
            kept = [range(length) for length in variable.shape]
            kept[axis] = max((range(a + 1, b) for a, b in pairwise((-1, *places, len(kept[axis])))), key=len)
            profiles = [along.without(axis, places) for along in lines]
            self._rankers[axis, places] = OrderRanker(
                [variable, *companions], profiles, kept, self.clues, settings.thin_space, sweep_unlikely
            )
        rankings: dict[object, Ranking] = {part: j.rank(self.allowed) for part, j in self._rankers.items()}
        self.whole = self._rankers[whole]
        own = {order: rankings[part] for order, part in self._parts.items()}
        confirmed = [order for order in self.allowed if own[order].favoured == [order]]
        rivals = [order for order in rankings[whole].favoured if order in own[order].favoured]
        self.winner = confirmed[0] if confirmed and len({*confirmed, *rivals}) == 1 else None
        self.plausible = [order for order in self.allowed if order in own[order].plausible]

    def ranker_of(self, order: Order) -> OrderRanker:
        return self._rankers[self._parts[order]]


def _stacked(variable: Variable, family: Sequence[Contents]) -> Variable | None:
    """The same array in the first few of a family of files, along a new first axis, if all are alike."""
    members = [v.squeezed() for c in family for v in c.variables if v.name == variable.name]
    if len(members) < FEWEST_FRAMES or any(v.shape != variable.shape for v in members):
        return None

    def read(index: Index) -> Array:
        return np.stack([member.read(index[1:]) for member in members[index[0]]])

    named = variable.named_axes and ("", *variable.named_axes)
    return replace(variable, shape=(len(members), *variable.shape), read=read, named_axes=named)


def _follows_on(stack: Variable) -> bool:
    """Whether each file is like the one before, as frames are, and the simulations of a sweep."""
    side = round(4096 ** (1 / (len(stack.shape) - 1)))
    values = stack.read((slice(12), *(slice(None, None, -(-length // side)) for length in stack.shape[1:])))
    return not roughness(cleaned(values)) >= CONTINUOUS


def _named_as(family: Sequence[Contents]) -> str | None:
    """What the files' names, or a time that each states, say that their numbers count: "time" or "sim"."""
    first = family[0]
    *before, _, _ = ["", "", *NUMBER.split(first.aliases[0] if first.aliases else label_of(first))]
    if _RUN_WORD.search("".join(before)):
        return "sim"
    times = {float(c.times.flat[0]) for c in family if c.times is not None and c.times.size == 1}
    return "time" if len(times) == len(family) or _FRAME_WORD.search("".join(before)) else None


def _as_frames(
    stack: Variable, contents: Contents, settings: ImportSettings, named: str | None
) -> list[Order]:
    """The order of a stack of files that are frames, none if they are not, or several if that is open."""
    orders = [
        o for o in possible(stack.shape, settings) if o[0] == "sim" or (o[0] == "time" and "sim" not in o)
    ]
    if contents.times is not None and contents.times.size not in (1, *stack.shape[1:]):
        named = "time"  # they can only be the files' times
        contents = replace(contents, times=None)
    # Arrays with as many axes as this one are other fields, and show nothing.
    smaller = tuple(v for v in contents.variables if len(v.squeezed().shape) < len(stack.shape) - 1)
    search = _Search(
        stack, replace(contents, variables=smaller), settings, orders, sweep_unlikely=named == "time"
    )
    frames = [order for order in search.plausible if order[0] == "time"]
    if not frames or (search.winner and search.winner[0] == "sim" and named != "time"):
        return []
    if search.winner in frames and named != "sim":
        return [order for order in frames if order == search.winner]
    if not search.winner and named == "sim":
        return []
    if not search.winner and named == "time" and len(frames) == 1:
        return frames
    runs = [
        order
        for order in search.allowed
        if order[:2] == ("sim", "time") and len(grid_axes(order)) < len(grid_axes(frames[0]))
    ]
    return list(dict.fromkeys([*frames, *runs, *search.plausible]))
