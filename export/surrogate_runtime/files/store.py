"""Kept frames, gathered in a .npy draft that outlives an interrupt."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array

_BLOCK_VALUES = 2**21


def write_header(path: Path, shape: tuple[int, ...]) -> None:
    """Begin a .npy file of float32 values."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})


class FrameStore:
    """(simulation, time, field, *grid) on disk. It seeks and writes, as a mapped file would fill memory."""

    def __init__(self, path: Path, shape: tuple[int, ...], axes: tuple[str, ...]) -> None:
        self.path, self.axes = path, axes
        self.simulations, self.length, *frame = shape
        self._frame = tuple(frame)
        if not path.exists():
            write_header(path, self.shape(self.length))
        self._file = path.open("rb+")
        np.lib.format.read_magic(self._file)
        np.lib.format.read_array_header_1_0(self._file)
        self._origin = self._file.tell()

    def shape(self, length: int) -> tuple[int, ...]:
        """With the axes that the starts had."""
        sizes = {"sim": self.simulations, "time": length, "field": self._frame[0]}
        return (*(sizes[axis] for axis in self.axes), *self._frame[1:])

    def _seek(self, simulation: int, time: int) -> None:
        self._file.seek(self._origin + 4 * math.prod(self._frame) * (simulation * self.length + time))

    def write(self, simulation: int, time: int, frame: Array) -> None:
        self._seek(simulation, time)
        self._file.write(frame.data)

    def blank(self, simulation: int, start: int, stop: int) -> None:
        """Fill these frames with NaN."""
        nothing = np.full(self._frame, np.nan, np.float32)
        for time in range(start, stop):
            self.write(simulation, time, nothing)

    def read(self, simulation: int, start: int, count: int) -> Array:
        """Frames as (time, field, *grid)."""
        frames = np.empty((count, *self._frame), np.float32)
        self._seek(simulation, start)
        self._file.readinto(frames.data)
        return frames

    def blocks(self, simulation: int, length: int) -> Iterator[Array]:
        """A simulation's first `length` frames, a bounded number at a time."""
        block = max(_BLOCK_VALUES // math.prod(self._frame), 1)
        for start in range(0, length, block):
            yield self.read(simulation, start, min(block, length - start))

    def sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
