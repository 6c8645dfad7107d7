"""The compact me-UNet: three levels, no normalisation, and ghost cells added once a block."""

from torch import Tensor, nn
from torch.nn import functional

from .padding import pad
from .spec import NetworkSpec


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, spec: NetworkSpec) -> None:
        super().__init__()
        self.boundaries = spec.boundaries
        self.first = nn.Conv2d(inputs, outputs, 3)
        self.second = nn.Conv2d(outputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(self.second(functional.silu(self.first(pad(x, 2, self.boundaries)))))


class CompactUNet(nn.Module):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        widths = [spec.width // 2, spec.width, 2 * spec.width]
        self.down = nn.ModuleList(
            Block(a, b, spec) for a, b in zip([spec.inputs, *widths], widths, strict=False)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(2 * w, w, 1) for w in widths[-2::-1])
        self.up = nn.ModuleList(Block(w, w, spec) for w in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], spec.outputs, 1)

    def blocks(self) -> dict[str, nn.Module]:
        """Encoder and decoder blocks by the paper's names, for Grad-CAM."""
        return {
            f"{side}{i}": block
            for side, half in (("d", self.down), ("u", self.up))
            for i, block in enumerate(half)
        }

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for block in self.down[1:]:
            skips.append(block(functional.avg_pool2d(skips[-1], 2, ceil_mode=True)))
        x = skips.pop()
        for narrow, block in zip(self.narrow, self.up, strict=True):
            skip = skips.pop()
            x = functional.interpolate(narrow(x), scale_factor=2)[..., : skip.shape[2], : skip.shape[3]]
            x = block(x + skip)
        return self.head(x)  # type: ignore[no-any-return]
