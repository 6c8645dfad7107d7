"""A network of your own. docs/networks.md gives the contract.

surrogate train DATASET --model examples/my_network.py:ResNet
"""

from surrogate_models.networks.padding import pad
from torch import nn


class Block(nn.Module):
    def __init__(self, width, boundaries):
        super().__init__()
        self.boundaries = boundaries
        self.layers = nn.Sequential(nn.Conv2d(width, width, 3), nn.GELU(), nn.Conv2d(width, width, 3))

    def forward(self, x):
        return x + self.layers(pad(x, 2, self.boundaries))  # each convolution uses up one ghost cell


class ResNet(nn.Module):
    def __init__(self, spec):
        super().__init__()
        width = spec.width
        self.lift = nn.Conv2d(spec.inputs, width, 1)
        self.body = nn.Sequential(*(Block(width, spec.boundaries) for _ in range(3)))
        self.head = nn.Conv2d(width, spec.outputs, 1)

    def blocks(self):
        """Only `surrogate explain` needs this."""
        return {f"b{index}": block for index, block in enumerate(self.body)}

    def forward(self, x):
        return self.head(self.body(self.lift(x)))
