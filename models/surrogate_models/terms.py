"""The terms of a partial differential equation, as plain values."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, order=True)
class Operator:
    """A linear differential operator; by default the identity.

    Attributes:
        axes: a derivative is taken along each; 0 is x.
        laplacians: the power of the Laplacian, where -1 is its inverse.
    """

    axes: tuple[int, ...] = ()
    laplacians: int = 0

    def __matmul__(self, other: "Operator") -> "Operator":
        return Operator(tuple(sorted(self.axes + other.axes)), self.laplacians + other.laplacians)

    @property
    def order(self) -> int:
        return len(self.axes) + 2 * self.laplacians

    @property
    def odd_axes(self) -> tuple[int, ...]:
        """Those along which it turns a cosine into a sine."""
        return tuple(axis for axis in sorted(set(self.axes)) if self.axes.count(axis) % 2)


IDENTITY, LAPLACIAN = Operator(), Operator(laplacians=1)


@dataclass(frozen=True, order=True)
class Factor:
    """An operator on a variable: a field's index, hidden ones last, or `~index` of a constant field."""

    variable: int
    operator: Operator = IDENTITY

    def along(self, axis: int) -> "Factor":
        """Its derivative."""
        return Factor(self.variable, Operator((axis,)) @ self.operator)


@dataclass(frozen=True, order=True)
class Term:
    """One term in a field's rate of change, without its coefficient: `outer` applied to a product.

    Attributes:
        field: whose rate it is in.
        factors: sorted. With none, the product is 1.
        outer: the operator on the product. A linear term has its operator here.
        pair: none, or two more factors a and b.
        pairing: they enter as ∇a·∇b ("dot"), as ∂a/∂x ∂b/∂y − ∂a/∂y ∂b/∂x ("cross"), or as ∇·(a∇b) ("flux").
        parameters: further factors, each a parameter's index and its power, 1 or -1.
    """

    field: int
    factors: tuple[Factor, ...] = ()
    outer: Operator = IDENTITY
    pair: tuple[Factor, ...] = ()
    pairing: Literal["dot", "cross", "flux"] = "dot"
    parameters: tuple[tuple[int, int], ...] = ()

    @property
    def all_factors(self) -> tuple[Factor, ...]:
        return self.factors + self.pair

    @property
    def linear_in(self) -> int | None:
        """The field to which it is `outer` applied, if it is nothing more."""
        plain = len(self.factors) == 1 and not self.pair and self.factors[0].operator == IDENTITY
        return self.factors[0].variable if plain and self.factors[0].variable >= 0 else None

    def products(self, ndim: int) -> list[tuple[float, Operator, tuple[Factor, ...]]]:
        """The term as a sum of plain products, each after its weight and the operator on it."""
        if not self.pair:
            return [(1, self.outer, self.factors)]
        a, b = self.pair
        if self.pairing == "flux":  # with second-order differences, this is the usual finite-volume scheme
            curved_a, curved_b = Factor(a.variable, LAPLACIAN), Factor(b.variable, LAPLACIAN)
            return [(0.5, LAPLACIAN, (a, b)), (0.5, IDENTITY, (a, curved_b)), (-0.5, IDENTITY, (b, curved_a))]
        axes = [(1, 0, 1), (-1, 1, 0)] if self.pairing == "cross" else [(1, i, i) for i in range(ndim)]
        return [(sign, self.outer, (*self.factors, a.along(i), b.along(j))) for sign, i, j in axes]
