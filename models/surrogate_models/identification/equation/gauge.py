"""Choosing the hidden fields' definition that makes the equation shortest.

The frames cannot tell a hidden field h from h − a·u − b, for any other field u. Each such change of variable
gives the same predictions by other terms.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.polynomial import Polynomial
from surrogate_common.arrays import Array

from ...terms import IDENTITY, LAPLACIAN, Factor, Term
from .candidate import Candidate
from .library import complexity

CANCELLED = 0.05  # of the parts that make up a coefficient: one this small counts as half a term
SLIGHT = 0.01  # and so does this share of the largest in its equation
LARGEST_SHIFT = 30


def _canonical(term: Term, factors: list[Factor], pair: list[Factor]) -> Term | None:
    """`term` with other factors, written as the library writes it. None if it vanishes."""
    if not (factors or pair) and term.outer != IDENTITY:
        return None
    if len(factors) == 1 and not pair and term.outer == IDENTITY:
        return replace(term, factors=(Factor(factors[0].variable),), outer=factors[0].operator)
    if len(pair) == 1:  # of ∇·(a∇b), in which a was 1
        return Term(term.field, (pair[0],), LAPLACIAN, parameters=term.parameters)
    unordered = term.pairing == "dot" and all(factor.operator == IDENTITY for factor in pair)
    return replace(term, factors=tuple(sorted(factors)), pair=tuple(sorted(pair) if unordered else pair))


def _expanded(term: Term, hidden: int, other: int | None) -> Iterator[tuple[Term, int]]:
    """The terms that it becomes when h is h + a·other, each with its power of a. None stands for 1."""
    every, count = term.all_factors, len(term.factors)
    for swapped in product(*[(False, True) if factor.variable == hidden else (False,) for factor in every]):
        factors, pair = list[Factor](), list[Factor]()
        for place, (factor, swap) in enumerate(zip(every, swapped, strict=True)):
            if not swap or other is not None:
                variable = other if swap and other is not None else factor.variable
                (factors if place < count else pair).append(Factor(variable, factor.operator))
            elif place >= count + (term.pairing == "flux") or factor.operator != IDENTITY:
                break  # a derivative of 1
        else:
            if made := _canonical(term, factors, pair):
                yield made, sum(swapped)


def _substituted(weights: dict[Term, float], hidden: int, other: int | None) -> dict[Term, list[Polynomial]]:
    """The parts of each coefficient, as polynomials in a."""
    parts = defaultdict(list)
    for term, weight in weights.items():
        for made, power in _expanded(term, hidden, other):
            parts[made].append(weight * Polynomial.basis(power))
            if term.field == other:
                parts[replace(made, field=hidden)].append(-weight * Polynomial.basis(power + 1))
    return parts


def _length(parts: dict[Term, list[Polynomial]], shift: float, slight: Array) -> float:
    """A smooth count of the terms, each by its complexity."""
    count = 0.0
    for term, some in parts.items():
        values = np.array([part(shift) for part in some])
        count += (
            complexity(term)
            * abs(values.sum())
            / (abs(values.sum()) + CANCELLED * np.abs(values).sum() + slight[term.field])
        )
    return count


def shortest(candidate: Candidate, fields: int) -> Candidate:
    """The same equation, after every change of variable that shortens it. Terms that cancel stay, small."""
    count = fields + candidate.config.hidden
    slight = np.full(count, 1e-12)
    np.maximum.at(
        slight, [term.field for term in candidate.weights], SLIGHT * np.abs([*candidate.weights.values()])
    )
    for hidden, other in [*product(range(fields, count), [*range(count), None])] * 2:
        if hidden == other:
            continue
        parts = _substituted(candidate.weights, hidden, other)
        totals = {term: sum(some, Polynomial([0])) for term, some in parts.items()}
        roots = [complex(root) for total in totals.values() for root in total.trim(1e-12).roots()]
        shifts = [root.real for root in roots if not root.imag and abs(root) < LARGEST_SHIFT]
        shift = min(shifts, key=lambda one: _length(parts, one, slight), default=0.0)
        if _length(parts, shift, slight) < _length(parts, 0, slight) - 0.05:
            weights = {term: float(total(shift)) for term, total in totals.items()}
            candidate = _moved(candidate.changed(fields, weights), fields, hidden - fields, other, shift)
    return candidate


def _moved(candidate: Candidate, fields: int, row: int, other: int | None, shift: float) -> Candidate:
    """With the hidden field in this row started and corrected to match."""
    initial, coupling = (candidate.coefficients[name].clone() for name in ("initial", "coupling"))
    if other is None:
        initial[row, -1] -= shift
    for table in (initial, coupling) if other is not None else ():
        assert other is not None
        if other < fields:
            table[row, other] -= shift
        else:
            table[row] -= shift * table[other - fields]
    return candidate.having(initial=initial, coupling=coupling)
