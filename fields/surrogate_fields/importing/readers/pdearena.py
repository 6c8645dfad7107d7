"""PDEArena's Navier-Stokes files: smoke `u` and a velocity in a closed box, in a group for each split."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..contents import Contents, units_in
from ..numbering import SPLITS
from .hdf5_arrays import stored

_FIELDS = ("u", "vx", "vy")


def read_layout(path: Path, file: Any) -> list[Contents]:
    """One part for each split, or none if the open HDF5 `file` has another layout."""
    return [_split(path, file[s], s) for s in SPLITS if _has_fields(file.get(s))]


def _has_fields(group: Any) -> bool:
    """Arrays of these names with other axes are read as plain HDF5."""
    return isinstance(group, h5py.Group) and all(getattr(group.get(name), "ndim", 0) == 4 for name in _FIELDS)


def _split(path: Path, group: Any, split: str) -> Contents:
    return Contents(
        path,
        "PDEArena, where u is smoke",
        tuple(stored(group[name], name, ("sim", "time", "x", "y")) for name in _FIELDS),
        split,
        times=group["t"][()] if "t" in group else None,
        coordinates={axis: np.atleast_2d(group[axis][()])[0] for axis in "xy" if axis in group},
        boundaries={"x": "wall", "y": "wall"},
        parameters={"buo_y": group["buo_y"][()]} if "buo_y" in group else {},
        split=split,
        units={axis: units_in(group[axis[0]].attrs) for axis in ("time", "x", "y") if axis[0] in group},
    )
