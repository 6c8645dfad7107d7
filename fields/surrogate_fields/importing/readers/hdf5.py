"""HDF5: the first layout in `LAYOUTS` that recognises the file, or else plain named arrays."""

import importlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from surrogate_common.arrays import Array

from ..contents import Contents, Index, Variable, units_in
from ..finding import NUMBER, SPLIT_WORDS, natural_key
from .named import from_named

# Each module has `read_layout(path, file)`, which returns nothing for a file of another layout.
LAYOUTS = ("well", "pypde", "pdebench", "pdearena")


def read(path: Path) -> list[Contents]:
    with h5py.File(path, "r", locking=False) as file:
        for name in LAYOUTS:
            found: list[Contents] = importlib.import_module(f"{__package__}.{name}").read_layout(path, file)
            if found:
                return found
        if "_NCProperties" not in file.attrs:
            return list(_plain(path, file))
    from . import netcdf  # xarray is slow to import

    return netcdf.read(path)


def stored(array: Any, name: str, axes: tuple[str, ...] | None = None) -> Variable:
    """An HDF5 dataset, to be read after its file is closed."""
    read = partial(_part, array.file.filename, array.name)
    return Variable(name, array.shape, array.dtype, read, axes, units=units_in(array.attrs))


def _part(path: str, name: str, index: Index) -> Array:
    with h5py.File(path, "r", locking=False) as file:
        return np.asarray(file[name][index])


def arrays_in(group: Any) -> list[Variable]:
    """Every dataset at or below a group."""
    names: list[str] = []
    group.visit(names.append)
    members = ((name, group[name]) for name in names)
    return [
        stored(one, name) for name, one in members if isinstance(one, h5py.Dataset) and one.shape is not None
    ]


def text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _attributes(group: Any) -> list[Variable]:
    values = {name: np.asarray(value) for name, value in group.attrs.items()}
    return [Variable(name, v.shape, v.dtype, v.__getitem__) for name, v in values.items() if v.ndim < 2]


def _plain(path: Path, group: Any, shared: tuple[Variable, ...] = ()) -> Iterator[Contents]:
    """Groups that are numbered, or named for a split, each hold simulations or a frame."""
    families: dict[str, list[str]] = defaultdict(list)
    for name in group:
        if isinstance(group.get(name), h5py.Group):
            families["split" if name.lower() in SPLIT_WORDS else NUMBER.sub("#", name)].append(name)
    parts = [name for key, names in families.items() if len(names) > 1 or key == "split" for name in names]
    inside = set(parts)
    arrays = (
        *shared,
        *_attributes(group),
        *(v for v in arrays_in(group) if v.name.split("/")[0] not in inside),
    )
    if not parts:
        yield from from_named(path, "HDF5", arrays, group.name.strip("/"))
    for name in sorted(parts, key=natural_key):
        for contents in _plain(path, group[name], arrays):
            yield replace(contents, split=SPLIT_WORDS.get(name.lower(), contents.split))
