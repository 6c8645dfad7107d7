"""NetCDF, classic or HDF5, through xarray, which unpacks integers and turns fill values into NaN."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray
from surrogate_common.arrays import Array

from ...grid import AXIS_NAMES
from ...units import same_units
from ..contents import Contents, Index, Variable, units_in

_DIMENSIONS = {
    "time": "n?t|.*time.*|steps?|frames?",
    "x": "n?x|x_.*|r?lon|.*longitude",
    "y": "n?y|y_.*|r?lat|.*latitude",
    "sim": "(sim|simulation|sample|run|member|realization|trajectory|case|seed)s?|batch|ensemble|traj",
    "field": "(field|channel|component|variable|var)s?|species",
    "z": "n?z|z_.*|depth|height|p?lev|level",
}
_SECONDS = {"ms": 1e-3, "s": 1, "min": 60, "h": 3600, "day": 86400}


def _open(path: Path) -> Any:
    engine = "h5netcdf" if h5py.is_hdf5(path) else "scipy"
    return xarray.open_dataset(path, engine=engine, decode_times=False, decode_timedelta=False, cache=False)


def _part(path: Path, name: Hashable, dimensions: Sequence[Hashable], index: Index) -> Array:
    with _open(path) as file:
        array = file[name]
        chosen = dict.fromkeys(array.dims, 0) | dict(zip(dimensions, index, strict=True))
        return np.array(array.isel(chosen))


def read(path: Path) -> list[Contents]:
    """The variables on the grid, with their axes named from their dimensions."""
    with _open(path) as file:
        roles = {name: _role(file[name]) for name in file.sizes}
        corners = {
            str(variable.attrs.get("bounds")) for variable in file.variables.values()
        }  # CF's, of cells
        arrays = {name: array for name, array in file.data_vars.items() if name not in corners}
        fullest = max(arrays.values(), key=lambda array: array.ndim)
        unknown = [name for name in fullest.dims if not roles[name] and file.sizes[name] > 1]
        named = {roles[name] for name in fullest.dims}
        if "time" in named and named & set(AXIS_NAMES) and unknown == [fullest.dims[0]]:
            roles[unknown[0]] = "field" if _labels(file[unknown[0]]) else "sim"
        variables = [v for array in arrays.values() if (v := _variable(path, array, roles))]
        numbers = {str(n): a for n, a in file.variables.items() if a.ndim < 2 and a.dtype.kind in "iuf"}
        along = {
            role: numbers[str(name)]
            for name in (*file.sizes, *fullest.dims, "time")  # the last of a role counts
            if (role := roles.get(name, "time")) in ("time", *AXIS_NAMES) and str(name) in numbers
        }
        points = {role: array.values for role, array in along.items()}
        times = points.pop("time", None)
        scalars = {name: np.ravel(value) for name, value in file.attrs.items() if not isinstance(value, str)}
        scalars |= {name: np.ravel(array.values) for name, array in numbers.items()}
        contents = Contents(
            path,
            "NetCDF",
            tuple(variables),
            times=None if times is None else np.ravel(times),
            coordinates=points,
            scalars=scalars,
            units={name: units_in(array.attrs) for name, array in (numbers | along).items()},
            epoch=_epoch(str(along["time"].attrs.get("units"))) if "time" in along else 0.0,
        )
        return [contents]


def _variable(path: Path, array: Any, roles: dict[Hashable, str | None]) -> Variable | None:
    """None for an array whose dimensions are all known, and include none of the grid's."""
    dimensions = [d for d in array.dims if roles[d] or array.sizes[d] > 1]
    axes = tuple(roles[d] or "" for d in dimensions)
    known = all(axes) and len(set(axes)) == len(axes)
    if known and not set(axes) & set(AXIS_NAMES):
        return None
    labels = next((_labels(array[d]) for d in dimensions if roles[d] == "field"), ())
    shape, part = tuple(array.sizes[d] for d in dimensions), partial(_part, path, array.name, dimensions)
    variable = Variable(str(array.name), shape, array.dtype, part, labels=labels, units=units_in(array.attrs))
    return replace(variable, axes=axes) if known else replace(variable, named_axes=axes)


def _epoch(units: str) -> float:
    """The origin in "hours since 2020-01-31 12:00", in those units, so that files can be put in order."""
    found = re.search(r"since\s+(\d+)-(\d+)-(\d+)(?:[ T]+(\d+):(\d+)(?::(\d+(?:\.\d+)?))?)?", units)
    length = next((seconds for name, seconds in _SECONDS.items() if same_units(units, name)), None)
    if not found or not length:
        return 0.0
    year, month, day, hour, minute, second = (float(part or 0) for part in found.groups())
    days = (date(max(int(year), 1), max(int(month), 1), 1) - date(2000, 1, 1)).days + day
    return (((days * 24 + hour) * 60 + minute) * 60 + second) / length


def _role(dimension: Any) -> str | None:
    stated = {"T": "time", "X": "x", "Y": "y"}.get(str(dimension.attrs.get("axis")))
    matching = (role for role, names in _DIMENSIONS.items() if re.fullmatch(names, str(dimension.name), re.I))
    vertical = dimension.attrs.get("axis") == "Z" or "positive" in dimension.attrs
    role = stated or next(matching, "z" if vertical else None)
    return None if role == "z" and dimension.size == 1 else role


def _labels(dimension: Any) -> tuple[str, ...]:
    return tuple(dimension.values.astype(str).tolist()) if dimension.dtype.kind in "OUS" else ()
