"""The default recipe's choice of parts, made from the data alone. docs/method.md gives the reasons."""

import math
from dataclasses import replace

import torch
from torch import nn

from ..blueprint import NetworkPlan
from ..discovery.probe import probe
from ..discovery.statistics import find_backdrop, windows_of
from ..discovery.survey import Survey
from ..parts.learned import Residual
from ..settings import DEFAULT_MINUTES, DEFAULT_MODEL, TrainSettings
from ..stepper import Stepper
from ..training.symmetry import describe_symmetry

NEARLY_LINEAR = 0.1  # the core stays if its error is below this share of persistence's
SOLVED = 1e-4  # an RMSE that no network is worth training to lower
HIDDEN_STATE_HISTORY = 3
MEMORY_CHANNELS = 7
WHITENING_FLOOR = 1e-2
LARGEST_WHOLE_SIDE = 128  # a larger grid trains on crops
CROP_SIDE = 96


def crop_of(grid: tuple[int, int], plan: NetworkPlan) -> tuple[int, int]:
    """Only a purely local model can learn from part of the grid."""
    local = (
        plan.model == DEFAULT_MODEL
        and plan.size == "small"
        and plan.scaling == "fixed"
        and not plan.potential
    )
    x, y = (CROP_SIDE if local and side > LARGEST_WHOLE_SIDE else side for side in grid)
    return x, y


def _width(settings: TrainSettings, gpu: bool) -> int:
    """Wider as the budget grows, in the multiples of 16 that onnxruntime is fastest at."""
    if settings.size != "auto":
        return 32
    minutes = (
        settings.steps / 2000
        if settings.steps
        else (settings.minutes or DEFAULT_MINUTES) * (20 if gpu else 1)
    )
    return 16 * min(8, max(2, round(2 * (minutes / 10) ** 0.4)))


def design(survey: Survey, settings: TrainSettings) -> Stepper | None:
    data, problem, without = survey.data, survey.data.problem, settings.without
    core = None if "core" in without else survey.core
    if core:
        excess = math.sqrt(max(core.validation.rmse**2 - survey.noise_floor**2, 0))
        if settings.model is None and excess < min(
            max(SOLVED, survey.noise_floor / 2), NEARLY_LINEAR * survey.persistence.rmse
        ):
            survey.say("The linear core leaves nothing to learn, so there is no network.")
            return None
        if excess > NEARLY_LINEAR * survey.persistence.rmse:
            survey.say("The dynamics are far from linear, so the network works without the core.")
            core = None

    found = probe(problem, survey.scaling, survey.clips)
    symmetries = () if "symmetries" in without else found.symmetries
    survey.say(
        f"Symmetries: {'; '.join(describe_symmetry(s, problem.fields) for s in symmetries) or 'none'}."
    )
    hints = core is None and "hints" not in without
    backdrop = find_backdrop(survey.clips) if hints else None
    plan = NetworkPlan(
        model=settings.model or DEFAULT_MODEL,
        size="paper" if settings.size == "paper" else "small",
        width=_width(settings, data.device.type == "cuda"),
        scaling="amplitude" if core else "fixed",
        memory=0 if core or found.whole_state or "memory" in without else MEMORY_CHANNELS,
        potential=hints and found.potential,
        backdrop=backdrop is not None,
    )
    if plan.potential:
        survey.say(
            "The change depends on a potential's gradient (a velocity, say), so the network sees that."
        )
    if plan.backdrop:
        survey.say("The simulations share a steady pattern (a forcing, say), so the network sees that.")
    if core:
        blueprint = core.stepper.blueprint
    else:
        wanted = 1 if found.whole_state else min(HIDDEN_STATE_HISTORY, data.longest_history)
        blueprint = replace(
            survey.blueprint, history=settings.history or max(wanted, survey.blueprint.history)
        )
        state = (
            "One frame explains the change" if found.whole_state else "One frame does not explain the change"
        )
        survey.say(
            f"{state}: the network sees {blueprint.history} frame(s){' and a memory' * bool(plan.memory)}."
        )

    stepper = Stepper(replace(blueprint, network=plan, symmetries=symmetries))
    stepper.load_state_dict(core.stepper.state_dict() if core else {}, strict=False)
    stepper.scaling.load_state_dict(survey.scaling.state_dict())
    assert isinstance(stepper.learned, Residual)
    if backdrop is not None:
        stepper.learned.backdrop[0] = backdrop
    _calibrate(stepper, stepper.learned, survey)
    return stepper


@torch.no_grad()
def _calibrate(stepper: Stepper, learned: Residual, survey: Survey) -> None:
    """Whiten the network's inputs, size its answer to what is left, and start it at no answer."""
    covariances, leftovers = [], []
    for clip in survey.clips:
        every = slice(None, None, max(1, len(clip.frames) // 8))
        windows, *context = (
            None if part is None else part[every] for part in windows_of(clip, stepper.history)
        )
        window = stepper.scaling(windows, *context)
        seen, amplitude = learned.features(window)
        columns = seen.transpose(0, 1).flatten(1).double()
        covariances.append(columns @ columns.T / columns.shape[1])
        left = (clip.frames[stepper.history :][every] - window.history[:, -1]) / stepper.scaling.spread
        left -= stepper.core(window) if stepper.core else 0
        leftovers.append((left if amplitude is None else left / amplitude).square().mean((0, 2, 3)))
    covariance = torch.stack(covariances).mean(0)
    sizes = covariance.diagonal().sqrt().clamp_min(1e-6)
    variances, axes = torch.linalg.eigh(covariance / sizes / sizes[:, None])
    learned.whitening[:] = (axes * (variances.clamp_min(0) + WHITENING_FLOOR).rsqrt()) @ axes.T / sizes
    learned.answer_scale[:, 0, 0] = torch.stack(leftovers).mean(0).sqrt()
    if isinstance(head := getattr(learned.network, "head", None), nn.Module):
        for parameter in head.parameters():
            parameter.zero_()
