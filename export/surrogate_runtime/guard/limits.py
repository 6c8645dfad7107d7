"""The rules that set the guard's limits from what was observed on training and validation data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from surrogate_common.arrays import Array

from ..card import OPEN, Check, CheckKind, ModelCard, Range
from .terms import ModelledField

# Where in a simulation the truth is sampled: more at first, when things change fastest.
MOMENTS = (0, 0.03, 0.1, 0.25, 0.5, 0.75, 1)
# How far past the true extremes a field may go, as shares of its range: more, the more those vary.
LEAST_MARGIN, RANGE_MARGIN, VARIATION_MARGIN = 0.1, 0.5, 2
USUAL_SHARE = 0.3  # of a margin: a start that is further out is unusual
USUAL_RANGE_MARGIN = USUAL_SHARE * RANGE_MARGIN
USUAL_SIZE_MARGIN = 1.5  # a size is usual within this factor of those seen
BOUND_SLACK = 1e-4  # of the field's size, for rounding
RESIDUAL_MARGIN = 1.5
LEAST_RESIDUAL = 0.02  # dynamics that are off by less than this do no harm worth stopping for


@dataclass(frozen=True)
class TruthSample:
    """What the file gives on one true simulation, started at each of `MOMENTS`."""

    checks: Array  # (moment, window, check)
    residuals: Array  # (moment, given frames beyond the history): the one-step residuals
    changes: Array  # the same: those frames' relative changes
    extremes: Array  # (2, field): the least and greatest over all of its frames


@dataclass(frozen=True)
class Observed:
    """The values of one check that its limits are set from."""

    field: ModelledField
    true: Array  # (simulation, moment, window)
    predicted: Array  # in validation rollouts that beat persistence
    means: Array  # of the field, shaped as `true`
    extremes: Array  # of the field, (2, simulation)

    @property
    def span(self) -> Range:
        return span(np.concatenate([self.true.ravel(), self.predicted]))

    @property
    def field_width(self) -> float:
        low, high = span(self.extremes)
        return high - low or 1e-3 * (abs(high) or 1)


def span(values: Array) -> Range:
    """The least and greatest finite values; open if there are none."""
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (-OPEN, OPEN)


def stored(low: float, high: float) -> Range:
    """Rounded to float32, in the fewest digits."""
    low, high = (float(str(np.float32(np.clip(value, -OPEN, OPEN)))) for value in (low, high))
    return low, high


def _widened(ends: Range, margin: float) -> Range:
    margin += 1e-6 * max(map(abs, ends))  # a few float32 roundings
    return stored(ends[0] - margin, ends[1] + margin)


def _late_change(true: Array) -> Array:
    """Over the second half of each simulation."""
    change: Array = true[:, -1, -1] - true[:, MOMENTS.index(0.5), -1]
    return change


@dataclass(frozen=True)
class SizeRule:
    """For a statistic that is never negative."""

    margin: float  # the limit is this many times the largest value seen,
    least: float = 0.0  # or this, which is too small to matter
    two_sided: bool = False  # it also has a lower limit, unless it decays in the truth
    kind: CheckKind = "size"

    def __call__(self, check: Check, seen: Observed) -> Check:
        (low, high), usual = seen.span, span(seen.true)
        decays = (_late_change(seen.true) < 0).mean() >= 0.75
        lowest = low / self.margin**2 if self.two_sided and not decays else -OPEN
        check = replace(check, kind=self.kind, limits=stored(lowest, max(self.margin * high, self.least)))
        if self.kind == "fixed" or check.of_next_frame:
            return check
        least_usual = usual[0] / USUAL_SIZE_MARGIN if self.two_sided else -OPEN
        return replace(check, usual=stored(least_usual, max(usual[1] * USUAL_SIZE_MARGIN, self.least / 2)))


@dataclass(frozen=True)
class ExtremeRule:
    """For a minimum or a maximum. Rollouts do not count, or one that overshoots would set its own limits."""

    side: int  # -1 for a minimum, 1 for a maximum

    def __call__(self, check: Check, seen: Observed) -> Check:
        reached, width, (low, high) = seen.extremes[int(self.side > 0)], seen.field_width, span(seen.extremes)
        variation = float(np.ptp(reached) + (_late_change(seen.true) * self.side).clip(min=0).max())
        margin = min(LEAST_MARGIN * width + VARIATION_MARGIN * variation, RANGE_MARGIN * width)
        ends = span(np.concatenate([seen.true.ravel(), reached]))
        check = _level_limits(check, seen, ends, ends, margin, self.side)
        if seen.field.clipped and (bound := seen.field.bound):  # a start outside it would be clipped into it
            lowest, highest = (
                side * OPEN if end is None else end + side * BOUND_SLACK * max(-low, high, abs(end))
                for side, end in ((-1, bound.low), (1, bound.high))
            )
            check = _never_beyond(check, lowest, highest)
        if not seen.field.extrapolates:
            check = _never_beyond(check, *_widened((low, high), RANGE_MARGIN * width))
        return check


def mean_limits(check: Check, seen: Observed, unit: float = 1.0) -> Check:
    """For `unit` times a field's mean, which strays less than a cell does."""
    margin = RANGE_MARGIN * (seen.field_width / 4 + np.ptp(span(seen.means))) * unit
    return replace(_level_limits(check, seen, seen.span, span(seen.true), margin), unit=unit)


def _level_limits(
    check: Check, seen: Observed, ends: Range, usual: Range, margin: float, side: int = 0
) -> Check:
    """Closed only on `side`, if one is given, and open in the direction that a linear mean moves."""
    (low, high), drift = _widened(ends, margin), _late_change(seen.means) * (seen.field.law == "linear")
    low = -OPEN if side > 0 or (drift < 0).any() else low
    high = OPEN if side < 0 or (drift > 0).any() else high
    return replace(check, kind="level", limits=(low, high), usual=_widened(usual, USUAL_SHARE * margin))


def _never_beyond(check: Check, low: float, high: float) -> Check:
    """Limits that no start widens, however unusual it is."""
    low, high = max(low, check.widest[0]), min(high, check.widest[1])
    limits = stored(max(check.limits[0], low), min(check.limits[1], high))
    return replace(check, limits=limits, widest=stored(low, high))


def fast_change(truth: Sequence[TruthSample]) -> float:
    """The relative change that a quarter of true frames exceed."""
    return float(f"{np.quantile([sample.changes[:, -1] for sample in truth], 0.75):.3g}")


def residual_limits(truth: Sequence[TruthSample], least_change: float = 0.0) -> tuple[float, ...]:
    """Halfway, on a log scale, from the model's worst one-step residual on true frames to no skill at all."""
    residuals = np.nan_to_num(np.concatenate([sample.residuals for sample in truth]), nan=OPEN)
    counted = np.concatenate([sample.changes for sample in truth]) >= least_change / USUAL_SIZE_MARGIN
    worst = np.where(counted | ~counted.any(axis=0), residuals, 0).max(axis=0)
    limits = np.maximum(np.sqrt(worst), RESIDUAL_MARGIN * worst).clip(LEAST_RESIDUAL, OPEN)
    return tuple(float(f"{limit:.3g}") for limit in limits)


def trained_ranges(values: Sequence[Iterable[Any]], margin: float) -> tuple[Range, ...]:
    """Of each constant or parameter, from every simulation's (name, ...), widened by a share of itself."""
    spans = [span(np.array(column)) for column in zip(*values, strict=True)]
    return tuple(_widened(ends, margin * (ends[1] - ends[0])) for ends in spans)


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
