"""A first guess at hidden fields: each decays, diffuses, and is driven linearly by the observed ones.

Such a field follows from the observed frames and a few numbers, so the regression can be repeated while an
optimiser moves those numbers (variable projection).
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from scipy import optimize
from surrogate_common.arrays import Array
from torch import Tensor

from ...terms import LAPLACIAN, Factor, Term
from .candidate import Candidate
from .library import DEGREE, library, reactions
from .regression import Regression

DECAYS = (0.03, 0.3, 2.0)  # a frame: where the search begins
LEAST_RATE, MOST_DECAY, MOST_DIFFUSIVITY = 1e-3, 6.0, 40.0
DIFFERENTIATING = 4.5  # a field that decays faster than this only mimics a time derivative
ITERATIONS = 12


class HiddenFields:
    """Each field's numbers are its log decay and log diffusivity, its first value's constant, and then for
    each observed field the weights of: its value as a source, its Laplacian, and its first frame."""

    def __init__(self, regression: Regression) -> None:
        self.regression, self.setting = regression, regression.setting
        self.squares = regression.equation.symbols.squares
        self.laplacian = regression.equation.symbols.of(LAPLACIAN)
        modes = regression.modes
        # Cubic interpolation in time, as polynomial coefficients in the time left until the next frame.
        steps = torch.arange(modes.shape[1] - 1)
        nodes = (steps - 1).clamp(0, modes.shape[1] - 4)[:, None] + torch.arange(4)
        inverses = torch.linalg.inv(((steps + 1)[:, None] - nodes)[..., None].float() ** torch.arange(4))
        self.polynomials = torch.einsum("tpn,stn...->pst...", inverses, modes[:, nodes])

    def modes(self, numbers: Array) -> Tensor:
        """(stretch, time, hidden, *modes), from (hidden, number)."""
        grid, fields = self.setting.grid, []
        for log_decay, log_diffusivity, constant, *rest in numbers.tolist():
            value, laplacian, first = grid.uniform(torch.tensor(rest).view(3, -1))
            rate = (math.exp(log_decay) - math.exp(log_diffusivity) * self.laplacian).double()
            moments = [
                torch.special.gammainc(rate.new_tensor(p + 1), rate) * math.factorial(p) / rate ** (p + 1)
                for p in range(4)
            ]
            drive = math.exp(log_decay) * (value + laplacian * self.laplacian)
            sources = sum(
                part * (moment.float() * drive)
                for part, moment in zip(self.polynomials, moments, strict=True)
            )
            assert isinstance(sources, Tensor)
            kept = (-rate).clamp_min(-30).exp().float()
            states = [(first * self.regression.modes[:, 0]).sum(1) + constant * (self.squares == 0)]
            for source in sources.sum(2).unbind(1):
                states.append(torch.addcmul(source, kept, states[-1]))
            fields.append(torch.stack(states, 1))
        return torch.stack(fields, 2)

    def fit(self, known: Array, terms: list[Term], decay: float) -> tuple[Array, float]:
        """Add one hidden field to the `known` ones. Gives all their numbers, and the residual's square."""
        regression, fields = self.regression, self.setting.fields
        unseen = [term for term in terms if any(factor.variable >= fields for factor in term.all_factors)]
        seen = [term for term in terms if term not in unseen]

        def table(columns: Tensor) -> Tensor:
            return columns.transpose(0, 1).flatten(1).T.double()

        fixed, target = table(regression.columns(seen)), table(regression.target)
        target = target / target.norm(dim=0).clamp_min(1e-30)
        start = np.vstack(
            [known, [math.log(decay), math.log(2 * decay), 0, *[1] * fields, *[0] * fields, *[1] * fields]]
        )
        free = np.ones(start.shape, bool)
        free[:, 3] = False  # the first source's weight only sets the field's scale

        def numbers(values: Array) -> Array:
            every = start.copy()
            every[free] = values
            return every

        @lru_cache(1)
        def residual_at(*values: float) -> Array:
            columns = torch.cat(
                [fixed, table(regression.columns(unseen, self.modes(numbers(np.array(values)))))], 1
            )
            gram = columns.T @ columns
            gram.diagonal().mul_(1 + 1e-9).add_(1e-30)
            return np.ravel(target - columns @ torch.linalg.solve(gram, columns.T @ target))

        def residual(values: Array) -> Array:
            return residual_at(*values)

        def jacobian(values: Array) -> Array:
            here = residual(values)
            if numbers(values)[-1, 0] > math.log(DIFFERENTIATING):
                return np.zeros((len(here), len(values)))  # which ends the fit
            return np.stack(
                [(residual(values + step) - here) / 3e-3 for step in 3e-3 * np.eye(len(values))], 1
            )

        low, high = np.full(start.shape, -30.0), np.full(start.shape, 30.0)
        low[:, :2], high[:, :2] = math.log(LEAST_RATE), np.log([MOST_DECAY, MOST_DIFFUSIVITY])
        found = optimize.least_squares(
            residual, start[free], jacobian, (low[free], high[free]), ftol=0.03, max_nfev=ITERATIONS
        )
        return numbers(found.x), 2 * found.cost / fields

    def candidate(self, numbers: Array, terms: list[Term]) -> Candidate:
        """The equation with these hidden fields, in which the observed fields' rates are made of `terms`."""
        fields = self.setting.fields
        weights = self.regression.select(terms, self.modes(numbers))[0][0]
        initial = torch.zeros(len(numbers), 2 * fields + 1)
        for row, (log_decay, log_diffusivity, constant, *rest) in enumerate(numbers.tolist()):
            own, decay = fields + row, math.exp(log_decay)
            values, laplacians, first = np.reshape(rest, (3, -1)).tolist()
            for source, value, laplacian in [
                *((i, decay * values[i], decay * laplacians[i]) for i in range(fields)),
                (own, -decay, math.exp(log_diffusivity)),
            ]:
                term = Term(own, (Factor(source),))
                weights |= {term: value, replace(term, outer=LAPLACIAN): laplacian}
            initial[row] = torch.tensor([*first, *[0] * fields, constant])
        return self.setting.empty.changed(fields, weights, hidden=len(numbers)).having(initial=initial)

    def guesses(self, known: Array, terms: list[Term]) -> Iterator[tuple[Array, list[Term], float]]:
        """Distinct fits of one more hidden field, each with the `terms` and those in which it enters.

        Given all terms at once, a fit finds a fast field that merely differentiates the frames. So the field
        first enters by one power of the observed ones at a time.
        """
        fields, found = self.setting.fields, list[Array]()
        own = Factor(fields + len(known))
        for power in range(DEGREE):
            entering = [
                Term(0, (*term.factors, own))
                for term in reactions(range(fields))
                if len(term.factors) == power
            ]
            for decay in DECAYS:
                numbers, left = self.fit(known, terms + entering, decay)
                new = not any(np.allclose(numbers[:, :2], other[:, :2], atol=0.1) for other in found)
                if new and numbers[-1, 0] < math.log(DIFFERENTIATING):
                    found.append(numbers)
                    yield numbers, terms + entering, left


def inertial_candidate(regression: Regression) -> Candidate:
    """An equation of second order in time, whose hidden fields are the observed ones' rates of change.

    The regression's triples must be two frames clear of its stretches' ends.
    """
    setting, modes, fields = regression.setting, regression.modes, regression.setting.fields
    rates = (8 * (modes.roll(-1, 1) - modes.roll(1, 1)) - modes.roll(-2, 1) + modes.roll(2, 1)) / 12
    terms = library(setting.grid, 2 * fields, setting.constants, setting.powers)
    weights = regression.select(terms, rates, range(fields, 2 * fields))[0][0]
    weights |= {Term(field, (Factor(fields + field),)): 1.0 for field in range(fields)}
    return setting.empty.changed(fields, weights, hidden=fields).having(coupling=torch.eye(fields))
