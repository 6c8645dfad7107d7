"""Whether an array, read with its axes in some order, evolves as a PDE does.

Along time, the change at a point follows from the values around it. Along space, or from one simulation to
the next, it does not. So the change is regressed on finite differences and low powers of the fields, and the
share of its variance that is left, the residual, tells one reading from another. A poor fit proves nothing:
a field may be missing, or the frames far apart.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from surrogate_common.arrays import Array

from .contents import Variable
from .profiles import cleaned
from .shapes import Order, grid_axes

_MOST_CELLS = 2**16  # of a frame that are read
_POINTS = 3000  # in one regression
_REACH = 2  # of the stencil
_MOST_FIELDS = 4
_EXACT = 1e-6  # smaller residuals are all the same
_SELF_CONTAINED = 3e-3  # a field whose own law leaves less than this needs no other


class Stencils:
    """Finite differences at scattered points, in three consecutive frames, for one reading of an array.

    Args:
        arrays: of one shape. Without a field axis, each is a field.
        kept: for each axis, the places that may be read.
    """

    def __init__(self, arrays: Sequence[Variable], order: Order, kept: Sequence[range]) -> None:
        grid = grid_axes(order)
        places = dict(zip(order, kept, strict=True))
        side = round(_MOST_CELLS ** (1 / len(grid)))
        for axis in (order[place] for place in grid):
            places[axis] = places[axis][max(len(places[axis]) - side, 0) // 2 :][:side]
        sims, times = places.get("sim", range(1)), places["time"]
        places["sim"] = sims[len(sims) // 6 :: max(len(sims) // 3, 1)][:3]
        places["field"] = places.get("field", range(1))[:_MOST_FIELDS]
        sides = [len(places[order[place]]) for place in grid]
        # The first step is passed over where there are more: it may only smooth a rough initial condition.
        starts = times[len(times) > 4 : -2]
        starts = starts[:: -(-len(starts) // max(3, min(32, 2**19 // int(np.prod(sides))))) or 1]
        self.terms: Array | None = None  # (frame of the three, sim, field, term, point)
        if not starts or min(sides) <= 2 * _REACH:
            return
        absent = [axis for axis in ("sim", "field") if axis not in order]
        wanted = [(*order, *absent).index(axis) for axis in ("sim", "field", "time")] + grid

        def frames(later: int) -> Array:
            chosen = places | {"time": range(starts.start + later, starts[-1] + later + 1, starts.step)}
            index = tuple(slice(chosen[axis].start, chosen[axis].stop, chosen[axis].step) for axis in order)
            parts = [array.read(index) for array in arrays[: 1 if "field" in order else _MOST_FIELDS]]
            return np.concatenate(
                [p.reshape(*p.shape, *[1] * len(absent)).transpose(wanted) for p in parts], 1
            )

        values, rng = np.stack([frames(later) for later in range(3)]), np.random.default_rng(0)
        points = np.array([rng.integers(_REACH, n - _REACH, _POINTS) for n in sides])
        points, time = points[:, np.argsort(points[0])], rng.integers(0, len(starts), _POINTS)
        shifts = (
            np.eye(len(grid), dtype=int)[:, None, :, None] * np.arange(-_REACH, _REACH + 1)[:, None, None]
        )
        flat = np.ravel_multi_index((time, *np.moveaxis(points + shifts, 2, 0)), values.shape[3:])
        # (frame of the three, sim, field, axis, shift, point)
        around = values.reshape(*values.shape[:3], -1)[..., flat]
        around = np.stack([_standardised(around[:, :, field]) for field in range(around.shape[2])], axis=2)
        slope, curve = around[..., 2:, :] - around[..., :-2, :], np.diff(around, 2, axis=-2)
        third, fourth = curve[..., 2, :] - curve[..., 0, :], np.diff(curve, 2, axis=-2)[..., 0, :]
        centre = around[..., :1, _REACH, :]
        self.terms = np.concatenate([centre, slope[..., 1, :], curve[..., 1, :], third, fourth], axis=3)
        self.slopes = slice(1, 1 + len(grid))

    def residual(self, second_order: bool = False) -> float:
        """What a law for the change, or for its change as in a wave, leaves. Each simulation has its own."""
        if self.terms is None:
            return 1.0
        residuals = []
        for first, second, third in self.terms.swapaxes(0, 1):
            if second_order:
                features = [*self._features(second), *(third - first)[:, 0]]
                residuals.append(_residuals(features, (first - 2 * second + third)[:, 0]).mean())
            else:
                residuals.append(
                    _residuals(self._features((first + second) / 2), (second - first)[:, 0]).mean()
                )
        return float(np.median(residuals))

    def coupling(self) -> float:
        """How far the entries of the field axis depend on each other: from 1, if not at all, down to 0.

        It is the least share of an entry's residual that is left once the others are known too, by their
        effect on it or by a constraint such as zero divergence.
        """
        if self.terms is None:
            return 1.0
        first, second, _ = self.terms[:, 0]
        middle, change, count = (first + second) / 2, (second - first)[:, 0], len(first)
        own = np.array([_residuals(self._features(middle[[i]]), change[[i]])[0] for i in range(count)])
        shares, together = [1.0], _residuals(self._features(middle), change)
        for i in np.flatnonzero(own > _SELF_CONTAINED):
            shares.append(together[i] / own[i])
            others = np.delete(middle, i, axis=0)[:, : self.slopes.stop].reshape(-1, _POINTS)
            opposite = np.corrcoef(middle[:, 0] + 1e-12 * np.arange(_POINTS))[i].min() < 0.5
            shares += list(_residuals(list(others), middle[i, self.slopes])) * int(opposite)
        return float(min(shares))

    def _features(self, terms: Array) -> list[Array]:
        """From (field, term, point): every term, squares and cubes of the fields, and advection by each."""
        fields = list(terms[:, 0])
        powers = [np.prod(f, axis=0) for n in (2, 3) for f in combinations_with_replacement(fields, n)]
        advection = [
            field * slope for field in fields for slope in terms[:, self.slopes].reshape(-1, _POINTS)
        ]
        return [*terms.reshape(-1, _POINTS), *powers, *advection]


def _standardised(values: Array) -> Array:
    values = cleaned(values)
    return np.asarray((values - values.mean()) / (values.std() or 1))


def _residuals(features: Sequence[Array], targets: Array) -> Array:
    """For each target, (target, point). Fitted on some stretches of the points and scored on the others."""
    design = np.array([np.ones(_POINTS), *(feature / (feature.std() or 1) for feature in features)]).T
    stretch = np.arange(_POINTS) * 8 // _POINTS % 2 == 0
    left = np.zeros(len(targets))
    for fitted in (stretch, ~stretch):
        # lstsq's SVD can fail to converge on the many equal features of a field with two values.
        inverse = np.linalg.pinv(design[fitted].T @ design[fitted], 1e-12, hermitian=True)
        weights = inverse @ (design[fitted].T @ targets.T[fitted])
        left += np.mean((design[~fitted] @ weights - targets.T[~fitted]) ** 2, axis=0) / 2
    variance = targets.var(axis=1)
    shares: Array = np.divide(left, variance, out=np.ones_like(left), where=variance > 1e-20)
    return shares.clip(_EXACT, 1)
