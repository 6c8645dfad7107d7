"""Names for a network's blocks, as Grad-CAM shows them."""

from collections.abc import Iterable

from torch import nn


def numbered(prefix: str, blocks: Iterable[nn.Module]) -> dict[str, nn.Module]:
    """Blocks as {"d0": ..., "d1": ...}, for the prefix "d"."""
    return {f"{prefix}{index}": block for index, block in enumerate(blocks)}
