"""Stepping through a ring buffer of preallocated states.

Each slot has its own binding, and on CUDA its own captured graph, which reads that slot and writes the next.
So nothing is allocated, rebound or copied between steps; a block of steps can be judged after it has run,
with its frames still there; and graph capture, which runs the model several times, cannot advance the state.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime
from surrogate_common.arrays import Array
from surrogate_fields.inputs import Inputs

from ..card import ModelCard

LONGEST_BLOCK = 32
_BLOCK_BYTES = {"cpu": 2**22, "cuda": 2**28}


class _Buffer:
    """Float32 values at a fixed address on the device."""

    def __init__(self, shape: tuple[int, ...], device: str) -> None:
        self.shape, self.device = shape, device
        zeros = np.zeros(shape, np.float32)
        self._value = onnxruntime.OrtValue.ortvalue_from_numpy(zeros, device, 0)
        self._shared = zeros if device == "cpu" else None

    def read(self) -> Array:
        """On the CPU, a view that later steps overwrite."""
        return self._value.numpy() if self._shared is None else self._shared

    def write(self, values: Array | float) -> None:
        if self._shared is None:
            self._value.update_inplace(np.ascontiguousarray(np.broadcast_to(values, self.shape), np.float32))
        else:
            self._shared[...] = values

    def rows(self, first: int, count: int) -> tuple[Any, ...]:
        """What a binding needs to know of some rows of the first axis."""
        address = self._value.data_ptr() + 4 * first * math.prod(self.shape[1:])
        return self.device, 0, np.float32, (count, *self.shape[1:]), address


class Ring:
    """`batch` simulations, in lanes of the session's batch size that `workers` threads share out."""

    def __init__(self, session: Any, card: ModelCard, device: str, batch: int, workers: int = 1) -> None:
        self._session, self.card, self.batch = session, card, batch
        shapes = {name: (batch, *shape) for name, shape in card.input_shapes.items()}
        self.block = min(max(_BLOCK_BYTES[device] // (4 * math.prod(shapes["history"])), 1), LONGEST_BLOCK)
        self._slots = self.block + 1  # a block, and the unchecked frame after it
        self.position = 0  # of the window that goes in next

        states = {name: shapes.pop(name) for name in list(shapes) if name in ("history", "memory")}
        self._states = {name: [_Buffer(s, device) for _ in range(self._slots)] for name, s in states.items()}
        self._inputs = {name: _Buffer(shape, device) for name, shape in shapes.items()}
        self._checks = _Buffer((self._slots * batch, len(card.checks)), device)

        width = session.get_inputs()[0].shape[0]
        self._lanes = [
            [self._bind(slot, first, width) for slot in range(self._slots)]
            for first in range(0, batch, width)
        ]
        self._workers = workers
        self._pool = ThreadPoolExecutor(workers) if workers > 1 else None

    def _bind(self, slot: int, first: int, width: int) -> tuple[Any, Any]:
        binding, options = self._session.io_binding(), onnxruntime.RunOptions()
        for name, buffers in self._states.items():
            binding.bind_input(name, *buffers[slot].rows(first, width))
            binding.bind_output(f"next_{name}", *buffers[(slot + 1) % self._slots].rows(first, width))
        for name, buffer in self._inputs.items():
            binding.bind_input(name, *buffer.rows(first, width))
        binding.bind_output("checks", *self._checks.rows(slot * self.batch + first, width))
        if self._checks.device == "cuda":
            options.add_run_config_entry("gpu_graph_id", str(slot + 1))
        return binding, options

    def capture(self) -> None:
        """Capture every slot's CUDA graph, then see that each replays as it first ran.

        In some versions of onnxruntime, capturing one graph corrupts the Concat nodes of those before it.
        """
        scales = self.card.std.astype(np.float32)
        noise = np.random.default_rng(0).random(self._states["history"][0].shape[2:], np.float32) * scales
        laps: list[list[Array]] = []
        for _ in range(2):
            self.reset(Inputs(**dict.fromkeys(self._inputs, np.zeros(()))))
            laps.append([])
            for slot in range(self._slots):
                self.load(np.roll(noise, slot))
                self.advance(1)
                laps[-1].append(self.frame(self.position)[0] / scales)
        if not np.allclose(laps[0], laps[1], rtol=1e-3, atol=1e-3, equal_nan=True):
            raise RuntimeError("its CUDA graphs do not replay as they were captured; upgrade it")

    def reset(self, inputs: Inputs[Array]) -> None:
        """Clear the memory, and set the inputs that stay the same at every step."""
        self.position = 0
        if "memory" in self._states:
            self._states["memory"][0].write(0.0)
        for name, buffer in self._inputs.items():
            buffer.write(getattr(inputs, name))

    def load(self, window: Array) -> None:
        """Replace the window that goes in next, keeping the memory."""
        self._states["history"][self.position % self._slots].write(window)

    def advance(self, steps: int) -> Array:
        """Take at most `block` steps, and return their checks as (step, batch, check)."""
        slots = [(self.position + step) % self._slots for step in range(steps)]
        run, lanes = self._session.run_with_iobinding, iter(self._lanes)

        def work(_: int = 0) -> None:
            for lane in lanes:
                for slot in slots:
                    run(*lane[slot])

        if self._pool:
            list(self._pool.map(work, range(self._workers)))
        else:
            work()
        self.position += steps
        checks: Array = self._checks.read().reshape(self._slots, self.batch, -1)[slots]
        return checks

    def frame(self, position: int) -> Array:
        """A copy of a recent window's newest frame, as (batch, field, *grid)."""
        newest: Array = self._states["history"][position % self._slots].read()[:, -1].copy()
        return newest
