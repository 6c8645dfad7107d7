"""The default recipe's choice of parts, made from the data alone. docs/method.md gives the reasons."""

import math
from dataclasses import replace
from itertools import islice

import torch
from surrogate_fields.grid import LARGE_GRID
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
NEARLY_LINEAR, NEARLY_LINEAR_IF_FULLY_OBSERVED = 0.1, 0.01
WHITENING_FLOOR, WHITENING_FLOOR_ON_A_CORE = 1e-2, 1e-3
LEAST_OUTPUT = 0.1  # of the increments' RMS
WIDTHS = {0: 16, 8: 32, 60: 64, 300: 96}  # by the budget, in minutes on a CPU
STEPS_A_MINUTE, GPU_SPEEDUP = 3000, 20  # roughly; they only choose among the widths


def width_for(settings: TrainSettings, gpu: bool) -> int:
    """The network's width that the training budget affords."""
    minutes = (settings.minutes or DEFAULT_MINUTES) * (GPU_SPEEDUP if gpu else 1)
    if settings.steps:
        minutes = settings.steps / STEPS_A_MINUTE
    return WIDTHS[max(least for least in WIDTHS if least <= minutes) if settings.size == "auto" else 0]


def _error_beyond_noise(core: FittedCore, identification: Identification) -> float:
    return math.sqrt(max(core.validation.rmse**2 - identification.noise_floor**2, 0))


def select_model(identification: Identification, settings: TrainSettings) -> Stepper | None:
    """The untrained stepper, or None if the core leaves nothing to learn."""
    problem, without, persistence = (
        identification.data.problem,
        settings.without,
        identification.persistence.rmse,
    )
    core = None if "core" in without else identification.core
    enough = min(max(SOLVED, identification.noise_floor / 2), NEARLY_LINEAR * persistence)
    if core and settings.model is None and _error_beyond_noise(core, identification) <= enough:
        name = core.stepper.config.label
        if not (ignored := core.stepper.config.ignored_inputs):
            identification.record(f"The {name} leaves nothing to learn, so there is no network.")
            return None
        identification.record(f"The {name} cannot use {', '.join(ignored)}, so a network is added to it.")

    found = identify_dynamics(problem, identification.scaling, identification.clips)
    share = NEARLY_LINEAR_IF_FULLY_OBSERVED if found.fully_observed else NEARLY_LINEAR
    if core and _error_beyond_noise(core, identification) > share * persistence:
        identification.record(
            "The dynamics are too far from linear to build on the core, so the network trains alone."
        )
        core = None

    # A core and a potential need whole frames, which a large grid cannot afford to train on.
    whole_frames = problem.domain.cells <= LARGE_GRID
    if core and not whole_frames:
        identification.record("A grid this large trains on crops, so the network trains without the core.")
        core = None
    potential = found.potential and whole_frames

    # Extra input features: the potential's gradient and the mean pattern.
    features = core is None and "hints" not in without
    mean_pattern = find_mean_pattern(identification.clips, problem.domain) if features else None
    remembers = not (core or found.fully_observed or potential or "memory" in without)
    network = NetworkConfig(
        model=settings.model or DEFAULT_MODEL,
        size="paper" if settings.size == "paper" else "small",
        width=width_for(settings, identification.data.device.type == "cuda"),
        scaling="amplitude" if core else "fixed",
        memory_kernel=fit_memory_kernel(problem, identification.scaling, identification.clips)
        if remembers
        else None,
        potential=features and potential,
        mean_pattern=mean_pattern is not None,
    )
    config = core.stepper.config if core else identification.config
    symmetries, shifts = (
        ((), ()) if "symmetries" in without else _augmentation(identification, found.symmetries, network)
    )
    stepper = Stepper(replace(config, network=network, symmetries=symmetries, shifts=shifts))
    stepper.load_state_dict(core.stepper.state_dict() if core else {}, strict=False)
    stepper.scaling.load_state_dict(identification.scaling.state_dict())
    assert isinstance(stepper.learned, Residual)
    if mean_pattern is not None:
        stepper.learned.mean_pattern[0] = mean_pattern
    _calibrate(stepper, stepper.learned, identification)
    identification.record(f"The network sees {_inputs(stepper.history, network)}.")
    return stepper


