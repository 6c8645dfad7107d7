"""What the three transformers share: cutting a grid into patches, and the block that mixes them."""

import math

from torch import Tensor, nn
from torch.nn import functional

from .padding import pad
from .spec import NetworkSpec

MLP_RATIO = 4
INITIAL_SCALE = 0.02


class Patches(nn.Conv2d):
    """One token a patch, as (batch, width, x, y). Ghost cells fill each side to whole groups of patches."""

    def __init__(self, spec: NetworkSpec, width: int, patch: int, group: int = 1) -> None:
        super().__init__(spec.inputs, width, patch, patch)
        self.spec, self.patch = spec, patch
        x, y = (group * math.ceil(side / (patch * group)) for side in spec.grid)
        self.tokens = x, y
        self.spare = x * patch - spec.grid[0], y * patch - spec.grid[1]

    def forward(self, x: Tensor) -> Tensor:
        if cells := math.ceil(max(self.spare) / 2):
            x = pad(x, cells, self.spec.boundaries)
            for axis, spare, tokens in zip((2, 3), self.spare, self.tokens, strict=True):
                x = x.narrow(axis, cells - spare // 2, tokens * self.patch)
        return super().forward(x)

    def join(self, tokens: Tensor) -> Tensor:
        """The grid, from (batch, x, y, outputs · patch²)."""
        x = functional.pixel_shuffle(tokens.permute(0, 3, 1, 2), self.patch)
        for axis, spare, side in zip((2, 3), self.spare, self.spec.grid, strict=True):
            x = x.narrow(axis, spare // 2, side)
        return x


class TransformerBlock(nn.Module):
    """Mixes tokens, then channels, in (batch, width, x, y). `mixer` works on (batch, token, width)."""

    def __init__(self, width: int, mixer: nn.Module) -> None:
        super().__init__()
        self.mix_tokens = nn.Sequential(nn.LayerNorm(width), mixer)
        hidden = MLP_RATIO * width
        self.mix_channels = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.permute(0, 2, 3, 1).flatten(1, 2)
        tokens = tokens + self.mix_tokens(tokens)
        tokens = tokens + self.mix_channels(tokens)
        return tokens.reshape(-1, *x.shape[2:], x.shape[1]).permute(0, 3, 1, 2)  # type: ignore[no-any-return]


def split_heads(projected: Tensor, heads: int) -> tuple[Tensor, ...]:
    """Queries, keys and values as (batch, head, token, size), from (batch, token, 3 · width)."""
    _, tokens, channels = projected.shape
    return projected.reshape(-1, tokens, 3, heads, channels // (3 * heads)).permute(2, 0, 3, 1, 4).unbind()


def start_small(network: nn.Module) -> None:
    """The usual start of a vision transformer's linear layers."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=INITIAL_SCALE)
            nn.init.zeros_(layer.bias)
