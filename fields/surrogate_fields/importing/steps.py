"""The time between frames and the distance between points, which must be even and the same throughout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import BadInput

from .series import Series, extent

TOLERANCE = 0.01  # of a step: times and coordinates are often printed with few digits
AGREEMENT = 1e-3  # between two files' steps, beyond what each is uncertain by


@dataclass(frozen=True)
class Step:
    """What one file's times or coordinates show."""

    origin: str
    size: float  # negative where they fall; NaN where they show none
    slack: float  # how far off `size` may be
    stated: bool  # and not a placeholder
    fault: BadInput | None = None

    def matches(self, size: float, slack: float = 0.0) -> bool:
        return not abs(self.size - size) > AGREEMENT * abs(self.size) + self.slack + slack


@dataclass(frozen=True)
class Choice:
    """The step that the problem takes."""

    size: float | None
    stated: bool
    in_file_units: bool
    remark: str = ""  # how the files differ from a step that was given


def time_step(series: Sequence[Series], training: Sequence[Series], given: float | None) -> Choice:
    """The time between the frames that are kept."""
    return _choose(_in_time(series), _in_time(training), given, "time step")


def point_spacing(
    series: Sequence[Series], training: Sequence[Series], axis: str, given: float | None
) -> Choice:
    return _choose(_in_space(series, axis), _in_space(training, axis), given, f"spacing along {axis}")


def _choose(every: Sequence[Step], training: Sequence[Step], given: float | None, what: str) -> Choice:
    """All files must agree, whatever is given. The value comes from the option, or from training alone."""
    faults = [step.fault for step in every if step.fault]
    if faults and not given:
        raise faults[0]
    for stated in (True,) if given else (True, False):
        _require_agreement([step for step in every if step.stated == stated and step.size == step.size], what)
    own = min(training, key=lambda step: not step.stated, default=None)
    if not given:
        return Choice(abs(own.size) if own else None, bool(own and own.stated), True)
    other = next((s for s in every if s.stated and not s.matches(float(np.copysign(given, s.size)))), None)
    remark = (
        faults[0].cause if faults else f"The {what} in the files is {abs(other.size):g}." if other else ""
    )
    same = own is None or own.matches(float(np.copysign(given, own.size)))
    return Choice(given, True, same, remark[:1].lower() + remark[1:-1])


def _require_agreement(steps: Sequence[Step], what: str) -> None:
    surest = min(steps, key=lambda step: step.slack, default=None)
    for step in steps:
        if surest and not surest.matches(step.size, step.slack):
            first, second = sorted((surest, step), key=steps.index)
            flipped = surest.matches(-step.size, step.slack)
            raise BadInput(
                f"The {what} is {first.size:g} in {first.origin}, but {second.size:g} in {second.origin}.",
                "They run opposite ways: reverse one along that axis."
                if flipped
                else f"One model has one {what}: import them separately, or correct the file that is wrong.",
            )


def _in_time(series: Iterable[Series]) -> list[Step]:
    cure = "Add --keep-frames to keep an even stretch, or --time-step if only the stored times are wrong."
    steps = []
    for one in series:
        if one.times is None or one.times.size == 1:
            continue
        stored, stated = (
            max(len(one.parts), extent(one.first, "time")),
            "frame_time" not in one.first.placeholders,
        )
        if len(one.times) != stored:
            fault: BadInput | None = BadInput(
                f"There are {len(one.times)} times for {stored} frames in {one.origin}.",
                "Check --axes, or add --time-step to pass over those times.",
            )
            steps.append(Step(one.origin, np.nan, 0, stated, fault))
            continue
        subject = f"time steps of {one.origin}"
        size, slack, fault = _measure(one.times[one.frames], one.frames, subject, "frames", cure)
        if size < 0 and not fault:
            fault = BadInput(f"Time runs backwards in {one.origin}.", "Save the frames oldest first.")
        steps.append(Step(one.origin, size, slack, stated, fault))
    return steps


def _in_space(series: Iterable[Series], axis: str) -> list[Step]:
    cure = "Resample onto a regular grid, or add --spacing if only the stored coordinates are wrong."
    steps: dict[tuple[bytes, bool], Step] = {}  # most files share one grid
    for one in series:
        for part in one.kept_parts:
            points, stated = part.coordinates.get(axis), "spacing" not in part.placeholders
            if points is None or (key := (points.tobytes(), stated)) in steps:
                continue
            if len(points) - extent(part, axis) in (0, 1):  # points, or the edges of cells
                subject = f"steps along {axis} in {part.origin}"
                size, slack, fault = _measure(points, range(len(points)), subject, "points", cure)
                steps[key] = Step(part.origin, size, slack, stated, fault)
    return list(steps.values())


def _measure(
    values: Array, numbers: range, subject: str, unit: str, cure: str
) -> tuple[float, float, BadInput | None]:
    """The usual step, how far off it may be, and the refusal if the steps are uneven."""
    steps = np.diff(values.astype(np.float64))
    usual = float(np.sort(steps)[len(steps) // 2])
    rounding = 2 * np.spacing(np.abs(values).max()) if values.dtype.kind == "f" else 0
    allowed = float(TOLERANCE * abs(usual) + rounding)
    uneven = ~(np.abs(steps - usual) <= allowed) | (steps == 0)
    if not uneven.any():
        return (
            float(f"{steps.mean():.{7 if values.dtype.itemsize == 4 else 12}g}"),
            allowed / len(steps),
            None,
        )
    at = int(uneven.argmax())
    fault = BadInput(
        f"The {subject} are uneven: {steps[at]:g} between {unit} {numbers[at]} and {numbers[at + 1]}, "
        f"where most are {usual:g}.",
        cure,
    )
    return usual or np.nan, allowed + float(np.ptp(np.quantile(steps, (0.25, 0.75)))), fault
