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

from ..contents import Contents, Index, Variable, loaded, loaded_part, require_loadable
from .hdf5_arrays import arrays_in
from .named import from_named


def read(path: Path) -> list[Contents]:
    """The numeric arrays, with those in structs."""
    if h5py.is_hdf5(path):
        with h5py.File(path, "r", locking=False) as file:
            variables = [_reversed(v) for v in arrays_in(file) if _is_numeric(file[v.name], v.name)]
    else:
        require_loadable(path, path.stat().st_size)
        listed = scipy.io.whosmat(path)
        require_loadable(path, sum(math.prod(shape) * _item_bytes(kind) for _, shape, kind in listed))
        variables = [
            Variable(name, array.shape, array.dtype, partial(loaded_part, _load, path, name))
            for name, array in loaded(_load, path).items()
        ]
    return [replace(contents, column_major=True) for contents in from_named(path, "MATLAB", variables)]


def _item_bytes(kind: str) -> int:
    """NumPy knows MATLAB's numeric classes by the same names."""
    return 1 if kind == "logical" else np.dtype(kind if kind in np.sctypeDict else float).itemsize


def _is_numeric(array: Any, name: str) -> bool:
    return not name.startswith("#") and array.attrs.get("MATLAB_class") != b"char"


def _reversed(variable: Variable) -> Variable:
    variable = replace(variable.transposed(), units=None)
    if variable.dtype.names != ("real", "imag"):
        return variable

    def read(index: Index) -> Array:
        parts = variable.read(index)
        return np.asarray(parts["real"] + 1j * parts["imag"])

    return replace(variable, dtype=np.dtype(complex), read=read)


def _load(path: Path) -> dict[str, Array]:
    arrays, pending = {}, list(scipy.io.loadmat(path).items())
    for name, value in pending:
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:  # a struct
            pending += [(f"{name}/{member}", value.flat[0][member]) for member in value.dtype.names]
        elif isinstance(value, np.ndarray):
            arrays[name] = value
    return arrays
