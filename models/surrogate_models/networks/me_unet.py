"""me-UNet: the paper's at its full size (section 2.3), and a compact one."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .compact_unet import CompactUNet
from .naming import numbered
from .padding import pad
from .spec import NetworkSpec

PAPER_WIDTHS = (64, 128, 256, 512, 1024, 1024)  # five levels, then the bottleneck


class PaddedConvolution(nn.Conv2d):
    """3 x 3, over ghost cells in place of zeros."""

    def __init__(self, inputs: int, outputs: int, spec: NetworkSpec) -> None:
        super().__init__(inputs, outputs, 3)
        self.boundaries = spec.boundaries

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(pad(x, 1, self.boundaries))


class BatchNorm(nn.BatchNorm2d):
    """Batch norm that also takes a single value a channel."""

    def forward(self, x: Tensor) -> Tensor:
        # A small grid pools down to one cell, and one sample of that has no variance.
        if self.training and x.numel() == self.num_features:
            return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)
        return super().forward(x)


class UNet(nn.Module):
    """Double convolutions, average pooling on the way down and transposed convolutions on the way up."""

    def __init__(
        self,
        spec: NetworkSpec,
        widths: Sequence[int] = PAPER_WIDTHS,
        convolution: Callable[[int, int, NetworkSpec], nn.Module] = PaddedConvolution,
    ) -> None:
        super().__init__()

        def double(inputs: int, outputs: int) -> nn.Sequential:
            return nn.Sequential(
                *(convolution(inputs, outputs, spec), BatchNorm(outputs), nn.ReLU()),
                *(convolution(outputs, outputs, spec), BatchNorm(outputs), nn.ReLU()),
            )

        self.down = nn.ModuleList(double(a, b) for a, b in pairwise([spec.inputs, *widths[:-1]]))
        self.pool = nn.AvgPool2d(2, ceil_mode=True, count_include_pad=False)
        self.bottleneck = double(*widths[-2:])
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths[::-1]))
        self.up = nn.ModuleList(double(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], spec.outputs, 1)

    def blocks(self) -> dict[str, nn.Module]:
        return numbered("d", self.down) | numbered("u", self.up)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = self.pool(skips[-1])
        x = self.bottleneck(x)
        for enlarge, block, skip in zip(self.enlarge, self.up, reversed(skips), strict=True):
            x = block(torch.cat([skip, enlarge(x)[..., : skip.shape[2], : skip.shape[3]]], 1))
        return self.head(x)  # type: ignore[no-any-return]


def build(spec: NetworkSpec) -> nn.Module:
    """The paper's network or the compact one, by `spec.size`."""
    return UNet(spec) if spec.size == "paper" else CompactUNet(spec)
