"""Everything that training needs to go on, in one file, so that it is whole or absent."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ..config import ModelConfig
from ..runs.migration import migrate_trainer_state
from ..runs.record import RunRecord
from ..runs.weights import load_tensors, save_tensors
from ..stepper.stepper import Stepper


@dataclass(frozen=True)
class TrainerState:
    """What training has decided and seen so far, apart from tensors."""

    record: RunRecord
    config: ModelConfig  # of the stepper in training
    best_metric: float | None = None
    restarts: int = 0  # these two go into each `Round`
    batch: int | None = None


@dataclass(frozen=True)
class Checkpoint:
    """The trainer state, with the stepper's and the optimiser's tensors."""

    state: TrainerState
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, state: TrainerState, stepper: Stepper, optimizer: torch.optim.Optimizer) -> "Checkpoint":
        tensors = {f"stepper/{name}": tensor for name, tensor in stepper.state_dict().items()}
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in moments.items()}
        return cls(state, {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()})

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        tensors, state = load_tensors(path, TrainerState, migrate_trainer_state)
        return cls(state, tensors)

    def write(self, path: Path) -> None:
        save_tensors(path, self.tensors, self.state)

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
