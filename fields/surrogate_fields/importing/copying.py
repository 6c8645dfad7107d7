"""Copying one simulation into a dataset in one pass, checking every value on the way."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event

import numpy as np
from surrogate_common.arrays import Array

from ..dataset.simulation_writer import Trajectory, write_simulation
from ..dataset.summary import Summary, block_frames
from ..grid import AXIS_NAMES
from .plan import ImportPlan
from .series import Series
from .values import FrameBlock

BOUND_TOLERANCE = 1e-5  # of the bounds' size, for rounding


def copy_series(plan: ImportPlan, series: Series, path: Path, stop: Event) -> Summary:
    """Write one simulation to `path`, and return its checksum and statistics. Setting `stop` cancels it."""
    problem, count = plan.problem, len(plan.fields)
    names = plan.fields | plan.constants
    constants = series[:1].read(list(plan.constants), plan.region)[0]
    ranges = None if plan.ranges is None else plan.ranges[:, count:]
    FrameBlock(constants[None], series, slice(1), plan.constants, plan.region).require_no_missing(ranges)
    parameters = np.array([series.parameters[name] for name in problem.parameters], np.float32)
    summary = Summary(constants, parameters)
    # Where time is stored innermost, every block costs a pass over the whole simulation.
    innermost = "time" in plan.axes and bool(set(plan.axes[: plan.axes.index("time")]) & set(AXIS_NAMES))
    step = block_frames(problem) * (16 if innermost else 1)

    def blocks() -> Iterator[Array]:
        for start in range(0, len(series.frames), step):
            if stop.is_set():
                raise CancelledError
            frames = slice(start, start + step)
            block = series[frames].read(list(names), plan.region)
            _check(plan, FrameBlock(block, series, frames, names, plan.region), constants)
            summary.add(block[:, :count])
            yield block[:, :count]

    write_simulation(path, problem, Trajectory(len(series.frames), blocks(), constants, series.parameters))
    return summary.closed()


def _check(plan: ImportPlan, block: FrameBlock, constants: Array) -> None:
    block.require_no_missing(plan.ranges)
    held = block.values[:, len(plan.fields) :]
    if (held != constants).any():
        rounding = np.spacing(
            np.abs(constants).max(axis=plan.problem.domain.axes, keepdims=True)
        )  # either way
        block.refuse_any(
            np.abs(held - constants) > rounding,
            len(plan.fields),
            ", unlike at the start",
            "A constant field cannot change. To predict it, leave it out of --constant, and name it and the "
            "other fields with --field.",
        )
    for bound in plan.problem.bounds:
        channel = plan.problem.fields.index(bound.field)
        values = block.values[:, channel : channel + 1]
        slack = BOUND_TOLERANCE * max(abs(bound.low or 0), abs(bound.high or 0), float(np.abs(values).max()))
        low, high = -np.inf if bound.low is None else bound.low, np.inf if bound.high is None else bound.high
        outside = (values < low - slack) | (values > high + slack)
        cure = "Widen --bounds to hold the data: a model is held to them exactly."
        block.refuse_any(outside, channel, ", outside its bounds", cure)
