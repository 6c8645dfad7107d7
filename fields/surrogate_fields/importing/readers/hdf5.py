"""HDF5: the first layout in `LAYOUTS` that recognises the file, or else plain named arrays."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..contents import Contents, Variable
from ..numbering import NUMBER, SPLIT_WORDS, natural_key
from . import pdearena, pdebench, pypde, well
from .hdf5_arrays import arrays_in
from .named import from_named

# Each returns nothing for a file of another layout.
LAYOUTS = (well.read_layout, pypde.read_layout, pdebench.read_layout, pdearena.read_layout)


def read(path: Path) -> list[Contents]:
    """One part for each group of simulations, or for each frame."""
    with h5py.File(path, "r", locking=False) as file:
        for read_layout in LAYOUTS:
            if found := read_layout(path, file):
                return found
        if "_NCProperties" not in file.attrs:
            return list(_plain(path, file))
    from . import netcdf  # xarray is slow to import

    return netcdf.read(path)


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
    own = [variable for variable in arrays_in(group) if variable.name.split("/")[0] not in inside]
    arrays = (*shared, *_attributes(group), *own)
    if not parts:
        yield from from_named(path, "HDF5", arrays, group.name.strip("/"))
    for name in sorted(parts, key=natural_key):
        for contents in _plain(path, group[name], arrays):
            yield replace(contents, split=SPLIT_WORDS.get(name.lower(), contents.split))
