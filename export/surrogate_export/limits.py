"""The guard's limits, from what was seen on training and validation data. docs/guard.md gives the rules."""

import math
from dataclasses import dataclass, replace

import numpy as np
from surrogate_common.arrays import Array
from surrogate_fields.problem import Bound
from surrogate_models.config import ModelConfig
from surrogate_runtime.card import OPEN, USUAL_SIZE_MARGIN, Check, Kind, Range

from .checked_stepper import Column
from .sampling import MOMENTS, TrueSample


@dataclass(frozen=True)
class SizeRule:
    """For a statistic that is never negative."""

    margin: float  # the limit is this many times the largest value seen,
    least: float = 0.0  # or this, which is too small to matter
    drains: bool = False  # it also has a lower limit, unless it decays in the truth
    kind: Kind = "size"


SIZES = {
    "kinetic-energy": SizeRule(2, drains=True),
    "spread": SizeRule(3, drains=True),
    "roughness": SizeRule(2, drains=True),
    "small-scale share": SizeRule(3, least=0.1),
    "increment": SizeRule(3, least=0.01),
    "correction": SizeRule(10, least=0.03, kind="fixed"),
    "conservation error": SizeRule(10, least=0.003, kind="fixed"),
}
# How far past the true extremes a field may go, as shares of its range: more, the more those vary.
LEAST_MARGIN, RANGE_MARGIN, VARIATION_MARGIN = 0.1, 0.5, 2
USUAL_SHARE = 0.3  # of a margin: a start that is further out is unusual
USUAL_RANGE_MARGIN = USUAL_SHARE * RANGE_MARGIN
BOUND_SLACK = 1e-4  # of the field's size, for rounding
MISFIT_MARGIN = 1.5
LEAST_MISFIT = 0.02  # dynamics that are off by less than this do no harm worth stopping for


@dataclass(frozen=True)
class Seen:
    """One check's values."""

    true: Array  # (simulation, moment, window)
    predicted: Array  # in validation rollouts that beat persistence

    @property
    def usual(self) -> Range:
        return _span(self.true)

    @property
    def span(self) -> Range:
        return _span(np.concatenate([self.true.ravel(), self.predicted]))

    @property
    def late_change(self) -> Array:
        """Over the second half of each simulation."""
        change: Array = self.true[:, -1, -1] - self.true[:, MOMENTS.index(0.5), -1]
        return change


def _span(values: Array) -> Range:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (-OPEN, OPEN)


def _widened(span: Range, margin: float) -> Range:
    margin += 1e-6 * max(map(abs, span))  # a few float32 roundings
    return _stored(span[0] - margin, span[1] + margin)


def _stored(low: float, high: float) -> Range:
    low, high = (float(str(np.float32(np.clip(value, -OPEN, OPEN)))) for value in (low, high))
    return low, high


def size_limits(check: Check, seen: Seen, rule: SizeRule) -> Check:
    (low, high), usual = seen.span, seen.usual
    decays = (seen.late_change < 0).mean() >= 0.75
    lowest = low / rule.margin**2 if rule.drains and not decays else -OPEN
    check = replace(check, kind=rule.kind, limits=_stored(lowest, max(rule.margin * high, rule.least)))
    if rule.kind == "fixed" or check.of_next_frame:
        return check
    least_usual = usual[0] / USUAL_SIZE_MARGIN if rule.drains else -OPEN
    return replace(check, usual=_stored(least_usual, max(usual[1] * USUAL_SIZE_MARGIN, rule.least / 2)))


def level_limits(
    check: Check, statistic: str, span: Range, usual: Range, margin: float, drift: Array
) -> Check:
    """`margin` is in this check's units; `drift` is how a mean that never settles moves."""
    low, high = _widened(span, margin)
    low = -OPEN if statistic == "maximum" or (drift < 0).any() else low
    high = OPEN if statistic == "minimum" or (drift > 0).any() else high
    return replace(check, kind="level", limits=(low, high), usual=_widened(usual, USUAL_SHARE * margin))


def extreme_limits(
    check: Check, statistic: str, seen: Seen, reached: Array, width: float, drift: Array
) -> Check:
    """For a minimum or maximum, of which `reached` is each true simulation's own.

    The model's rollouts do not count, or one that overshoots would set its own limits.
    """
    still_moving = (seen.late_change * (1 if statistic == "maximum" else -1)).clip(min=0).max()
    variation = float(np.ptp(reached) + still_moving)
    margin = min(LEAST_MARGIN * width + VARIATION_MARGIN * variation, RANGE_MARGIN * width)
    span = _span(np.concatenate([seen.true.ravel(), reached]))
    return level_limits(check, statistic, span, span, margin, drift)


