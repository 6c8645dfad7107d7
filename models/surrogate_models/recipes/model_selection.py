"""The default recipe's choice of parts, made from the data alone. docs/method.md gives the reasons."""

import math
from dataclasses import replace

import torch
from torch import nn

from ..config import NetworkConfig, Symmetry
from ..identification.dynamics import identify_dynamics
from ..identification.linear_core import FittedCore
from ..identification.memory_kernel import fit_memory_kernel
from ..identification.patterns import find_mean_pattern, keeps_pattern, uniform_axes
from ..identification.stage import Identification
from ..identification.statistics import TYPICAL, windows_of
from ..settings import DEFAULT_MINUTES, DEFAULT_MODEL, TrainSettings
from ..stepper.learned import Residual
from ..stepper.stepper import Stepper
from ..symmetry import describe_symmetry

SOLVED = 1e-4  # an RMSE that no network is worth training to lower
# The core stays under the network if its error is below this share of persistence's.
NEARLY_LINEAR, NEARLY_LINEAR_IN_FULL_VIEW = 0.1, 0.01
WHITENING_FLOOR, WHITENING_FLOOR_ON_A_CORE = 1e-2, 1e-3
LEAST_OUTPUT = 0.1  # of the increments' RMS
WIDTHS = {0: 16, 8: 32, 60: 64, 300: 96}  # by the budget, in minutes on a CPU
STEPS_A_MINUTE, GPU_SPEEDUP = 3000, 20  # roughly; they only choose among the widths


def width_for(settings: TrainSettings, gpu: bool) -> int:
    minutes = (settings.minutes or DEFAULT_MINUTES) * (GPU_SPEEDUP if gpu else 1)
    if settings.steps:
        minutes = settings.steps / STEPS_A_MINUTE
    return WIDTHS[max(least for least in WIDTHS if least <= minutes) if settings.size == "auto" else 0]


def _error_beyond_noise(core: FittedCore, identified: Identification) -> float:
    return math.sqrt(max(core.validation.rmse**2 - identified.noise_floor**2, 0))


def design(identified: Identification, settings: TrainSettings) -> Stepper | None:
    problem, without, persistence = identified.data.problem, settings.without, identified.persistence.rmse
    core = None if "core" in without else identified.core
    enough = min(max(SOLVED, identified.noise_floor / 2), NEARLY_LINEAR * persistence)
    if core and settings.model is None and _error_beyond_noise(core, identified) <= enough:
        if not (ignored := core.stepper.config.ignored_inputs):
            identified.say("The linear core leaves nothing to learn, so there is no network.")
            return None
        identified.say(f"The linear core cannot use {', '.join(ignored)}, so a network is added to it.")

    found = identify_dynamics(problem, identified.scaling, identified.clips)
    share = NEARLY_LINEAR_IN_FULL_VIEW if found.whole_state else NEARLY_LINEAR
    if core and _error_beyond_noise(core, identified) > share * persistence:
        identified.say(
            "The dynamics are too far from linear to build on the core, so the network trains alone."
        )
        core = None

    hints = core is None and "hints" not in without
    mean_pattern = find_mean_pattern(identified.clips) if hints else None
    remembers = not (core or found.whole_state or found.potential or "memory" in without)
    plan = NetworkConfig(
        model=settings.model or DEFAULT_MODEL,
        size="paper" if settings.size == "paper" else "small",
        width=width_for(settings, identified.data.device.type == "cuda"),
        scaling="amplitude" if core else "fixed",
        memory_kernel=fit_memory_kernel(problem, identified.scaling, identified.clips) if remembers else None,
        potential=hints and found.potential,
        mean_pattern=mean_pattern is not None,
    )
    config = core.stepper.config if core else identified.config
    symmetries, shifts = (
        ((), ()) if "symmetries" in without else _augmentation(identified, found.symmetries, plan)
    )
    stepper = Stepper(replace(config, network=plan, symmetries=symmetries, shifts=shifts))
    stepper.load_state_dict(core.stepper.state_dict() if core else {}, strict=False)
    stepper.scaling.load_state_dict(identified.scaling.state_dict())
    assert isinstance(stepper.learned, Residual)
    if mean_pattern is not None:
        stepper.learned.mean_pattern[0] = mean_pattern
    _calibrate(stepper, stepper.learned, identified)
    identified.say(f"The network sees {_inputs(stepper.history, plan)}.")
    return stepper


