"""What the guard can find."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.errors import CheckFailed as CheckFailed

from ..card import ModelCard

STOPPED_CURE = "Check the start's units and time step, or train for longer or on data that is like it."


class Reason(StrEnum):
    """The kind of a failure or a notice."""

    OUT_OF_RANGE = "out of range"  # a check, a parameter or a constant
    NOT_FINITE = "not finite"
    RESIDUAL = "one-step residual"  # the given frames do not follow the learned dynamics
    UNSKILLED = "unskilled"  # the model as a whole was little better than persistence
    UNLIKE_TRAINING = "unlike training"  # in its number of frames, or in an input that never varied


@dataclass(frozen=True)
class Failure:
    """A failed check or, among a verdict's notices, one that would fail in strict mode.

    Attributes:
        step: the first bad one; 0 is the given frames.
        check: its name or, where there is no `value` and `limit`, the finding in words.
    """

    step: int
    check: str
    value: float | None = None
    limit: float | None = None
    reason: Reason = Reason.OUT_OF_RANGE

    def __str__(self) -> str:
        if self.reason is Reason.NOT_FINITE:
            return "the values are not finite"
        if self.value is None or self.limit is None:
            return self.check
        side = "above" if self.value > self.limit else "below"
        digits = next((n for n in range(3, 9) if f"{self.value:.{n}g}" != f"{self.limit:.{n}g}"), 9)
        return f"the {self.check} is {self.value:.{digits}g}, {side} the limit of {self.limit:.{digits}g}"


UNSKILLED = Failure(
    0, "the model was little or no better than persistence on validation", reason=Reason.UNSKILLED
)


@dataclass
class Verdict:
    """What the guard found of one simulation."""

    failure: Failure | None = None
    notices: list[Failure] = field(default_factory=list)
    residual: float | None = None  # the one-step residual; None where too few frames were given for it

    @property
    def unusual(self) -> bool:
        """Whether a notice is about this simulation, and not about the model as a whole."""
        return any(notice.reason is not Reason.UNSKILLED for notice in self.notices)

    def describe(self, simulation: int) -> str:
        """The verdict as a sentence about the simulation of this number."""
        failure = self.failure
        if failure is None:
            return f"Simulation {simulation} passed."
        when = f"at step {failure.step}" if failure.step else "at step 0, on its given frames"
        hint = " They may have other physics, units or time step." * (failure.reason is Reason.RESIDUAL)
        return f"Simulation {simulation} failed {when}: {failure}.{hint}"


def not_finite(step: int) -> Failure:
    """The failure of a frame that holds NaN or infinity."""
    return Failure(step, "finiteness", reason=Reason.NOT_FINITE)


def first_failure(step: int, checks: Array, low: Array, high: Array, card: ModelCard) -> Failure:
    """What is wrong with one simulation's checks, of which at least one is outside its limits."""
    if not np.isfinite(checks).all():
        return not_finite(step)
    column = int(np.argmax((checks < low) | (checks > high)))
    value = float(checks[column])
    return Failure(step, card.checks[column].name, value, float(np.clip(value, low[column], high[column])))
