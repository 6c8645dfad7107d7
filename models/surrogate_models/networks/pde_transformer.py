"""PDE-Transformer (Holzschuh et al. 2025): a U of shifted-window attention.

Its conditioning layers are left out. With one equation and no diffusion time they give constants, which the
norms and linear layers here can learn for themselves.
"""

import math

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.grid import Boundary
from torch import Tensor, nn
from torch.nn import functional

from .naming import numbered
from .spec import NetworkSpec
from .tokens import Patches, TransformerBlock, split_heads

PATCH = 4
WINDOW = 8
LARGEST_TEMPERATURE = 100
DEPTHS = {"paper": (2, 5, 8, 2, 5), "small": (2, 1, 1, 1, 2)}  # down, down, bottom, up, up


def _windows(side: int, boundary: Boundary, shifted: bool) -> tuple[Array, Array]:
    """Along one axis: the token at each (window, place), and where each token's own output then lies."""
    size = min(side, WINDOW)
    shift = size // 2 if shifted and (boundary == "periodic" or side > WINDOW) else 0
    if boundary == "periodic":
        rows = (np.arange(size * math.ceil(side / size)) + shift) % side
        return rows.reshape(-1, size), (np.arange(side) - shift) % side
    rows = (np.arange(size * math.ceil((side + shift) / size)) - shift).clip(0, side - 1)
    return rows.reshape(-1, size), np.arange(side) + shift


class WindowAttention(nn.Module):
    """Cosine attention with Swin v2's position bias. One gather rolls, pads and cuts the windows."""

    members: Tensor
    homes: Tensor
    offsets: Tensor
    pairs: Tensor

    def __init__(self, spec: NetworkSpec, tokens: tuple[int, int], width: int, shifted: bool) -> None:
        super().__init__()
        self.heads, hidden = (8, 512) if spec.size == "paper" else (2, 32)
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.log_temperature = nn.Parameter(torch.full((self.heads,), math.log(10)))
        self.bias = nn.Sequential(nn.Linear(2, hidden), nn.ReLU(), nn.Linear(hidden, self.heads, bias=False))

        (rows, row_homes), (columns, column_homes) = map(_windows, tokens, spec.boundaries, (shifted,) * 2)
        members = rows[:, None, :, None] * tokens[1] + columns[:, None]
        rows = np.arange(members.size).reshape(members.shape).swapaxes(1, 2).reshape(rows.size, -1)
        cells = np.indices(members.shape[2:]).reshape(2, -1).T
        offsets, pairs = np.unique((cells[:, None] - cells).reshape(-1, 2), axis=0, return_inverse=True)
        spaced = np.sign(offsets) * np.log2(1 + 8 * np.abs(offsets) / (WINDOW - 1)) / 3
        self.size = len(cells)
        tables = {
            "members": members.ravel(),
            "homes": rows[np.ix_(row_homes, column_homes)].ravel(),
            "offsets": spaced.astype(np.float32),
            "pairs": pairs.ravel(),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        width = tokens.shape[2]
        windows = tokens.index_select(1, self.members).reshape(-1, self.size, width)
        query, key, value = split_heads(self.project(windows), self.heads)
        temperature = self.log_temperature.clamp(max=math.log(LARGEST_TEMPERATURE)).exp()[:, None, None]
        query, key = functional.normalize(query, dim=-1) * temperature, functional.normalize(key, dim=-1)
        bias = 16 * self.bias(self.offsets).float().sigmoid().index_select(0, self.pairs)
        weights = (query @ key.transpose(2, 3) + bias.T.reshape(-1, self.size, self.size)).softmax(-1)
        attended: Tensor = (weights @ value).transpose(1, 2).reshape(-1, len(self.members), width)
        return attended.index_select(1, self.homes)


def _convolution(inputs: int, outputs: int, bias: bool = False) -> nn.Conv2d:
    """Padded with zeros, as in the original: only the attention knows the boundaries."""
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


class PDETransformer(nn.Module):
    """Three levels of window attention, joined by pixel shuffles and skip connections."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        width, depths = 192 if spec.size == "paper" else spec.width // 2, DEPTHS[spec.size]
        self.patches = Patches(spec, width, PATCH, group=4)

        def stage(level: int, channels: int, depth: int) -> nn.Sequential:
            tokens = self.patches.tokens[0] >> level, self.patches.tokens[1] >> level
            mixers = (WindowAttention(spec, tokens, channels, index % 2 == 1) for index in range(depth))
            return nn.Sequential(*(TransformerBlock(channels, mixer) for mixer in mixers))

        stages = list(map(stage, (0, 1, 2, 1, 0), (width * n for n in (1, 2, 4, 2, 2)), depths))
        self.down, self.up = nn.ModuleList(stages[:3]), nn.ModuleList(stages[3:])
        self.shrink = nn.ModuleList(
            nn.Sequential(_convolution(w, w // 2), nn.PixelUnshuffle(2)) for w in (width, 2 * width)
        )
        self.enlarge = nn.ModuleList(
            nn.Sequential(_convolution(w, 2 * w), nn.PixelShuffle(2)) for w in (4 * width, 2 * width)
        )
        self.merge = nn.ModuleList(nn.Conv2d(w, 2 * width, 1) for w in (4 * width, 2 * width))
        self.smooth = _convolution(2 * width, 2 * width, bias=True)
        self.norm = nn.LayerNorm(2 * width)
        self.head = nn.Linear(2 * width, spec.outputs * PATCH**2)
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        nn.init.zeros_(self.head.weight)

    def blocks(self) -> dict[str, nn.Module]:
        return numbered("d", self.down) | numbered("u", self.up)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](self.patches(x))]
        for shrink, stage in zip(self.shrink, self.down[1:], strict=True):
            skips.append(stage(shrink(skips[-1])))
        x = skips.pop()
        for enlarge, merge, stage in zip(self.enlarge, self.merge, self.up, strict=True):
            x = stage(merge(torch.cat([enlarge(x), skips.pop()], 1)))
        return self.patches.join(self.head(self.norm(self.smooth(x).permute(0, 2, 3, 1))))