def never_beyond(check: Check, low: float, high: float) -> Check:
    """Limits that no start widens, however unusual it is."""
    low, high = max(low, check.widest[0]), min(high, check.widest[1])
    limits = _stored(max(check.limits[0], low), min(check.limits[1], high))
    return replace(check, limits=limits, widest=_stored(low, high))


def _ends(bound: Bound, size: float) -> Range:
    low = -OPEN if bound.low is None else bound.low - BOUND_SLACK * max(size, abs(bound.low))
    return low, OPEN if bound.high is None else bound.high + BOUND_SLACK * max(size, abs(bound.high))


def calibrate_checks(
    columns: list[Column], truth: list[TrueSample], sound: list[Array], config: ModelConfig
) -> tuple[tuple[Check, ...], tuple[Range, ...]]:
    """Each check with its limits, and each field's range."""
    problem = config.problem
    laws, area = (
        dict(zip(problem.fields, config.laws, strict=True)),
        math.prod((*problem.spacing, *problem.grid)),
    )
    bounds = {bound.field: bound for bound in problem.bounds if config.bounded}
    true = np.stack([sample.checks for sample in truth]).astype(np.float64)
    predicted = np.concatenate([np.zeros((0, len(columns))), *sound])
    seen = {(c.field, c.statistic): Seen(true[..., i], predicted[:, i]) for i, c in enumerate(columns)}
    extremes = dict(
        zip(laws, np.stack([sample.extremes for sample in truth]).astype(np.float64).T, strict=True)
    )
    checks = []
    for name, field, statistic, of_next_frame in columns:
        check, values = Check(name, field, "fixed", of_next_frame), seen[field, statistic]
        low, high = _span(extremes[field])
        width = high - low or 1e-3 * (abs(high) or 1)
        drift = seen[field, "mean"].late_change * (laws[field] == "linear")
        if statistic in SIZES:
            check = size_limits(check, values, SIZES[statistic])
        elif statistic in ("minimum", "maximum"):
            reached = extremes[field][int(statistic == "maximum")]
            check = extreme_limits(check, statistic, values, reached, width, drift)
            if field in bounds:  # a start outside them would be clipped into them
                check = never_beyond(check, *_ends(bounds[field], max(-low, high)))
            if not config.extrapolates:
                check = never_beyond(check, *_widened((low, high), RANGE_MARGIN * width))
        else:  # a mean strays less than a cell does
            unit = area if statistic == "integral" else 1.0
            margin = RANGE_MARGIN * (width / 4 + np.ptp(seen[field, "mean"].usual)) * unit
            check = replace(
                level_limits(check, statistic, values.span, values.usual, margin, drift), unit=unit
            )
        checks.append(check)
    return tuple(checks), tuple(_stored(*_span(values)) for values in extremes.values())


def brisk_pace(truth: list[TrueSample]) -> float:
    """What a quarter of true frames exceed."""
    return float(f"{np.quantile([sample.paces[:, -1] for sample in truth], 0.75):.3g}")


def misfit_limits(truth: list[TrueSample], least_pace: float = 0.0) -> tuple[float, ...]:
    """Halfway, on a log scale, from the model's worst on true frames to having no skill at all."""
    misfits = np.nan_to_num(np.concatenate([sample.misfits for sample in truth]), nan=OPEN)
    counted = np.concatenate([sample.paces for sample in truth]) >= least_pace / USUAL_SIZE_MARGIN
    worst = np.where(counted | ~counted.any(axis=0), misfits, 0).max(axis=0)
    limits = np.maximum(np.sqrt(worst), MISFIT_MARGIN * worst).clip(LEAST_MISFIT, OPEN)
    return tuple(float(f"{limit:.3g}") for limit in limits)


def trained_ranges(values: list[Array], margin: float) -> tuple[Range, ...]:
    """Of each constant or parameter, from every simulation's (name, ...), widened by a share of itself."""
    spans = [
        _span(np.array([(one.min(), one.max()) for one in column])) for column in zip(*values, strict=True)
    ]
    return tuple(_widened(span, margin * (span[1] - span[0])) for span in spans)
