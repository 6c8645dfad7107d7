"""NumPy's `.npz`. Uncompressed arrays are read in place, in parts."""

import struct
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array

from ..contents import Contents, loaded_part, pickle_refusal, require_loadable
from .named import from_named
from .npy import stored_array

_ENTRY_HEADER = struct.Struct("<26xHH")  # a zip entry's header ends with the lengths of two more parts


def read(path: Path) -> list[Contents]:
    """The arrays, other than pickled ones."""
    variables = []
    with zipfile.ZipFile(path) as archive, path.open("rb") as raw:
        entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
        require_loadable(path, sum(entry.file_size for entry in entries if entry.compress_type))
        for entry in entries:
            raw.seek(entry.header_offset)
            start = sum(_ENTRY_HEADER.unpack(raw.read(_ENTRY_HEADER.size))) + raw.tell()
            name = entry.filename.removesuffix(".npy")
            with archive.open(entry) as stream:
                variable = stored_array(path, name, stream, start, entry.file_size)
            if entry.compress_type:
                variable = replace(variable, read=partial(loaded_part, _load, path, name))
            variables.append(variable)
    if any(v.dtype.hasobject for v in variables) and not any(len(v.shape) > 1 for v in variables):
        raise pickle_refusal(path)
    return from_named(path, "NumPy archive", variables)


def _load(path: Path) -> dict[str, Array]:
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        for name in archive.files:
            with suppress(ValueError):  # a pickled entry, such as a dict of notes beside the arrays
                arrays[name] = archive[name]
    return arrays
