"""The plain vision transformer (Dosovitskiy et al. 2020), with a linear head for each patch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .naming import numbered
from .spec import NetworkSpec
from .tokens import INITIAL_SCALE, Patches, TransformerBlock, split_heads, start_small

PATCH = 8
DEPTHS = {"paper": 12, "small": 2}


class Attention(nn.Module):
    """Multi-head self-attention on (batch, token, width)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = split_heads(self.project(tokens), self.heads)
        attended = functional.scaled_dot_product_attention(query, key, value)
        return self.merge(attended.transpose(1, 2).flatten(2))  # type: ignore[no-any-return]


class ViT(nn.Module):
    """Patches with learned positions, and blocks of global attention."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        width, heads = (768, 8) if spec.size == "paper" else (4 * spec.width, 4)
        self.patches = Patches(spec, width, PATCH)
        self.positions = nn.Parameter(INITIAL_SCALE * torch.randn(width, *self.patches.tokens))
        self.body = nn.Sequential(
            *(TransformerBlock(width, Attention(width, heads)) for _ in range(DEPTHS[spec.size]))
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, spec.outputs * PATCH**2)
        start_small(self)

    def blocks(self) -> dict[str, nn.Module]:
        return numbered("b", self.body)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.body(self.patches(x) + self.positions)
        return self.patches.join(self.head(self.norm(tokens.permute(0, 2, 3, 1))))
