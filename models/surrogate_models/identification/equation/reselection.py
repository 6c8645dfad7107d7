"""Changing an equation's terms and multipliers, by what its Jacobian says that each would be worth."""

import math
from dataclasses import replace
from typing import get_args

import numpy as np

from ...config import Multiplier
from ...cores.basis import leading
from ...terms import IDENTITY, LAPLACIAN, Factor, Term
from .candidate import Candidate
from .fitting import Linearisation, fit
from .library import complexity, library, reactions, with_parameters
from .objective import Objective, Trial, flatten, with_vector
from .regression import first_modes, gram_of, term_modes
from .selection import Selection

PRICE = 0.06  # a term must lower the squared error by this share
MULTIPLIER_PRICES = dict.fromkeys(get_args(Multiplier), 0.12) | {
    "stencil": 0.06
}  # cheaper than its imitations
HIDDEN_PRICE = 0.7
PROPOSALS = 4  # for each observed field
TRUST = 0.02  # the share of the squared error that it costs to move a prediction by a standard deviation


def cost(objective: Objective, trial: Trial) -> float:
    """What the search minimises: the logarithm of the squared error, plus the price of what it is made of."""
    config = trial.candidate.config
    prices = PRICE * sum(map(complexity, config.terms)) + sum(
        MULTIPLIER_PRICES[name] for name in config.multipliers
    )
    return 2 * math.log(objective.excess(trial.error)) + prices + HIDDEN_PRICE * config.hidden


def _proposals(objective: Objective, trial: Trial) -> list[Term]:
    """Terms that may help. For observed fields, those that look most like the errors."""
    setting, candidate, grid = objective.setting, trial.candidate, objective.setting.grid
    count, own = setting.fields + candidate.config.hidden, list(candidate.config.terms)
    found = list[Term]()
    for field in range(setting.fields, count):
        diffusions = [Term(0, (Factor(source),), LAPLACIAN) for source in range(count)]
        variables = range(-setting.constants, count)
        plain = reactions(variables, 3 if len(variables) < 4 else 2)
        found += [replace(term, field=field) for term in plain + diffusions]
        found += with_parameters([term for term in own if term.field == field], setting.powers)

    steps = min(trial.states.shape[1] - 1, 4)  # the last ones, each of which ends where the next begins
    inputs = objective.stretches.inputs.map(lambda part: part.repeat_interleave(steps + 1, 0))
    core, first = setting.core(candidate), first_modes(grid)
    equation = core.equation(inputs)
    terms = library(grid, count, setting.constants, setting.powers)
    terms = list(dict.fromkeys(terms + with_parameters([replace(t, field=0) for t in own], setting.powers)))
    terms += [term for term in dict.fromkeys(replace(t, field=0) for t in own) if term not in terms]
    ends = term_modes(equation, trial.states[:, -steps - 1 :].flatten(0, 1), terms, inputs.parameters, first)
    ends = ends.unflatten(0, (-1, steps + 1))
    errors = leading(core.basis.from_frame(trial.errors[:, -steps - 1 : -1].flatten(0, 1)), first)
    weights = grid.uniform(errors.flatten(2).square().mean(2).add(1e-20).rsqrt())
    damping = leading(equation.linear.mean(0).expand(core.state_shape), first).clamp_max(0)
    for field in range(setting.fields):
        columns = (ends[:, :-1] * damping[field].exp() + ends[:, 1:]).flatten(0, 1) / (2 - damping[field])
        weight = weights[:, field : field + 1]
        gram = gram_of(columns * weight, errors[:, field : field + 1] * weight)
        others = [i for i, term in enumerate(terms) if replace(term, field=field) not in own]
        prices = [PRICE * complexity(terms[i]) for i in others]
        chosen = Selection(gram, [[i] for i in others], prices).add(frozenset(), PROPOSALS)
        found += [replace(terms[others[i]], field=field) for i in chosen]
    return found


