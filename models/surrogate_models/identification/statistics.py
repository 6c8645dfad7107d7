"""Sizes, noise and conservation laws, all in float64."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.grid import Grid
from surrogate_fields.inputs import Inputs
from surrogate_fields.moments import Moments
from torch import Tensor

from ..config import Law
from ..scaling import Scaling
from ..training_data import Clip, TrainingData

TYPICAL = 0.75  # the quantile of increments that stands for them all
LAW_TOLERANCE = 2e-5  # of a field's standard deviation: solvers conserve to rounding, or not at all


@dataclass(frozen=True)
class Statistics:
    """Each is (field,), in physical units: the mean, the standard deviation, and that of the noise.

    `noise` is an upper bound, which counts fast motion too. `white_noise` is the same where it is plainly
    noise, and otherwise 0.
    """

    centre: Array
    std: Array
    noise: Array
    white_noise: Array


def _centre_and_std(blocks: list[Tensor]) -> tuple[Array, Array]:
    moments = Moments.empty(blocks[0].shape[1])
    for block in blocks:
        for frames in block.split(16):
            moments.add(frames.numpy())
    flat = np.where(moments.mean == 0, 1.0, np.abs(moments.mean))
    return moments.mean, np.where(moments.std > 1e-9 * flat, moments.std, flat)


def measure(clips: list[Clip], grid: Grid) -> Statistics:
    """The statistics of these frames."""
    order = min(8, min(len(clip.frames) for clip in clips) - 1)
    noise, rougher = _noise(clips, grid, order), _noise(clips, grid, order // 2)
    # Only white noise is as large by any order of difference.
    white = np.where(np.abs(rougher - noise) < 0.1 * noise, noise, 0)
    return Statistics(*_centre_and_std([clip.frames for clip in clips]), noise, white)


def _noise(clips: list[Clip], grid: Grid, order: int) -> Array:
    """High differences in time cancel smooth motion and leave noise; the median ignores fast fronts."""
    stride = max(1, min(grid.shape) // 16)
    cells = [
        np.diff(clip.frames[grid.index(slice(0, None, stride))].flatten(2).double().numpy(), order, axis=0)
        for clip in clips
    ]
    typical = np.median(np.abs(np.concatenate(cells)), axis=(0, 2))
    noise: Array = typical / 0.6745 / math.sqrt(math.comb(2 * order, order))
    return noise


def find_laws(data: TrainingData, statistics: Statistics) -> tuple[Law, ...]:
    """Whether each field's mean is constant, or linear in time, in every training simulation."""
    fields, grid = len(data.problem.fields), data.problem.domain
    rounding = 1e-7 * np.abs(statistics.centre)
    tolerance = LAW_TOLERANCE * statistics.std + rounding
    # Noise loosens the test only where it is plainly noise, and not motion too fast for the differences.
    tolerance += (
        6 * np.where(statistics.noise < 0.1 * statistics.std, statistics.noise, 0) / math.sqrt(grid.cells)
    )
    holds = np.ones((2, fields), bool)
    for index, length in enumerate(data.lengths):
        blocks = (data.frames(index, start, min(start + 16, length)) for start in range(0, length, 16))
        means = torch.cat([block.mean(grid.axes, dtype=torch.float64) for block in blocks]).cpu().numpy()
        for degree in (0, 1):
            basis = np.vander(np.linspace(-1, 1, length), degree + 1)
            residual = means - basis @ np.linalg.lstsq(basis, means)[0]
            holds[degree] &= (np.abs(residual).max(axis=0) <= tolerance) & (length > degree + 2)
        if not holds.any():
            break
    return tuple("constant" if constant else "linear" if linear else None for constant, linear in holds.T)


def windows_of(clip: Clip, history: int, every: slice = slice(None)) -> tuple[Tensor, Inputs[Tensor]]:
    """A clip's windows that have a next frame, as a batch of histories and their inputs."""
    windows = clip.frames[:-1].unfold(0, history, 1).movedim(-1, 1)[every]
    return windows, clip.inputs.map(lambda part: part.expand(len(windows), *part.shape))


def fit_scaling(scaling: Scaling, data: TrainingData, clips: list[Clip], statistics: Statistics) -> None:
    """Set `scaling`'s buffers from the training data."""
    scaling.centre.view(-1)[:] = torch.from_numpy(statistics.centre)
    scaling.std.view(-1)[:] = torch.from_numpy(statistics.std)
    if constants := [clip.inputs.constants[None] for clip in clips if clip.inputs.constants is not None]:
        centre, std = _centre_and_std(constants)
        scaling.constant_centre.view(-1)[:], scaling.constant_std.view(-1)[:] = map(
            torch.from_numpy, (centre, std)
        )
    low, high = data.parameters.aminmax(dim=0)
    if scaling.growing:
        growth = torch.cat([scaling.conditions(windows_of(clip, 2)[0], None) for clip in clips])  # type: ignore[misc]
        least, most = growth.aminmax(dim=0)
        # Relative growth falls towards zero as a rollout goes on.
        scaling.growth_limits[:] = 1.1 * torch.stack([least.clamp_max(0), most.clamp_min(0)])
        low, high = torch.cat([low, least]), torch.cat([high, most])
    scaling.condition_centre[:] = (high + low) / 2
    scaling.condition_std[:] = torch.where(
        high > low, (high - low) / 2, torch.where(high == 0, 1, high.abs())
    )
