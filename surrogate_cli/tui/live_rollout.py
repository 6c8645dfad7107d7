"""A job that rolls one simulation out at full speed, and sends its frames as they come."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.events import Note, Progress
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_fields.scores import half_range, squared_errors
from surrogate_runtime.card import ModelCard
from surrogate_runtime.guard.verdicts import Verdict
from surrogate_runtime.settings import RolloutSettings

MOST_FRAMES = 1000  # of a longer rollout every step is checked, and only every Nth is shown
MOST_VALUES = 2**25
BATCH_SECONDS = 0.1


@dataclass(frozen=True)
class RolloutStarted:
    """The event that comes before any frame."""

    card: ModelCard
    device: str
    low: Array  # of each check
    high: Array


@dataclass(frozen=True)
class RolloutFrame:
    """One step's prediction, with the value of each check."""

    step: int
    values: Array  # (field, x, y)
    checks: Array
    truth: Array | None = None  # where the simulation covers the whole rollout
    rmse: float | None = None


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
    known = start.read(0, given + (steps if given + steps <= start.frames else 0))
    scale = half_range(known[max(given - GIVEN_FRAMES, 0) :])
    rollout = engine.start(known[None, :given], constants=start.constants(), parameters=start.parameters())
    report(RolloutStarted(engine.card, engine.device, rollout.low[0], rollout.high[0]))

    def scored(step: int, values: Array, checks: Array) -> RolloutFrame:
        if len(known) == given:
            return RolloutFrame(step, values, checks)
        truth = known[given - 1 + step]
        rmse = np.sqrt(squared_errors(values[None], truth[None], scale).mean())
        return RolloutFrame(step, values, checks, truth, float(rmse))

    every = math.ceil(steps / min(MOST_FRAMES, max(1, MOST_VALUES // known[0].size)))
    seconds, count = 0.0, 32
    while rollout.step < steps and rollout.good.all():
        began = time.perf_counter()
        frames = list(rollout.frames(min(count, steps - rollout.step), every))
        seconds += time.perf_counter() - began
        speed = rollout.step / seconds
        count = max(1, round(speed * BATCH_SECONDS))
        report(FrameBatch([scored(frame.step, frame.values[0], frame.checks[0]) for frame in frames], speed))
        report(Progress("Rolling out", rollout.step, steps, f"step {rollout.step:,}"))
    return rollout.verdicts[0]
