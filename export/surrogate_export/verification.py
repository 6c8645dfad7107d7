"""Comparing the finished file with torch, on inputs that it was not traced on."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.problem import PREDICTED_FRAMES
from surrogate_runtime.agreement import TWIN_MARGIN, compare_rollouts, largest_difference, twin_of
from surrogate_runtime.engine.sessions import cpu_session, usable_threads

from .checked_stepper import CheckedStepper
from .sampling import affordable_steps
from .tracing import not_exportable

STEP_TOLERANCE = 1e-4  # of the field's standard deviation
CHECK_TOLERANCE = 1e-2
_SHIFTS, _CORNER = (5, 3, 7), (slice(2), slice(-2, None), slice(2))  # along x, y and z
_BATCH_CELLS = 2**20  # past this, simulations are stepped one at a time, to bound the activations' memory

Feed: TypeAlias = dict[str, Array]  # the file's inputs, by name and in order


class Comparison:
    """An ONNX file beside the module that it was traced from. Each method raises if they disagree."""

    def __init__(self, model: bytes, module: CheckedStepper, simulation: Simulation) -> None:
        self._module, self._card = module, module.card
        self._session = cpu_session(model, usable_threads(), batch=None)
        start = {"history": simulation.read(0, module.card.history)} | simulation.inputs().present()
        shapes = module.card.input_shapes.items()
        self._start = {name: start.get(name, np.zeros(shape, np.float32))[None] for name, shape in shapes}

    def _file(self, feed: Feed) -> list[Array]:
        return self._in_pieces(lambda piece: self._session.run(None, piece), feed)

    @torch.no_grad()
    def _torch(self, feed: Feed) -> list[Array]:
        return self._in_pieces(lambda piece: self._module(*map(torch.from_numpy, piece.values())), feed)

    def _in_pieces(self, model: Callable[[Feed], Sequence[Any]], feed: Feed) -> list[Array]:
        count = len(feed["history"])
        size = count if count * self._card.problem.domain.cells <= _BATCH_CELLS else 1
        pieces = [model({name: x[i : i + size] for name, x in feed.items()}) for i in range(0, count, size)]
        return [np.concatenate(outputs) for outputs in zip(*pieces, strict=True)]

    def _twin(self, feed: Feed) -> Feed:
        return feed | {"history": twin_of(feed["history"], self._card)}

    def one_step(self) -> float:
        """The largest difference on a true window, a shifted copy, one with a corner bump, and a flat one."""
        feed = {name: values.repeat(4, axis=0) for name, values in self._start.items()}
        history, card, tables = feed["history"], self._card, self._module.checks.tables()
        axes = card.problem.domain.axes
        history[1] = np.roll(history[1], _SHIFTS[: len(axes)], axes)
        history[2, :, :, *_CORNER[: len(axes)]] += card.std.astype(np.float32)
        history[3] = tables["centre"]
        if "memory" in feed:
            feed["memory"][1:] = self._torch(feed)[1][1:]
        found, wanted, twin = self._file(feed), self._torch(feed), self._torch(self._twin(feed))
        gap, rounding = (largest_difference(x[0], wanted[0], history[:, -1:], card) for x in (found, twin))
        _require(gap, STEP_TOLERANCE + TWIN_MARGIN * rounding, "after one step")
        for i, name in enumerate(self._module.output_names[1:], 1):
            size = np.abs(wanted[i]).max(0) + (np.abs(tables["units"]) if name == "checks" else 1)
            gap_here, rounding = (float((np.abs(x[i] - wanted[i]) / size).max()) for x in (found, twin))
            _require(gap_here, CHECK_TOLERANCE + TWIN_MARGIN * rounding, f"in its output '{name}'")
        return gap

    def rollout(self) -> tuple[float, int]:
        """The largest difference, and over how many steps: it stops where the model itself blows up."""
        start, twin = self._start, self._twin(self._start)
        steps = affordable_steps(self._card.problem, PREDICTED_FRAMES)
        ours = (frames[0] for frames in _frames(self._file, start, steps))
        theirs = _frames(
            self._torch, {name: np.concatenate([start[name], twin[name]]) for name in start}, steps
        )
        found = compare_rollouts(zip(ours, theirs, strict=True), start["history"][0, -1], self._card)
        _require(found.difference, found.allowed, f"after {found.steps} steps")
        return found.difference, found.steps


def _frames(model: Callable[[Feed], list[Array]], feed: Feed, steps: int) -> Iterator[Array]:
    for _ in range(steps):
        feed = feed | dict(zip(("history", "memory"), model(feed)[:-1], strict=False))
        yield feed["history"][:, -1]


def _require(gap: float, tolerance: float, where: str) -> None:
    if not gap <= tolerance:
        raise not_exportable(f"it differs from torch by {gap:.2g} {where}, and {tolerance:.2g} is allowed")
