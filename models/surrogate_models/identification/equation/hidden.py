"""A first guess at hidden fields: each decays, diffuses, and is driven linearly by the observed ones.

Such a field follows from the observed frames and a few numbers, so the regression can be repeated while an
optimiser moves those numbers (variable projection).
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from surrogate_common.arrays import Array
from torch import Tensor

from ...terms import LAPLACIAN, Factor, Term
from .candidate import Candidate
from .library import DEGREE, library, reactions
from .regression import Regression

# Decays a frame and diffusivities in cells² a frame, from which a first field is sought, and a second.
STARTS = (((0.03, 0.06), (0.3, 0.6), (2.0, 4.0)), ((0.03, 0.1), (0.03, 3.0), (0.5, 0.1), (0.5, 3.0)))
LEAST_RATE, MOST_DECAY, MOST_DIFFUSIVITY = 1e-3, 6.0, 40.0
DIFFERENTIATING = 4.5  # a field that decays faster than this only mimics a time derivative
LARGEST_WEIGHT = 30.0
ITERATIONS, STILL_GAINING = 12, 0.99
STEP, LONGEST_STEP = 3e-3, 1.5  # of a finite difference, and of an iteration


class HiddenFields:
    """Each field's numbers are its log decay and log diffusivity, its first value's constant, and then for
    each observed field the weights of: its value as a source, its Laplacian, and its first frame."""

    def __init__(self, regression: Regression) -> None:
        self.regression, self.setting = regression, regression.setting
        self.squares = regression.equation.symbols.squares
        self.laplacian = regression.equation.symbols.of(LAPLACIAN).reshape(self.squares.shape)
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

    def fit(self, known: Array, terms: list[Term], rates: tuple[float, float]) -> tuple[Array, float]:
        """Add a hidden field, from these `rates`. Gives all fields' numbers, and the share that is left."""
        regression, fields = self.regression, self.setting.fields
        unseen = [term for term in terms if any(factor.variable >= fields for factor in term.all_factors)]
        seen = [term for term in terms if term not in unseen]

        def table(columns: Tensor) -> Tensor:
            return columns.transpose(0, 1).flatten(1).T.double()

        fixed, target = table(regression.columns(seen)), table(regression.target)
        target = target / target.norm(dim=0).clamp_min(1e-30)
        # It starts in balance with the first frame, or as the hidden field before it does.
        constant, *first = known[-1, [2, *range(-fields, 0)]] if len(known) else [0, *[1] * fields]
        start = np.vstack([known, [*np.log(rates), constant, *[1] * fields, *[0] * fields, *first]])
        low, high = np.full(start.shape, -LARGEST_WEIGHT), np.full(start.shape, LARGEST_WEIGHT)
        low[:, :2], high[:, :2] = math.log(LEAST_RATE), np.log([MOST_DECAY, MOST_DIFFUSIVITY])
        moves = np.eye(start.size).reshape(-1, *start.shape)
        moves = moves[~moves[:, :, 3].any(1)]  # the first source's weight only sets the field's scale

        def residual(numbers: Array) -> Tensor:
            columns = torch.cat([fixed, table(regression.columns(unseen, self.modes(numbers)))], 1)
            gram = columns.T @ columns
            gram.diagonal().mul_(1 + 1e-9).add_(1e-30)
            return torch.flatten(target - columns @ torch.linalg.solve(gram, columns.T @ target))

        # Levenberg–Marquardt. SciPy's would run its own BLAS threads, which stall torch's.
        numbers, here = start, residual(start)
        for _ in range(ITERATIONS):
            jacobian = torch.stack([(residual(numbers + STEP * move) - here) / STEP for move in moves])
            curvature, slope, before = (jacobian @ jacobian.T).numpy(), (jacobian @ here).numpy(), here.norm()
            for damping in np.geomspace(1e-5, 10, 7) * (curvature.diagonal().max() + 1e-30):
                step = np.linalg.solve(curvature + damping * np.eye(len(moves)), -slope)
                if np.abs(step).max() < LONGEST_STEP:
                    moved = (numbers + np.tensordot(step, moves, 1)).clip(low, high)
                    if (there := residual(moved)).norm() < before:
                        numbers, here = moved, there
                        break
            if here.norm() > STILL_GAINING * before or numbers[-1, 0] > math.log(DIFFERENTIATING):
                break
        return numbers, float(here.norm()) / math.sqrt(fields)

    def share_left(self, numbers: Array, terms: list[Term]) -> float:
        """Of the change, by a regression with these hidden fields."""
        return self.regression.select(terms, self.modes(numbers) if len(numbers) else None)[0][1]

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
        return self.regression.base.changed(fields, weights, hidden=len(numbers)).having(initial=initial)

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
            for rates in STARTS[len(known)]:
                numbers, left = self.fit(known, terms + entering, rates)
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
    return regression.base.changed(fields, weights, hidden=fields).having(coupling=torch.eye(fields))
