"""The frames that rollouts start from, read a few at a time from .npy, our HDF5 or a dataset."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.checksums import file_checksum
from surrogate_common.errors import Unreadable
from surrogate_common.records import parse_record
from surrogate_common.storage import require_present
from surrogate_fields.compatibility import require_compatible
from surrogate_fields.dataset.folder import simulations_in
from surrogate_fields.dataset.simulation import Simulation, components, reading_hdf5
from surrogate_fields.errors import Incompatible
from surrogate_fields.grid import describe_shape
from surrogate_fields.opening import open_dataset
from surrogate_fields.problem import Problem, Units

HDF5_SUFFIXES = (".h5", ".hdf5")
_AXES = {1: ("time",), 2: ("sim", "time"), 3: ("sim", "time", "field")}  # before the grid's, by their number


@dataclass(frozen=True)
class Starts:
    """Simulations to continue, whose frames are read when they are needed."""

    name: str
    identity: str  # changes when the values do
    lengths: list[int]  # frames in each simulation
    read: Callable[[int, int, int], Array]  # simulation, start, stop -> (time, field, *grid)
    axes: tuple[str, ...]  # that come before the grid's, in a .npy of the results
    simulations: list[Simulation] | None = None  # where the source also holds constants and parameters
    initial: bool = False  # its simulations are known to begin at their initial conditions

    def settings(self, simulation: int) -> dict[str, float]:
        """The numbers stored with a simulation, other than the model's parameters."""
        if not self.simulations:
            return {}
        one = self.simulations[simulation]
        shared = _shared_settings(replace(one, row=0), self.identity) if one.row else None
        return one.settings() if shared is None else shared


@lru_cache(maxsize=1)
def _shared_settings(first: Simulation, identity: str) -> dict[str, float] | None:
    """Those of every simulation in this one's file, unless they vary. It spares opening the file for each."""
    with reading_hdf5(first.path) as file:
        varying = {name for name, s in file.get("scalars", {}).items() if s.attrs.get("sample_varying")}
    return None if varying - set(first.problem.parameters) else first.settings()


def open_starts(source: str | Path | Starts, problem: Problem, steady: bool = False) -> Starts:
    """With `steady`, the frames are of fields that do not change, so their time step is no matter."""
    if isinstance(source, Starts):
        return source
    path = Path(source)
    if path.is_dir():
        dataset, name = open_dataset(path), f"the test split of {path}"
        starts = _from_hdf5(dataset.files("test"), name, dataset.checksum("test"), problem, steady)
        return replace(starts, initial=True)
    require_present(path, "Give --from a .npy or HDF5 file, or a dataset.")
    identity = file_checksum(path)[:16]
    if path.suffix.lower() in HDF5_SUFFIXES:
        return _from_hdf5([path], str(path), identity, problem, steady)
    # Mapping the file anew for each read lets its pages go, so that memory stays constant.
    return _from_array(lambda: load_array(path), str(path), identity, problem)


def starts_from(values: Array, name: str, problem: Problem) -> Starts:
    """Frames in memory, shaped as a .npy of starts would be."""
    digest = hashlib.sha256(values.tobytes()).hexdigest()[:16]
    return _from_array(lambda: values, name, f"{name}, {digest}", problem)


def load_array(path: Path) -> Array:
    """A .npy file of real numbers, mapped into memory."""
    try:
        values: Array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise Unreadable(
            f"{path} is not a whole .npy file of numbers ({error}).",
            "Save it with numpy.save. Other formats go through `surrogate import` first.",
        ) from error
    if values.dtype.kind not in "fiub":
        raise Unreadable(f"{path} holds {values.dtype} values.", "Save real numbers.")
    return values


def require_grid(name: object, grid: tuple[int, ...], problem: Problem) -> None:
    """Refuse values, called `name`, that are on another grid than the model's."""
    if grid != problem.grid:
        swap = f"Swap its axes into the order {', '.join(problem.domain.names)}."
        raise Incompatible(
            f"{name} has a grid of {describe_shape(grid)}, and the model's is {problem.domain}.",
            swap if sorted(grid) == sorted(problem.grid) else "Give frames on the model's grid.",
        )


def _from_array(load: Callable[[], Array], name: str, identity: str, problem: Problem) -> Starts:
    shape, fields, grid = load().shape, len(problem.fields), problem.domain
    axes = _AXES.get(len(shape) - grid.ndim, ())
    sizes = dict(zip(axes, shape, strict=False))
    if not axes or sizes.get("field", 1) != fields or not math.prod(shape):
        expected = ", ".join(["sim", "time", *[str(fields)] * (fields > 1), *grid.names])
        raise Incompatible(
            f"{name} has the shape {shape}, and the model predicts {', '.join(problem.fields)} on {grid}.",
            f"Save it as ({expected}), with at least one simulation and frame.",
        )
    require_grid(name, shape[len(axes) :], problem)

    @np.errstate(over="ignore")
    def read(simulation: int, start: int, stop: int) -> Array:
        frames = load()[simulation] if "sim" in axes else load()
        return np.array(frames[start:stop], np.float32).reshape(-1, fields, *problem.grid)

    return Starts(name, identity, [sizes["time"]] * sizes.get("sim", 1), read, axes)


def _from_hdf5(files: list[Path], name: str, identity: str, problem: Problem, steady: bool) -> Starts:
    _require_fit(files[0], problem, steady)
    found = [simulation for path in files for simulation in simulations_in(path, problem)]
    axes = _AXES[2 if len(problem.fields) == 1 else 3]
    return Starts(name, identity, [s.frames for s in found], lambda i, a, b: found[i].read(a, b), axes, found)


def _require_fit(path: Path, problem: Problem, steady: bool) -> None:
    with reading_hdf5(path) as file:
        if "t0_fields" not in file:
            raise Unreadable(
                f"{path} is not laid out as a dataset's files are.", "Convert it with `surrogate import`."
            )
        stored, dimensions = components(file), file["dimensions"]
        grid = tuple(dimensions[axis].shape[-1] for axis in dimensions.attrs["spatial_dims"])
        if missing := [name for name in problem.fields if name not in stored]:
            raise Incompatible(
                f"The model predicts {', '.join(missing)}, and {path} holds {', '.join(stored)}.",
                "Give frames of the model's own system; a .npy file needs no names.",
            )
        require_grid(path, grid, problem)
        stated = _as_stated(file, problem, steady, path)
    require_compatible(problem, stated, path)


def _as_stated(file: Any, problem: Problem, steady: bool, path: Path) -> Problem:
    """What a file says of its steps, boundaries and units. Its own times count, as it may hold every Nth."""
    dimensions = file["dimensions"]
    time, *steps = (
        np.diff(np.atleast_2d(dimensions[axis][()])[0, :2].astype(np.float64))
        for axis in ("time", *dimensions.attrs["spatial_dims"])
    )
    if "surrogate_problem" in file.attrs:
        stated = parse_record(file.attrs["surrogate_problem"], Problem, path)
    else:
        spacing = tuple(abs(float(step[0])) for step in steps)
        stated = replace(problem, spacing=spacing, units=Units(), stated=("frame_time", "spacing"))
    return replace(stated, frame_time=problem.frame_time if steady or not time.size else float(time[0]))
