"""KAN-UNet: me-UNet with FastKAN convolutions on a Chebyshev basis."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .me_unet import PAPER_WIDTHS, UNet
from .padding import pad
from .spec import NetworkSpec

DEGREES = 4
INITIAL_SCALE = 0.1
# The polynomials level off beyond ±REACH. The original has no such limit, and overflows once a value leaves
# the range that batch norm saw in training: every layer cubes it again.
REACH = 2.0


class KANConvolution(nn.Conv2d):
    """A convolution of T₀(x) … T₃(x) plus one of SiLU(x), taken as one."""

    def __init__(self, inputs: int, outputs: int, spec: NetworkSpec) -> None:
        super().__init__((DEGREES + 1) * inputs, outputs, 3)
        self.boundaries = spec.boundaries
        polynomial, base = self.weight.detach().split([DEGREES * inputs, inputs], 1)
        nn.init.normal_(polynomial, std=INITIAL_SCALE)
        base.mul_((DEGREES + 1) ** 0.5)  # as a convolution of its own would start

    def forward(self, x: Tensor) -> Tensor:
        x = pad(x, 1, self.boundaries)
        first = x.clamp(-REACH, REACH)
        second = 2 * first * first - 1
        basis = torch.cat([first, second, first * (2 * second - 1), functional.silu(x)], 1)
        constant, varying = self.weight.split([x.shape[1], basis.shape[1]], 1)
        assert self.bias is not None
        return functional.conv2d(basis, varying, self.bias + constant.sum((1, 2, 3)))  # T₀ is 1 everywhere


class KANUNet(UNet):
    """The paper's U-Net with every convolution replaced."""

    def __init__(self, spec: NetworkSpec) -> None:
        small = (spec.width // 4, spec.width // 2, spec.width)
        super().__init__(spec, PAPER_WIDTHS if spec.size == "paper" else small, KANConvolution)
