"""The default recipe's choice of parts, made from the data alone. docs/method.md gives the reasons."""

import math
from dataclasses import replace

import torch
from torch import nn

from ..blueprint import NetworkPlan, Symmetry
from ..discovery.core_fit import FittedCore
from ..discovery.fading import find_fading
from ..discovery.patterns import find_backdrop, keeps_pattern, uniform_axes
from ..discovery.probe import probe
from ..discovery.statistics import TYPICAL, windows_of
from ..discovery.survey import Survey
from ..parts.learned import Residual
from ..settings import DEFAULT_MINUTES, DEFAULT_MODEL, TrainSettings
from ..stepper import Stepper
from ..training.symmetry import describe_symmetry

SOLVED = 1e-4  # an RMSE that no network is worth training to lower
# The core stays under the network if its error is below this share of persistence's.
NEARLY_LINEAR, NEARLY_LINEAR_IN_FULL_VIEW = 0.1, 0.01
WHITENING_FLOOR, WHITENING_FLOOR_ON_A_CORE = 1e-2, 1e-3
LEAST_ANSWER = 0.1  # of the increments' RMS
WIDTHS = {0: 16, 8: 32, 60: 64, 300: 96}  # by the budget, in minutes on a CPU
STEPS_A_MINUTE, GPU_SPEEDUP = 3000, 20  # roughly; they only choose among the widths


def width_for(settings: TrainSettings, gpu: bool) -> int:
    minutes = (settings.minutes or DEFAULT_MINUTES) * (GPU_SPEEDUP if gpu else 1)
    if settings.steps:
        minutes = settings.steps / STEPS_A_MINUTE
    return WIDTHS[max(least for least in WIDTHS if least <= minutes) if settings.size == "auto" else 0]


def _error_beyond_noise(core: FittedCore, survey: Survey) -> float:
    return math.sqrt(max(core.validation.rmse**2 - survey.noise_floor**2, 0))


def design(survey: Survey, settings: TrainSettings) -> Stepper | None:
    problem, without, persistence = survey.data.problem, settings.without, survey.persistence.rmse
    core = None if "core" in without else survey.core
    enough = min(max(SOLVED, survey.noise_floor / 2), NEARLY_LINEAR * persistence)
    if core and settings.model is None and _error_beyond_noise(core, survey) <= enough:
        if not (ignored := core.stepper.blueprint.ignored_inputs):
            survey.say("The linear core leaves nothing to learn, so there is no network.")
            return None
        survey.say(f"The linear core cannot use {', '.join(ignored)}, so a network is added to it.")

    found = probe(problem, survey.scaling, survey.clips)
    share = NEARLY_LINEAR_IN_FULL_VIEW if found.whole_state else NEARLY_LINEAR
    if core and _error_beyond_noise(core, survey) > share * persistence:
        survey.say("The dynamics are too far from linear to build on the core, so the network trains alone.")
        core = None

    hints = core is None and "hints" not in without
    backdrop = find_backdrop(survey.clips) if hints else None
    remembers = not (core or found.whole_state or found.potential or "memory" in without)
    plan = NetworkPlan(
        model=settings.model or DEFAULT_MODEL,
        size="paper" if settings.size == "paper" else "small",
        width=width_for(settings, survey.data.device.type == "cuda"),
        scaling="amplitude" if core else "fixed",
        trail=find_fading(problem, survey.scaling, survey.clips) if remembers else None,
        potential=hints and found.potential,
        backdrop=backdrop is not None,
    )
    blueprint = core.stepper.blueprint if core else survey.blueprint
    symmetries, shifts = (
        ((), ()) if "symmetries" in without else _augmentation(survey, found.symmetries, plan)
    )
    stepper = Stepper(replace(blueprint, network=plan, symmetries=symmetries, shifts=shifts))
    stepper.load_state_dict(core.stepper.state_dict() if core else {}, strict=False)
    stepper.scaling.load_state_dict(survey.scaling.state_dict())
    assert isinstance(stepper.learned, Residual)
    if backdrop is not None:
        stepper.learned.backdrop[0] = backdrop
    _calibrate(stepper, stepper.learned, survey)
    survey.say(f"The network sees {_inputs(stepper.history, plan)}.")
    return stepper


