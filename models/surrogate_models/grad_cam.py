"""Grad-CAM as the paper's section 3.4 has it: where each block's output bears on the loss, over training."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_common.errors import InvalidOption, Unsupported, UserCodeError
from surrogate_common.events import Note, Progress, Reporter, silent
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.inputs import stack_inputs
from surrogate_fields.problem import PREDICTED_FRAMES
from torch import Tensor, nn

from .recipes.default import MOST_UNROLLED_CELLS
from .recipes.paper import PaperLoss
from .runs.loading import Run, load_run
from .runs.weights import load_stepper
from .settings import PAPER_BATCH
from .stepper.learned import RangeScaled
from .stepper.stepper import Stepper

_BLOCKS_CURE = "Give it a method `blocks()` that returns, by name, modules that give (batch, channel, *grid)."


@dataclass(frozen=True)
class Explanation:
    """Grad-CAM maps of a network's blocks, at moments of its training."""

    unit: str  # of `moments`: "epoch" or "step"
    moments: list[float]
    maps: dict[str, Array]  # by block: (moment, *grid), each map scaled to [0, 1]
    means: dict[str, list[float]]  # of each scaled map, as the paper plots
    strengths: dict[str, list[float]]  # the sum of each map's absolute values before scaling
    frames: Array  # the first field at the first and last predicted frame, (2, *grid)


def grad_cam(blocks: Mapping[str, nn.Module], loss: Callable[[], Tensor], ndim: int = 2) -> dict[str, Tensor]:
    """Each block's output times the gradient of the loss there, averaged over channels and the batch.

    Args:
        blocks: modules by name, each giving (batch, channel, *grid) at any resolution.
        loss: runs the network, and gives one number.
        ndim: the grid's number of axes.
    """
    outputs: dict[str, Tensor] = {}

    def keep(name: str, module: nn.Module, inputs: object, output: object) -> Tensor:
        if not isinstance(output, Tensor) or output.ndim != 2 + ndim:
            raise UserCodeError(
                f"The network's block '{name}' does not give (batch, channel, *grid).", _BLOCKS_CURE
            )
        if not torch.is_grad_enabled():  # a step that only primes the memory
            return output
        outputs[name] = output if output.requires_grad else output.requires_grad_()
        return output.clone()  # the next layer may work in place

    hooks = [block.register_forward_hook(partial(keep, name)) for name, block in blocks.items()]
    try:
        with torch.enable_grad():
            value = loss()
    finally:
        for hook in hooks:
            hook.remove()
    if unused := blocks.keys() - outputs.keys():
        raise UserCodeError(f"The network never calls its block '{min(unused)}'.", _BLOCKS_CURE)
    gradients = torch.autograd.grad(value, [outputs[name] for name in blocks], materialize_grads=True)
    return {
        name: (outputs[name].detach() * g).mean((0, 1)) for name, g in zip(blocks, gradients, strict=True)
    }


def to_unit_range(values: Array) -> Array:
    """One map scaled to [0, 1]. A flat one, as from a dead block, becomes zeros."""
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


def explain(
    run: str | Path | Run | None = None, *, simulation: int = 0, windows: int = 16, report: Reporter = silent
) -> Explanation:
    """Grad-CAM maps at each of a run's snapshots.

    Args:
        run: a run or its folder; the latest by default.
        simulation: the training simulation to look at.
        windows: how many of its windows to average over; fewer on a grid too large to hold them.
        report: is told the progress.
    """
    run = load_run(run)
    record, snapshots = run.record, run.snapshots()
    training = run.dataset()["train"][: record.training_simulations]
    if not 0 <= simulation < len(training):
        raise InvalidOption(
            f"There is no training simulation {simulation}.", f"Give 0 to {len(training) - 1}."
        )
    if windows < 1:
        raise InvalidOption(f"--windows cannot be {windows}.", "Give a number that is at least 1.")
    if not snapshots:
        if run.stepper.learned is None:
            raise Unsupported(f"{run.path} has no network to explain.", "Train with --model me-unet.")
        report(Note("This run kept only its best weights. Train with --snapshots 25 to see them develop."))
    paper_loss = PaperLoss(torch.device("cpu")) if isinstance(run.stepper.learned, RangeScaled) else None
    chosen = training[simulation]
    seen = min(chosen.frames, record.settings.first_frames or chosen.frames)
    truth = torch.from_numpy(chosen.read(0, min(seen, run.stepper.history + PREDICTED_FRAMES)))

    windows = min(windows, max(1, MOST_UNROLLED_CELLS // run.problem.domain.cells))
    found: list[dict[str, Tensor]] = []
    for path in snapshots.values() or [None]:
        report(Progress("Explaining", len(found), len(snapshots) or 1))
        stepper = load_stepper(path) if path else run.stepper
        loss = partial(_loss, stepper, paper_loss, chosen, truth, windows)
        found.append(grad_cam(_blocks_of(stepper), loss, run.problem.domain.ndim))
    report(Progress("Explaining", len(found), len(found)))

    steps_a_unit = 1.0
    if paper_loss:
        lengths = (min(s.frames, record.settings.first_frames or s.frames) for s in training)
        steps_a_unit = -(
            -sum(length - stepper.history for length in lengths) // (record.settings.batch or PAPER_BATCH)
        )
    raw = {name: np.stack([maps[name].double().numpy() for maps in found]) for name in found[0]}
    scaled = {name: np.stack([*map(to_unit_range, maps)]) for name, maps in raw.items()}
    return Explanation(
        unit="epoch" if paper_loss else "step",
        moments=[step / steps_a_unit for step in snapshots or [record.steps]],
        maps=scaled,
        means={name: maps.reshape(len(maps), -1).mean(1).tolist() for name, maps in scaled.items()},
        strengths={name: np.abs(maps).reshape(len(maps), -1).sum(1).tolist() for name, maps in raw.items()},
        frames=truth[[stepper.history, -1], 0].numpy(),
    )


def _blocks_of(stepper: Stepper) -> Mapping[str, nn.Module]:
    assert stepper.learned is not None
    blocks = getattr(stepper.learned.network, "blocks", None)
    if not inspect.ismethod(blocks) or not (named := dict(blocks())):
        raise UserCodeError("This network does not name its blocks.", _BLOCKS_CURE)
    return named


def _loss(
    stepper: Stepper, paper_loss: PaperLoss | None, simulation: Simulation, truth: Tensor, windows: int
) -> Tensor:
    """The paper's loss for its recipe; for ours, the squared error of one step."""
    clips = truth.unfold(0, stepper.history + 1, 1).movedim(-1, 1)
    starts = torch.linspace(0, len(clips) - 1, min(windows, len(clips))).round().long()
    inputs = simulation.inputs().map(torch.from_numpy)
    single, repeated = (stack_inputs([inputs] * count, torch.stack) for count in (1, len(starts)))
    if paper_loss:
        assert isinstance(stepper.learned, RangeScaled)
        ranges = torch.cat([stepper.learned.range_of(truth[None])] * len(starts))
        return paper_loss(stepper, clips[starts], ranges, repeated)  # type: ignore[no-any-return]
    memory = None
    if stepper.memory_shape:
        memories = [truth.new_zeros(1, *stepper.memory_shape)]
        with torch.no_grad():
            for clip in clips[:-1]:
                memories.append(stepper(clip[None, :-1], memories[-1], single).next_memory)
        memory = torch.cat(memories)[starts]
    predicted: Tensor = stepper(clips[starts, :-1], memory, repeated).next_history[:, -1]
    return ((predicted - clips[starts, -1]) / stepper.scaling.std).square().mean()
