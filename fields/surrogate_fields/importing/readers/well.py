"""The Well's layout, which is also ours. Its flags say which axes each array has."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from surrogate_common.errors import Unsupported
from surrogate_common.records import parse_record

from ...dataset.simulation import field_axes
from ...grid import AXIS_NAMES, LARGEST_SIDES, Boundary
from ...problem import Problem, Statable
from ..contents import Contents, Variable, component_labels, units_in
from .hdf5_arrays import stored


def read_layout(path: Path, file: Any) -> list[Contents]:
    """One part, or none if the open HDF5 `file` has another layout."""
    if "t0_fields" not in file or "dimensions" not in file:
        return []
    dimensions, grid_type = file["dimensions"], _texts(file.attrs.get("grid_type", "cartesian"))[0]
    names = _texts(dimensions.attrs.get("spatial_dims", ("x", "y")))
    if len(names) not in LARGEST_SIDES or grid_type.lower() != "cartesian":
        raise Unsupported(
            f"{path} is on a {len(names)}D {grid_type} grid.",
            "Only Cartesian grids of up to three axes can be imported.",
        )
    grid = dict(zip(AXIS_NAMES, names, strict=False))  # our name for each axis, and theirs
    variables = [
        _field(group[name], name, rank)
        for rank in range(3)
        if (group := file.get(f"t{rank}_fields")) is not None
        for name in _texts(group.attrs["field_names"])
    ]
    scalars = file.get("scalars", {})
    varying = [name for name, scalar in scalars.items() if scalar.attrs.get("time_varying")]
    described = {**scalars, "time": dimensions["time"], **{axis: dimensions[n] for axis, n in grid.items()}}
    contents = Contents(
        path,
        "The Well",
        tuple(variables),
        times=dimensions["time"][()],
        coordinates={axis: np.atleast_2d(dimensions[n][()])[0] for axis, n in grid.items()},
        boundaries={axis: _boundary(file, name) for axis, name in grid.items()},
        parameters={n: np.ravel(s[()]) for n, s in scalars.items() if n not in varying},
        exact=True,
        units={name: units_in(array.attrs) for name, array in described.items()},
        unread=tuple(f"{name} (a number that varies in time)" for name in varying),
    )
    if "surrogate_problem" in file.attrs:
        contents = _as_ours(contents, parse_record(file.attrs["surrogate_problem"], Problem, path))
    return [contents]


def _as_ours(contents: Contents, problem: Problem) -> Contents:
    """Our files always hold times, coordinates and boundaries. The problem says which of them were stated."""
    units = problem.units
    axes = {"time": units.time, **dict.fromkeys(AXIS_NAMES, units.length)}
    return replace(
        contents,
        variables=tuple(replace(v, units=v.units or units.fields.get(v.name)) for v in contents.variables),
        units={name: own or axes.get(name) for name, own in contents.units.items()},
        placeholders=tuple(name for name in get_args(Statable) if not problem.states(name)),
    )


def _texts(values: Any) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in np.ravel(values)]


def _field(array: Any, name: str, rank: int) -> Variable:
    axes = field_axes(array, rank)
    variable = stored(array, name, axes)
    if not rank:
        return variable
    return replace(
        variable.merged(len(axes), array.ndim),
        axes=(*axes, "field"),
        labels=component_labels(name, rank, array.shape[-1]),
    )


def _boundary(file: Any, dimension: str) -> Boundary | None:
    kinds = {
        _texts(condition.attrs["bc_type"])[0].lower()
        for condition in file.get("boundary_conditions", {}).values()
        if _texts(condition.attrs["associated_dims"]) == [dimension]  # an obstacle's mask has all
    }
    return None if not kinds else "periodic" if kinds == {"periodic"} else "wall"
