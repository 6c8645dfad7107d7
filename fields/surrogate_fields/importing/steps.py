"""The time between frames and the distance between points, which must be even and the same throughout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from surrogate_common.arrays import Array

from ..errors import Incompatible, InvalidData
from .series import Series

TOLERANCE = 0.01  # of a step: times and coordinates are often printed with few digits
AGREEMENT = 1e-3  # between two files' steps, beyond what each is uncertain by


@dataclass(frozen=True)
class MeasuredStep:
    """What one file's times or coordinates show."""

    origin: str
    size: float  # negative where they fall; NaN where they show none
    slack: float  # how far off `size` may be
    stated: bool  # and not a placeholder
    fault: InvalidData | None = None

    def matches(self, size: float, slack: float = 0.0) -> bool:
        """Whether it has this size, whichever way it runs. `slack` is how far off that size may be."""
        return not abs(abs(self.size) - abs(size)) > AGREEMENT * abs(self.size) + self.slack + slack


@dataclass(frozen=True)
class ChosenStep:
    """The step that the problem takes."""

    size: float | None
    stated: bool
    in_file_units: bool
    remark: str = ""  # how the files differ from a step that was given


def choose_step(
    series: Sequence[Series], training: Sequence[Series], axis: str, given: float | None
) -> ChosenStep:
    """The time between the frames that are kept, or the distance between the stored points.

    Args:
        series: every simulation. They must agree, whatever is given.
        training: those that the value is taken from.
        axis: "time", or one of the grid's.
        given: the option's value, which overrides the files.
    """
    what = "time step" if axis == "time" else f"spacing along {axis}"
    every, trained = (
        _in_time(some) if axis == "time" else _in_space(some, axis) for some in (series, training)
    )
    faults = [step.fault for step in every if step.fault]
    if faults and not given:
        raise faults[0]
    for stated in (True,) if given else (True, False):
        _require_agreement([step for step in every if step.stated == stated and step.size == step.size], what)
    own = min(trained, key=lambda step: not step.stated, default=None)
    if not given:
        return ChosenStep(abs(own.size) if own else None, bool(own and own.stated), True)
    other = next((s for s in every if s.stated and not s.matches(given)), None)
    remark = (
        faults[0].cause if faults else f"The {what} in the files is {abs(other.size):g}." if other else ""
    )
    return ChosenStep(given, True, own is None or own.matches(given), remark[:1].lower() + remark[1:-1])


def _require_agreement(steps: Sequence[MeasuredStep], what: str) -> None:
    surest = min(steps, key=lambda step: step.slack, default=None)
    for step in steps:
        if surest and not ((alike := surest.matches(step.size, step.slack)) and surest.size * step.size > 0):
            first, second = sorted((surest, step), key=steps.index)
            raise Incompatible(
                f"The {what} is {first.size:g} in {first.origin}, but {second.size:g} in {second.origin}.",
                "They run opposite ways: reverse one along that axis."
                if alike
                else f"One model has one {what}: import them separately, or correct the file that is wrong.",
            )


def _in_time(series: Iterable[Series]) -> list[MeasuredStep]:
    steps = []
    for one in series:
        if one.times is None or one.times.size == 1:
            continue
        stated = "frame_time" not in one.first.placeholders
        if len(one.times) != one.stored_frames:
            fault = InvalidData(
                f"There are {len(one.times)} times for {one.stored_frames} frames in {one.origin}.",
                "Check --axes, or add --time-step to pass over those times.",
            )
            steps.append(MeasuredStep(one.origin, np.nan, 0, stated, fault))
            continue
        step = _measure(one.origin, stated, one.times[one.frames], one.frames)
        if step.size < 0 and not step.fault:
            backwards = InvalidData(f"Time runs backwards in {one.origin}.", "Save the frames oldest first.")
            step = replace(step, fault=backwards)
        steps.append(step)
    return steps


def _in_space(series: Iterable[Series], axis: str) -> list[MeasuredStep]:
    steps: dict[tuple[bytes, bool], MeasuredStep] = {}  # most files share one grid
    for one in series:
        for part in one.kept_parts:
            points, stated = part.coordinates.get(axis), "spacing" not in part.placeholders
            if points is None or (key := (points.tobytes(), stated)) in steps:
                continue
            if len(points) - part.extent(axis) in (0, 1):  # points, or the edges of cells
                steps[key] = _measure(part.origin, stated, points, range(len(points)), axis)
    return list(steps.values())


def _measure(
    origin: str, stated: bool, values: Array, numbers: range, axis: str | None = None
) -> MeasuredStep:
    """The step of the times or, with `axis`, of the coordinates. `numbers` are their places in the file."""
    steps = np.diff(values.astype(np.float64))
    usual = float(np.sort(steps)[len(steps) // 2])
    rounding = 2 * np.spacing(np.abs(values).max()) if values.dtype.kind == "f" else 0
    allowed = float(TOLERANCE * abs(usual) + rounding)
    uneven = ~(np.abs(steps - usual) <= allowed) | (steps == 0)
    if not uneven.any():
        size = float(f"{steps.mean():.{7 if values.dtype.itemsize == 4 else 12}g}")
        return MeasuredStep(origin, size, allowed / len(steps), stated)
    at = int(uneven.argmax())
    subject, unit = (f"steps along {axis} in", "points") if axis else ("time steps of", "frames")
    fault = InvalidData(
        f"The {subject} {origin} are uneven: {steps[at]:g} between {unit} {numbers[at]} and "
        f"{numbers[at + 1]}, where most are {usual:g}.",
        "Resample onto a regular grid, or add --spacing if only the stored coordinates are wrong."
        if axis
        else "Add --keep-frames to keep an even stretch, or --time-step if only the stored times are wrong.",
    )
    return MeasuredStep(
        origin, usual or np.nan, allowed + float(np.ptp(np.quantile(steps, (0.25, 0.75)))), stated, fault
    )
