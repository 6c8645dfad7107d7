"""The linear core in closed form: least squares for each mode, tuned by validation rollouts."""

import math
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from ..blueprint import Blueprint
from ..parts.core import powers
from ..parts.modes import Modes, multiplier
from ..parts.scaling import Scaling
from ..stepper import Stepper
from ..training.data import Clip, TrainingData, Validation
from .statistics import windows_of

RIDGES = (1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2)
GRAM_ENTRIES = 2**23  # 134 MB; larger problems get a shorter history, or no core
AS_GOOD = 1.05  # a simpler core within this factor of the best is preferred
EXACT = 2e-6  # and so is one that is down to float32 rounding


@dataclass(frozen=True)
class FittedCore:
    stepper: Stepper
    validation: Validation
    ridge: float


def _normal_equations(blueprint: Blueprint, scaling: Scaling, clips: list[Clip], degree: int) -> Tensor:
    """Inner products, for each mode, among the regressors (term, slot) and then the targets."""
    modes, history = Modes(blueprint.problem).double(), blueprint.history
    total: Tensor | int = 0
    for clip in clips:
        parts = modes.analyse((clip.frames.double() - scaling.centre) / scaling.spread)
        spectra = torch.complex(parts[:, :, 0], parts[:, :, 1]).flatten(2).permute(2, 1, 0).contiguous()
        spectra /= spectra[1:].abs().square().mean().sqrt().clamp_min(1e-30)  # simulations count equally
        backward = -spectra.diff(dim=-1)  # (mode, field, time)
        count = len(clip.frames) - history
        slots = [backward[..., lag : lag + count] for lag in range(history - 1)]
        columns = [torch.cat([*slots, spectra[..., history - 1 : -1]], 1)]
        if degree:
            windows, _, parameters = windows_of(clip, history)
            conditions = (
                scaling.conditions(windows, parameters) - scaling.condition_centre
            ) / scaling.condition_spread  # type: ignore[operator]
            columns += [columns[0] * term for term in powers(conditions.double(), degree).T]
        table = torch.cat([*columns, -backward[..., history - 1 :]], 1)
        total = total + table.conj() @ table.mT
    assert isinstance(total, Tensor)
    return total


def fit_core(
    blueprint: Blueprint,
    scaling: Scaling,
    data: TrainingData,
    clips: list[Clip],
    histories: range,
    scheduled: bool,
) -> FittedCore | None:
    """The simplest core that does about as well as any, among these lengths of history."""
    fields, modes = len(blueprint.problem.fields), math.prod(Modes(blueprint.problem).shape)
    affordable = int(math.sqrt(GRAM_ENTRIES / modes)) // fields - 1
    longest = min(histories[-1], affordable)
    if longest < histories[0]:
        return None
    highest = (
        min(2, (affordable // longest - 1) // blueprint.conditions)
        if scheduled and blueprint.conditions
        else 0
    )
    gram = _normal_equations(replace(blueprint, history=longest), scaling, clips, highest)

    @cache
    def fit(history: int, degree: int, ridge: float) -> FittedCore:
        terms = torch.arange(1 + degree * blueprint.conditions)
        used = (
            terms[:, None] * longest * fields + torch.arange((longest - history) * fields, longest * fields)
        ).ravel()
        left, right = gram[:, used][:, :, used], gram[:, used, -fields:]
        diagonal = left.diagonal(dim1=1, dim2=2)
        diagonal += ridge * diagonal.real.sum(1, keepdim=True) + 1e-30
        stepper = Stepper(replace(blueprint, history=history, core_degree=degree))
        assert stepper.core is not None
        solution = torch.linalg.solve(left, right).permute(1, 2, 0)
        stepper.core.weights[:] = multiplier(
            solution.reshape(len(terms), -1, fields, *stepper.core.modes.shape)
        )
        stepper.scaling.load_state_dict(scaling.state_dict())
        return FittedCore(stepper, data.validate(stepper.to(data.device)), ridge)

    def simplest(candidates: list[tuple[int, int, float]]) -> tuple[int, int, float]:
        errors: list[float] = []
        for candidate in candidates:
            errors.append(fit(*candidate).validation.rmse)
            if errors[-1] <= EXACT:
                break
        return next(c for c, error in zip(candidates, errors, strict=False) if error <= AS_GOOD * min(errors))

    _, degree, ridge = simplest([(longest, degree, 1e-8) for degree in range(highest + 1)])
    _, _, ridge = simplest([(longest, degree, ridge) for ridge in RIDGES[::-1]])
    history, _, _ = simplest([(history, degree, ridge) for history in range(histories[0], longest + 1)])
    return fit(history, degree, ridge)
