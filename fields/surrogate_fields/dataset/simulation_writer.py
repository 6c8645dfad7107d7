"""Writing one simulation in The Well's layout, with every attribute that their loader insists on."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.records import to_plain
from surrogate_common.storage import committed, require_space

from ..problem import Problem


@dataclass(frozen=True)
class Trajectory:
    """A simulation that is about to be written."""

    frames: int
    blocks: Iterable[Array]  # consecutive runs of frames, each (time, field, *grid), so long ones can stream
    constants: Array | None = None  # (constant, *grid)
    parameters: Mapping[str, float] | None = None  # the problem's parameters, and any fixed setting


def write_simulation(path: Path, problem: Problem, trajectory: Trajectory) -> None:
    """Write one file, which appears at `path` only once it is whole."""
    shape = (1, trajectory.frames, *problem.grid)
    with committed(path) as draft:
        require_space(path.parent, 4 * int(np.prod(shape)) * len(problem.fields))
        with h5py.File(draft, "w") as file:
            describe_file(file, problem, trajectory)
            group = file["t0_fields"]
            arrays = [create_field(group, name, shape, time_varying=True) for name in problem.fields]
            written = 0
            for block in trajectory.blocks:
                for channel, array in enumerate(arrays):
                    array[0, written : written + len(block)] = np.asarray(block[:, channel], np.float32)
                written += len(block)
            if written != trajectory.frames:
                raise ValueError(f"{written} frames arrived for {path}, not {trajectory.frames}")
            constants = () if trajectory.constants is None else trajectory.constants
            for name, values in zip(problem.constants, constants, strict=True):
                create_field(group, name, (1, *problem.grid), time_varying=False)[0] = values


def _names(names: Iterable[str]) -> Array:
    return np.array(list(names), dtype=h5py.string_dtype())


def create_field(group: Any, name: str, shape: tuple[int, ...], time_varying: bool) -> Any:
    """An empty array (sim, [time,] *grid) in the HDF5 `group`, with its flags."""
    array = group.create_dataset(name, shape, np.float32)
    varying = [True] * (len(shape) - 1 - time_varying)
    array.attrs.update(sample_varying=True, time_varying=time_varying, dim_varying=varying)
    return array


def describe_file(file: Any, problem: Problem, trajectory: Trajectory) -> None:
    """Write all but the fields into an open HDF5 file: names, coordinates, boundaries and scalars."""
    scalars, grid = dict(trajectory.parameters or {}), problem.domain
    fixed = {"sample_varying": False, "time_varying": False}
    file.attrs.update(
        dataset_name=problem.name,
        grid_type="cartesian",
        n_spatial_dims=grid.ndim,
        n_trajectories=1,
        simulation_parameters=_names(scalars),
        surrogate_problem=json.dumps(to_plain(problem)),
    )
    file.create_group("scalars").attrs["field_names"] = _names(scalars)
    for name, value in scalars.items():
        file["scalars"].create_dataset(name, data=np.float64(value)).attrs.update(fixed)
    for rank, names in enumerate([problem.fields + problem.constants, (), ()]):
        file.create_group(f"t{rank}_fields").attrs["field_names"] = _names(names)

    dimensions = file.create_group("dimensions")
    dimensions.attrs["spatial_dims"] = _names(grid.names)
    times = np.arange(trajectory.frames) * problem.frame_time
    dimensions.create_dataset("time", data=times).attrs.update(fixed)
    for axis, side, step, kind in zip(grid.names, grid.shape, grid.spacing, grid.boundaries, strict=True):
        dimensions.create_dataset(axis, data=np.arange(side) * step).attrs.update(fixed)
        boundary = file.create_group(f"boundary_conditions/{axis}_{kind}")
        boundary.attrs.update(
            fixed, bc_type=kind.upper(), associated_dims=_names(axis), associated_fields=_names(())
        )
        boundary["mask"] = np.isin(np.arange(side), (0, side - 1))
