"""Judging a rollout without the truth. docs/guard.md explains each rule."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from surrogate_common.arrays import Array

from ..card import USUAL_SIZE_MARGIN, ModelCard, constant_checksum

FINITENESS = "finiteness"
MISFIT = "misfit to the given frames"
STOPPED_CURE = "Check the start's units and time step, or train for longer or on data that is like it."


@dataclass(frozen=True)
class Failure:
    step: int  # the first bad one; 0 is the given frames
    check: str
    value: float | None = None
    limit: float | None = None

    def __str__(self) -> str:
        if self.check == FINITENESS:
            return "the values are not finite"
        if self.value is None or self.limit is None:
            return self.check
        side = "above" if self.value > self.limit else "below"
        digits = next((n for n in range(3, 9) if f"{self.value:.{n}g}" != f"{self.limit:.{n}g}"), 9)
        return f"the {self.check} is {self.value:.{digits}g}, {side} the limit of {self.limit:.{digits}g}"


UNSKILLED = Failure(0, "the model was little or no better than persistence on validation")


@dataclass
class Verdict:
    failure: Failure | None = None
    notices: list[Failure] = field(default_factory=list)  # what would have failed in strict mode
    residual: float | None = None  # None where too few frames were given to test the model on them

    @property
    def unusual(self) -> bool:
        """Whether a notice is about this simulation, and not about the model as a whole."""
        return any(notice != UNSKILLED for notice in self.notices)

    def describe(self, simulation: int) -> str:
        failure = self.failure
        if failure is None:
            return f"Simulation {simulation} passed."
        when = f"at step {failure.step}" if failure.step else "at step 0, on its given frames"
        hint = " They may have other physics, units or time step." if failure.check == MISFIT else ""
        return f"Simulation {simulation} failed {when}: {failure}.{hint}"


@np.errstate(all="ignore")
def limits_for(start: Array, card: ModelCard) -> tuple[Array, Array]:
    """The lower and upper limits, as (batch, check), for starts whose own checks are `start`.

    They widen by as much as the start is unusual, since the truth may well stay as unusual as it began.
    """
    (low, high), (usual_low, usual_high), widest = (
        np.array([getattr(check, name) for check in card.checks]).T for name in ("limits", "usual", "widest")
    )
    kinds, fields = np.array([(check.kind, check.field) for check in card.checks]).T
    start = np.nan_to_num(start.astype(np.float64))

    units = np.array([check.unit for check in card.checks])
    excess = np.maximum(usual_low - start, start - usual_high).clip(min=0) / units
    shift = np.zeros_like(start)
    for name in card.problem.fields:
        levels = (fields == name) & (kinds == "level")
        shift[:, levels] = 2 * excess[:, levels].max(axis=1, keepdims=True, initial=0) * units[levels]

    # A size beyond those seen is left as much room as the most extreme of them had.
    sizes = kinds == "size"
    shrink = np.where(sizes & (usual_low > 0), np.minimum(start / usual_low / USUAL_SIZE_MARGIN, 1), 1)
    grow = np.where(sizes & (usual_high > 0), np.maximum(start / usual_high * USUAL_SIZE_MARGIN, 1), 1)
    return (low * shrink - shift).clip(*widest), (high * grow + shift).clip(*widest)


def first_failure(step: int, checks: Array, low: Array, high: Array, card: ModelCard) -> Failure:
    """What is wrong with one simulation's checks, of which at least one is outside its limits."""
    if not np.isfinite(checks).all():
        return Failure(step, FINITENESS)
    column = int(np.argmax((checks < low) | (checks > high)))
    value = float(checks[column])
    return Failure(step, card.checks[column].name, value, float(np.clip(value, low[column], high[column])))


def notices(
    start: Array, given: int, initial: bool, fixed: dict[str, Array], card: ModelCard
) -> Iterator[Failure]:
    """How one start, with its checks and fixed inputs, is unlike what the model is known to be good for.

    `initial` says that its frames are known to be a simulation's first.
    """
    if card.validation.unskilled:
        yield UNSKILLED
    if card.memory_shape and given < (
        protocol := min(card.history + len(card.misfit_limits), card.validation.kind.given)
    ):
        later = [] if initial else card.validations_for(given, midway=True)
        if not card.starts or (any(one.unskilled for one in later) and not card.validation.unskilled):
            yield Failure(0, "number of frames that prime the model's memory", given, protocol)
    for name in card.ignored_inputs:
        yield Failure(0, f"the model ignores {name}, and should be trained again")
    for name, values in zip(card.problem.constants, fixed.get("constants", ()), strict=False):
        if name in card.fixed_constants and card.fixed_constants[name] != constant_checksum(values):
            yield Failure(0, f"the constant {name} is not the one that every training simulation had")
    watched = [(check.name, value, check.usual) for check, value in zip(card.checks, start, strict=True)]
    for kind, names, ranges in (
        ("parameter", card.problem.parameters, card.parameter_ranges),
        ("constant", card.problem.constants, card.constant_ranges),
    ):
        for name, values, usual in zip(names, fixed.get(f"{kind}s", ()), ranges, strict=False):
            watched += [(f"{kind} {name}", value, usual) for value in sorted({values.min(), values.max()})]
    for name, value, (low, high) in watched:
        if value < low or value > high:
            yield Failure(0, name, float(value), low if value < low else high)