def _augmentation(
    survey: Survey, local: tuple[Symmetry, ...], plan: NetworkPlan
) -> tuple[tuple[Symmetry, ...], tuple[int, ...]]:
    """The reflections, among those of the local dynamics, and the shifts that the data as a whole has."""
    problem, uniform = survey.data.problem, uniform_axes(survey.clips)
    shifts = tuple(axis for axis in uniform if problem.boundaries[axis] == "periodic")
    # A pattern that the network is shown moves with the frames, and a local network cannot place one.
    harmless = plan.backdrop or plan.is_local
    symmetries = tuple(symmetry for symmetry in local if harmless or keeps_pattern(symmetry, uniform))
    described = [f"shifts in {' and '.join('xy'[axis] for axis in shifts)}"] * bool(shifts)
    described += [describe_symmetry(symmetry, problem.fields) for symmetry in symmetries]
    survey.say(f"Symmetries: {'; '.join(described) or 'none'}.")
    return symmetries, shifts


def _inputs(history: int, plan: NetworkPlan) -> str:
    inputs = ["one frame" if history == 1 else f"{history} frames"]
    if trail := plan.trail:
        inputs.append(
            f"a trail of the past, since a simple fit to one frame leaves some of the change unexplained (it "
            f"fades by {trail.rate:g} and diffuses by {trail.diffusivity:.2g} cells² a frame)"
        )
    if plan.potential:
        inputs.append("the gradient of a potential, such as a vorticity's velocity")
    if plan.backdrop:
        inputs.append("a steady pattern that the simulations share, such as a forcing")
    return "; ".join(inputs)


@torch.no_grad()
def _calibrate(stepper: Stepper, learned: Residual, survey: Survey) -> None:
    """Whiten the network's inputs, size its answer to what is left, and start it at no answer."""
    covariances, leftovers, length = [], [], stepper.history
    for clip in survey.clips:
        every = slice(None, None, max(1, len(clip.frames) // 8))
        windows, constants, parameters = windows_of(clip, length, every)
        window, memory = stepper.scaling(windows, constants, parameters), None
        if learned.trail:
            memories = learned.trail.after_each(stepper.scaling.scaled(clip.frames[None, :-1]))
            memory = torch.cat(memories[length - 1 :][every])
        seen, amplitude = learned.features(window, memory)
        columns = seen.transpose(0, 1).flatten(1).double()
        covariances.append(columns @ columns.T / columns.shape[1])
        left = (clip.frames[length:][every] - windows[:, -1]) / stepper.scaling.spread
        left -= stepper.core(window) if stepper.core else 0
        leftovers.append((left if amplitude is None else left / amplitude).square().mean((2, 3)))
    covariance = torch.stack(covariances).mean(0)
    sizes = covariance.diagonal().sqrt().clamp_min(1e-6)
    variances, axes = torch.linalg.eigh(covariance / sizes / sizes[:, None])
    floor = WHITENING_FLOOR_ON_A_CORE if stepper.core else WHITENING_FLOOR
    learned.whitening[:] = (axes * (variances.clamp_min(0) + floor).rsqrt()) @ axes.T / sizes
    squares = torch.cat(leftovers)
    least = LEAST_ANSWER**2 * squares.mean(0)  # where most frames are still, the typical one says nothing
    learned.answer_scale[:, 0, 0] = squares.quantile(TYPICAL, 0).maximum(least).sqrt()
    if isinstance(head := getattr(learned.network, "head", None), nn.Module):
        for parameter in head.parameters():
            parameter.zero_()
