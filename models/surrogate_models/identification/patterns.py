"""What all simulations have in the same place, such as a forcing, and the symmetries that this breaks."""

from collections.abc import Iterable, Sequence

import torch
from surrogate_fields.grid import Grid
from torch import Tensor

from ..config import Symmetry
from ..training_data import Clip

SIGNIFICANCE = 1e-3  # the chance of finding a pattern in simulations that share none
FEWEST_SIMULATIONS = 4


def _shared_modes(modes: Tensor, size: Tensor, grid: Grid) -> Tensor:
    """The mean of (simulation, field, *modes) where it is significant and over 0.1% of `size` (field,)."""
    modes = modes.clone()
    modes[grid.index(0)] = 0
    mean, freedom = modes.mean(0), len(modes) - 1
    # The ratio follows an F distribution; taking one degree of freedom a simulation allows for real modes.
    threshold = freedom * ((modes[0].numel() / SIGNIFICANCE) ** (1 / (0.75 * freedom)) - 1)
    shared = mean.abs().square() * len(modes) > threshold * modes.var(0)
    return torch.where(shared & (mean.abs() > 1e-3 * grid.uniform(size)), mean, 0)


def _largest(modes: Tensor) -> Tensor:
    """Of (simulation, field, *modes), for each field. The mean is left out."""
    return modes.flatten(2)[..., 1:].abs().amax((0, 2))


def _mean_modes(trajectories: Iterable[Tensor], grid: Grid) -> Tensor:
    """The Fourier modes of each (time, field, *grid)'s mean over time."""
    means = torch.stack([one.mean(0, dtype=torch.float64) for one in trajectories])
    modes: Tensor = torch.fft.rfftn(means, dim=grid.axes)
    return modes


def find_mean_pattern(clips: list[Clip], grid: Grid) -> Tensor | None:
    """What all simulations share on average, as steady forcing leaves it: (field, *grid), standardised."""
    if len(clips) < FEWEST_SIMULATIONS:
        return None
    modes = _mean_modes((clip.frames for clip in clips), grid)
    shared = _shared_modes(modes, _largest(modes), grid)
    if not shared.any():
        return None
    pattern: Tensor = torch.fft.irfftn(shared, grid.shape)
    return (pattern / pattern.std(grid.axes, keepdim=True).clamp_min(1e-300)).float()


def _forcing(clips: list[Clip], grid: Grid) -> tuple[Tensor, Tensor]:
    """Each simulation's intercept in a regression of every mode's change on that mode, and the mean change.

    Unlike a mean over time, it does not carry the initial condition, so few simulations show it.
    """
    means, changes, products, powers = [], [], [], []
    for clip in clips:
        modes = torch.fft.rfftn(clip.frames.double(), dim=grid.axes)
        state, change = modes[:-1], modes.diff(dim=0)
        means.append(state.mean(0))
        changes.append(change.mean(0))
        state = state - means[-1]
        products.append((state.conj() * change).sum(0))
        powers.append(state.abs().square().sum(0))
    slope = torch.stack(products).sum(0) / torch.stack(powers).sum(0).clamp_min(1e-300)
    return torch.stack(changes) - slope * torch.stack(means), torch.stack(changes)


def uniform_axes(clips: list[Clip], grid: Grid) -> tuple[int, ...]:
    """The axes along which the simulations show no preferred place; none, if they are too few to tell."""
    if len(clips) < FEWEST_SIMULATIONS:
        return ()
    means = _mean_modes((clip.frames for clip in clips), grid)
    activity = _mean_modes((clip.frames.diff(dim=0).double().square() for clip in clips), grid)
    forcing, changes = _forcing(clips, grid)
    tests = (
        (means, _largest(means)),
        (activity, activity.flatten(2)[..., 0].abs().amax(0)),
        (forcing, _largest(changes)),
    )
    shared = torch.stack([_shared_modes(*test, grid) != 0 for test in tests]).flatten(0, 1).any(0)
    return tuple(axis for axis in range(grid.ndim) if not shared.movedim(axis, 0)[1:].any())


def keeps_pattern(symmetry: Symmetry, uniform: Sequence[int], grid: Grid) -> bool:
    """Whether it is sure to leave alone a shared pattern that is uniform along these axes."""
    if len(uniform) == grid.ndim:
        return True
    return -1 not in symmetry.signs and {*symmetry.flips, *symmetry.swap} <= set(uniform)
