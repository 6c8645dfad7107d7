"""The Well's layout, which is also ours. Its flags say which axes each array has."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import BadInput
from surrogate_common.records import parse_record

from ...dataset.simulation import field_axes
from ...grid import Boundary
from ...problem import Problem, Statable
from ..contents import Contents, Index, Variable, units_in
from .hdf5 import stored, text


def read_layout(path: Path, file: Any) -> list[Contents]:
    if "t0_fields" not in file or "dimensions" not in file:
        return []
    dimensions, grid_type = file["dimensions"], text(file.attrs.get("grid_type", "cartesian"))
    names = _texts(dimensions.attrs.get("spatial_dims", ("x", "y")))
    if len(names) != 2 or grid_type.lower() != "cartesian":
        raise BadInput(
            f"{path} is on a {len(names)}D {grid_type} grid.", "Only 2D Cartesian grids can be imported."
        )
    variables = [
        _field(group[name], name, rank)
        for rank in range(3)
        if (group := file.get(f"t{rank}_fields")) is not None
        for name in _texts(group.attrs["field_names"])
    ]
    scalars = file.get("scalars", {})
    described = {**scalars, "time": dimensions["time"], "x": dimensions[names[0]], "y": dimensions[names[1]]}
    contents = Contents(
        path,
        "The Well",
        tuple(variables),
        times=dimensions["time"][()],
        coordinates={axis: np.atleast_2d(dimensions[n][()])[0] for axis, n in zip("xy", names, strict=True)},
        boundaries=(_boundary(file, names[0]), _boundary(file, names[1])),
        parameters={n: np.ravel(s[()]) for n, s in scalars.items() if not s.attrs.get("time_varying")},
        exact=True,
        units={name: units_in(array.attrs) for name, array in described.items()},
        unread=tuple(
            f"{n} (a number that varies in time)" for n, s in scalars.items() if s.attrs.get("time_varying")
        ),
    )
    if "surrogate_problem" in file.attrs:
        contents = _as_ours(contents, parse_record(file.attrs["surrogate_problem"], Problem, path))
    return [contents]


def _as_ours(contents: Contents, problem: Problem) -> Contents:
    """Our files always hold times, coordinates and boundaries. The problem says which of them were stated."""
    units = problem.units
    axes = {"time": units.time, "x": units.length, "y": units.length}
    return replace(
        contents,
        variables=tuple(replace(v, units=v.units or units.fields.get(v.name)) for v in contents.variables),
        units={name: own or axes.get(name) for name, own in contents.units.items()},
        placeholders=tuple(name for name in get_args(Statable) if not problem.states(name)),
    )


def _texts(values: Any) -> list[str]:
    return [text(value) for value in np.ravel(values)]


def _field(array: Any, name: str, rank: int) -> Variable:
    axes = field_axes(array, rank)
    variable = stored(array, name, axes)
    if not rank:
        return variable

    def read(index: Index) -> Array:
        values = variable.read(index[:-1])
        return values.reshape(*values.shape[: len(axes)], -1)[..., index[-1]]

    labels = tuple(f"{name}_{''.join(suffix)}" for suffix in product("xy", repeat=rank))
    shape = (*variable.shape[: len(axes)], len(labels))
    return replace(variable, shape=shape, read=read, axes=(*axes, "field"), labels=labels)


def _boundary(file: Any, dimension: str) -> Boundary | None:
    kinds = {
        text(condition.attrs["bc_type"]).lower()
        for condition in file.get("boundary_conditions", {}).values()
        if _texts(condition.attrs["associated_dims"]) == [dimension]  # an obstacle's mask has both
    }
    return None if not kinds else "periodic" if kinds == {"periodic"} else "wall"
