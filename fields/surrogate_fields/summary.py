"""A simulation's checksum and statistics, gathered in one pass over its frames."""

import hashlib
from collections.abc import Iterable

import numpy as np
import xxhash

from .arrays import Array
from .moments import Moments
from .problem import Problem
from .simulation import Simulation

BLOCK_VALUES = 2**21


def block_frames(problem: Problem) -> int:
    """How many frames to hold in memory at a time."""
    return max(1, BLOCK_VALUES // (len(problem.fields) * problem.grid[0] * problem.grid[1]))


def combined(checksums: Iterable[str]) -> str:
    return hashlib.sha256("".join(checksums).encode()).hexdigest()


class Summary:
    def __init__(self, constants: Array, parameters: Array) -> None:
        # SHA-256 would double the processor time of an import.
        self._digest = xxhash.xxh3_128(constants.tobytes() + parameters.tobytes())
        self._last: Array | None = None
        self.values, self.changes = Moments.empty(1), Moments.empty(1)
        self.constants = Moments.empty(len(constants))
        self.constants.add(constants[None])

    @classmethod
    def of(cls, simulation: Simulation) -> "Summary":
        summary, step = cls(simulation.constants(), simulation.parameters()), block_frames(simulation.problem)
        for start in range(0, simulation.frames, step):
            summary.add(simulation.read(start, start + step))
        return summary.closed()

    def add(self, block: Array) -> None:
        """Take in the next frames, as float32 (time, field, x, y)."""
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
