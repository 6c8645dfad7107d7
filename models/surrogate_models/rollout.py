"""Rolling a stepper out from given frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from surrogate_fields.arrays import Array
from surrogate_fields.problem import GIVEN_FRAMES, PREDICTED_FRAMES
from surrogate_fields.simulation import Simulation
from torch import Tensor

from .stepper import Stepper

BATCH_VALUES = 2**23  # how much truth is rolled out against at once
CACHED_CELLS = 2**15  # on a CPU, a larger batch's activations leave the cache


def given_frames(frames: int, history: int = 1) -> int:
    """How many frames a scored rollout starts from: seven, unless the simulation is very short."""
    return max(history, min(GIVEN_FRAMES, frames // 2))


@torch.no_grad()
def roll_out(
    stepper: Stepper,
    given: Tensor,
    steps: int,
    constants: Tensor | None = None,
    parameters: Tensor | None = None,
    memory: Tensor | None = None,
) -> Tensor:
    """The `steps` frames after `given`, both (batch, time, field, x, y). Earlier frames prime the memory."""
    length = stepper.history
    if stepper.memory_shape is not None:
        memory = given.new_zeros(len(given), *stepper.memory_shape) if memory is None else memory
        for start in range(given.shape[1] - length):
            memory = stepper(given[:, start : start + length], memory, constants, parameters).next_memory
    history, predicted = given[:, -length:], given.new_empty(len(given), steps, *given.shape[2:])
    for step in range(steps):
        history, memory, _ = stepper(history, memory, constants, parameters)
        predicted[:, step] = history[:, -1]
    return predicted


@dataclass(frozen=True)
class Cases:
    """Simulations of one length, ready to be rolled out together."""

    truth: Array  # (batch, time, field, x, y)
    given: int
    constants: Array
    parameters: Array

    def predict(self, stepper: Stepper, memory: Tensor | None = None) -> Array:
        pieces = 1 if stepper.device.type == "cuda" else -(-self.truth[:, 0, 0].size // CACHED_CELLS)
        every = np.array_split(np.arange(len(self.truth)), min(pieces, len(self.truth)))
        return np.concatenate([self._predict(stepper, rows, memory) for rows in every])

    def _predict(self, stepper: Stepper, rows: Array, memory: Tensor | None) -> Array:
        given, constants, parameters = (
            torch.from_numpy(array[rows]).to(stepper.device) if array.size else None
            for array in (self.truth[:, : self.given], self.constants, self.parameters)
        )
        assert given is not None
        steps, memory = self.truth.shape[1] - self.given, None if memory is None else memory[rows]
        return roll_out(stepper.eval(), given, steps, constants, parameters, memory).cpu().numpy()

    def persist(self) -> Array:
        """The prediction that nothing changes."""
        return np.broadcast_to(self.truth[:, self.given - 1 : self.given], self.truth[:, self.given :].shape)


def cases_of(simulations: Sequence[Simulation], history: int = 1) -> Iterator[Cases]:
    """The scored rollouts of these simulations, in order, a bounded number at a time."""
    batch: list[Simulation] = []
    for simulation, following in zip(simulations, [*simulations[1:], None], strict=True):
        batch.append(simulation)
        given = given_frames(simulation.frames, history)
        frames, problem = min(simulation.frames, given + PREDICTED_FRAMES), simulation.problem
        size = frames * len(problem.fields) * problem.grid[0] * problem.grid[1]
        if (
            following is None
            or following.frames != simulation.frames
            or (len(batch) + 1) * size > BATCH_VALUES
        ):
            yield Cases(
                np.stack([s.read(0, frames) for s in batch]),
                given,
                np.stack([s.constants() for s in batch]),
                np.stack([s.parameters() for s in batch]),
            )
            batch = []
