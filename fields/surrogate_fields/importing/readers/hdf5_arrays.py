"""HDF5 datasets as variables, for every format that is stored in HDF5."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from surrogate_common.arrays import Array

from ..contents import Index, Variable, units_in


def stored(array: Any, name: str, axes: tuple[str, ...] | None = None) -> Variable:
    """An HDF5 dataset, to be read after its file is closed."""
    read = partial(read_part, array.file.filename, array.name)
    return Variable(name, array.shape, array.dtype, read, axes, units=units_in(array.attrs))


def read_part(path: str | Path, name: str, index: Index) -> Array:
    """Open a file, and read part of one dataset."""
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
