"""A job that rolls one simulation out at full speed.

It writes the frames to a temporary file, from which the application reads only what it draws.
"""

import math
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.events import Note, Progress
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.dataset.summary import block_frames
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.scores import half_range, squared_errors
from surrogate_runtime.card import ModelCard
from surrogate_runtime.guard.verdicts import Verdict
from surrogate_runtime.scoring import frame_extremes
from surrogate_runtime.settings import RolloutSettings

MOST_FRAMES = 1000  # of a longer rollout every step is checked, and only every Nth is shown
MOST_VALUES = 2**26  # in the temporary file, the truth included
BATCH_SECONDS = 0.1


@dataclass(frozen=True)
class RolloutStarted:
    """The event that comes before any frame.

    Attributes:
        low, high: the limits of each check.
        file, shape: where the frames will be, as float32 (frame, prediction and any truth, field, *grid).
    """

    card: ModelCard
    device: str
    low: Array
    high: Array
    file: Path
    shape: tuple[int, ...]

    def take_frames(self) -> Array:
        """Map the file and remove its name, so that it is gone when the array is, however that comes."""
        frames = np.memmap(self.file, np.float32, "r", shape=self.shape)
        self.file.unlink()
        return frames


@dataclass(frozen=True)
class RolloutFrame:
    """A frame that is in the file by now. It has errors where the simulation covers the whole rollout."""

    step: int
    checks: Array
    rmse: float | None = None
    largest_errors: Array | None = None  # by field


@dataclass(frozen=True)
class FrameBatch:
    """The event that carries the frames made since the last one."""

    frames: list[RolloutFrame]
    steps_per_second: float


def roll_out(
    model: Path, start: Simulation, settings: RolloutSettings, *, report: Callable[[object], None]
) -> Verdict:
    """Roll `model` out from the first frames of `start`, until it ends or fails a check."""
    from surrogate_runtime import Engine

    engine = Engine(model, settings.device)
    if engine.why_cpu:
        report(Note(f"Running on the CPU: {engine.why_cpu}."))
    given, steps = (settings.after or 0) + 1, settings.steps
    scale = _half_range(start, given, given + steps) if given + steps <= start.frames else None
    inputs: dict[str, Any] = start.inputs().present()
    rollout = engine.start(start.read(0, given)[None], **inputs)
    shape = (1 if scale is None else 2, *start.problem.frame_shape)
    every = math.ceil(steps / min(MOST_FRAMES, max(1, MOST_VALUES // math.prod(shape))))
    shape = (steps // every, *shape)

    def keep(step: int, values: Array, checks: Array) -> RolloutFrame:
        file.write(values.tobytes())
        if scale is None:
            return RolloutFrame(step, checks)
        truth = start.read(given - 1 + step, given + step)
        file.write(truth.tobytes())
        rmse = np.sqrt(squared_errors(values[None], truth, scale).mean())
        return RolloutFrame(step, checks, float(rmse), abs(values - truth[0]).max(start.problem.domain.axes))

    with tempfile.NamedTemporaryFile(prefix="surrogate-rollout-", delete=False) as file:
        file.truncate(4 * math.prod(shape))
        report(
            RolloutStarted(
                engine.card, engine.device, rollout.low[0], rollout.high[0], Path(file.name), shape
            )
        )
        seconds, count = 0.0, min(32, block_frames(start.problem))
        while rollout.step < steps and rollout.good.all():
            began = time.perf_counter()
            frames = list(rollout.frames(min(count, steps - rollout.step), every))
            seconds += time.perf_counter() - began
            speed = rollout.step / seconds
            count = max(1, round(speed * BATCH_SECONDS))
            kept = [keep(frame.step, frame.values[0], frame.checks[0]) for frame in frames]
            file.flush()
            report(FrameBatch(kept, speed))
            report(Progress("Rolling out", rollout.step, steps, f"step {rollout.step:,}"))
    return rollout.verdicts[0]


def _half_range(simulation: Simulation, given: int, stop: int) -> Array:
    """The scale of the RMSE, as evaluation takes it, without holding all the frames."""
    length = block_frames(simulation.problem)
    firsts = range(max(given - GIVEN_FRAMES, 0), stop, length)
    extremes = [frame_extremes(simulation.read(first, min(first + length, stop))) for first in firsts]
    return half_range(np.concatenate(extremes))
