"""First guesses at an equation, from the regressions, judged through the integrator."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from surrogate_common.arrays import Array

from ...terms import IDENTITY, LAPLACIAN, Term
from .candidate import Candidate, Setting, Stretches
from .discretisation import usual_cutoffs
from .fitting import fit
from .forcing import with_forcing
from .hidden import HiddenFields, inertial_candidate
from .library import is_reaction_or_diffusion, library, linear_terms, reactions
from .objective import Objective, Trial
from .regression import Regression
from .reselection import cost

PRICES = (0.08, 0.5)  # of a term in the regression: for a long equation, and for a short one
CUTOFF_GAIN = 0.8
MOST_HIDDEN = 2
EXPLAINS = 0.75  # a hidden field must lower the regression's residual to this share
WITHIN_REACH = 3  # times the best guess's error: the runners-up are fitted too
SHORT, SHORT_REACH = 0.7, 10  # and so is an equation with this share of its terms, within this
CENTRAL_DIFFERENCES = (1.0, 0.0, 1.0, 0.0)


def _bases(setting: Setting) -> list[Candidate]:
    """With exact derivatives, and with central differences."""
    differences = setting.empty.changed(setting.fields, multipliers=("stencil",))
    return [setting.empty, differences.having(stencil=torch.tensor(CENTRAL_DIFFERENCES))]


def _shared_terms(weights: dict[Term, float], library: list[Term]) -> list[Term]:
    """The shortest rate's terms, and linear ones: what one field gains by a reaction, another loses."""
    counts = Counter(term.field for term in weights)
    shortest = min(counts, key=lambda field: counts[field], default=0)
    return [
        term
        for term in library
        if replace(term, field=shortest) in weights
        or (len(term.all_factors) < 2 and term.outer in (IDENTITY, LAPLACIAN))
    ]


def plain_guesses(objective: Objective, triples: Stretches) -> list[Trial]:
    """The best with nothing hidden, and any much shorter rival.

    Derivatives may be exact or differences, and products may be dealiased.
    """
    setting, fields = objective.setting, objective.setting.fields
    terms = library(setting.grid, fields, setting.constants, setting.powers)

    def regressed(base: Candidate, terms: list[Term]) -> list[tuple[dict[Term, float], float]]:
        return Regression(setting, triples, [1], base, objective.spend).select(terms, prices=PRICES)

    found = {base: regressed(base, terms) for base in _bases(setting)}
    weights, share = found[setting.empty][0]
    few = [term for term in terms if term in weights or is_reaction_or_diffusion(term)]
    for cutoff in usual_cutoffs(setting.grid)[:2]:
        cut = setting.empty.changed(fields, input_cutoff=cutoff)
        if regressed(cut, few)[0][1] < CUTOFF_GAIN * share:
            found[cut] = regressed(cut, terms)
    least = min(fits[0][1] for fits in found.values())
    candidates = []
    for base, fits in found.items():
        if fits[0][1] <= WITHIN_REACH * least:
            shared = regressed(base, _shared_terms(fits[-1][0], terms))[-1:] if fields > 1 else []
            candidates += [base.changed(fields, weights) for weights, _ in fits + shared]
    guesses = [objective.trial(one) for one in {one.config: one for one in candidates}.values()]
    best = min(guesses, key=partial(cost, objective))
    # Simpson's rule's own errors make a long equation look better than it is, until both are fitted.
    near = [one for one in guesses if one.error <= min(SHORT_REACH * best.error, objective.persistence / 2)]
    short = min(near, key=lambda guess: (len(guess.candidate.config.terms), guess.error), default=best)
    return (
        [best, short]
        if len(short.candidate.config.terms) <= SHORT * len(best.candidate.config.terms) and short is not best
        else [best]
    )


class _Guess(NamedTuple):
    trial: Trial
    numbers: Array  # of its hidden fields
    terms: list[Term]


def hidden_guesses(objective: Objective, openings: Stretches) -> Iterator[Trial]:
    """The best with one hidden field, then one of second order in time, and then the best with two."""
    setting, fields = objective.setting, objective.setting.fields
    middles = range(3, openings.frames.shape[1] - 2, 3)
    regressions = [Regression(setting, openings, middles, base, objective.spend) for base in _bases(setting)]
    terms = reactions(range(-setting.constants, fields)) + linear_terms(setting.grid, range(fields), 2)
    # Until a first hidden field is known, the regression is too poor to tell the discretisations apart.
    first = _best_addition(objective, regressions[:1], np.zeros((0, 3 + 3 * fields)), terms)
    if first:
        yield first.trial
    if fields <= MOST_HIDDEN:
        inertial = [objective.trial(inertial_candidate(regression)) for regression in regressions]
        yield fitted_guess(objective, min(inertial, key=partial(cost, objective)))
    if first and (second := _best_addition(objective, regressions, first.numbers, first.terms)):
        yield second.trial


def _best_addition(
    objective: Objective, regressions: list[Regression], known: Array, terms: list[Term]
) -> _Guess | None:
    """With one more hidden field than the `known` ones, by the regression that suits the data best."""
    shares = {way: way.share_left(known, terms) for way in map(HiddenFields, regressions)}
    hidden, guesses = min(shares, key=lambda way: shares[way]), []
    for numbers, used, share in hidden.guesses(known, terms):
        if share < EXPLAINS * shares[hidden]:
            candidate = hidden.candidate(numbers, used)
            # A field that decays fast leaves its first value undetermined.
            starts = [candidate, candidate.having(initial=0 * candidate.coefficients["initial"])]
            guesses.append(
                _Guess(min(map(objective.trial, starts), key=lambda one: one.error), numbers, used)
            )
    guesses.sort(key=lambda guess: guess.trial.error)
    near = [guess for guess in guesses[:3] if guess.trial.error <= WITHIN_REACH * guesses[0].trial.error]
    fitted = [guess._replace(trial=fitted_guess(objective, guess.trial)) for guess in near]
    return min(fitted, key=lambda guess: cost(objective, guess.trial), default=None)


def fitted_guess(objective: Objective, guess: Trial, iterations: int = 4) -> Trial:
    """With any forcing that it needs."""
    return fit(objective, with_forcing(objective, guess), iterations)
