import torch
from torch import nn


class Tiny(nn.Conv2d):
    """A network that trains and exports in no time."""

    def __init__(self, spec):
        super().__init__(spec.inputs, spec.outputs, 1)
        nn.init.normal_(self.weight, std=1e-3)
        nn.init.zeros_(self.bias)

    def forward(self, x):
        # In float32 everywhere, so that tests can compare weights closely.
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())
