"""Values at points that form a regular grid, in any order."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import Unsupported

from ..contents import Index, Variable

MOST_POINTS = 2**24


@dataclass(frozen=True)
class Lattice:
    """The regular grid that a list of points forms."""

    coordinates: dict[str, Array]
    order: Array  # (x, y): which point lies at each place
    plane: tuple[int, ...]  # the two of the three directions that the points span

    def variable(self, name: str, components: int, load: Callable[[], Array]) -> Variable:
        """`load` gives a row for each point. A 3D vector's components in the plane come first."""
        kept = sorted(range(components), key=lambda i: components == 3 and i not in self.plane)

        def read(index: Index) -> Array:
            return load().reshape(-1, components)[self.order[index[:2]]][..., kept[index[2]]]

        suffixes = "xyz"[:components] if components <= 3 else range(components)
        labels = tuple(f"{name}_{suffix}" for suffix in suffixes) if components > 1 else (name,)
        shape, axes = (*self.order.shape, components), ("x", "y", "field")
        return Variable(name, shape, np.dtype(float), read, axes, labels, normal=components == 3)


def require_few_points(path: Path, count: int) -> None:
    """Refuse more points than can be sorted in memory."""
    if count > MOST_POINTS:
        raise Unsupported(
            f"{path} has {count:,} points; the limit is {MOST_POINTS:,}.", "Save a coarser grid."
        )


def lattice_of(points: Array, path: Path) -> Lattice:
    """The grid that `points`, shaped (point, direction), form. Refuses points that form none."""
    extents = np.ptp(points, axis=0)
    plane = tuple(np.flatnonzero(extents > 1e-6 * extents.max()).tolist())
    if len(plane) != 2:
        cure = "Save a slice, and import that." if len(plane) > 2 else "Only 2D simulations can be imported."
        raise Unsupported(f"The points in {path} are {len(plane)}D.", cure)
    coordinates, places = {}, []
    for axis, values in zip("xy", points[:, plane].T, strict=True):
        ordered = np.sort(values)
        gaps = np.diff(ordered)
        starts = ordered[np.flatnonzero(np.r_[True, gaps > 0.01 * gaps.max()])]  # smaller gaps are rounding
        coordinates[axis] = starts
        places.append(np.searchsorted(starts, values, side="right") - 1)
    shape = (len(coordinates["x"]), len(coordinates["y"]))
    if shape[0] * shape[1] <= len(points):
        order = np.full(shape, -1, np.int32)
        order[places[0], places[1]] = np.arange(len(points))
        if order.min() >= 0:
            return Lattice(coordinates, order, plane)
    raise Unsupported(
        f"The {len(points):,} points in {path} do not form a regular grid.",
        "Interpolate the fields onto a regular grid first, for instance with ParaView's Resample To Image.",
    )
