"""Finding the modes that a fitted core would let grow without cause."""

import torch
from torch import Tensor

from ..cores.linear import powers
from ..scaling import Scaling

SLACK = 1e-3  # growth a frame, beyond what the data's own modes show
ENERGY_SHARE = 0.99


def condition_terms(scaling: Scaling, degree: int) -> Tensor:
    """The core's polynomial terms at the middle and the ends of the conditions that it can meet."""
    count, growing = len(scaling.condition_centre), len(scaling.growing)
    if not degree:
        return torch.ones(1, 1)
    low, high = -torch.ones(count), torch.ones(count)
    if growing:
        low[-growing:], high[-growing:] = (
            scaling.growth_limits - scaling.condition_centre[-growing:]
        ) / scaling.condition_std[-growing:]
    conditions = torch.stack([low, (low + high) / 2, high])
    return torch.cat([torch.ones(3, 1), powers(conditions, degree)], 1)


def growth_factors(solution: Tensor, terms: Tensor) -> Tensor:
    """Each recurrence's largest root as (condition, mode), from weights (mode, term * lag, field)."""
    modes, _, fields = solution.shape
    weights = torch.einsum(
        "ct,mtsf->cmfs", terms.to(solution.dtype), solution.view(modes, terms.shape[1], -1, fields)
    )
    size = weights.shape[-1]
    # The regressors are lagged differences, and the step adds the last frame.
    on_frames = weights - torch.nn.functional.pad(weights[..., :-fields], (fields, 0))
    on_frames[..., -fields:] += torch.eye(fields)
    shift = torch.eye(size, dtype=solution.dtype)[fields:].expand(*weights.shape[:2], -1, -1)
    return torch.linalg.eigvals(torch.cat([shift, on_frames], -2)).abs().amax(-1)  # type: ignore[no-any-return]


def allowed_growth(factors: Tensor, energy: Tensor) -> Tensor:
    """At each condition, the growth of the modes that hold nearly all the energy: that much is physics."""
    order = energy.argsort(descending=True, stable=True)
    leading = order[: 1 + int((energy[order].cumsum(0) < ENERGY_SHARE * energy.sum()).sum())]
    return factors[:, leading].amax(1, keepdim=True).clamp_min(1) + SLACK
