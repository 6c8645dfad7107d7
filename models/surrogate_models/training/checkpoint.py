"""Everything that training needs to go on, in one file, so that it is whole or absent."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ..blueprint import Blueprint
from ..runs import RunRecord
from ..stepper import Stepper
from ..weights import load_tensors, save_tensors


@dataclass(frozen=True)
class Standing:
    record: RunRecord
    blueprint: Blueprint  # of the stepper in training
    best_merit: float | None = None
    setbacks: int = 0  # these two go into each `Round`
    batch: int | None = None


@dataclass(frozen=True)
class Checkpoint:
    standing: Standing
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, standing: Standing, stepper: Stepper, optimizer: torch.optim.Optimizer) -> "Checkpoint":
        tensors = {f"stepper/{name}": tensor for name, tensor in stepper.state_dict().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in state.items()}
        return cls(standing, {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()})

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        tensors, standing = load_tensors(path, Standing)
        return cls(standing, tensors)

    def write(self, path: Path) -> None:
        save_tensors(path, self.tensors, self.standing)

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): t.clone()
            for name, t in self.tensors.items()
            if name.startswith(prefix)
        }

    def restore_weights(self, stepper: Stepper) -> None:
        stepper.load_state_dict(self._under("stepper/"))

    def restore_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        indices = {name.split("/")[0] for name in self._under("optimizer/")}
        state = {int(index): self._under(f"optimizer/{index}/") for index in indices}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
