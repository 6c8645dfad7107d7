"""Holding the finished file to torch, on inputs that it was not traced on."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from surrogate_common.arrays import Array
from surrogate_common.errors import BadInput
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.problem import PREDICTED_FRAMES
from surrogate_runtime.engine.sessions import cpu_session, usable_threads

from .checked_stepper import CheckedStepper
from .tracing import EXPORT_CURE, input_shapes

STEP_TOLERANCE = 1e-4  # of the field's spread
ROLLOUT_TOLERANCE = 1e-3
CHECK_TOLERANCE = 1e-2
# Chaos and stiff cores amplify rounding, so torch is also run against itself from frames rounded otherwise.
# The file may differ by this many times as much as that twin does.
TWIN_MARGIN = 30
_BLOWN_UP = 1e6

Inputs: TypeAlias = dict[str, Array]
Model: TypeAlias = Callable[[Inputs], list[Array]]


class Comparison:
    def __init__(self, model: bytes, module: CheckedStepper, simulation: Simulation) -> None:
        self._module, stepper = module, module.stepper
        self._session = cpu_session(model, usable_threads(), batch=None)
        self._spread = stepper.scaling.std.numpy().astype(np.float64)
        self._rng = np.random.default_rng(0)
        shapes = input_shapes(stepper)
        start = {
            "history": simulation.read(0, stepper.history),
            "memory": np.zeros(shapes.get("memory", 0), np.float32),
            "constants": simulation.constants(),
            "parameters": simulation.parameters(),
        }
        self._start = {name: start[name][None] for name in shapes}

    def _file(self, inputs: Inputs) -> list[Array]:
        return list(self._session.run(None, inputs))

    @torch.no_grad()
    def _torch(self, inputs: Inputs) -> list[Array]:
        return [x.numpy() for x in self._module(**{k: torch.from_numpy(v) for k, v in inputs.items()})]

    def _rounded_otherwise(self, inputs: Inputs) -> Inputs:
        history = inputs["history"]
        nudges = self._rng.choice(np.array([-1, 1], np.float32), history.shape)
        return inputs | {
            "history": history + nudges * np.spacing(np.maximum(abs(history), self._spread, dtype="f"))
        }

    def _gap(self, frames: Array, reference: Array, before: Array) -> float:
        """The largest difference, beside the field's spread or, where that is larger, its change."""
        reference = reference.astype(np.float64)
        change = np.abs(reference - before).max((-2, -1), keepdims=True)
        return float((np.abs(frames - reference) / np.maximum(self._spread, change)).max())

    def one_step(self) -> float:
        """On a true window, a copy shifted across the seam, one with a bump in a corner, and a flat one."""
        inputs = {name: values.repeat(4, axis=0) for name, values in self._start.items()}
        history = inputs["history"]
        history[1] = np.roll(history[1], (5, 3), (-2, -1))
        history[2, :, :, :2, -2:] += self._spread.astype(np.float32)
        history[3] = self._module.checks.centre.numpy()
        if "memory" in inputs:
            inputs["memory"][1:] = self._torch(inputs)[1][1:]
        found, wanted = self._file(inputs), self._torch(inputs)
        twin = self._torch(self._rounded_otherwise(inputs))
        gap, rounding = (self._gap(outputs[0], wanted[0], history[:, -1:]) for outputs in (found, twin))
        _require(gap, STEP_TOLERANCE + TWIN_MARGIN * rounding, "after one step")
        for name, ours, theirs, other in list(
            zip(self._module.output_names, found, wanted, twin, strict=True)
        )[1:]:
            size = np.abs(theirs).max(0) + (
                self._module.checks.units.abs().numpy() if name == "checks" else 1
            )
            gap_here, rounding = (float((np.abs(x - theirs) / size).max()) for x in (ours, other))
            _require(gap_here, CHECK_TOLERANCE + TWIN_MARGIN * rounding, f"in its output '{name}'")
        return gap

    @np.errstate(all="ignore")
    def rollout(self) -> tuple[float, int]:
        """The largest difference, and over how many steps: it stops where the model itself blows up."""
        ours, first = self._start, self._start["history"][:, -1]
        other = self._rounded_otherwise(ours)
        theirs = {name: np.concatenate([ours[name], other[name]]) for name in ours}
        worst = rounding = 0.0
        for step in range(PREDICTED_FRAMES):
            ours, theirs = _advanced(self._file, ours), _advanced(self._torch, theirs)
            wanted, twin = theirs["history"][:, -1]
            if not (np.abs(np.stack([wanted, twin]) - first) / self._spread).max() < _BLOWN_UP:
                return worst, step
            gap, rounding = (
                self._gap(ours["history"][0, -1], wanted, first),
                max(rounding, self._gap(twin, wanted, first)),
            )
            _require(gap, ROLLOUT_TOLERANCE + TWIN_MARGIN * rounding, f"after {step + 1} steps")
            worst = max(worst, gap)
        return worst, PREDICTED_FRAMES


def _advanced(model: Model, inputs: Inputs) -> Inputs:
    return inputs | dict(zip(("history", "memory"), model(inputs)[:-1], strict=False))


def _require(gap: float, tolerance: float, where: str) -> None:
    if not gap <= tolerance:
        raise BadInput(
            f"The exported file differs from torch by {gap:.2g} {where}, and {tolerance:.2g} is allowed, "
            "so it was not written.",
            EXPORT_CURE,
        )
