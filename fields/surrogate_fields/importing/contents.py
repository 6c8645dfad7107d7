"""What a reader finds in a file, before anything is decided or any bulk data is read."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress, product, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import SurrogateError, Unreadable, Unsupported

from ..errors import Incompatible
from ..grid import AXIS_NAMES, Boundary
from ..problem import Statable

Index: TypeAlias = tuple[slice, ...]  # one slice for each axis, so that no axis is dropped

MOST_FIELDS = 64
LARGEST_WHOLE_FILE = 2**30  # bytes, unpacked, of a format that cannot be read in parts


@dataclass(frozen=True)
class Variable:
    """An array in a file, not yet read.

    Attributes:
        read: takes a slice for each axis.
        axes: their names, from `settings.AXES`, where the file says or once they are decided.
        labels: the names along the field axis.
        normals: how many of the last labels are a vector's components that point out of the grid.
        file: where it is stored, if it was joined to the arrays of another file.
        named_axes: where the file names only some axes, those names, with "" for the others.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], Array]
    axes: tuple[str, ...] | None = None
    labels: tuple[str, ...] = ()
    units: str | None = None
    normals: int = 0
    file: Path | None = None
    named_axes: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return math.prod(self.shape)

    def length(self, axis: str) -> int:
        """Its length along a named axis, or 1 if it has no such axis."""
        return dict(zip(self.axes or (), self.shape, strict=False)).get(axis, 1)

    def whole(self) -> Array:
        """Read all of it."""
        return self.read((slice(None),) * len(self.shape))

    def transposed(self) -> "Variable":
        """With its axes reversed, for an array that is stored in Fortran's order."""
        return replace(self, shape=self.shape[::-1], read=lambda index: self.read(index[::-1]).T)

    def squeezed(self, keep: tuple[str, ...] = ()) -> "Variable":
        """Without its axes of length 1, other than those named in `keep`."""
        kept = [length > 1 or axis in keep for length, axis in zip_longest(self.shape, self.axes or ())]
        if all(kept):
            return self

        def read(index: Index) -> Array:
            parts = iter(index)
            values = self.read(tuple(next(parts) if is_kept else slice(1) for is_kept in kept))
            return values.reshape(tuple(compress(values.shape, kept)))

        shape, named = tuple(compress(self.shape, kept)), tuple(compress(self.named_axes, kept))
        axes = self.axes and tuple(compress(self.axes, kept))
        return replace(self, shape=shape, read=read, axes=axes, named_axes=named)

    def guarded(self, path: Path) -> "Variable":
        """Whatever fails as it is read is reported as damage to the file at `path`."""
        return replace(self, read=decoding(path)(self.read))

    def merged(self, start: int, stop: int) -> "Variable":
        """With axes `start` to `stop`, such as a tensor's components, as one. None become one of length 1."""

        def read(index: Index) -> Array:
            values = self.read((*index[:start], *[slice(None)] * (stop - start), *index[start + 1 :]))
            flat = values.reshape(*values.shape[:start], -1, *values.shape[stop:])
            return flat[(*[slice(None)] * start, index[start])]

        shape = (*self.shape[:start], math.prod(self.shape[start:stop]), *self.shape[stop:])
        return replace(self, shape=shape, read=read)


