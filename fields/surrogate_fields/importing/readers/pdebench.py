"""PDEBench: a group for each simulation (diffusion-reaction, shallow water), or an array for each field."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
from surrogate_common.errors import Unsupported

from ...grid import AXIS_NAMES
from ..contents import Contents, units_in
from ..numbering import natural_key
from .hdf5_arrays import stored

# By the numbers of grid axes and of fields. Diffusion-reaction is the one that stores y before x.
_GROUPED = {(2, 1): (("h",), ("x", "y")), (2, 2): (("u", "v"), ("y", "x"))}


def read_layout(path: Path, file: Any) -> list[Contents]:
    """One part, or one for each group, or none if the open HDF5 `file` has another layout."""
    if "x-coordinate" in file and "t-coordinate" in file:
        return [_flow(path, file)]
    groups = sorted(file, key=natural_key)
    if not groups or not all(n.isdecimal() and f"{n}/data" in file and f"{n}/grid/t" in file for n in groups):
        return []
    return [_group(path, file[name], name) for name in groups]


def _group(path: Path, group: Any, name: str) -> Contents:
    grid = tuple(axis for axis in AXIS_NAMES if axis in group["grid"])
    labels, order = _GROUPED.get((len(grid), group["data"].shape[-1]), ((), grid))
    axes = ("time", *order, "field")[: group["data"].ndim]
    return Contents(
        path,
        "PDEBench",
        (replace(stored(group["data"], "data", axes), labels=labels),),
        name,
        times=group["grid/t"][()],
        coordinates={axis: group["grid"][axis][()] for axis in grid},
        boundaries=dict.fromkeys(grid, "wall"),
        units={axis: units_in(group["grid"][axis[0]].attrs) for axis in ("time", *grid)},
    )


def _flow(path: Path, file: Any) -> Contents:
    grid = [axis for axis in AXIS_NAMES if f"{axis}-coordinate" in file]
    axes = ("sim", "time", *grid)
    arrays = {
        name: one for name, one in file.items() if isinstance(one, h5py.Dataset) and one.ndim == len(axes)
    }
    if not arrays:
        raise Unsupported(
            f"{path} has no array with the axes {','.join(axes)}.", "Give a file that varies in time."
        )
    variables = tuple(stored(array, name, axes) for name, array in arrays.items())
    return Contents(
        path,
        "PDEBench",
        variables,
        times=file["t-coordinate"][: variables[0].shape[1]],  # it has one entry too many
        coordinates={axis: file[f"{axis}-coordinate"][()] for axis in grid},
        units={axis: units_in(file[f"{axis[0]}-coordinate"].attrs) for axis in axes[1:]},
    )