def _blocks(candidate: Candidate) -> dict[Term | str, list[int]]:
    """Where each term and each named group of coefficients is in the flat vector."""
    blocks: dict[Term | str, list[int]] = {term: [i] for i, term in enumerate(candidate.config.terms)}
    ends = np.cumsum([part.numel() for part in candidate.coefficients.values()]).tolist()
    names = list(candidate.coefficients)
    return blocks | {name: list(range(a, b)) for name, a, b in zip(names[1:], ends, ends[1:], strict=False)}


def reselect(
    objective: Objective, trial: Trial, terms: bool, multipliers: tuple[Multiplier, ...] = ()
) -> Trial:
    """With only what is worth its price, fitted again. It may gain new `terms`, and these multipliers."""
    fields, config = objective.setting.fields, trial.candidate.config
    multipliers = tuple(name for name in get_args(Multiplier) if name in multipliers + config.multipliers)
    count = fields + config.hidden
    proposed = [Term(field, (Factor(field),), one) for field in range(count) for one in (IDENTITY, LAPLACIAN)]
    proposed += _proposals(objective, trial) if terms else []
    wide = trial.candidate.changed(
        fields, dict.fromkeys(proposed, 0.0) | trial.candidate.weights, multipliers=multipliers
    )
    linear, vector = Linearisation(objective, trial, wide), flatten(wide)
    gram, free = linear.gram, linear.free
    blocks = {
        key: np.searchsorted(free, places).tolist()
        for key, places in _blocks(wide).items()
        if places[0] in free and (isinstance(key, Term) or key in multipliers)
    }
    prices = [PRICE * complexity(key) if isinstance(key, Term) else MULTIPLIER_PRICES[key] for key in blocks]
    now = frozenset(i for i, key in enumerate(blocks) if key in config.terms or key in config.multipliers)
    # The target is the errors plus all that the coefficients contribute, so that a dropped one is 0.
    absolute = np.eye(len(free) + 1)
    absolute[:-1, -1] = vector[free]
    offset = gram[-1, -1] * ((objective.excess(trial.error) / trial.error) ** 2 - 1)
    for trust in (TRUST * trial.error**2, 300 * TRUST * trial.error**2, 0.03):
        damped = gram[np.ix_([*free, -1], [*free, -1])].copy()
        damped[np.diag_indices(len(free))] *= 1 + trust + 1e-9
        damped[np.diag_indices(len(free))] += 1e-6
        selection = Selection(absolute.T @ damped @ absolute, list(blocks.values()), prices, offset)
        chosen = selection.best(now, now | {i for i, key in enumerate(blocks) if isinstance(key, str)})
        values = vector.copy()
        values[free] = selection.solve(chosen)[0]
        dropped = {key for i, key in enumerate(blocks) if i not in chosen}
        solved = with_vector(wide, values)
        narrow = solved.changed(
            fields,
            {term: weight for term, weight in solved.weights.items() if term not in dropped},
            multipliers=tuple(name for name in multipliers if name not in dropped),
        )
        tried = objective.trial(narrow)
        if chosen != now and tried.error < 10 * (trial.error + objective.floor):
            tried = fit(objective, tried, 3)
        if tried.candidate.config.terms and cost(objective, tried) < cost(objective, trial):
            return tried
        if chosen == now:
            break
    return trial


def with_every_reaction(objective: Objective, trial: Trial) -> Trial:
    """Fitted with all polynomial terms free, which can leave a minimum that no few of them can."""
    fields, config = objective.setting.fields, trial.candidate.config
    every = range(fields + config.hidden)
    terms = [
        replace(term, field=field) for field in every for term in reactions(every, 3 if len(every) < 4 else 2)
    ]
    terms += [Term(field, (Factor(source),), LAPLACIAN) for field in every for source in every]
    multipliers = tuple(
        name for name in get_args(Multiplier) if name in (*config.multipliers, "stencil", "observer")
    )
    dense = trial.candidate.changed(
        fields, dict.fromkeys(terms, 0.0) | trial.candidate.weights, multipliers=multipliers
    )
    return fit(objective, objective.trial(dense), 20, 0.02)
