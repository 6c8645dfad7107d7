"""Copying one simulation into a dataset in one pass, checking every value on the way."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event

import numpy as np

from ..arrays import Array
from ..errors import BadInput
from ..problem import Bound
from ..simulation_writer import Trajectory, write_simulation
from ..summary import Summary, block_frames
from .plan import Plan
from .series import Series

BOUND_TOLERANCE = 1e-5  # of the bounds' size, for rounding


class BadValues(BadInput):
    """The files hold values that cannot be imported as asked."""


def copy_series(plan: Plan, series: Series, path: Path, stop: Event) -> Summary:
    problem, count = plan.problem, len(plan.fields)
    constants = series[:1].read(plan.constants, plan.region)[0]
    summary = Summary(
        constants, np.array([series.parameters[name] for name in problem.parameters], np.float32)
    )
    # Where time is stored innermost, every block costs a pass over the whole simulation.
    innermost = "time" in plan.axes and plan.axes.index("time") > plan.axes.index("x")
    step = block_frames(problem) * (16 if innermost else 1)

    def blocks() -> Iterator[Array]:
        for start in range(0, len(series.frames), step):
            if stop.is_set():
                raise CancelledError
            part = series[start : start + step]
            block = part.read(plan.fields + plan.constants, plan.region)
            _check(plan, part, block, constants)
            summary.add(block[:, :count])
            yield block[:, :count]

    write_simulation(path, problem, Trajectory(len(series.frames), blocks(), constants, series.parameters))
    return summary.closed()


def _check(plan: Plan, part: Series, block: Array, constants: Array) -> None:
    problem = plan.problem
    names = problem.fields + problem.constants

    def refuse(wrong: Array, first_channel: int, fault: str, cure: str) -> None:
        if wrong.any():
            time, channel, x, y = (int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape))
            channel += first_channel
            stored = (plan.fields + plan.constants)[channel]
            value = part[time : time + 1].read([stored], plan.region, np.float64)[0, 0, x, y]
            shown = "NaN" if np.isnan(value) else f"{value:g}"
            raise BadValues(
                f"'{names[channel]}' is {shown} at frame {part.frames[time]}, "
                f"point ({x * plan.region[0].step}, {y * plan.region[1].step}) of {part.origin}{fault}.",
                cure,
            )

    if not np.isfinite(block).all():
        cure = "Every value must be finite in float32: mend it, or leave those frames out with --keep-frames."
        refuse(~np.isfinite(block), 0, "", cure)
    cure = "A constant field cannot change; name it with --field to predict it."
    refuse(block[:, len(plan.fields) :] != constants, len(plan.fields), ", unlike at the start", cure)
    for bound in problem.bounds:
        channel = names.index(bound.field)
        cure = "Widen --bounds to hold the data: a model is held to them exactly."
        refuse(_outside(block[:, channel : channel + 1], bound), channel, ", outside its bounds", cure)


def _outside(values: Array, bound: Bound) -> Array:
    slack = BOUND_TOLERANCE * max(abs(bound.low or 0), abs(bound.high or 0), float(np.abs(values).max()))
    low, high = -np.inf if bound.low is None else bound.low, np.inf if bound.high is None else bound.high
    return (values < low - slack) | (values > high + slack)
