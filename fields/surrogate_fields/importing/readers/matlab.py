"""MATLAB files. Version 7.3 is HDF5 with every array's axes reversed; SciPy loads the earlier ones."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from surrogate_common.arrays import Array

from ..contents import Contents, Variable, loaded, loaded_part, require_loadable
from .hdf5 import arrays_in
from .named import from_named

_ITEM_BYTES = {
    "single": 4,
    "int32": 4,
    "uint32": 4,
    "int16": 2,
    "uint16": 2,
    "int8": 1,
    "uint8": 1,
    "logical": 1,
}


def read(path: Path) -> list[Contents]:
    if h5py.is_hdf5(path):
        with h5py.File(path, "r", locking=False) as file:
            variables = [_reversed(v) for v in arrays_in(file) if _is_numeric(file[v.name], v.name)]
    else:
        require_loadable(path, path.stat().st_size)
        listed = scipy.io.whosmat(path)
        require_loadable(path, sum(math.prod(shape) * _ITEM_BYTES.get(kind, 8) for _, shape, kind in listed))
        variables = [
            Variable(name, array.shape, array.dtype, partial(loaded_part, _load, path, name))
            for name, array in loaded(_load, path).items()
        ]
    return [replace(contents, column_major=True) for contents in from_named(path, "MATLAB", variables)]


def _is_numeric(array: Any, name: str) -> bool:
    return not name.startswith("#") and array.attrs.get("MATLAB_class") != b"char"


def _reversed(variable: Variable) -> Variable:
    dtype = np.dtype(complex) if variable.dtype.names == ("real", "imag") else variable.dtype
    return Variable(variable.name, variable.shape[::-1], dtype, lambda index: variable.read(index[::-1]).T)


def _load(path: Path) -> dict[str, Array]:
    arrays, pending = {}, list(scipy.io.loadmat(path).items())
    for name, value in pending:
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:  # a struct
            pending += [(f"{name}/{member}", value.flat[0][member]) for member in value.dtype.names]
        elif isinstance(value, np.ndarray):
            arrays[name] = value
    return arrays
