"""A simulation's checksum and statistics, gathered in one pass over its frames."""

from collections.abc import Iterator

import numpy as np
import xxhash
from surrogate_common.arrays import Array

from ..moments import Moments
from ..problem import Problem
from .simulation import Simulation

BLOCK_VALUES = 2**21


def block_frames(problem: Problem) -> int:
    """How many frames to hold in memory at a time."""
    return max(1, BLOCK_VALUES // problem.frame_values)


def blocks_of(simulation: Simulation) -> Iterator[Array]:
    """A whole simulation, a bounded number of frames (time, field, *grid) at a time."""
    step = block_frames(simulation.problem)
    return (simulation.read(start, start + step) for start in range(0, simulation.frames, step))


def _digest(constants: Array, parameters: Array) -> xxhash.xxh3_128:
    # SHA-256 would double the processor time of an import.
    return xxhash.xxh3_128(constants.tobytes() + parameters.tobytes())


def values_checksum(simulation: Simulation) -> str:
    """A summary's checksum, without the work of its statistics."""
    digest = _digest(simulation.constants(), simulation.parameters())
    for block in blocks_of(simulation):
        digest.update(block.data)
    return digest.hexdigest()


class Summary:
    """One simulation's checksum, and the moments of its fields, their changes and its constants."""

    def __init__(self, constants: Array, parameters: Array) -> None:
        self._digest = _digest(constants, parameters)
        self._last: Array | None = None
        self.values, self.changes = Moments.empty(1), Moments.empty(1)
        self.constants = Moments.empty(len(constants))
        self.constants.add(constants[None])

    @classmethod
    def of(cls, simulation: Simulation) -> "Summary":
        summary = cls(simulation.constants(), simulation.parameters())
        for block in blocks_of(simulation):
            summary.add(block)
        return summary.closed()

    def add(self, block: Array) -> None:
        """Take in the next frames, as float32 (time, field, *grid)."""
        self._digest.update(np.ascontiguousarray(block).data)
        self.values.add(block)
        if self._last is not None:
            self.changes.add(block[:1] - self._last)
        self.changes.add(np.diff(block, axis=0))
        self._last = block[-1].copy()

    def closed(self) -> "Summary":
        """Let go of the last frame: summaries of many simulations are kept at once."""
        self._last = None
        return self

    @property
    def checksum(self) -> str:
        return self._digest.hexdigest()
