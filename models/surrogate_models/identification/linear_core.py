"""The linear core in closed form: least squares for each mode, tuned by validation rollouts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import torch
from surrogate_fields.grid import LARGE_GRID
from torch import Tensor

from ..config import LinearCoreConfig, ModelConfig
from ..cores.linear import LinearCore, powers
from ..scaling import Scaling
from ..stepper.stepper import Stepper
from ..training_data import Clip, TrainingData, ValidationScores
from ..transforms import Modes
from .stability import allowed_growth, condition_terms, growth_factors
from .statistics import windows_of

T = TypeVar("T")

RIDGES = (1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2)
USUAL_RIDGE = 1e-8
GRAM_ENTRIES = 2**23  # 134 MB; larger problems get a shorter history
MOST_GRAM_ENTRIES = 2**26  # for one frame of history; larger problems get no core
BLOCK_VALUES = 2**20
AS_GOOD = 1.05  # a simpler core within this factor of the best is preferred
PRICE_OF_STABILITY = 1.5
EXACT = 2e-6  # and so is one that is down to float32 rounding


@dataclass(frozen=True)
class FittedCore:
    """A stepper that is a core alone, with its validation errors."""

    stepper: Stepper
    validation: ValidationScores


def _spectra(modes: Modes, scaling: Scaling, frames: Tensor) -> Tensor:
    """Standardised frames' modes in double precision, as (mode, field, time)."""
    spectra = torch.empty(math.prod(modes.shape), frames.shape[1], len(frames), dtype=torch.complex128)
    step = max(1, BLOCK_VALUES // frames[0].numel())
    for block, target in zip(frames.split(step), spectra.split(step, -1), strict=True):
        parts = modes.analyse((block.double() - scaling.centre) / scaling.std)
        target[:] = torch.complex(parts[:, :, 0], parts[:, :, 1]).flatten(2).permute(2, 1, 0)
    # Simulations count equally.
    return spectra.div_(spectra[1:].abs().square().mean().sqrt().clamp_min(1e-30))


def _normal_equations(config: ModelConfig, scaling: Scaling, clips: list[Clip], degree: int) -> Tensor:
    """Inner products, for each mode, among the regressors (term, lag) and then the targets."""
    modes, history = Modes(config.problem.domain).double(), config.history
    size = ((1 + degree * config.conditions) * history + 1) * len(config.problem.fields)
    gram = torch.zeros(math.prod(modes.shape), size, size, dtype=torch.complex128)
    for clip in clips:
        count, terms = len(clip.frames) - history, list[Tensor]()
        if degree and (conditions := scaling(*windows_of(clip, history)).conditions) is not None:
            terms += powers(conditions.double(), degree).T
        step = max(1, BLOCK_VALUES // (size * count))
        for spectra, total in zip(
            _spectra(modes, scaling, clip.frames).split(step), gram.split(step), strict=True
        ):
            backward = -spectra.diff(dim=-1)
            differences = [backward[..., lag : lag + count] for lag in range(history - 1)]
            lagged = torch.cat([*differences, spectra[..., history - 1 : -1]], 1)
            table = torch.cat([lagged, *(lagged * term for term in terms), -backward[..., history - 1 :]], 1)
            total += table.conj() @ table.mT
    return gram


def fit_core(
    config: ModelConfig,
    scaling: Scaling,
    data: TrainingData,
    clips: list[Clip],
    histories: range,
    scheduled: bool,
) -> tuple[FittedCore | None, FittedCore | None]:
    """Fit the linear core, choosing its degree, ridge and history by validation rollouts.

    Args:
        config, scaling: of the stepper to put it in.
        data: gives the validation rollouts.
        clips: the frames to fit.
        histories: the numbers of frames that it may read.
        scheduled: whether its weights may follow the conditions.

    Returns:
        The simplest core that does about as well as any, and the same among those that are strictly linear,
        which one that follows a growth rate is not. None where the grid and fields are too large.
    """
    fields, modes = len(config.problem.fields), math.prod(Modes(config.problem.domain).shape)
    affordable = int(math.sqrt(GRAM_ENTRIES / modes)) // fields - 1
    if affordable < 1 and modes * (2 * fields) ** 2 <= MOST_GRAM_ENTRIES:
        affordable = 1
    ridges = RIDGES if config.problem.domain.cells <= LARGE_GRID else (USUAL_RIDGE,)
    longest = min(histories[-1], affordable)
    if longest < histories[0]:
        return None, None
    highest = (
        min(2, (affordable // longest - 1) // config.conditions) if scheduled and config.conditions else 0
    )
    gram = _normal_equations(replace(config, history=longest), scaling, clips, highest)

    def solve(history: int, degree: int, ridge: float, which: Tensor | slice = slice(None)) -> Tensor:
        """Weights as (mode, term * lag, field)."""
        terms = torch.arange(1 + degree * config.conditions)[:, None]
        used = (
            terms * longest * fields + torch.arange((longest - history) * fields, longest * fields)
        ).ravel()
        rows = gram[which][:, used]
        left, right = rows[:, :, used], rows[:, :, -fields:]
        diagonal = left.diagonal(dim1=1, dim2=2)
        diagonal += ridge * diagonal.real.sum(1, keepdim=True) + 1e-30
        return torch.linalg.solve(left, right).contiguous()  # type: ignore[no-any-return]

    def build(history: int, degree: int, solution: Tensor) -> Stepper:
        stepper = Stepper(replace(config, history=history, core=LinearCoreConfig(degree)))
        assert isinstance(stepper.core, LinearCore)
        shape = (-1, history * fields, fields, *stepper.core.modes.shape)
        stepper.core.weights[:] = stepper.core.modes.multiplier(solution.permute(1, 2, 0).reshape(shape))
        stepper.scaling.load_state_dict(scaling.state_dict())
        return stepper.to(data.device)

    def validated(stepper: Stepper) -> FittedCore:
        return FittedCore(stepper, data.validate(stepper))

    @cache
    def error(history: int, degree: int, ridge: float) -> float:
        return data.protocol_rmse(build(history, degree, solve(history, degree, ridge)))

    @cache
    def fitted(history: int, degree: int, ridge: float) -> FittedCore:
        return validated(build(history, degree, solve(history, degree, ridge)))

    def stabilised(history: int, degree: int, ridge: float) -> FittedCore:
        """Modes that the data barely excites may fit as growing ones; they get a stronger ridge."""
        solution, terms = solve(history, degree, ridge), condition_terms(scaling, degree)
        factors = growth_factors(solution, terms)
        energy = gram.diagonal(dim1=1, dim2=2)[:, -fields:].real.sum(1)
        allowed = allowed_growth(factors, energy)
        growing, stronger = (factors > allowed).any(0).nonzero().ravel(), ridge
        if not len(growing):
            return fitted(history, degree, ridge)
        while len(growing) and (stronger := 10 * stronger) < 1e4:
            solution[growing] = solve(history, degree, stronger, growing)
            growing = growing[(growth_factors(solution[growing], terms) > allowed).any(0)]
        stable, plain = validated(build(history, degree, solution)), fitted(history, degree, ridge)
        limit = PRICE_OF_STABILITY * plain.validation.selection_metric + EXACT
        return stable if stable.validation.selection_metric <= limit else plain

    def best(degrees: range) -> FittedCore:
        degree = _simplest(degrees, lambda degree: error(longest, degree, USUAL_RIDGE))
        ridge = _simplest(ridges[::-1], lambda ridge: error(longest, degree, ridge))
        history = _simplest(
            range(histories[0], longest + 1),
            lambda history: fitted(history, degree, ridge).validation.selection_metric,
        )
        return stabilised(history, degree, ridge)

    # Weights of degree 0 would ignore the parameters.
    core = best(range(min(highest, len(config.problem.parameters), 1), highest + 1))
    return core, best(range(1)) if core.stepper.config.scheduled else core


def _simplest(candidates: Sequence[T], error: Callable[[T], float]) -> T:
    """The first candidate that does about as well as any."""
    if len(candidates) == 1:
        return candidates[0]
    errors: list[float] = []
    for candidate in candidates:
        errors.append(error(candidate))
        if errors[-1] <= EXACT:
            break
    return next(c for c, found in zip(candidates, errors, strict=False) if found <= AS_GOOD * min(errors))
