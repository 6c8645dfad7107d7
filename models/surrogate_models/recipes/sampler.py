"""Batches for unrolled training.

Each row of the batch follows a few streams in turn. A stream walks through one simulation a few frames at a
time, carrying the model's memory and at times its own predictions. So a short unroll meets the states of a
long rollout at no extra cost.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from surrogate_fields.inputs import Inputs, stack_inputs
from surrogate_fields.problem import GIVEN_FRAMES
from torch import Tensor

from ..config import EquationCoreConfig, Symmetry
from ..stepper.learned import Residual
from ..stepper.memory_kernel import MemoryKernel
from ..stepper.stepper import Stepper
from ..symmetry import apply_symmetry
from ..training_data import Crop, TrainingData

STREAMS_A_ROW, STREAMS_ON_AN_EQUATION = 6, 2  # whose memory is dear to prime
FROM_THE_START = 0.5  # rollouts begin in the first frames, which uniform draws seldom reach
OPENING = 0.5  # of those, the share that begin before the paper's given frames are over
MIDWAY, COLD = 0.15, 0.05  # shares of streams whose memory has only those given frames, and none
PRIMING = 24  # frames that it has otherwise
LIFETIME = 40  # frames, on average
CROP_MARGIN = 8  # cells at a cut edge, where the truth stands in for the neighbours


class Batch(NamedTuple):
    """The arguments of a stepper, and the true frames that follow."""

    history: Tensor
    future: Tensor  # (batch, unroll, field, *grid)
    memory: Tensor | None
    inputs: Inputs[Tensor]
    mean_pattern: Tensor | None
    inside: Tensor | None  # 1 where a crop's prediction counts


@dataclass
class _Stream:
    simulation: int
    time: int  # of the window's first frame
    primed: int  # earlier frames that its memory begins with
    moves: list[Symmetry]
    offset: tuple[int, ...]
    memory: Tensor | None = None
    history: Tensor | None = None
    inputs: Inputs[Tensor] | None = None


class Sampler:
    """Draws batches from streams of augmented, perhaps cropped, training frames."""

    def __init__(
        self,
        data: TrainingData,
        stepper: Stepper,
        rows: Iterable[int],
        seed: Sequence[int],
        unroll: int,
        carry: float,
        crop: tuple[int, ...],
    ) -> None:
        """Begin the streams.

        Args:
            data, stepper: what is trained on, and what is trained.
            rows: of the batch, which this process draws.
            seed: of every random choice.
            unroll: the steps in a sample.
            carry: the chance that a stream goes on from the model's prediction, and not from the truth.
            crop: the sides of a sample.
        """
        assert isinstance(stepper.learned, Residual)
        self.data, self.stepper, self.learned = data, stepper, stepper.learned
        self.carry, self.crop, self.grid = carry, crop, data.problem.domain
        self.unroll = min(unroll, min(data.lengths) - stepper.history)
        self.periodic = [boundary == "periodic" for boundary in data.problem.boundaries]
        self.shares = np.array(data.lengths) / sum(data.lengths)
        # A generator for each row, so that it draws the same whichever process it falls to.
        self.generators = [np.random.default_rng([*seed, row]) for row in rows]
        streams = STREAMS_ON_AN_EQUATION if stepper.config.has_equation else STREAMS_A_ROW
        self.queues = [deque(self._begin(rng) for _ in range(streams)) for rng in self.generators]

    def _begin(self, rng: np.random.Generator) -> _Stream:
        simulation = int(rng.choice(len(self.shares), p=self.shares))
        last = self._last_start(simulation)
        scored = max(0, self.data.longest_history - 1 - self.stepper.history)  # where a scored rollout begins
        early = 0 if self.stepper.memory_shape is None else min(scored, last)
        time = int(rng.integers(1 + (early if rng.random() < FROM_THE_START else last)))
        # An equation that has yet to infer a hidden field makes errors that no network can foresee.
        core = self.stepper.config.core
        infers = isinstance(core, EquationCoreConfig) and core.hidden > 0
        if time < early and (rng.random() > OPENING or infers):
            time = early
        primed = min(time, scored + 1 if rng.random() < MIDWAY else PRIMING)
        if self.learned.memory_kernel and rng.random() < COLD:
            primed = 0
        moves = [symmetry for symmetry in self.stepper.config.symmetries if rng.random() < 0.5]
        offset = tuple(self._offset(axis, rng) for axis in range(self.grid.ndim))
        return _Stream(simulation, time, primed, moves, offset)

    def _offset(self, axis: int, rng: np.random.Generator) -> int:
        """Only a model that cannot know position is cropped, so a crop may lie anywhere."""
        side, size = self.data.problem.grid[axis], self.crop[axis]
        if self.periodic[axis] and (size < side or axis in self.stepper.config.shifts):
            return int(rng.integers(side))
        return int(np.clip(rng.integers(-size // 2, side - size // 2), 0, side - size))

    def _last_start(self, simulation: int) -> int:
        return self.data.lengths[simulation] - self.stepper.history - self.unroll

    def _source(self, stream: _Stream) -> Crop:
        """The cells that the stream's symmetries move onto its crop, so that only those need be read."""
        corner = list(stream.offset)
        for symmetry in reversed(stream.moves):
            if symmetry.swap:
                first, second = symmetry.swap
                corner[first], corner[second] = corner[second], corner[first]
            for axis in symmetry.flips:
                corner[axis] = -(corner[axis] + self.crop[axis]) % self.grid.shape[axis]
        return Crop(tuple(corner), self.crop)

    def _moved(self, stream: _Stream, cropped: Tensor, signed: bool = True) -> Tensor:
        for symmetry in stream.moves:
            cropped = apply_symmetry(cropped, symmetry, self.grid, signed)
        return cropped

    def _frames(self, stream: _Stream, start: int, stop: int) -> Tensor:
        return self._moved(stream, self.data.frames(stream.simulation, start, stop, self._source(stream)))

    def _view(self, stream: _Stream, whole: Tensor, signed: bool = True) -> Tensor:
        return self._moved(stream, self._source(stream).of(whole), signed)

    def _inside(self, stream: _Stream) -> Tensor:
        inside = torch.ones(1, *self.crop, device=self.data.device)
        for axis, (side, size, start) in enumerate(
            zip(self.data.problem.grid, self.crop, stream.offset, strict=True)
        ):
            if size < side and (self.periodic[axis] or start > 0):
                inside.narrow(axis + 1, 0, CROP_MARGIN).zero_()
            if size < side and (self.periodic[axis] or start + size < side):
                inside.narrow(axis + 1, size - CROP_MARGIN, CROP_MARGIN).zero_()
        return inside

    def _prime(self, stream: _Stream, memory_kernel: MemoryKernel) -> Tensor:
        """The memory of the frames before the stream's newest."""
        start, stop = stream.time - stream.primed, stream.time + self.stepper.history - 1
        if start == stop:
            return torch.zeros(memory_kernel.shape[0], *self.crop, device=self.data.device)
        past = self._frames(stream, start, stop)
        return memory_kernel.after(self.stepper.scaling.scaled(past)[None])[0]

    def _inputs(self, stream: _Stream) -> Inputs[Tensor]:
        if stream.inputs is None:
            inputs = self.data.inputs(stream.simulation).map(lambda part: part.to(self.data.device))
            constants = None if inputs.constants is None else self._view(stream, inputs.constants, False)
            stream.inputs = replace(inputs, constants=constants)
        return stream.inputs

    def draw(self) -> Batch:
        """The next batch. Call `advance` before drawing another."""
        data, length, learned = self.data, self.stepper.history, self.learned
        streams = [queue[0] for queue in self.queues]
        frames = torch.stack([self._frames(s, s.time, s.time + length + self.unroll) for s in streams])
        for row, stream in enumerate(streams):
            if stream.history is not None:
                frames[row, :length] = stream.history
            if stream.memory is None and learned.memory_kernel:
                stream.memory = self._prime(stream, learned.memory_kernel)
            elif stream.memory is None and self.stepper.memory_shape:
                past = self._frames(
                    stream, stream.time - min(stream.primed, GIVEN_FRAMES - 1), stream.time + length
                )
                stream.memory = self.stepper.primed(
                    past[None], self._inputs(stream).map(lambda part: part[None])
                )[0]
        return Batch(
            history=frames[:, :length],
            future=frames[:, length:],
            memory=_stack(s.memory for s in streams),
            inputs=stack_inputs([self._inputs(s) for s in streams], torch.stack),
            mean_pattern=_stack(
                self._view(s, learned.mean_pattern[0]) for s in streams if learned.config.mean_pattern
            ),
            inside=_stack(self._inside(s) for s in streams if self.crop != data.problem.grid),
        )

    def noise(self, shape: torch.Size) -> Tensor:
        """White noise for each row, (batch, 1, *shape), of a random size up to 1."""
        rows = [rng.standard_normal((1, *shape), np.float32) * rng.random() for rng in self.generators]
        return torch.from_numpy(np.stack(rows)).to(self.data.device)

    def advance(self, history: Tensor, memory: Tensor | None) -> None:
        """Move on the streams of the last batch, given where the model's unroll ended."""
        for row, (queue, rng) in enumerate(zip(self.queues, self.generators, strict=True)):
            stream = queue.popleft()
            stream.time += self.unroll
            blown_up = self.stepper.config.has_equation and not history[row].isfinite().all()
            if (
                blown_up
                or stream.time > self._last_start(stream.simulation)
                or rng.random() < self.unroll / LIFETIME
            ):
                stream = self._begin(rng)
            else:
                stream.memory = None if memory is None else memory[row].detach()
                stream.history = history[row].detach() if rng.random() < self.carry else None
            queue.append(stream)


def _stack(rows: Iterable[Tensor | None]) -> Tensor | None:
    present = [row for row in rows if row is not None]
    return torch.stack(present) if present else None
