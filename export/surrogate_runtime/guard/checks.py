"""The checks made at every step. To add one, add an entry to `STATISTICS`, and a row to docs/guard.md."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from surrogate_common.arrays import Array

from ..card import Check, Range
from .limits import ExtremeRule, Observed, SizeRule, TruthSample, mean_limits, span, stored
from .terms import ModelledField, Terms, term_tables


@dataclass(frozen=True)
class Statistic:
    """A number that is computed for a field at every step, and held within limits.

    Attributes:
        formula: its scaled value, (batch, field, 1).
        limits: the rule that sets its limits from the values observed at export.
        units: the factor and offset that bring the value to physical units. Without them, the formula gives a
            mean square, and the check is its root over the frame's own standard deviation.
        applies: whether a field gets this check.
        of_next_frame: whether it describes the frame that comes out, not the window that went in.
    """

    formula: Callable[[Terms], Any]
    limits: Callable[[Check, Observed], Check]
    units: Callable[[ModelledField], tuple[float, float]] | None = None
    applies: Callable[[ModelledField], bool] = lambda field: True
    of_next_frame: Callable[[ModelledField], bool] = lambda field: False


def _field_units(field: ModelledField) -> tuple[float, float]:
    return field.std, field.centre


# Each field's checks, in the order of the file's `checks` output.
STATISTICS = {
    "minimum": Statistic(lambda t: t.xp.amin(t.cells, -1, keepdims=True), ExtremeRule(-1), _field_units),
    "maximum": Statistic(lambda t: t.xp.amax(t.cells, -1, keepdims=True), ExtremeRule(1), _field_units),
    "mean": Statistic(lambda t: t.mean, mean_limits, _field_units),
    "conservation error": Statistic(
        lambda t: t.drift * t.drift,
        SizeRule(10, least=0.003, kind="fixed"),
        applies=lambda field: field.law is not None and field.history > 1 + (field.law == "linear"),
    ),
    "correction": Statistic(
        lambda t: t.correction * t.correction,
        SizeRule(10, least=0.03, kind="fixed"),
        applies=lambda field: field.law is not None or field.bound is not None,
        of_next_frame=lambda field: True,
    ),
    "standard deviation": Statistic(
        lambda t: t.xp.sqrt(t.variance), SizeRule(3, two_sided=True), lambda field: (field.std, 0)
    ),
    "increment": Statistic(
        lambda t: (t.change * t.change).mean(-1, keepdims=True),
        SizeRule(3, least=0.01),
        of_next_frame=lambda field: field.history == 1,
    ),
    "small-scale share": Statistic(lambda t: t.small_scale_power, SizeRule(3, least=0.1)),
    "roughness": Statistic(lambda t: t.gradient_power, SizeRule(2, two_sided=True)),
}
# The problem's tracked quantity, by its kind. It comes first.
TRACKED = {
    "integral": Statistic(
        lambda t: t.mean,
        lambda check, seen: mean_limits(check, seen, seen.field.problem.domain.volume),
        lambda f: (f.std * f.problem.domain.volume, f.centre * f.problem.domain.volume),
    ),
    "kinetic-energy": Statistic(
        lambda t: t.kinetic_energy,
        SizeRule(2, two_sided=True),
        lambda f: ((f.std * f.problem.spacing[0]) ** 2 * f.problem.domain.volume, 0),
    ),
}


class CheckSet:
    """One model's checks: how to compute them, and how to set their limits.

    Attributes:
        unlimited: the checks in the order of the file's output, with open limits.
    """

    def __init__(self, fields: Sequence[ModelledField]) -> None:
        self.fields, problem, tracked = fields, fields[0].problem, fields[0].problem.quantity
        watched = fields[problem.fields.index(tracked.field)]
        columns = {f"tracked quantity ({tracked.label})": (watched, TRACKED[tracked.kind])}
        for name, field in zip(problem.fields, fields, strict=True):
            columns |= {f"{key} of {name}": (field, s) for key, s in STATISTICS.items() if s.applies(field)}
        self._columns, used = list(columns.values()), dict.fromkeys(s for _, s in columns.values())
        self.unlimited = tuple(
            Check(n, problem.fields[f.index], "fixed", s.of_next_frame(f)) for n, (f, s) in columns.items()
        )
        self._absolute, self._relative = [s for s in used if s.units], [s for s in used if not s.units]

    def tables(self) -> dict[str, Array]:
        """The constant arrays that `compute` needs. Only `chosen` holds integers."""
        order = self._absolute + self._relative
        units, offsets = np.array([s.units(f) if s.units else (1, 0) for f, s in self._columns], float).T
        chosen = np.array([f.index * len(order) + order.index(s) for f, s in self._columns])
        return term_tables(self.fields) | {"chosen": chosen, "units": units, "offsets": offsets}

    def compute(self, xp: Any, tables: Mapping[str, Any], *step: Any) -> Any:
        """The checks as (batch, check). The arguments are those of `Terms`."""
        terms = Terms(xp, tables, self.fields, *step)
        squares = xp.concat([statistic.formula(terms) for statistic in self._relative], axis=-1)
        ratios = xp.sqrt(squares / (terms.variance + tables["least_variance"]))
        every = xp.concat([*(statistic.formula(terms) for statistic in self._absolute), ratios], axis=-1)
        every = every.reshape(-1, len(self.fields) * len(self._absolute + self._relative))
        return every[:, tables["chosen"]] * tables["units"] + tables["offsets"]

    def calibrate(
        self, truth: Sequence[TruthSample], skilful: Sequence[Array]
    ) -> tuple[tuple[Check, ...], tuple[Range, ...]]:
        """Each check with its limits, and each field's range.

        Args:
            truth: one for each sampled training and validation simulation.
            skilful: the checks (step, check) of each validation rollout that beat persistence.
        """
        true = np.stack([sample.checks for sample in truth]).astype(np.float64)
        predicted = np.concatenate([np.zeros((0, len(self._columns))), *skilful])
        extremes = np.stack([sample.extremes for sample in truth]).astype(np.float64).T
        means = [i for i, (_, statistic) in enumerate(self._columns) if statistic is STATISTICS["mean"]]
        checks = []
        for i, (f, statistic) in enumerate(self._columns):
            seen = Observed(f, true[..., i], predicted[:, i], true[..., means[f.index]], extremes[f.index])
            checks.append(statistic.limits(self.unlimited[i], seen))
        return tuple(checks), tuple(stored(*span(values)) for values in extremes)
