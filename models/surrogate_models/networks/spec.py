"""What a network is built from."""

from dataclasses import dataclass
from typing import Literal

import torch
from surrogate_fields.grid import Boundary


@dataclass(frozen=True)
class NetworkSpec:
    """`Net(spec)` is a module from (batch, inputs, *grid) to (batch, outputs, *grid).

    If it has an attribute `head`, its last layer, the default recipe starts that at zero.
    """

    inputs: int
    outputs: int
    grid: tuple[int, ...]
    boundaries: tuple[Boundary, ...]
    size: Literal["small", "paper"] = "small"
    width: int = 16  # channels that the budget affords at the small size; a network may ignore it


def channels_last(spec: NetworkSpec) -> torch.memory_format:
    """The memory layout in which convolutions are fastest; torch has none for one axis."""
    return {2: torch.channels_last, 3: torch.channels_last_3d}.get(len(spec.grid), torch.contiguous_format)
