"""py-pde's file storage, which describes its grid and fields as JSON within JSON."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from surrogate_common.errors import BadInput

from ..contents import Contents
from .hdf5 import stored

_RANKS = {"ScalarField": 0, "VectorField": 1, "Tensor2Field": 2}


def read_layout(path: Path, file: Any) -> list[Contents]:
    if "field_attributes" not in file.attrs or "data" not in file:
        return []
    described = json.loads(file.attrs["field_attributes"])
    fields = json.loads(described["fields"]) if "fields" in described else [described]
    grid = json.loads(fields[0]["grid"])
    if grid["class"] not in ("CartesianGrid", "UnitGrid") or len(grid["shape"]) != 2:
        raise BadInput(
            f"{path} is on a {grid['class']} of shape {tuple(grid['shape'])}.",
            "Only 2D Cartesian grids can be imported.",
        )
    labels = []
    for number, field in enumerate(fields):
        name = json.loads(field["label"]) or (f"u{number}" if len(fields) > 1 else "u")
        suffixes = product("xy", repeat=_RANKS[json.loads(field["class"])])
        labels += [f"{name}_{''.join(suffix)}" if suffix else name for suffix in suffixes]
    data = stored(file["data"], "u")
    frames = min(data.shape[0], int(file.attrs.get("data_length", data.shape[0])))  # the rest is room to grow

    def read(index: tuple[slice, ...]) -> Any:
        components = (slice(None),) * (len(data.shape) - 3)
        values = data.read((slice(*index[0].indices(frames)), *components, *index[2:]))
        return values.reshape(len(values), -1, *values.shape[-2:])[:, index[1]]

    shape, axes = (frames, len(labels), *grid["shape"]), ("time", "field", "x", "y")
    bounds = grid.get("bounds") or [(0, side) for side in grid["shape"]]
    x, y = (np.linspace(a, b, n, endpoint=False) for (a, b), n in zip(bounds, grid["shape"], strict=True))
    wraps_x, wraps_y = np.broadcast_to(grid["periodic"], 2)
    contents = Contents(
        path,
        "py-pde",
        (replace(data, name="data", shape=shape, read=read, axes=axes, labels=tuple(labels)),),
        times=file["times"][:frames],
        coordinates={"x": x, "y": y},
        boundaries=("periodic" if wraps_x else "wall", "periodic" if wraps_y else "wall"),
        exact=True,
    )
    return [contents]
