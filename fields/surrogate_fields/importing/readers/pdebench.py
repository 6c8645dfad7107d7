"""PDEBench's 2D files: a group a simulation (diffusion-reaction, shallow water), or CFD arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
from surrogate_common.errors import Unsupported

from ..contents import Contents, units_in
from ..numbering import natural_key
from .hdf5_arrays import stored

# By the number of fields. Diffusion-reaction is the one that stores y before x.
_GROUPED = {1: (("h",), ("time", "x", "y", "field")), 2: (("u", "v"), ("time", "y", "x", "field"))}


def read_layout(path: Path, file: Any) -> list[Contents]:
    """One part, or one for each group, or none if the open HDF5 `file` has another layout."""
    if "x-coordinate" in file and "t-coordinate" in file:
        return [_flow(path, file)]
    groups = sorted(file, key=natural_key)
    if not groups or not all(n.isdecimal() and f"{n}/data" in file and f"{n}/grid/t" in file for n in groups):
        return []
    return [_group(path, file[name], name) for name in groups]


def _require_2d(path: Path, grid: Any, pattern: str) -> None:
    dimensions = sum(pattern.format(axis) in grid for axis in "xyz")
    if dimensions != 2:
        raise Unsupported(
            f"{path} holds {dimensions}D PDEBench data.", "Only 2D simulations can be imported."
        )


def _group(path: Path, group: Any, name: str) -> Contents:
    _require_2d(path, group["grid"], "{}")
    labels, axes = _GROUPED.get(group["data"].shape[-1], ((), _GROUPED[1][1]))
    return Contents(
        path,
        "PDEBench",
        (replace(stored(group["data"], "data", axes), labels=labels),),
        name,
        times=group["grid/t"][()],
        coordinates={axis: group["grid"][axis][()] for axis in "xy"},
        boundaries=("wall", "wall"),
        units={axis: units_in(group["grid"][axis[0]].attrs) for axis in ("time", "x", "y")},
    )


def _flow(path: Path, file: Any) -> Contents:
    _require_2d(path, file, "{}-coordinate")
    arrays = {name: one for name, one in file.items() if isinstance(one, h5py.Dataset) and one.ndim == 4}
    variables = tuple(stored(array, name, ("sim", "time", "x", "y")) for name, array in arrays.items())
    return Contents(
        path,
        "PDEBench",
        variables,
        times=file["t-coordinate"][: variables[0].shape[1]],  # it has one entry too many
        coordinates={axis: file[f"{axis}-coordinate"][()] for axis in "xy"},
        units={axis: units_in(file[f"{axis[0]}-coordinate"].attrs) for axis in ("time", "x", "y")},
    )
