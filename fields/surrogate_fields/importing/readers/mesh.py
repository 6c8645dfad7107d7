"""Values at points that form a regular grid, in any order."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import Unsupported

from ...grid import AXIS_NAMES
from ..contents import Index, Variable

MOST_POINTS = 2**24


@dataclass(frozen=True)
class Lattice:
    """The regular grid that a list of points forms."""

    coordinates: dict[str, Array]
    order: Array  # (*grid, layer): which point lies at each place
    directions: tuple[int, ...]  # those of the three that are the grid's axes

    def variable(self, name: str, components: int, load: Callable[[], Array]) -> Variable:
        """`load` gives a row for each point. A vector's components along the grid come first."""
        is_vector = 1 < components <= len(AXIS_NAMES) and max(self.directions) < components
        kept = sorted(range(components), key=lambda i: is_vector and i not in self.directions)

        def read(index: Index) -> Array:
            layers = load().reshape(-1, components)[self.order[index[:-1]]][..., kept[index[-1]]]
            return np.asarray(layers.mean(axis=-2, dtype=float))

        suffixes = AXIS_NAMES[:components] if components <= len(AXIS_NAMES) else range(components)
        labels = tuple(f"{name}_{suffix}" for suffix in suffixes) if components > 1 else (name,)
        shape, axes = (*self.order.shape[:-1], components), (*self.coordinates, "field")
        normals = components - len(self.directions) if is_vector else 0
        return Variable(name, shape, np.dtype(float), read, axes, labels, normals=normals)


def require_few_points(path: Path, count: int) -> None:
    """Refuse more points than can be sorted in memory."""
    if count > MOST_POINTS:
        raise Unsupported(
            f"{path} has {count:,} points; the limit is {MOST_POINTS:,}.", "Save a coarser grid."
        )


def lattice_of(points: Array, path: Path) -> Lattice:
    """The grid that `points`, shaped (point, direction), form. Refuses points that form none."""
    points = points.reshape(len(points), -1)
    extents = np.ptp(points, axis=0)
    planes, places = {}, []
    for direction in np.flatnonzero(extents > 1e-6 * extents.max()).tolist():
        ordered = np.sort(points[:, direction])
        gaps = np.diff(ordered)
        planes[direction] = ordered[np.r_[True, gaps > 0.01 * gaps.max()]]  # smaller gaps are rounding
        places.append(np.searchsorted(planes[direction], points[:, direction], side="right") - 1)
    shape = tuple(map(len, planes.values()))
    # A mesh that is one cell thick has two layers of points, whose mean is the cell's value.
    directions = tuple(direction for direction, starts in planes.items() if len(starts) > 2)
    if directions and math.prod(shape) <= len(points):
        order = np.full(shape, -1, np.int32)
        order[tuple(places)] = np.arange(len(points))
        order = order.transpose(np.argsort([side <= 2 for side in shape], kind="stable"))
        if order.min() >= 0:
            coordinates = {axis: planes[d] for axis, d in zip(AXIS_NAMES, directions, strict=False)}
            return Lattice(coordinates, order.reshape(*order.shape[: len(directions)], -1), directions)
    raise Unsupported(
        f"The {len(points):,} points in {path} do not form a regular grid.",
        "Interpolate the fields onto a regular grid first, for instance with ParaView's Resample To Image.",
    )
