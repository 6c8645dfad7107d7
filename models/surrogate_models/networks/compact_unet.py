"""The compact me-UNet: two levels of gated residual blocks, with no normalisation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .padding import pad
from .spec import NetworkSpec, channels_last


class Conv3d(nn.Conv3d):
    """For one sample in float32, torch passes over oneDNN for a kernel that takes five times as long."""

    def forward(self, x: Tensor) -> Tensor:
        eager = not (torch.jit.is_tracing() or torch.compiler.is_compiling())  # type: ignore[attr-defined, no-untyped-call]
        if eager and x.is_cpu and x.dtype == torch.float32 and torch.backends.mkldnn.is_available():
            return torch.mkldnn_convolution(x, self.weight, self.bias, (0, 0, 0), self.stride, (1, 1, 1), 1)
        return super().forward(x)


CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d, 3: Conv3d}  # by the number of axes


class GatedBlock(nn.Module):
    """Multiplies a stencil by a function of the local state, which is the form of most terms in a PDE.

    The gate is bounded, so the block grows no faster than its input.
    """

    def __init__(self, width: int, spec: NetworkSpec) -> None:
        super().__init__()
        self.boundaries, convolution = spec.boundaries, CONVOLUTIONS[len(spec.grid)]
        self.stencil = convolution(width, width, 3)
        self.gate = convolution(width, width, 1)
        self.mix = convolution(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        product = self.stencil(pad(x, 1, self.boundaries)) * functional.hardtanh(self.gate(x))
        return x + self.mix(product)  # type: ignore[no-any-return]


class CompactUNet(nn.Module):
    """For one, two or three axes. One step reaches about eight cells."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.boundaries, fine, coarse = spec.boundaries, spec.width, 2 * spec.width
        convolution = CONVOLUTIONS[len(spec.grid)]
        self.stem = convolution(spec.inputs, fine, 3)
        self.d0 = GatedBlock(fine, spec)
        self.shrink = convolution(fine, coarse, 2, stride=2)
        self.d1 = GatedBlock(coarse, spec)
        self.u0 = GatedBlock(coarse, spec)
        self.narrow = convolution(coarse, fine, 1)
        self.u1 = GatedBlock(fine, spec)
        self.head = convolution(fine, spec.outputs, 1)
        self.to(memory_format=channels_last(spec))  # type: ignore[call-overload]

    def blocks(self) -> dict[str, nn.Module]:
        """Encoder and decoder blocks by the paper's names, for Grad-CAM."""
        return {name: block for name, block in self.named_children() if isinstance(block, GatedBlock)}

    def forward(self, x: Tensor) -> Tensor:
        skip = self.d0(self.stem(pad(x, 1, self.boundaries)))
        sides = skip.shape[2:]
        odd = any(side % 2 for side in sides)  # then the coarse level also covers the ghost cells at the end
        x = self.shrink(_box(pad(skip, 1, self.boundaries), 1, [side + 1 for side in sides]) if odd else skip)
        x = functional.interpolate(self.narrow(self.u0(self.d1(x))), scale_factor=2)
        return self.head(self.u1(skip + (_box(x, 0, sides) if odd else x)))  # type: ignore[no-any-return]


def _box(x: Tensor, start: int, sides: Sequence[int]) -> Tensor:
    for axis, side in enumerate(sides, 2):
        x = x.narrow(axis, start, side)
    return x
