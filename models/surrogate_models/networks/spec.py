"""What a network is built from."""

from dataclasses import dataclass
from typing import Literal

from surrogate_fields.grid import Boundary


@dataclass(frozen=True)
class NetworkSpec:
    """`Net(spec)` is a module from (batch, inputs, x, y) to (batch, outputs, x, y).

    If it has an attribute `head`, its last layer, the default recipe starts that at zero.
    """

    inputs: int
    outputs: int
    grid: tuple[int, ...]
    boundaries: tuple[Boundary, ...]
    size: Literal["small", "paper"] = "small"
    width: int = 16  # channels that the budget affords at the small size; a network may ignore it
