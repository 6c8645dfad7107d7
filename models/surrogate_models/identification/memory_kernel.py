"""The memory kernel's decay and diffusivity, to stand in for what is hidden."""

from functools import cache
from itertools import islice

import torch
from surrogate_fields.problem import Problem

from ..config import MemoryKernelConfig
from ..scaling import Scaling
from ..stepper.memory_kernel import MemoryKernel
from ..training_data import Clip
from .dynamics import MOST_FIELDS
from .polynomial import inner_products, unexplained

DECAYS = (0.05, 0.1, 0.14, 0.2, 0.28, 0.4, 0.56, 0.8)
DIFFUSIVITIES = (0.05, 0.2, 0.8, 3.2, 12.8)
AS_GOOD = 1.25
FRAMES, SIMULATIONS, VALUES, CELLS = 40, 6, 2**20, 2**14


def fit_memory_kernel(problem: Problem, scaling: Scaling, clips: list[Clip]) -> MemoryKernelConfig:
    """The slowest kernel that explains the change about as well as any: slower ones roll out better."""
    fields, grid = len(problem.fields), problem.domain
    if fields > MOST_FIELDS // 2:
        return MemoryKernelConfig(DECAYS[4], DIFFUSIVITIES[1])
    length = min(FRAMES, *(len(clip.frames) for clip in clips))
    count = max(1, min(SIMULATIONS, VALUES // (length * problem.frame_values)))
    frames = scaling.scaled(torch.stack([clip.frames[:length] for clip in clips[:count]]))
    times = list(range(min(6, length - 2), length - 1, 4))
    now, change = frames[:, times].flatten(0, 1), frames.diff(dim=1)[:, times].flatten(0, 1)
    cells = torch.randint(
        grid.cells, (len(now), CELLS // len(now)), generator=torch.Generator().manual_seed(0)
    )

    @cache
    def error(decay: float, diffusivity: float) -> float:
        memories = MemoryKernel(grid, fields, MemoryKernelConfig(decay, diffusivity)).after_each(frames)
        values = torch.cat(
            [now, torch.stack(list(islice(memories, times[0], times[-1] + 1, 4)), 1).flatten(0, 1)], 1
        )
        products = inner_products(grid, values, torch.cat([now, now.square()], 1), change, cells)
        return unexplained(products, products, fields)

    diffusivity = min(DIFFUSIVITIES, key=lambda candidate: error(DECAYS[5], candidate))
    for step in (2**1, 2**0.5):
        diffusivity = min(
            (diffusivity * step**n for n in (0, -1, 1)), key=lambda near: error(DECAYS[5], near)
        )
    best = min(error(decay, diffusivity) for decay in DECAYS)
    return MemoryKernelConfig(
        next(decay for decay in DECAYS if error(decay, diffusivity) <= AS_GOOD * best + 1e-9), diffusivity
    )
