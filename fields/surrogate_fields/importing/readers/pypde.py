"""py-pde's file storage, which describes its grid and fields as JSON within JSON."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from surrogate_common.errors import Unsupported

from ...grid import AXIS_NAMES
from ..contents import Contents, component_labels
from .hdf5_arrays import stored

_RANKS = {"ScalarField": 0, "VectorField": 1, "Tensor2Field": 2}


def read_layout(path: Path, file: Any) -> list[Contents]:
    """One part, or none if the open HDF5 `file` has another layout."""
    if "field_attributes" not in file.attrs or "data" not in file:
        return []
    described = json.loads(file.attrs["field_attributes"])
    fields = json.loads(described["fields"]) if "fields" in described else [described]
    grid = json.loads(fields[0]["grid"])
    if grid["class"] not in ("CartesianGrid", "UnitGrid") or len(grid["shape"]) > len(AXIS_NAMES):
        raise Unsupported(
            f"{path} is on a {grid['class']} of shape {tuple(grid['shape'])}.",
            "Only Cartesian grids of up to three axes can be imported.",
        )
    names = AXIS_NAMES[: len(grid["shape"])]
    labels: list[str] = []
    for number, field in enumerate(fields):
        name = json.loads(field["label"]) or (f"u{number}" if len(fields) > 1 else "u")
        labels += component_labels(name, _RANKS[json.loads(field["class"])], len(names))
    data = stored(file["data"], "data").merged(1, file["data"].ndim - len(names))
    frames = min(data.shape[0], int(file.attrs.get("data_length", data.shape[0])))  # the rest is room to grow
    shape, axes = (frames, len(labels), *grid["shape"]), ("time", "field", *names)
    bounds = grid.get("bounds") or [(0, side) for side in grid["shape"]]
    points = (np.linspace(a, b, n, endpoint=False) for (a, b), n in zip(bounds, grid["shape"], strict=True))
    wraps = np.broadcast_to(grid["periodic"], len(names))
    contents = Contents(
        path,
        "py-pde",
        (replace(data, shape=shape, axes=axes, labels=tuple(labels)),),
        times=file["times"][:frames],
        coordinates=dict(zip(names, points, strict=True)),
        boundaries={axis: "periodic" if wraps[i] else "wall" for i, axis in enumerate(names)},
        exact=True,
    )
    return [contents]
