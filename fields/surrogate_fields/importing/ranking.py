"""Weighing the orders that an array's axes could have against its values.

Neighbours are alike along time and space, and unrelated along simulations and fields. That leaves two
questions: which smooth axis is time, and whether one of them is a parameter sweep, which is smooth too.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..grid import AXIS_NAMES
from .contents import Variable
from .evidence import Clue
from .evolution_law import Stencils
from .profiles import Profile
from .seams import BROKEN, CONTINUOUS, SMOOTH
from .series import FEWEST_FRAMES
from .shapes import USUAL, Order, grid_axes, sides, small_enough

# Residuals of an evolution law (see `evolution_law`).
CLOSE, GOOD, FAIR = 0.02, 0.1, 0.35
ALIKE_STEPS = 0.7  # the difference in `log_step` within which two axes are equally rough
_SHORTEST_LONE_RUN = 3 * FEWEST_FRAMES  # that can be split in time


@dataclass(frozen=True)
class Ranking:
    """The orders that the values allow, and those that something speaks for. One of those decides."""

    plausible: list[Order]
    favoured: list[Order]


@dataclass
class OrderRanker:
    """An array's values, less some that may not be looked at.

    Attributes:
        arrays: the array, and then any other fields of its shape, on which its evolution may depend.
        profiles: one for each axis.
        kept: for each axis, a stretch of places that may be read.
        clues: what the rest of the file shows.
        thin: --thin-space.
        sweep_unlikely: the simulations are known to lie elsewhere, so only an evolution law suggests a sweep.
    """

    arrays: Sequence[Variable]
    profiles: Sequence[Profile]
    kept: Sequence[range]
    clues: Sequence[Clue]
    thin: int
    sweep_unlikely: bool = False
    _stencils: dict[Order, Stencils] = field(default_factory=dict)
    _residuals: dict[tuple[Order, bool], float] = field(default_factory=dict)

    @property
    def variable(self) -> Variable:
        """The array itself."""
        return self.arrays[0]

    def along(self, order: Order, axis: str) -> Profile:
        """The profile of the axis that has this name in `order`."""
        return self.profiles[order.index(axis)]

    def grid(self, order: Order) -> list[Profile]:
        """The profiles of the grid's axes."""
        return [self.profiles[place] for place in grid_axes(order)]

    def stencils(self, order: Order) -> Stencils:
        """Values from which to fit an evolution law. They are read only when one is asked for."""
        if order not in self._stencils:
            self._stencils[order] = Stencils(self.arrays, order, self.kept)
        return self._stencils[order]

    def residual(self, order: Order, second_order: bool = False) -> float:
        """What an evolution law leaves unexplained, if the axes are in this order."""
        if (order, second_order) not in self._residuals:
            self._residuals[order, second_order] = self.stencils(order).residual(second_order)
        return self._residuals[order, second_order]

    def rank(self, orders: Sequence[Order]) -> Ranking:
        """Weigh these orders against the values."""
        if not any(profile.roughness < CONTINUOUS for profile in self.profiles):  # noise
            # Only the shape can speak, and it is believed only where it allows nothing but a 2D grid.
            usual = [order for order in orders if order in USUAL]
            return Ranking(usual, self._favoured(usual) if {len(grid_axes(o)) for o in usual} == {2} else [])
        sound = _distinct([order for order in orders if not self._faults(order)])
        sweeps = [o for o in orders if self._faults(o) == ["sim"] and not self.along(o, "time").wraps]
        favoured = self._favoured(sound)
        rivals = (
            [s for s in sweeps if any(self._could_be(s, run) for run in favoured or sound)]
            if sound
            else sweeps
        )
        if len(favoured) == 1 and ("sim" in favoured[0] or self._is_one_run(favoured[0], rivals)):
            return Ranking(sound, favoured)
        shown = [sweep for sweep in rivals if sweep[0] == "sim" and self._is_sweep(sweep, sound, rivals)]
        disputed = favoured if len(favoured) > 1 else []
        return Ranking([*sound, *rivals], self._favoured(_distinct(shown)) or disputed)

    def _faults(self, order: Order) -> list[str]:
        """The axes that are too rough, or too smooth, to be what `order` says."""

        def is_wrong(axis: str, profile: Profile) -> bool:
            if axis == "time":
                return not profile.roughness < CONTINUOUS
            if axis in AXIS_NAMES:
                return profile.roughness >= CONTINUOUS
            if math.isnan(
                profile.roughness
            ):  # too short to tell, or it never varies, as a grid's axis may not
                return axis == "sim" and profile.axis > 0 and profile.bounded
            return profile.roughness < (CONTINUOUS if axis == "sim" else 0.3)

        return [axis for axis, profile in zip(order, self.profiles, strict=True) if is_wrong(axis, profile)]

    def _could_be(self, sweep: Order, run: Order) -> bool:
        """Whether what `run` takes for one simulation could be this sweep, on a grid with an axis fewer."""
        sim, time = self.along(sweep, "sim"), self.along(sweep, "time")
        if any(clue.fits(run) and not clue.fits(sweep) for clue in self.clues):
            return False
        if sim.axis in grid_axes(run) and (sim.bounded or (sim.axis > 0 and sim.returns)):
            return not sim.wraps and time.starts_alike(sim.axis) and self.residual(sweep) < GOOD
        # An instability that grows from nothing and then settles looks bounded in time.
        return not time.bounded or (sim.axis == 0 and self.residual(sweep) < GOOD)

    def _is_one_run(self, run: Order, sweeps: Sequence[Order]) -> bool:
        """Whether the values rule out every one of these sweeps."""
        if not sweeps:
            return True
        # A law counts for the run only if it needs the axis that a sweep would take for time.
        times = {sweep.index("time") for sweep in sweeps} & set(grid_axes(run))
        without = self._without(run, times)
        own, rival = self.residual(run), min(map(self.residual, sweeps))
        as_waves, best = min(self.residual(s, second_order=True) for s in sweeps), min(rival, without)
        if own < min(CLOSE, 0.1 * best) or self.residual(run, True) < 0.02 * min(best, as_waves, FAIR):
            return True
        if rival < GOOD or as_waves < CLOSE / 2:
            return False
        if self.sweep_unlikely:
            return True
        stated = any(clue.fits(sweep) and not clue.fits(run) for clue in self.clues for sweep in sweeps)
        if stated or without < CLOSE or any(map(self._shares_start, sweeps)):
            return False
        if _is_customary(run) and not any(sweep[:2] == ("sim", "time") for sweep in sweeps):
            return True  # nothing speaks for a sweep, and it would be stored in an unusual order
        grid, square = self.grid(run), len(set(sides(self.variable.shape, run))) == 1
        time, is_open = self.along(run, "time"), not any(axis.bounded for axis in grid)
        # A sweep may have as many frames as points, but it seldom varies as fast as they do.
        fast = time.log_step > grid[0].log_step - ALIKE_STEPS
        isotropic = square and is_open and fast and step_range(grid) < ALIKE_STEPS
        fits = own < min(GOOD, 0.5 * rival, 0.5 * self._without(run, grid_axes(run)))
        return isotropic or fits or time.returns

    def _without(self, run: Order, axes: Iterable[int]) -> float:
        """The least residual of a law that has no neighbours along one of these axes of the grid."""
        narrower = [(*run[:axis], "sim", *run[axis + 1 :]) for axis in axes]
        return min((self.residual(order) for order in narrower if grid_axes(order)), default=1)

    def _is_sweep(self, sweep: Order, runs: Sequence[Order], rivals: Sequence[Order]) -> bool:
        """Whether something shows that the smooth first axis counts simulations."""
        sim, time = self.along(sweep, "sim"), self.along(sweep, "time")
        if time.bounded or sweep not in USUAL:
            return False
        if not runs and (
            sweep[1:3] == ("time", "field") or any(clue.firm and clue.of_time for clue in self.clues)
        ):
            return True  # no grid could have these two smooth axes
        if sim.jumps or (self._shares_start(sweep) and (not runs or len(sim.lines) < _SHORTEST_LONE_RUN - 1)):
            return True
        # Very smooth values fit a law by chance, and so does a grid whose rows do not affect each other.
        if not self._shares_start(sweep) and (
            any(map(self._shares_start, rivals))
            or any(run.index("time") == time.axis for run in runs)
            or not all(axis.bounded for axis in self.grid(sweep))
        ):
            return False
        # A sweep of a rate is a change of time scale, so only the shared start tells its two axes apart.
        rivals = [rival for rival in rivals if self._shares_start(rival) >= self._shares_start(sweep)]
        others = [self.residual(order) for order in (*runs, *rivals) if order.index("time") != time.axis]
        return self.residual(sweep) < min(GOOD, 0.2 * min(others, default=1))

    def _shares_start(self, sweep: Order) -> bool:
        return self.along(sweep, "time").starts_alike(sweep.index("sim"))

    def _favoured(self, orders: list[Order]) -> list[Order]:
        """Of orders that differ in which axis is time, those that some sign speaks for."""
        if len(orders) < 2:
            return orders
        favoured = self._by_boundaries(orders) or self._by_law(orders) or self._by_shape(orders)
        for clue in self.clues:
            if len(fitting := list(filter(clue.fits, orders))) == 1:
                favoured += fitting
        return list(dict.fromkeys(favoured))

    def _by_boundaries(self, orders: list[Order]) -> list[Order]:
        """The one order whose grid is bounded, and whose time is not."""
        found = [
            o for o in orders if all(p.bounded for p in self.grid(o)) and not self.along(o, "time").bounded
        ]
        if len(found) != 1:
            return []
        # A flow that repeats in time wraps around too, so it takes more to put time last.
        if _is_customary(found[0]) or self._by_law(orders) == found:
            return found
        return found + [o for o in self._by_law(orders) + self._square(orders) if _is_customary(o)]

    def _by_law(self, orders: list[Order]) -> list[Order]:
        """The one order that an evolution law fits far better than any other."""
        best, second, *_ = sorted(orders, key=self.residual)
        return [best] if self.residual(best) < min(FAIR, 0.25 * self.residual(second)) else []

    def _square(self, orders: list[Order]) -> list[Order]:
        grids = [sides(self.variable.shape, order) for order in orders]
        return _alone(orders, [len(grid) > 1 and len(set(grid)) == 1 for grid in grids])

    def _by_shape(self, orders: list[Order]) -> list[Order]:
        """The grid's axes are more alike, in length and roughness, than any of them is to time."""
        unlike = {order: step_range(self.grid(order)) for order in orders}

        def margin(order: Order) -> float:
            return (0.5 if unlike[order] < 0.5 else 1.25) if _is_customary(order) else 1.5

        alike = _alone(
            orders, [len(self.grid(o)) > 1 and unlike[o] + margin(o) < max(unlike.values()) for o in orders]
        )
        fits = _alone(orders, [small_enough(sides(self.variable.shape, o), self.thin) for o in orders])
        if chosen := self._square(orders) + fits:
            chosen += alike
            if not _is_customary(chosen[0]) and unlike[chosen[0]] > min(unlike.values()) + ALIKE_STEPS:
                chosen.append(min(orders, key=unlike.__getitem__))  # it may have as many frames as points
        else:  # what is carried along x changes as fast in time as in x, so roughness cannot put time last
            chosen = list(filter(_is_customary, alike))
        if not chosen:
            return []
        grid = self.grid(chosen[0])
        # Equal sides may be chance if one is bounded and one is not, and in a wave time is like space.
        if chosen[0] not in alike and len({p.bounded for p in grid}) > 1 and self.residual(chosen[0]) >= FAIR:
            swapped = [o for o in orders if self.residual(o, second_order=True) < CLOSE]
            chosen += orders if any(axis.wraps for axis in grid) else swapped
        time = self.along(chosen[0], "time")
        if time.seam <= SMOOTH or time.bounded:  # time is seldom bounded where space is not
            chosen += [o for o in orders if (p := self.along(o, "time")).seam >= BROKEN and not p.bounded]
        return chosen + [o for o in orders if self.residual(o) < min(FAIR, 0.5 * self.residual(chosen[0]))]


def step_range(profiles: Sequence[Profile]) -> float:
    """How much some axes differ in roughness, as the range of their `log_step`."""
    return float(np.ptp([profile.log_step for profile in profiles]))


def _is_customary(order: Order) -> bool:
    return order.index("time") < order.index("x")


def _alone(orders: Sequence[Order], sign: Sequence[bool]) -> list[Order]:
    return [orders[sign.index(True)]] if sum(sign) == 1 else []


def _distinct(orders: Sequence[Order]) -> list[Order]:
    """Simulations and fields are both rough, so of orders that differ only in those, keep the first."""
    first: dict[tuple[int, ...], Order] = {}
    for order in orders:
        first.setdefault((order.index("time"), *grid_axes(order)), order)
    return list(first.values())
