"""A fitted equation in the data's own names and units."""

import math
from collections import Counter
from collections.abc import Sequence

from surrogate_fields.problem import Problem

from ...found_equation import FoundEquation
from ...terms import IDENTITY, Factor, Operator, Term
from .candidate import Candidate, Setting

_POWERS = {1: "", 2: "²", 3: "³", 4: "⁴"}


def _unused(stem: str, count: int, problem: Problem) -> list[str]:
    """Names that the problem does not use."""
    taken = {*problem.fields, *problem.constants, *problem.parameters}
    while taken & set(names := [stem] if count == 1 else [f"{stem}{n + 1}" for n in range(count)]):
        stem += "′"
    return names


def _applied(operator: Operator, text: str, axes: Sequence[str], compound: bool = False) -> str:
    if operator == IDENTITY:
        return text
    text = {0: "", 1: "∇²", 2: "∇⁴", -1: "∇⁻²"}[operator.laplacians] + (f"({text})" if compound else text)
    below = "".join(f"∂{axes[axis]}{_POWERS[count]}" for axis, count in Counter(operator.axes).items())
    return f"∂{_POWERS[len(operator.axes)]}{text}/{below}" if below else text


def _written(term: Term, names: dict[int, str], bare: dict[int, str], problem: Problem) -> str:
    """Such as `∇²(u² v)`, or `1`. `names` have their origins taken off, which a derivative does not need."""
    axes = problem.domain.names
    if term.linear_in is not None and term.outer != IDENTITY:
        names = bare

    def of(factor: Factor) -> str:
        return _applied(
            factor.operator, (names if factor.operator == IDENTITY else bare)[factor.variable], axes
        )

    plain_first = sorted(term.factors, key=lambda factor: factor.operator != IDENTITY)
    parts = [of(factor) + _POWERS[count] for factor, count in Counter(plain_first).items()]
    if term.pair:
        a, b = (_applied(factor.operator, bare[factor.variable], axes) for factor in term.pair)
        dot = f"|∇{a}|²" if a == b else f"∇{a}·∇{b}" if term.pair[0].operator == IDENTITY else f"∇({a})·∇{b}"
        parts.append(
            {"dot": dot, "flux": f"∇·({of(term.pair[0])} ∇{b})", "cross": f"J({a}, {b})"}[term.pairing]
        )
    parts = [_applied(term.outer, " ".join(parts), axes, len(term.factors) > 1)] if parts else []
    scaled = [problem.parameters[index] + ("" if power > 0 else "⁻¹") for index, power in term.parameters]
    return " ".join(scaled + parts) or "1"


def _order(term: Term) -> int:
    """The power of length in its derivatives."""
    return term.outer.order + sum(factor.operator.order for factor in term.all_factors) + len(term.pair)


def in_physical_units(setting: Setting, candidate: Candidate, unexplained: float) -> FoundEquation:
    """Each hidden field is scaled to give its largest term in an observed field's rate a coefficient of 1."""
    problem, scaling, config = setting.config.problem, setting.scaling, candidate.config
    variables = [*range(setting.fields), *(~index for index in range(setting.constants))]
    origins = zip(
        problem.fields + problem.constants, setting.field_origins + setting.constant_origins, strict=True
    )
    written = [f"({name} {'−' if at > 0 else '+'} {abs(at):.12g})" if at else name for name, at in origins]
    names = dict(zip(variables, written, strict=True))
    units = dict(
        zip(variables, scaling.std.flatten().tolist() + scaling.constant_std.flatten().tolist(), strict=True)
    )
    hidden, forcings = _unused("h", config.hidden, problem), _unused("f", config.forcings, problem)
    names |= dict(enumerate(hidden, setting.fields))
    names |= {~index: name for index, name in enumerate(forcings, setting.constants)}
    units = dict.fromkeys(names, 1.0) | units
    bare = names | dict(zip(variables, problem.fields + problem.constants, strict=True))

    def coefficient(term: Term, weight: float) -> float:
        factors = math.prod(units[factor.variable] for factor in term.all_factors)
        factors *= math.prod(setting.parameter_sizes[index] ** power for index, power in term.parameters)
        return float(
            weight * units[term.field] * problem.spacing[0] ** _order(term) / factors / problem.frame_time
        )

    weights = candidate.weights
    for variable in range(setting.fields, setting.fields + config.hidden):
        reading = [
            t
            for t in weights
            if t.field < setting.fields and [f.variable for f in t.all_factors].count(variable) == 1
        ]
        if term := max(reading, key=lambda one: abs(weights[one]), default=None):
            units[variable] *= coefficient(term, weights[term])
    rates: dict[str, dict[str, float]] = {name: {} for name in (*problem.fields, *hidden)}
    for term in sorted(weights, key=lambda one: (-_order(one), len(one.all_factors))):
        rates[[*rates][term.field]][_written(term, names, bare, problem)] = coefficient(term, weights[term])
    time = problem.units.time or (None if problem.states("frame_time") else "frames")
    length = problem.units.length or (None if problem.states("spacing") else "cells")
    variables = [factor.variable for term in weights for factor in term.factors]
    used = [name for index, name in enumerate(forcings, setting.constants) if ~index in variables]
    crossed = any(term.pairing == "cross" for term in weights)
    return FoundEquation(rates, unexplained, tuple(hidden), tuple(used), time, length, crossed)
