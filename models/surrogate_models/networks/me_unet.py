"""me-UNet: the paper's at its full size, and a compact one."""

from torch import nn

from .compact_unet import CompactUNet
from .spec import NetworkSpec


def build(spec: NetworkSpec) -> nn.Module:
    return CompactUNet(spec)
