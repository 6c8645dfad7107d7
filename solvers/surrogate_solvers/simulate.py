"""One simulation: drawn from its seed, solved, checked frame by frame, and stored."""

import statistics
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import unknown_name
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.dataset.simulation_writer import Trajectory, write_simulation
from surrogate_fields.dataset.summary import block_frames
from surrogate_fields.problem import GIVEN_FRAMES, Problem

from .fourier import resample
from .frames import solver_frames
from .plan import OUTSIDE_RANGES, DatasetPlan, find_mesh
from .settings import GenerateSettings
from .system import USUAL, System

UNIFORM = 1e-3  # a frame whose range is below this share of the widest one so far
MOST_REDRAWS = 20

SimulationFile: TypeAlias = tuple[str, int, Path]  # its split, its number there, and where it is stored


@dataclass
class SimulationRun:
    """Simulation `index` of a split. It depends on nothing but the plan's source and these numbers.

    Attributes:
        redraws: how many earlier draws were thrown away for ending uniform.
        uniform: whether the latest frame was uniform.
        frame_seconds: how long each frame has taken.
    """

    plan: DatasetPlan
    split: str
    index: int
    redraws: int = 0
    uniform: bool = False
    frame_seconds: list[float] = field(default_factory=list)

    def _rng(self, purpose: str) -> np.random.Generator:
        labels = [zlib.crc32(word.encode()) for word in (self.plan.system.name, self.split, purpose)]
        return np.random.default_rng([*labels, self.index, self.redraws, self.plan.settings.seed])

    def values(self) -> dict[str, Any]:
        """The system's settings, with a value drawn from each range."""
        values = dict(self.plan.chosen)
        for key, span in self.plan.ranges.items():
            margins = span.margins(self.plan.system.settings[key]) if self.split == OUTSIDE_RANGES else []
            source = margins[self.index % len(margins)] if margins else span
            values[key] = self._rng(f"setting {key}").uniform(*source)
        return values

    def frames(self, family: str) -> Iterator[Array]:
        """Each frame as it is stored, float32 (field, *grid), from a start of this family."""
        plan, stored, widest = self.plan, len(self.plan.problem.fields), 0.0
        states = solver_frames(plan.system, self.values(), family, self._rng("start"), plan.grid.ndim)
        for number in range(plan.settings.frames):
            began = time.perf_counter()
            frame = resample(next(states)[:stored], plan.grid).astype(np.float32)
            if 1 < number < 200:  # the first step compiles
                self.frame_seconds.append(time.perf_counter() - began)
            span = float(np.ptp(frame[0]))
            widest = max(widest, span)
            self.uniform = span <= UNIFORM * widest
            yield frame


@dataclass(frozen=True)
class SimulationSummary:
    """What a worker reports of a simulation that it has stored."""

    name: str
    redraws: int = 0
    uniform: bool = False
    seconds_per_frame: float | None = None


class _EndedUniform(Exception):
    """Abandons the file that is being written."""


def _blocks(run: SimulationRun) -> Iterator[Array]:
    plan = run.plan
    frames = run.frames(plan.families[run.split])
    while block := list(islice(frames, block_frames(plan.problem))):
        yield np.stack(block)
    at_defaults = plan.chosen == plan.system.defaults
    if run.uniform and plan.system.redraws and at_defaults and run.redraws < MOST_REDRAWS:
        raise _EndedUniform


def store(load_plan: Callable[[], DatasetPlan], job: SimulationFile) -> SimulationSummary:
    """Write one simulation to its file, unless an earlier attempt at this job did."""
    plan, (split, index, path) = load_plan(), job
    name, redraws = f"{split} {index}", count()
    while not path.exists():
        run = SimulationRun(plan, split, index, next(redraws))
        with suppress(_EndedUniform):
            trajectory = Trajectory(plan.settings.frames, _blocks(run), parameters=run.values())
            write_simulation(path, plan.problem, trajectory)
            seconds = statistics.median(run.frame_seconds) if run.frame_seconds else None
            return SimulationSummary(name, run.redraws, run.uniform, seconds)
    return SimulationSummary(name)


def reproduces(load_plan: Callable[[], DatasetPlan], job: SimulationFile) -> bool:
    """Whether the solver still gives the beginning of this stored simulation."""
    plan, (split, index, path) = load_plan(), job
    stored = Simulation(plan.problem, path, 0, plan.settings.frames).read(0, 3)
    for redraws in range(MOST_REDRAWS + 1 if plan.system.redraws else 1):
        frames = islice(SimulationRun(plan, split, index, redraws).frames(plan.families[split]), len(stored))
        if np.abs(np.stack(list(frames)) - stored).max() <= 1e-5 * np.abs(stored).max():
            return True
    return False


@dataclass(frozen=True)
class FirstFrames:
    """The beginning of a simulation.

    Attributes:
        frames: float32 (time, field, *grid).
        parameters: float32 (parameter,), in the order of `problem.parameters`.
    """

    problem: Problem
    frames: Array
    parameters: Array


def first_frames(
    name: str | Path | System,
    frames: int = GIVEN_FRAMES,
    settings: GenerateSettings | None = None,
    **overrides: Any,
) -> FirstFrames:
    """The beginning of a simulation that is in no dataset.

    Args:
        name: a system, as for `generate`, or `system:family` for an out-of-distribution start.
        frames: how many to simulate.
        overrides: fields of `settings` to replace, such as `grid=32`.
    """
    family = USUAL
    if isinstance(name, str) and ":" in name and not name.endswith(".py"):
        name, _, family = name.rpartition(":")
    plan = DatasetPlan.of(name, replace(settings or GenerateSettings(), frames=max(frames, 2), **overrides))
    family = family.removeprefix("ood-")
    if family not in (USUAL, *plan.system.families):
        raise unknown_name(f"family of {plan.system.name}", family, plan.system.families)
    if not (plan.built_in or plan.system.mesh):  # the solver is about to run here, so it needs no worker
        plan = replace(plan, known_mesh=find_mesh(plan.system, plan.settings.set))
    run = SimulationRun(plan, f"fresh {family}", 0)
    parameters = np.array([run.values()[key] for key in plan.ranges], np.float32)
    return FirstFrames(plan.problem, np.stack(list(islice(run.frames(family), frames))), parameters)
