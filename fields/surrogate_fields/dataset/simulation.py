"""One simulation in an HDF5 file of The Well's layout, read lazily."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import h5py
import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import Unreadable

from ..errors import InvalidData
from ..fill_values import find_fill_value
from ..grid import AXIS_NAMES
from ..inputs import Inputs, input_names
from ..problem import Problem

Region: TypeAlias = tuple[slice, ...]  # along the first axes of a grid; the others are whole


@contextmanager
def reading_hdf5(path: Path) -> Iterator[Any]:
    """Open an HDF5 file; whatever fails while it is read becomes `Unreadable`."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError) as error:
        raise Unreadable(
            f"{path} cannot be read ({error}).", "Check that it is whole; copy, generate or import it again."
        ) from error


def components(file: Any) -> dict[str, tuple[Any, tuple[int, ...]]]:
    """Every scalar field by name, as its array and its index on the trailing axes (`velocity_x`, say)."""
    found, ndim = {}, len(file["dimensions"].attrs["spatial_dims"])
    for rank in range(3):
        group = file.get(f"t{rank}_fields")
        for name, index in product(
            group.attrs["field_names"] if group else (), product(range(ndim), repeat=rank)
        ):
            suffix = "_" + "".join(AXIS_NAMES[i] for i in index) if rank else ""
            found[(name.decode() if isinstance(name, bytes) else name) + suffix] = (group[name], index)
    return found


def field_axes(array: Any, rank: int) -> tuple[str, ...]:
    """A field's axes before its components. One that it does not vary along is left out, or has length 1."""
    flags, names = array.attrs, AXIS_NAMES[: len(array.file["dimensions"].attrs["spatial_dims"])]
    outer = [axis for axis, flag in (("sim", "sample_varying"), ("time", "time_varying")) if flags[flag]]
    if array.ndim - rank - len(outer) == len(names):
        return (*outer, *names)
    return (*outer, *(axis for axis, varies in zip(names, flags["dim_varying"], strict=True) if varies))


@dataclass(frozen=True)
class Simulation:
    """A trajectory on disk. Nothing is read until it is asked for.

    Attributes:
        path, row: the file, and which of its trajectories this is.
        frames: how many it has.
        unchecked: another program wrote the file, so it may hold NaN.
    """

    problem: Problem
    path: Path
    row: int
    frames: int
    unchecked: bool = False

    def read(self, start: int = 0, stop: int | None = None, region: Region = ()) -> Array:
        """Frames `start` to before `stop` as float32 (time, field, *grid), or a `region` of them."""
        return self._stack(self.problem.fields, range(self.frames)[start:stop], region)

    def constants(self) -> Array:
        """Constant input fields as float32 (constant, *grid)."""
        if not self.problem.constants:
            return np.zeros((0, *self.problem.grid), np.float32)
        first: Array = self._stack(self.problem.constants, range(1))[0]
        return first

    def parameters(self) -> Array:
        """This simulation's parameter values as float32 (parameter,)."""
        if not self.problem.parameters:
            return np.zeros(0, np.float32)
        with reading_hdf5(self.path) as file:
            scalars = [file["scalars"][name] for name in self.problem.parameters]
            values = [s[self.row] if s.attrs.get("sample_varying") else s[()] for s in scalars]
        return np.array([np.ravel(value)[0] for value in values], np.float32)

    def inputs(self) -> Inputs[Array]:
        """What every step of this simulation is given besides its frames."""
        return Inputs(**{name: getattr(self, name)() for name in input_names(self.problem).present()})

    def settings(self) -> dict[str, float]:
        """The other numbers stored with it, such as the settings that its solver ran with."""
        with reading_hdf5(self.path) as file:
            scalars = {
                name: s for name, s in file.get("scalars", {}).items() if name not in self.problem.parameters
            }
            values = {
                name: np.ravel(s[self.row] if s.attrs.get("sample_varying") else s[()])
                for name, s in scalars.items()
                if s.dtype.kind in "fiu" and not s.attrs.get("time_varying")
            }
        return {name: float(one[0]) for name, one in values.items() if one.size == 1 and np.isfinite(one[0])}

    def require_data(
        self, frames: Array, first: int = 0, region: Region = (), names: tuple[str, ...] = ()
    ) -> None:
        """Refuse NaN, infinity and fill values.

        Args:
            frames: (time, field, *grid), read from this simulation.
            first: the number of their first frame.
            region: where they were read.
            names: of their fields; by default the predicted ones.
        """
        finite = np.isfinite(frames)
        if place := find_fill_value(frames) if finite.all() else np.argwhere(~finite)[0].tolist():
            frame, channel, *cell = place
            point = [cells[i] for cells, i in zip(self._cells(region).values(), cell, strict=True)]
            raise InvalidData(
                f"'{(names or self.problem.fields)[channel]}' is {frames[*place]:g}"
                f"{', which marks missing data,' * bool(finite.all())} at frame {first + frame}, "
                f"point ({', '.join(map(str, point))}) of simulation {self.row} of {self.path}.",
                "Mend or remove that simulation.",
            )

    def _cells(self, region: Region) -> dict[str, range]:
        axes = zip_longest(self.problem.domain.names, self.problem.grid, region)
        return {name: range(side)[part or slice(None)] for name, side, part in axes}

    def _stack(self, names: tuple[str, ...], times: range, region: Region = ()) -> Array:
        kept = {"time": times, **self._cells(region)}
        wanted = {axis: slice(part.start, part.stop, part.step) for axis, part in kept.items()}
        wanted["sim"], (length, *sides) = slice(self.row, self.row + 1), map(len, kept.values())
        stacked = np.empty((length, len(names), *sides), np.float32)
        with reading_hdf5(self.path) as file:
            stored = components(file)
            for channel, name in enumerate(names):
                array, component = stored[name]
                lengths = dict(zip(field_axes(array, len(component)), array.shape, strict=False))
                index = (wanted[axis] if n > 1 else slice(1) for axis, n in lengths.items())
                shape = [len(part) if lengths.get(axis, 1) > 1 else 1 for axis, part in kept.items()]
                stacked[:, channel] = array[(*index, *component)].reshape(shape)
        if self.unchecked and not np.isfinite(stacked).all():
            self.require_data(stacked, times.start, region, names)
        return stacked
