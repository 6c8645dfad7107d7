"""What a reader finds in a file, before anything is decided or any bulk data is read."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import BadInput, SurrogateError

from ..grid import Boundary
from ..problem import Statable

Index: TypeAlias = tuple[slice, ...]  # one slice for each axis, so that no axis is dropped

LARGEST_WHOLE_FILE = 2**30  # bytes, unpacked, of a format that cannot be read in parts


@dataclass(frozen=True)
class Variable:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], Array]
    axes: tuple[str, ...] | None = None  # from sim, time, field, x, y, where the file says
    labels: tuple[str, ...] = ()  # along the field axis
    units: str | None = None
    normal: bool = False  # the last label is a vector's component out of the plane
    file: Path | None = None  # where it is stored, if it was joined to the arrays of another file

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def length(self, axis: str) -> int:
        return dict(zip(self.axes or (), self.shape, strict=False)).get(axis, 1)

    def whole(self) -> Array:
        return self.read((slice(None),) * len(self.shape))


@dataclass(frozen=True)
class Contents:
    """Some simulations, or one frame of a simulation, as one file or one group in a file holds them."""

    path: Path
    layout: str
    variables: tuple[Variable, ...]
    part: str = ""  # where in the file
    times: Array | None = None  # (time,) or (sim, time)
    coordinates: Mapping[str, Array] = field(default_factory=dict)  # by axis
    boundaries: tuple[Boundary | None, Boundary | None] = (None, None)
    parameters: Mapping[str, Array] = field(default_factory=dict)  # declared as such: one value, or (sim,)
    scalars: Mapping[str, Array] = field(default_factory=dict)  # other numbers, which --scalar may choose
    split: str | None = None
    column_major: bool = False  # a flattened grid runs along x first
    y_first: bool = False  # the file's coordinates show that y comes before x
    exact: bool = False  # the layout says which fields are constant, and repeats no end point
    linked: tuple[Path, ...] = ()  # other files that hold the values
    aliases: tuple[str, ...] = ()  # what the file calls this part, where `part` shortens it
    units: Mapping[str, str | None] = field(default_factory=dict)  # of time, x, y, and of numbers by name
    epoch: float = 0.0  # what `times` count from, in their own units
    placeholders: tuple[Statable, ...] = ()  # given above, but as a default or a guess
    unread: tuple[str, ...] = ()  # data that the reader cannot offer

    @property
    def origin(self) -> str:
        return f"{self.path} ({self.part})" if self.part else str(self.path)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Each format's library has exceptions of its own for a damaged file."""
    try:
        yield
    except (SurrogateError, MemoryError):
        raise
    except Exception as error:
        raise BadInput(
            f"{path} cannot be read ({error or type(error).__name__}).",
            "Check that it is whole, and that its ending matches its format.",
        ) from error


def require_loadable(path: Path, size: int) -> None:
    if size > LARGEST_WHOLE_FILE:
        raise BadInput(
            f"{path} holds {size / 2**30:,.1f} GiB in a format that must be loaded whole, where the limit is "
            f"{LARGEST_WHOLE_FILE / 2**30:g} GiB.",
            "Save it as several files, or as .npy, uncompressed .npz, HDF5 or MATLAB -v7.3.",
        )


@lru_cache(maxsize=1)
def loaded(load: Callable[[Path], Mapping[str, Array]], path: Path) -> Mapping[str, Array]:
    """The arrays of the latest file that had to be loaded whole."""
    loaded.cache_clear()  # never hold two
    return load(path)


def loaded_part(load: Callable[[Path], Mapping[str, Array]], path: Path, name: str, index: Index) -> Array:
    return loaded(load, path)[name][index]


def units_in(attributes: Mapping[Any, Any]) -> str | None:
    """The units among an array's attributes, without the origin that a time axis may add."""
    for key in attributes:
        if str(key).lower() in ("units", "unit") and np.size(attributes[key]) == 1:
            value = np.ravel(attributes[key])[0]
            text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            text = re.split(r"\s+since\s", text, flags=re.I)[0].strip()
            return None if text.lower() in ("", "unknown", "n/a", "?") else text
    return None


def vector_labels(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}_{'xyz'[i] if count <= 3 else i}" for i in range(count)) if count > 1 else (name,)
