"""The time between frames and the distance between points, which must be even and the same throughout."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Array
from ..errors import BadInput
from .series import Series, extent

TOLERANCE = 0.01  # of a step: times and coordinates are often printed with few digits


def time_step(series: Sequence[Series]) -> float | None:
    """The time between the frames that are kept, if the files say."""
    cure = "Add --keep-frames to keep an even stretch, or --time-step if the frames are even after all."
    steps = {}
    for one in series:
        if one.times is None or one.times.size == 1:
            continue
        stored = max(len(one.parts), extent(one.first, "time"))
        if len(one.times) != stored:
            raise BadInput(
                f"{one.origin} has {len(one.times)} times for {stored} frames.",
                "Check --axes, or add --time-step to pass over those times.",
            )
        subject = f"time steps of {one.origin}"
        steps[one.origin] = _even(one.times[one.frames], one.frames, subject, "frames", cure)
    for origin, step in steps.items():
        if step < 0:
            raise BadInput(f"Time runs backwards in {origin}.", "Save the frames oldest first.")
    return _shared(steps, "time step")


def point_spacing(series: Sequence[Series], axis: str) -> float | None:
    cure = "Resample onto a regular grid, or add --spacing to treat the points as even."
    steps = {}
    for one in series:
        points = one.first.coordinates.get(axis)
        if (
            points is not None and one.row == 0 and len(points) - extent(one.first, axis) in (0, 1)
        ):  # or edges
            subject = f"steps along {axis} in {one.first.origin}"
            steps[one.origin] = abs(_even(points, range(len(points)), subject, "points", cure))
    return _shared(steps, f"spacing along {axis}")


def _even(values: Array, numbers: range, subject: str, unit: str, cure: str) -> float:
    steps = np.diff(values.astype(np.float64))
    usual = np.sort(steps)[len(steps) // 2]
    rounding = 2 * np.spacing(np.abs(values).max()) if values.dtype.kind == "f" else 0
    uneven = ~(np.abs(steps - usual) <= TOLERANCE * abs(usual) + rounding) | (steps == 0)
    if uneven.any():
        at = int(uneven.argmax())
        raise BadInput(
            f"The {subject} are uneven: {steps[at]:g} between {unit} {numbers[at]} and {numbers[at + 1]}, "
            f"where most are {usual:g}.",
            cure,
        )
    return float(f"{steps.mean():.{7 if values.dtype.itemsize == 4 else 12}g}")


def _shared(steps: Mapping[str, float], what: str) -> float | None:
    if not steps:
        return None
    (first, step), *others = steps.items()
    for origin, other in others:
        if abs(other - step) > TOLERANCE * step:
            raise BadInput(
                f"The {what} is {step:g} in {first}, but {other:g} in {origin}.",
                f"One model has one {what}: import them separately.",
            )
    return step