@dataclass(frozen=True)
class Contents:
    """Some simulations, or one frame of a simulation, as one file or one group in a file holds them."""

    path: Path
    layout: str
    variables: tuple[Variable, ...]
    part: str = ""  # where in the file
    times: Array | None = None  # (time,) or (sim, time)
    coordinates: Mapping[str, Array] = field(default_factory=dict)  # by axis
    boundaries: Mapping[str, Boundary | None] = field(default_factory=dict)  # by axis
    parameters: Mapping[str, Array] = field(default_factory=dict)  # declared as such: one value, or (sim,)
    scalars: Mapping[str, Array] = field(default_factory=dict)  # other numbers, which --scalar may choose
    split: str | None = None
    column_major: bool = False  # a flattened grid runs along x first
    grid_order: tuple[str, ...] = AXIS_NAMES  # in which the grid's axes are stored, as the file shows
    exact: bool = False  # the layout says which fields are constant, and repeats no end point
    linked: tuple[Path, ...] = ()  # other files that hold the values
    aliases: tuple[str, ...] = ()  # what the file calls this part, where `part` shortens it
    units: Mapping[str, str | None] = field(default_factory=dict)  # of axes and of numbers, by name
    epoch: float = 0.0  # what `times` count from, in their own units
    placeholders: tuple[Statable, ...] = ()  # given above, but as a default or a guess
    unread: tuple[str, ...] = ()  # data that the reader cannot offer

    @property
    def origin(self) -> str:
        """Where it is, for messages."""
        return f"{self.path} ({self.part})" if self.part else str(self.path)

    @cached_property
    def channels(self) -> dict[str, tuple[Variable, int]]:
        """Each scalar field by name, as its variable and its place on the field axis."""
        found: dict[str, tuple[Variable, int]] = {}
        for variable in self.variables:
            count = variable.length("field")
            if len(found) + count > MOST_FIELDS:
                raise Unsupported(
                    f"{self.origin} has more than {MOST_FIELDS} fields, which is the limit.",
                    "Choose some with --field."
                    if count <= MOST_FIELDS
                    else f"Check --axes, or save fewer in '{variable.name}'.",
                )
            numbered = [f"{variable.name}{i}" for i in range(count)] if count > 1 else [variable.name]
            for place, name in enumerate(variable.labels if len(set(variable.labels)) == count else numbered):
                found[f"{variable.name}_{name}" if name in found else name] = (variable, place)
        return found

    def extent(self, axis: str) -> int:
        """The length that its arrays share along a named axis, or 1 if none has that axis."""
        lengths = {v.length(axis) for v in self.variables if axis in (v.axes or ())}
        if len(lengths - {1}) > 1:
            raise Incompatible(
                f"The fields in {self.origin} differ along {axis}: {sorted(lengths)}.",
                "Choose fields on one grid with --field.",
            )
        return max(lengths, default=1)

    @cached_property
    def grid(self) -> tuple[int, ...]:
        """The points along each axis of the grid, as stored. An axis with one point does not count."""
        return tuple(side for side in map(self.extent, AXIS_NAMES) if side > 1)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Each format's library has exceptions of its own for a damaged file."""
    try:
        yield
    except (SurrogateError, MemoryError):
        raise
    except Exception as error:
        raise Unreadable(
            f"{path} cannot be read ({error or type(error).__name__}).",
            "Check that it is whole, and that its ending matches its format.",
        ) from error


def require_loadable(path: Path, size: int) -> None:
    """Refuse a file that must be loaded whole, if its `size` in bytes is too large."""
    if size > LARGEST_WHOLE_FILE:
        raise Unsupported(
            f"{path} holds {size / 2**30:,.1f} GiB in a format that must be loaded whole, where the limit is "
            f"{LARGEST_WHOLE_FILE / 2**30:g} GiB.",
            "Save it as several files, or as .npy, uncompressed .npz, HDF5 or MATLAB -v7.3.",
        )


@lru_cache(maxsize=1)
def loaded(load: Callable[[Path], Any], path: Path) -> Any:
    """`load(path)`, kept until another file has to be loaded whole."""
    loaded.cache_clear()  # never hold two
    return load(path)


def loaded_part(load: Callable[[Path], Mapping[str, Array]], path: Path, name: str, index: Index) -> Array:
    """Part of one of the arrays that `load(path)` gives by name."""
    return np.asarray(loaded(load, path)[name][index])


def units_in(attributes: Mapping[Any, Any]) -> str | None:
    """The units among an array's attributes, without the origin that a time axis may add."""
    for key in attributes:
        if str(key).lower() in ("units", "unit") and np.size(attributes[key]) == 1:
            value = np.ravel(attributes[key])[0]
            text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            text = re.split(r"\s+since\s", text, flags=re.I)[0].strip()
            return None if text.lower() in ("", "unknown", "n/a", "?") else text
    return None


def component_labels(name: str, rank: int, count: int) -> tuple[str, ...]:
    """A scalar's name, or the components' (`w_x`, `s_xy`) of a vector or tensor in `count` directions."""
    return tuple(
        f"{name}_{''.join(axes)}" if rank else name for axes in product(AXIS_NAMES[:count], repeat=rank)
    )


def pickle_refusal(path: Path) -> Unsupported:
    """The error for a file that holds pickled objects."""
    return Unsupported(
        f"{path} holds pickled Python objects, which can run code and are never loaded.",
        "Save plain arrays with numpy.save, one file a simulation if their lengths differ.",
    )