def _augmentation(
    identification: Identification, local: tuple[Symmetry, ...], network: NetworkConfig
) -> tuple[tuple[Symmetry, ...], tuple[int, ...]]:
    """The reflections, among those of the local dynamics, and the shifts that the data as a whole has."""
    problem, grid = identification.data.problem, identification.data.problem.domain
    uniform = uniform_axes(identification.clips, grid)
    shifts = tuple(axis for axis in uniform if problem.boundaries[axis] == "periodic")
    # A pattern that the network is shown moves with the frames, and a local network cannot place one.
    harmless = network.mean_pattern or network.is_local
    symmetries = tuple(symmetry for symmetry in local if harmless or keeps_pattern(symmetry, uniform, grid))
    described = [f"shifts in {' and '.join(grid.names[axis] for axis in shifts)}"] * bool(shifts)
    described += [describe_symmetry(symmetry, problem) for symmetry in symmetries]
    identification.record(f"Symmetries: {'; '.join(described) or 'none'}.")
    return symmetries, shifts


def _inputs(history: int, network: NetworkConfig) -> str:
    inputs = ["one frame" if history == 1 else f"{history} frames"]
    if kernel := network.memory_kernel:
        inputs.append(
            f"a memory of earlier frames (decay {kernel.decay:g} and diffusivity {kernel.diffusivity:.2g} "
            "cells² a frame), since a fit to one frame leaves some of the change unexplained"
        )
    if network.potential:
        inputs.append("the gradient of a potential, such as a vorticity's velocity")
    if network.mean_pattern:
        inputs.append("a steady pattern that the simulations share, such as a forcing")
    return "; ".join(inputs)


@torch.no_grad()
def _calibrate(stepper: Stepper, learned: Residual, identification: Identification) -> None:
    """Whiten the network's inputs, scale its output to the residual's RMS, and zero its last layer."""
    covariances, residuals, length = [], [], stepper.history
    for clip in identification.clips:
        every = slice(None, None, max(1, len(clip.frames) // 8))
        windows, inputs = windows_of(clip, length, every)
        window, memory = stepper.scaling(windows, inputs), None
        if learned.memory_kernel:
            memories = learned.memory_kernel.after_each(stepper.scaling.scaled(clip.frames[None, :-1]))
            memory = torch.cat(list(islice(memories, length - 1, None, every.step)))
        elif stepper.memory_shape:
            memory = windows.new_zeros(len(windows), *stepper.memory_shape)
        features, amplitude = learned.features(window, memory)
        columns = features.transpose(0, 1).flatten(1).double()
        covariances.append(columns @ columns.T / columns.shape[1])
        residual = (clip.frames[length:][every] - windows[:, -1]) / stepper.scaling.std
        residual -= stepper.core(window, memory)[0] if stepper.core else 0
        residuals.append(
            (residual if amplitude is None else residual / amplitude).square().flatten(2).mean(2)
        )
    covariance = torch.stack(covariances).mean(0)
    sizes = covariance.diagonal().sqrt().clamp_min(1e-6)
    variances, axes = torch.linalg.eigh(covariance / sizes / sizes[:, None])
    floor = WHITENING_FLOOR_ON_A_CORE if stepper.core else WHITENING_FLOOR
    learned.whitening[:] = (axes * (variances.clamp_min(0) + floor).rsqrt()) @ axes.T / sizes
    squares = torch.cat(residuals)
    least = LEAST_OUTPUT**2 * squares.mean(0)  # where most frames are still, the typical one says nothing
    learned.output_scale.view(-1)[:] = squares.quantile(TYPICAL, 0).maximum(least).sqrt()
    if isinstance(head := getattr(learned.network, "head", None), nn.Module):
        for parameter in head.parameters():
            parameter.zero_()
