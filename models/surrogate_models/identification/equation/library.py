"""The terms that an equation may have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product

from surrogate_fields.grid import Grid

from ...terms import IDENTITY, LAPLACIAN, Factor, Operator, Term

DEGREE = 3
MOST_TERMS = 600  # past this the degree is lowered


def _monomials(variables: Sequence[int], degree: int) -> Iterator[tuple[Factor, ...]]:
    for power in range(degree + 1):
        yield from combinations_with_replacement([Factor(v) for v in sorted(variables)], power)


def reactions(variables: Sequence[int], degree: int = DEGREE) -> list[Term]:
    """Polynomials, with no derivative. Like all here, they are terms of field 0's equation."""
    return [Term(0, factors) for factors in _monomials(variables, degree)]


def linear_terms(grid: Grid, variables: Sequence[int], order: int = 4) -> list[Term]:
    """Derivatives of a single variable."""
    axes = range(grid.ndim)
    operators = [LAPLACIAN, Operator(laplacians=2)] + [Operator((a,) * n) for a in axes for n in (1, 3)]
    if grid.ndim > 1:
        operators += [Operator(pair) for pair in combinations_with_replacement(axes, 2)]
        operators += [one for a in axes for one in (Operator((a,) * 4), Operator((a,), 1))]
    return [Term(0, (Factor(v),), one) for v in variables for one in operators if one.order <= order]


def _nonlinear_terms(
    grid: Grid, fields: Sequence[int], variables: Sequence[int], degree: int
) -> Iterator[Term]:
    derivatives = [LAPLACIAN, *(Operator((axis,)) for axis in range(grid.ndim))]
    for factors, derivative in product(_monomials(variables, degree), derivatives):
        if len(factors) > 1:
            yield Term(0, factors, derivative)
        if 0 < len(factors) < degree:
            yield from (Term(0, tuple(sorted((*factors, Factor(v, derivative))))) for v in variables)
    for factors in _monomials(variables, degree - 2):
        for a, b in combinations_with_replacement(sorted(variables), 2):
            yield Term(0, factors, pair=(Factor(a), Factor(b)))
    for a, b in product(fields, fields):
        pair = (Factor(a, Operator(laplacians=-1)), Factor(b))
        yield Term(0, pair=pair)
        if grid.ndim == 2 and grid.periodic:
            yield Term(0, pair=pair, pairing="cross")
    yield from (
        Term(0, pair=(Factor(a), Factor(b)), pairing="flux") for a, b in product(variables, fields) if a != b
    )


def library(grid: Grid, fields: int, constants: int, powers: Sequence[tuple[int, int]]) -> list[Term]:
    """Every term in this many fields and constant fields, of the highest degree that is affordable.

    They come again times each of these `powers` of a parameter; only the simpler ones, if they are many.
    """
    variables = range(-constants, fields)
    for degree, derivatives_degree in ((3, 3), (3, 2), (2, 2), (2, 1)):
        terms = reactions(variables, degree) + linear_terms(grid, variables)
        if derivatives_degree > 1:
            terms += _nonlinear_terms(grid, range(fields), variables, derivatives_degree)
        if len(terms) <= MOST_TERMS:
            break
    scaled = sorted(terms, key=complexity)[: MOST_TERMS // max(len(powers), 1)]
    return terms + with_parameters(scaled, powers)


def with_parameters(terms: Sequence[Term], powers: Sequence[tuple[int, int]]) -> list[Term]:
    """Each term times each of these powers of a parameter, in place of any that it has."""
    return [replace(term, parameters=(power,)) for power in powers for term in terms]


def complexity(term: Term) -> float:
    """How much more than the usual a term must explain to be kept. It settles ties for the simpler."""
    if term.linear_in == term.field and term.outer in (IDENTITY, LAPLACIAN) and not term.parameters:
        return 0.1
    operators = [term.outer, *(factor.operator for factor in term.factors)]
    derivatives = sum(one != IDENTITY for one in operators) + sum(len(one.axes) > 1 for one in operators)
    return 1 + 0.1 * len(term.all_factors) + 0.3 * (derivatives + bool(term.pair) + len(term.parameters))


def is_reaction_or_diffusion(term: Term) -> bool:
    """Whether it is a plain polynomial, or its own field's Laplacian."""
    plain = not (term.pair or term.parameters) and all(f.operator == IDENTITY for f in term.factors)
    return plain and (term.outer == IDENTITY or (term.outer == LAPLACIAN and term.linear_in == term.field))
