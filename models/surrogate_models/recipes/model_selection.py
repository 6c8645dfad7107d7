"""The default recipe's choice of parts, made from the data alone. docs/method.md gives the reasons."""

from dataclasses import replace
from itertools import islice

import torch
from surrogate_fields.grid import LARGE_GRID
from surrogate_fields.problem import GIVEN_FRAMES
from torch import nn

from ..config import ModelConfig, NetworkConfig, Symmetry
from ..identification.dynamics import Dynamics, identify_dynamics
from ..identification.linear_core import FittedCore
from ..identification.memory_kernel import fit_memory_kernel
from ..identification.patterns import find_mean_pattern, keeps_pattern, uniform_axes
from ..identification.stage import Identification
from ..identification.statistics import TYPICAL, windows_of
from ..settings import DEFAULT_MODEL, TrainSettings
from ..stepper.learned import Residual
from ..stepper.stepper import Stepper
from ..symmetry import describe_symmetry

WHITENING_FLOOR, WHITENING_FLOOR_ON_A_CORE = 1e-2, 1e-3
CLIPS_ON_AN_EQUATION, PRIMING = 3, GIVEN_FRAMES - 1
BLOWN_UP = 20  # standard deviations in one step
LEAST_OUTPUT = 0.1  # of the increments' RMS
WIDTHS = {0: 16, 8: 32, 60: 64, 300: 96}  # by the budget, in minutes on a CPU
GPU_SPEEDUP = 20  # roughly; it only chooses among the widths


def width_for(settings: TrainSettings, gpu: bool) -> int:
    """The network's width that the training budget affords."""
    minutes = settings.seconds / 60 * (GPU_SPEEDUP if gpu and not settings.steps else 1)
    return WIDTHS[max(least for least in WIDTHS if least <= minutes) if settings.size == "auto" else 0]


def candidates(identification: Identification, settings: TrainSettings) -> list[Stepper]:
    """The untrained steppers to race, with a core and then without. None if nothing is left to learn."""
    problem, core = identification.data.problem, None if "core" in settings.without else identification.core
    if core and settings.model is None and identification.solves(core):
        name = core.stepper.config.label
        if not (ignored := core.stepper.config.ignored_inputs):
            identification.record(f"The {name} leaves nothing to learn, so there is no network.")
            return []
        identification.record(f"The {name} does not use {', '.join(ignored)}, so a network is added to it.")
    if core and problem.domain.cells > LARGE_GRID:
        identification.record("A grid this large trains on crops, so the network trains without the core.")
        core = None
    useful = core and identification.is_useful(core)
    dynamics = identify_dynamics(problem, identification.scaling, identification.clips)
    return [
        _with_network(one, dynamics, identification, settings) for one in ([core, None] if useful else [None])
    ]


def _with_network(
    core: FittedCore | None, found: Dynamics, identification: Identification, settings: TrainSettings
) -> Stepper:
    problem, without = identification.data.problem, settings.without
    on_equation = core is not None and core.stepper.config.has_equation
    # A potential needs whole frames, which a large grid cannot afford to train on.
    potential = found.potential and problem.domain.cells <= LARGE_GRID
    features = (core is None or on_equation) and "hints" not in without
    mean_pattern = find_mean_pattern(identification.clips, problem.domain) if features and not core else None
    remembers = not (core or found.fully_observed or potential or "memory" in without)
    network = NetworkConfig(
        model=settings.model or DEFAULT_MODEL,
        size="paper" if settings.size == "paper" else "small",
        width=width_for(settings, identification.data.device.type == "cuda"),
        scaling="amplitude" if core and not on_equation else "fixed",
        memory_kernel=fit_memory_kernel(problem, identification.scaling, identification.clips)
        if remembers
        else None,
        potential=features and potential,
        mean_pattern=mean_pattern is not None,
        core_change=on_equation,
    )
    config = core.stepper.config if core else identification.config
    symmetries, shifts = (
        ((), ())
        if "symmetries" in without or on_equation
        else _augmentation(identification, found.symmetries, network)
    )
    stepper = Stepper(replace(config, network=network, symmetries=symmetries, shifts=shifts))
    stepper.load_state_dict(core.stepper.state_dict() if core else {}, strict=False)
    stepper.scaling.load_state_dict(identification.scaling.state_dict())
    assert isinstance(stepper.learned, Residual)
    if mean_pattern is not None:
        stepper.learned.mean_pattern[0] = mean_pattern
    _calibrate(stepper, stepper.learned, identification)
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
    return symmetries, shifts


def describe(config: ModelConfig) -> list[str]:
    """What training moves the frames by, and what the network is given."""
    network, problem = config.network, config.problem
    assert network is not None
    moves = [f"shifts in {' and '.join(problem.domain.names[axis] for axis in config.shifts)}"] * bool(
        config.shifts
    )
    moves += [describe_symmetry(symmetry, problem) for symmetry in config.symmetries]
    inputs = ["one frame" if config.history == 1 else f"{config.history} frames"]
    if kernel := network.memory_kernel:
        inputs.append(
            f"a memory of earlier frames (decay {kernel.decay:g} and diffusivity {kernel.diffusivity:.2g} "
            "cells² a frame), since a fit to one frame leaves some of the change unexplained"
        )
    if network.core_change:
        inputs.append("the change that the equation predicts")
    if network.potential:
        inputs.append("the gradient of a potential, such as a vorticity's velocity")
    if network.mean_pattern:
        inputs.append("a steady pattern that the simulations share, such as a forcing")
    symmetries = [] if config.has_equation else [f"Symmetries: {'; '.join(moves) or 'none'}."]
    return [*symmetries, f"The network sees {'; '.join(inputs)}."]


@torch.no_grad()
def _calibrate(stepper: Stepper, learned: Residual, identification: Identification) -> None:
    """Whiten the network's inputs, scale its output to the residual's RMS, and zero its last layer."""
    covariances, residuals, shapes, length = [], [], [], stepper.history
    for clip in identification.clips[: CLIPS_ON_AN_EQUATION if stepper.config.has_equation else None]:
        every = slice(None, None, max(1, len(clip.frames) // 8))
        windows, inputs = windows_of(clip, length, every)
        window, memory = stepper.scaling(windows, inputs), None
        if learned.memory_kernel:
            memories = learned.memory_kernel.after_each(stepper.scaling.scaled(clip.frames[None, :-1]))
            memory = torch.cat(list(islice(memories, length - 1, None, every.step)))
        elif stepper.memory_shape:
            firsts = range(len(clip.frames) - length)[every]
            own = clip.inputs.map(lambda part: part[None])
            memory = torch.cat(
                [stepper.primed(clip.frames[None, max(0, t - PRIMING) : t + length], own) for t in firsts]
            )
        change = stepper.core(window, memory)[0] if stepper.core else None
        if stepper.config.has_equation and change is not None:  # it may blow up where it is started badly
            change = torch.where(change.abs() < BLOWN_UP, change, 0)
        features, amplitude = learned.features(window, memory, change)
        columns = features.transpose(0, 1).flatten(1).double()
        covariances.append(columns @ columns.T / columns.shape[1])
        residual = (clip.frames[length:][every] - windows[:, -1]) / stepper.scaling.std
        residual -= 0 if change is None else change
        residual = residual if amplitude is None else residual / amplitude
        residuals.append(residual.square().flatten(2).mean(2))
        if learned.output_filter:  # every frame counts alike
            shapes.append(residual / stepper.problem.domain.uniform(residuals[-1] + 1e-30).sqrt())
    if learned.output_filter:
        learned.output_filter.fit(torch.cat(shapes))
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
