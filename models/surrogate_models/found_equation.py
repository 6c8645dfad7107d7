"""A fitted equation as users read it. It is part of a run's record, and needs no torch."""

import re
from dataclasses import dataclass

EXACT = 0.002  # of a step's change: an equation that leaves less has the true terms, and needs no network


@dataclass(frozen=True)
class FoundEquation:
    """Coefficients are in the data's own units.

    Attributes:
        rates: for each field, the terms of its rate of change with their coefficients.
        unexplained: its one-step error on training frames beyond their noise, as a share of persistence's.
        hidden: the fields that are not in the data.
        forcings: steady patterns, whose largest magnitude is about 1.
        time, length: their units; None where the data gives numbers and no unit.
        jacobian: a term is written J(a, b).
    """

    rates: dict[str, dict[str, float]]
    unexplained: float
    hidden: tuple[str, ...] = ()
    forcings: tuple[str, ...] = ()
    time: str | None = None
    length: str | None = None
    jacobian: bool = False

    def __str__(self) -> str:
        return "\n".join([*self.lines(), self.caption()])

    def lines(self) -> list[str]:
        """One for each field, such as `∂u/∂t = 0.1 ∇²u − 2 u³`."""
        return [f"∂{field}/∂t = {_sum(terms)}" for field, terms in self.rates.items()]

    def caption(self) -> str:
        """That it is a fit, and what its symbols and units are."""
        notes = [
            "This is a fit to the frames, not a derivation.",
            f"It leaves about {100 * self.unexplained:.2g}% of a step's change unexplained"
            + (
                ", so some of its terms may only stand in for the true ones."
                if self.unexplained > EXACT
                else "."
            ),
        ]
        if self.hidden:
            notes.append(f"The data lacks {' and '.join(self.hidden)}, whose scale and offset it cannot fix.")
        notes += [f"{name} is a fitted steady pattern." for name in self.forcings]
        notes += ["J(a, b) is ∂a/∂x ∂b/∂y − ∂a/∂y ∂b/∂x."] * self.jacobian
        named = [f"{what} in {unit}" for what, unit in (("time", self.time), ("length", self.length)) if unit]
        with_units = f", with {' and '.join(named)}" * bool(named)
        return " ".join([*notes, f"Units are the data's own{with_units}."])


def _sum(terms: dict[str, float]) -> str:
    parts = []
    for term, coefficient in terms.items():
        size = f"{abs(coefficient):.4g}"
        parts += [
            "−" if coefficient < 0 else "+",
            size if term == "1" else term if size == "1" else f"{size} {term}",
        ]
    return re.sub("^− ", "−", " ".join(parts).removeprefix("+ ")) or "0"
