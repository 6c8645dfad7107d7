"""A steady forcing: what an equation's errors have in common, at every time and in every simulation."""

from dataclasses import replace

import torch
from scipy import stats

from ...terms import Factor, Term
from .objective import Objective, Trial

SIGNIFICANCE = 1e-3  # the chance of finding a forcing where there is none
FAINT = 0.02  # the significance of each further mode, once there is a forcing
GAIN = 0.99


def with_forcing(objective: Objective, trial: Trial) -> Trial:
    """With a pattern for each observed field that needs one, or with its patterns improved."""
    setting, candidate = objective.setting, trial.candidate
    core, count = setting.core(candidate), len(trial.errors)
    if count < 3:
        return trial
    # Stretches are weighted by how well they fit, and each is one independent sample.
    shares = setting.grid.uniform(trial.errors.flatten(3).square().mean((1, 3)).add(1e-14).reciprocal())
    modes = core.basis.from_frame(trial.errors.mean(1))
    mean = (shares * modes).sum(0) / shares.sum(0)
    variance = (shares * (modes - mean).square()).sum(0) / shares.sum(0) / (count - 1)
    ratios = mean.abs() / variance.sqrt().clamp_min(1e-7)
    ratios[setting.grid.index(0)] = 0  # the constant term has that
    # A step damps what is fed to it.
    damping = (-core.equation(objective.stretches.inputs).linear).mean(0).clamp_min(1e-3)
    sources = mean * (damping / -torch.expm1(-damping)).expand(core.state_shape)[: setting.fields]

    weights, patterns = candidate.weights, list(candidate.forcings)
    for field in range(setting.fields):
        own = [
            t
            for t in weights
            if t.field == field and t.factors and ~t.factors[0].variable >= setting.constants
        ]
        chance = FAINT if own else SIGNIFICANCE / setting.grid.cells
        found = ratios[field] > stats.t.isf(chance / 2, count - 1)
        if not found.any():
            continue
        addition = core.basis.to_frame(sources[field] * found)
        if own:
            index = ~own[0].factors[0].variable - setting.constants
            patterns[index] = patterns[index] + addition / weights[own[0]]
        else:
            size = float(addition.abs().max())
            weights[Term(field, (Factor(~(setting.constants + len(patterns))),))] = size
            patterns.append(addition / size)
    if not patterns:
        return trial
    forced = candidate.changed(setting.fields, weights, forcings=len(patterns))
    tried = objective.trial(replace(forced, forcings=torch.stack(patterns)))
    return tried if tried.error < GAIN * trial.error else trial
