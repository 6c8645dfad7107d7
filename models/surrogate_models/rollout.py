"""Rolling a stepper out from given frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.inputs import NO_INPUTS, Inputs, stack_inputs
from surrogate_fields.problem import PREDICTED_FRAMES
from surrogate_fields.scores import half_range, squared_errors
from surrogate_fields.start_kinds import StartKind, protocol_start
from torch import Tensor

from .stepper.stepper import Stepper

BATCH_VALUES = 2**23  # how much truth is rolled out against at once
CACHED_CELLS = 2**15  # on a CPU, a larger batch's activations leave the cache


@torch.no_grad()
def roll_out(
    stepper: Stepper,
    given: Tensor,
    steps: int,
    inputs: Inputs[Tensor] = NO_INPUTS,
    memory: Tensor | None = None,
) -> Tensor:
    """Predict the frames that follow some given ones.

    Args:
        stepper: the model.
        given: (batch, time, field, *grid). Those before the last `stepper.history` prime the memory.
        steps: how many frames to predict.
        inputs: with the batch axis in front.
        memory: to start from, in place of zeros.

    Returns:
        (batch, steps, field, *grid).
    """
    length = stepper.history
    if stepper.memory_shape is not None:
        memory = given.new_zeros(len(given), *stepper.memory_shape) if memory is None else memory
        for start in range(given.shape[1] - length):
            memory = stepper(given[:, start : start + length], memory, inputs).next_memory
    history, predicted = given[:, -length:], given.new_empty(len(given), steps, *given.shape[2:])
    for step in range(steps):
        history, memory, _ = stepper(history, memory, inputs)
        predicted[:, step] = history[:, -1]
    return predicted


@dataclass(frozen=True)
class Cases:
    """Simulations of one length, ready to be rolled out together."""

    truth: Array  # (batch, time, field, *grid)
    given: int
    inputs: Inputs[Array]

    def predict(self, stepper: Stepper, memory: Tensor | None = None) -> Array:
        """The frames after the given ones, (batch, time, field, *grid)."""
        pieces = 1 if stepper.device.type == "cuda" else -(-self.truth[:, 0, 0].size // CACHED_CELLS)
        every = np.array_split(np.arange(len(self.truth)), min(pieces, len(self.truth)))
        return np.concatenate([self._predict(stepper, rows, memory) for rows in every])

    def _predict(self, stepper: Stepper, rows: Array, memory: Tensor | None) -> Array:
        def taken(array: Array) -> Tensor:
            return torch.from_numpy(array[rows]).to(stepper.device)

        given, inputs = taken(self.truth[:, : self.given]), self.inputs.map(taken)
        steps, memory = self.truth.shape[1] - self.given, None if memory is None else memory[rows]
        return roll_out(stepper.eval(), given, steps, inputs, memory).cpu().numpy()

    def persist(self) -> Array:
        """The prediction that nothing changes."""
        return np.broadcast_to(self.truth[:, self.given - 1 : self.given], self.truth[:, self.given :].shape)

    def squared_errors(self, predictions: Array) -> list[Array]:
        """Each simulation's mean squared error by step, in units of half of its range."""
        return [
            squared_errors(prediction, truth[self.given :], half_range(truth)).mean(axis=1)
            for prediction, truth in zip(predictions, self.truth, strict=True)
        ]


def mean_rmse(squares: Sequence[Array]) -> float:
    """The mean over simulations of each one's RMSE, from their squared errors by step."""
    return float(np.mean([np.sqrt(by_step.mean()) for by_step in squares]))


def cases_of(
    simulations: Sequence[Simulation],
    history: int = 1,
    start: StartKind | None = None,
    steps: int = PREDICTED_FRAMES,
) -> Iterator[Cases]:
    """Rollouts of these simulations, in order, a bounded number at a time; by default the paper's."""
    batch: list[Simulation] = []
    for simulation, following in zip(simulations, [*simulations[1:], None], strict=True):
        batch.append(simulation)
        kind, problem = start or protocol_start(simulation.frames, history), simulation.problem
        span = kind.span(simulation.frames, steps)
        size = len(span) * problem.frame_values
        if (
            following is None
            or following.frames != simulation.frames
            or (len(batch) + 1) * size > BATCH_VALUES
        ):
            yield Cases(
                np.stack([s.read(span.start, span.stop) for s in batch]),
                kind.given,
                stack_inputs([s.inputs() for s in batch], np.stack),
            )
            batch = []
