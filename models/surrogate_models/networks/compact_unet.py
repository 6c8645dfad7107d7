"""The compact me-UNet: two levels of gated residual blocks, with no normalisation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .padding import pad
from .spec import NetworkSpec


class Block(nn.Module):
    """Multiplies a stencil by a function of the local state, which is the form of most terms in a PDE.

    The gate is bounded, so the block grows no faster than its input.
    """

    def __init__(self, width: int, spec: NetworkSpec) -> None:
        super().__init__()
        self.boundaries = spec.boundaries
        self.stencil = nn.Conv2d(width, width, 3)
        self.gate = nn.Conv2d(width, width, 1)
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        product = self.stencil(pad(x, 1, self.boundaries)) * functional.hardtanh(self.gate(x))
        return x + self.mix(product)  # type: ignore[no-any-return]


class CompactUNet(nn.Module):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.boundaries, fine, coarse = spec.boundaries, spec.width, 2 * spec.width
        self.stem = nn.Conv2d(spec.inputs, fine, 3)
        self.d0 = Block(fine, spec)
        self.shrink = nn.Conv2d(fine, coarse, 2, stride=2)
        self.d1 = Block(coarse, spec)
        self.u0 = Block(coarse, spec)
        self.narrow = nn.Conv2d(coarse, fine, 1)
        self.u1 = Block(fine, spec)
        self.head = nn.Conv2d(fine, spec.outputs, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def blocks(self) -> dict[str, nn.Module]:
        """Encoder and decoder blocks by the paper's names, for Grad-CAM."""
        return {name: block for name, block in self.named_children() if isinstance(block, Block)}

    def forward(self, x: Tensor) -> Tensor:
        skip = self.d0(self.stem(pad(x, 1, self.boundaries)))
        width, height = skip.shape[2:]
        odd = width % 2 or height % 2
        x = self.shrink(pad(skip, 1, self.boundaries)[..., 1:, 1:] if odd else skip)
        x = functional.interpolate(self.narrow(self.u0(self.d1(x))), scale_factor=2)
        return self.head(self.u1(skip + (x[..., :width, :height] if odd else x)))  # type: ignore[no-any-return]