def _augmentation(
    identified: Identification, local: tuple[Symmetry, ...], plan: NetworkConfig
) -> tuple[tuple[Symmetry, ...], tuple[int, ...]]:
    """The reflections, among those of the local dynamics, and the shifts that the data as a whole has."""
    problem, uniform = identified.data.problem, uniform_axes(identified.clips)
    shifts = tuple(axis for axis in uniform if problem.boundaries[axis] == "periodic")
    # A pattern that the network is shown moves with the frames, and a local network cannot place one.
    harmless = plan.mean_pattern or plan.is_local
    symmetries = tuple(symmetry for symmetry in local if harmless or keeps_pattern(symmetry, uniform))
    described = [f"shifts in {' and '.join('xy'[axis] for axis in shifts)}"] * bool(shifts)
    described += [describe_symmetry(symmetry, problem.fields) for symmetry in symmetries]
    identified.say(f"Symmetries: {'; '.join(described) or 'none'}.")
    return symmetries, shifts


def _inputs(history: int, plan: NetworkConfig) -> str:
    inputs = ["one frame" if history == 1 else f"{history} frames"]
    if kernel := plan.memory_kernel:
        inputs.append(
            f"a memory of earlier frames (decay {kernel.decay:g} and diffusivity {kernel.diffusivity:.2g} "
            "cells² a frame), since a fit to one frame leaves some of the change unexplained"
        )
    if plan.potential:
        inputs.append("the gradient of a potential, such as a vorticity's velocity")
    if plan.mean_pattern:
        inputs.append("a steady pattern that the simulations share, such as a forcing")
    return "; ".join(inputs)


@torch.no_grad()
def _calibrate(stepper: Stepper, learned: Residual, identified: Identification) -> None:
    """Whiten the network's inputs, size its answer to what is left, and start it at no answer."""
    covariances, leftovers, length = [], [], stepper.history
    for clip in identified.clips:
        every = slice(None, None, max(1, len(clip.frames) // 8))
        windows, inputs = windows_of(clip, length, every)
        window, memory = stepper.scaling(windows, inputs), None
        if learned.memory_kernel:
            memories = learned.memory_kernel.after_each(stepper.scaling.scaled(clip.frames[None, :-1]))
            memory = torch.cat(memories[length - 1 :][every])
        seen, amplitude = learned.features(window, memory)
        columns = seen.transpose(0, 1).flatten(1).double()
        covariances.append(columns @ columns.T / columns.shape[1])
        left = (clip.frames[length:][every] - windows[:, -1]) / stepper.scaling.std
        left -= stepper.core(window, None)[0] if stepper.core else 0
        leftovers.append((left if amplitude is None else left / amplitude).square().mean((2, 3)))
    covariance = torch.stack(covariances).mean(0)
    sizes = covariance.diagonal().sqrt().clamp_min(1e-6)
    variances, axes = torch.linalg.eigh(covariance / sizes / sizes[:, None])
    floor = WHITENING_FLOOR_ON_A_CORE if stepper.core else WHITENING_FLOOR
    learned.whitening[:] = (axes * (variances.clamp_min(0) + floor).rsqrt()) @ axes.T / sizes
    squares = torch.cat(leftovers)
    least = LEAST_OUTPUT**2 * squares.mean(0)  # where most frames are still, the typical one says nothing
    learned.output_scale[:, 0, 0] = squares.quantile(TYPICAL, 0).maximum(least).sqrt()
    if isinstance(head := getattr(learned.network, "head", None), nn.Module):
        for parameter in head.parameters():
            parameter.zero_()
