"""The adaptive Fourier neural operator of FourCastNet (Pathak et al. 2022), ending in a convolution."""

import numpy as np
import torch
from torch import Tensor, nn

from .me_unet import PaddedConvolution
from .naming import numbered
from .spec import NetworkSpec
from .tokens import INITIAL_SCALE, Patches, TransformerBlock, start_small

PATCH = 4
DEPTHS = {"paper": 12, "small": 3}
SHRINKAGE = 0.01


class ComplexLinear(nn.Module):
    """TransformerBlock-diagonal, on (block, mode, 2 · size): real parts, then imaginary ones."""

    def __init__(self, blocks: int, size: int) -> None:
        super().__init__()
        self.real = nn.Parameter(INITIAL_SCALE * torch.randn(blocks, size, size))
        self.imaginary = nn.Parameter(INITIAL_SCALE * torch.randn(blocks, size, size))
        self.bias = nn.Parameter(INITIAL_SCALE * torch.randn(blocks, 1, 2 * size))

    def forward(self, modes: Tensor) -> Tensor:
        rows = torch.cat([self.real, self.imaginary], 2), torch.cat([-self.imaginary, self.real], 2)
        return modes @ torch.cat(rows, 1) + self.bias


class FourierMixer(nn.Module):
    """One small complex MLP for all modes. The orthonormal real FFT is matrix products, which export."""

    along_y: Tensor
    along_x: Tensor
    back_y: Tensor

    def __init__(self, tokens: tuple[int, int], width: int, blocks: int) -> None:
        super().__init__()
        self.tokens, self.count, self.size = tokens, blocks, width // blocks
        self.mlp = nn.Sequential(
            ComplexLinear(blocks, self.size), nn.ReLU(), ComplexLinear(blocks, self.size)
        )
        x, y = tokens
        fx, fy = np.fft.fft(np.eye(x), norm="ortho"), np.fft.rfft(np.eye(y), axis=0, norm="ortho")
        unit = np.eye(len(fy))
        matrices = {
            "along_y": np.vstack([fy.real, fy.imag]),
            "along_x": np.kron(fx.real, np.eye(2)) + np.kron(fx.imag, [[0, -1], [1, 0]]),
            "back_y": np.fft.irfft(np.hstack([unit, 1j * unit]), y, axis=0, norm="ortho"),
        }
        for name, matrix in matrices.items():
            self.register_buffer(name, torch.tensor(matrix, dtype=torch.float32), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        (x, y), blocks, size = self.tokens, self.count, self.size
        ky, width = y // 2 + 1, blocks * size
        modes = self.along_x @ (self.along_y @ tokens.reshape(-1, y, width)).reshape(-1, 2 * x, ky * width)
        modes = modes.reshape(-1, 2, ky, blocks, size).permute(3, 0, 2, 1, 4).reshape(blocks, -1, 2 * size)
        modes = self.mlp(modes)
        modes = modes - modes.clamp(-SHRINKAGE, SHRINKAGE)
        modes = modes.reshape(blocks, -1, ky, 2, size).permute(1, 3, 2, 0, 4).reshape(-1, 2 * x, ky * width)
        mixed: Tensor = self.back_y @ (self.along_x.T @ modes).reshape(-1, 2 * ky, width)
        return tokens + mixed.reshape(-1, x * y, width)


class AFNO(nn.Module):
    """Patches, Fourier mixing blocks, and a head that unfolds each token into its patch."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        width, blocks = (768, 16) if spec.size == "paper" else (2 * spec.width, 4)
        self.patches = Patches(spec, width, PATCH)
        tokens, depth = self.patches.tokens, DEPTHS[spec.size]
        self.positions = nn.Parameter(INITIAL_SCALE * torch.randn(width, *tokens))
        self.body = nn.Sequential(
            *(TransformerBlock(width, FourierMixer(tokens, width, blocks)) for _ in range(depth))
        )
        self.cells = nn.Linear(width, spec.outputs * PATCH**2)
        self.head = PaddedConvolution(spec.outputs, spec.outputs, spec)
        start_small(self)

    def blocks(self) -> dict[str, nn.Module]:
        return numbered("b", self.body)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.body(self.patches(x) + self.positions)
        return self.head(self.patches.join(self.cells(tokens.permute(0, 2, 3, 1))))  # type: ignore[no-any-return]
