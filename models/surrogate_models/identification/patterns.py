"""What all simulations have in the same place, such as a forcing, and the symmetries that this breaks."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..config import Symmetry
from ..training_data import Clip

SIGNIFICANCE = 1e-3  # the chance of finding a pattern in simulations that share none
FEWEST_SIMULATIONS = 4


def _shared_modes(modes: Tensor, size: Tensor) -> Tensor:
    """The mean of (simulation, field, kx, ky) where it is significant and over a thousandth of `size`."""
    modes = modes.clone()
    modes[..., 0, 0] = 0
    mean, freedom = modes.mean(0), len(modes) - 1
    # The ratio follows an F distribution; taking one degree of freedom a simulation allows for real modes.
    threshold = freedom * ((modes[0].numel() / SIGNIFICANCE) ** (1 / (0.75 * freedom)) - 1)
    shared = mean.abs().square() * len(modes) > threshold * modes.var(0)
    return torch.where(shared & (mean.abs() > 1e-3 * size), mean, 0)


def _largest(modes: Tensor) -> Tensor:
    """Of (simulation, field, kx, ky), for each field as (field, 1, 1). The mean is left out."""
    return modes.flatten(2)[..., 1:].abs().amax((0, 2))[:, None, None]


def _mean_modes(planes: Sequence[Tensor]) -> Tensor:
    """The Fourier modes of each (time, field, x, y)'s mean over time."""
    modes: Tensor = torch.fft.rfft2(torch.stack([one.mean(0, dtype=torch.float64) for one in planes]))
    return modes


def find_mean_pattern(clips: list[Clip]) -> Tensor | None:
    """What all simulations share on average, as steady forcing leaves it: (field, x, y), of size 1."""
    if len(clips) < FEWEST_SIMULATIONS:
        return None
    modes = _mean_modes([clip.frames for clip in clips])
    shared = _shared_modes(modes, _largest(modes))
    if not shared.any():
        return None
    pattern = torch.fft.irfft2(shared, clips[0].frames.shape[2:])
    return (pattern / pattern.std((1, 2), keepdim=True).clamp_min(1e-300)).float()  # type: ignore[no-any-return]


def _forcing(clips: list[Clip]) -> tuple[Tensor, Tensor]:
    """Each simulation's intercept in a regression of every mode's change on that mode, and the mean change.

    Unlike a mean over time, it does not carry the initial condition, so few simulations show it.
    """
    means, changes, products, powers = [], [], [], []
    for clip in clips:
        modes = torch.fft.rfft2(clip.frames.double())
        state, change = modes[:-1], modes.diff(dim=0)
        means.append(state.mean(0))
        changes.append(change.mean(0))
        state = state - means[-1]
        products.append((state.conj() * change).sum(0))
        powers.append(state.abs().square().sum(0))
    slope = torch.stack(products).sum(0) / torch.stack(powers).sum(0).clamp_min(1e-300)
    return torch.stack(changes) - slope * torch.stack(means), torch.stack(changes)


def uniform_axes(clips: list[Clip]) -> tuple[int, ...]:
    """The axes along which the simulations show no preferred place; none, if they are too few to tell."""
    if len(clips) < FEWEST_SIMULATIONS:
        return ()
    means = _mean_modes([clip.frames for clip in clips])
    activity = _mean_modes([clip.frames.diff(dim=0).double().square() for clip in clips])
    forcing, changes = _forcing(clips)
    tests = (
        (means, _largest(means)),
        (activity, activity[..., :1, :1].abs().amax(0)),
        (forcing, _largest(changes)),
    )
    shared = torch.stack([_shared_modes(*test) != 0 for test in tests]).flatten(0, 1).any(0)
    return tuple(axis for axis, varies in enumerate((shared[1:].any(), shared[:, 1:].any())) if not varies)


def keeps_pattern(symmetry: Symmetry, uniform: Sequence[int]) -> bool:
    """Whether it is sure to leave alone a shared pattern that is uniform along these axes."""
    if len(uniform) == 2:
        return True
    return not symmetry.swap and -1 not in symmetry.signs and set(symmetry.flips) <= set(uniform)
