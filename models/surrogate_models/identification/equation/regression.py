"""A first equation by linear regression, on the long waves that the frames resolve in time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.grid import Grid
from torch import Tensor

from ...cores.basis import leading
from ...cores.equation import Equation
from ...terms import Term
from .candidate import Candidate, Setting, Stretches
from .library import complexity, is_reaction_or_diffusion, linear_terms, reactions
from .selection import MOST_COLUMNS, Selection

SIMPSON = torch.tensor([1, 4, 1]) / 6
PRICE = 0.08  # a term must lower the squared residual by this share
FLOOR = 1e-7  # of the change's square: Simpson's rule is never that good
FEATURES, FEATURE_FREQUENCIES = 48, (0.5, 6.0)  # in radians a standard deviation
MODES_A_FRAME = {1: 512, 2: 28, 3: 10}  # along each axis, by the number of axes


def first_modes(grid: Grid) -> tuple[int, ...]:
    """How many along each axis a regression looks at."""
    return tuple(min(side, MODES_A_FRAME[grid.ndim] * max(1, side // 64)) for side in grid.shape)


def term_modes(
    equation: Equation,
    state: Tensor,
    terms: Sequence[Term],
    parameters: Tensor | None,
    first: tuple[int, ...],
) -> Tensor:
    """The first modes of each term, with a coefficient of 1, as (batch, term, *first)."""
    basis, products = equation.basis, equation.products(state)
    known, columns = dict[Term, Tensor](), []
    for term in terms:
        if (plain := replace(term, field=0, parameters=())) not in known:
            modes = state.new_zeros(())
            for share, outer, factors in term.products(basis.grid.ndim):
                symbol = leading(equation.symbols.of(outer).expand(1, 1, *basis.shape), first)
                modes = modes + basis.analyse(products.once(factors), outer.odd_axes, first) * (
                    share * symbol
                )
            known[plain] = modes.expand(len(state), 1, *first)
        column = known[plain]
        for index, power in term.parameters:
            assert parameters is not None
            column = column * basis.grid.uniform(parameters[:, index : index + 1]) ** power
        columns.append(column)
    return torch.cat(columns, 1)


def gram_of(columns: Tensor, target: Tensor) -> Array:
    """Inner products among (sample, column, *modes) and then (sample, 1, *modes)."""
    table = torch.cat([columns, target], 1).transpose(0, 1).flatten(1).double()
    return (table @ table.T).numpy()


class Regression:
    """Simpson's rule over three frames, which needs no derivative in time.

    Attributes:
        modes: of the stretches, (stretch, time, field, *modes).
        target: each field's change, weighted like the columns: (triple, field, *first modes).
    """

    def __init__(
        self,
        setting: Setting,
        stretches: Stretches,
        middles: Sequence[int],
        base: Candidate,
        spend: Callable[[float], None],
    ) -> None:
        """`middles` are the times of the triples' middle frames, and `base` gives the discretisation."""
        self.setting, self.base, self.spend, grid = setting, base, spend, setting.grid
        self.times = torch.tensor(middles)[:, None] + torch.arange(-1, 2)
        inputs = stretches.inputs.map(lambda part: part.repeat_interleave(self.times.numel(), 0))
        self.equation, self.parameters = setting.core(base).equation(inputs), inputs.parameters
        self.modes = self.equation.basis.from_frame(stretches.frames)
        self.first = first_modes(grid)
        before, now, after = self._first_modes(self.modes)
        change, bend = (after - before) / 2, after - 2 * now + before
        # Simpson's rule fails for modes and triples that bend much; so does noise.
        speeds, bends = (part.square().mean(0, keepdim=True) + 1e-20 for part in (change, bend))
        by_mode = (
            -leading(self.equation.symbols.squares, self.first) - (bends.sum(1) / speeds.sum(1)).clamp_max(4)
        ).exp()
        if setting.conserved.all():  # laws set the means
            by_mode[grid.index(0)] = 0
        sizes = (bend * by_mode).square().flatten(1).mean(1).sqrt()
        self._weights = (
            by_mode * grid.uniform(1 / (1 + (sizes / (2 * sizes.median() + 1e-20)).square()))[:, None]
        )
        self._weights /= self._weights.max()
        self.target = self._weighted(change)

    def triples(self, modes: Tensor) -> Tensor:
        """(stretch, time, ...) to (triple * 3, ...)."""
        return modes[:, self.times.flatten()].flatten(0, 1)

    def _first_modes(self, modes: Tensor) -> tuple[Tensor, ...]:
        return torch.unflatten(self.triples(leading(modes, self.first)), 0, (-1, 3)).unbind(1)

    def _weighted(self, modes: Tensor) -> Tensor:
        """Less what all triples share, which a steady forcing would explain."""
        squares = self._weights.square()
        shared = (modes * squares).sum(0) / squares.sum(0).clamp_min(1e-30)
        shared[self.setting.grid.index(0)] = 0
        return (modes - shared * (len(modes) > 3)) * self._weights

    def columns(self, terms: Sequence[Term], hidden: Tensor | None = None) -> Tensor:
        """(triple, term, *first modes), given any hidden fields' modes at the stretches' times."""
        state = self.triples(self.modes if hidden is None else torch.cat([self.modes, hidden], 2))
        self.spend(1e-3 + (len(terms) + 4 * state.shape[1]) * state[:, 0].numel() * 2e-9)
        modes = term_modes(self.equation, state, terms, self.parameters, self.first)
        return self._integrated(modes)

    def _integrated(self, modes: Tensor) -> Tensor:
        return self._weighted(torch.einsum("t,st...->s...", SIMPSON, modes.unflatten(0, (-1, 3))))

    def left_by_any_reaction(self, terms: Sequence[Term]) -> tuple[float, float]:
        """The share of the change that is left by these terms and polynomials, and with any smooth function.

        Random Fourier features of the fields' values stand for the latter.
        """
        basis, fields, rng = self.equation.basis, self.setting.fields, np.random.default_rng(0)
        values, waves = basis.synthesise(self.triples(self.modes)), []
        for scale in np.geomspace(*FEATURE_FREQUENCIES, FEATURES):
            frequencies = basis.grid.uniform(
                torch.tensor(scale * rng.normal(size=fields), dtype=torch.float32)
            )
            wave = ((values * frequencies).sum(1, keepdim=True) + rng.uniform(0, 2 * math.pi)).cos()
            waves.append(basis.analyse(wave, first=self.first))
        known = [*dict.fromkeys(replace(t, field=0) for t in [*terms, *reactions(range(fields))])]
        known += linear_terms(basis.grid, range(fields), 2)
        gram = gram_of(
            torch.cat([self.columns(known), self._integrated(torch.cat(waves, 1))], 1), self.target
        )

        def left(count: int) -> float:
            shares = []
            for target in range(len(gram) - fields, len(gram)):
                kept = [*range(count), target]
                shares.append(
                    Selection(gram[np.ix_(kept, kept)], [], []).solve(frozenset())[1]
                    / (gram[target, target] + 1e-30)
                )
            return math.sqrt(np.mean(shares))

        return left(len(known)), left(len(known) + FEATURES)

    def select(
        self,
        terms: Sequence[Term],
        hidden: Tensor | None = None,
        fields: range | None = None,
        prices: Sequence[float] = (PRICE,),
    ) -> list[tuple[dict[Term, float], float]]:
        """At each price, the few terms that explain some fields' change, and the share of it that they leave.

        `fields` are by default the observed ones.
        """
        fields = fields or range(self.setting.fields)
        state = self.modes if hidden is None else torch.cat([self.modes, hidden], 2)
        before, _, after = self._first_modes(state[:, :, fields.start : fields.stop])
        gram, found = gram_of(self.columns(terms, hidden), self._weighted((after - before) / 2)), []
        for price in prices:
            weights, shares = dict[Term, float](), []
            for place, field in enumerate(fields, len(terms)):
                own, kept = [replace(term, field=field) for term in terms], [*range(len(terms)), place]
                total, blocks = gram[place, place] + 1e-30, [[index] for index in range(len(own))]
                selection = Selection(
                    gram[np.ix_(kept, kept)], blocks, [price * complexity(t) for t in own], FLOOR * total
                )
                # Polynomials' terms are so alike that adding one at a time may never reach the right ones.
                plain = [index for index, term in enumerate(own) if is_reaction_or_diffusion(term)]
                chosen = selection.best(frozenset(), frozenset(plain[:MOST_COLUMNS]))
                self.spend(1e-3 * len(chosen))
                values, left = selection.solve(chosen)
                weights |= {own[index]: float(values[index]) for index in chosen}
                shares.append(left / total)
            found.append((weights, math.sqrt(np.mean(shares))))
        return found
