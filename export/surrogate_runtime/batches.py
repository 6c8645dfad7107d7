"""Streaming starts through the engine, a batch at a time."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from surrogate_common.errors import BadInput
from surrogate_common.events import Progress, Reporter

from .engine.engine import Engine
from .engine.guarded import Known
from .engine.ring import LONGEST_BLOCK
from .files.inputs import Lookup, other_settings
from .files.outcomes import Outcome
from .files.starts import Starts
from .files.store import FrameStore
from .scoring import RunningScore
from .settings import RolloutSettings

_BATCH_VALUES = {"cpu": 2**16, "cuda": 2**20}  # in one frame of a batch
_GIVEN_VALUES = 2**26  # in all the given frames of a batch


@dataclass(frozen=True)
class Batches:
    engine: Engine
    starts: Starts
    conditions: dict[str, Lookup]
    settings: RolloutSettings
    report: Reporter

    def __post_init__(self) -> None:
        shortest, after, card = min(self.starts.lengths), self.settings.after, self.engine.card
        needed = card.needed_frames
        why = ", since from fewer it was little better than persistence on validation" * (
            needed > card.history
        )
        if shortest < needed:
            raise BadInput(
                f"{self.starts.name} has {shortest} frames, and the model starts from {needed}{why}.",
                "Give more frames, and check that time is the second axis.",
            )
        if after is not None and not needed - 1 <= after < shortest:
            raise BadInput(
                f"--start cannot be {after}: {self.starts.name} has {shortest} frames, and the model "
                f"starts from {needed}{why}.",
                f"Choose a frame from {needed - 1} to {shortest - 1}.",
            )

    @cached_property
    def given_counts(self) -> set[int]:
        return set(map(self._end, range(len(self.starts.lengths))))

    @cached_property
    def initial(self) -> bool:
        """Whether every start is known to be a simulation's opening, as those of validation were."""
        return self.starts.initial and max(self.given_counts) <= self.engine.card.validation.kind.given

    @property
    def frame_shape(self) -> tuple[int, ...]:
        problem = self.engine.card.problem
        return len(problem.fields), *problem.grid

    def _end(self, simulation: int) -> int:
        """One past its last given frame."""
        return self.starts.lengths[simulation] if self.settings.after is None else self.settings.after + 1

    def plan(self, first: int) -> Iterator[range]:
        """Runs of simulations, from `first` on, that have the same number of given frames."""
        engine, values, count = self.engine, math.prod(self.frame_shape), len(self.starts.lengths)
        while first < count:
            end = self._end(first)
            room = max(_GIVEN_VALUES // (values * engine.frames_used(end)), 1)
            size = self.settings.batch or min(
                max(_BATCH_VALUES[engine.device] // values, engine.threads), room
            )
            limit = min(first + size, count)
            stop = next((index for index in range(first, limit) if self._end(index) != end), limit)
            yield range(first, stop)
            first = stop

    def run(self, batch: range, store: FrameStore | None) -> list[Outcome]:
        settings, starts, end = self.settings, self.starts, self._end(batch[0])
        given = np.stack([starts.read(index, end - self.engine.frames_used(end), end) for index in batch])
        fixed = {
            name: np.stack([lookup(index) for index in batch]) for name, lookup in self.conditions.items()
        }
        testable = end == self.engine.card.history and all(end < starts.lengths[index] for index in batch)
        known = Known(
            self.initial,
            np.concatenate([starts.read(index, end, end + 1) for index in batch]) if testable else None,
            [other_settings(starts, index, self.engine.card) for index in batch],
        )
        rollout = self.engine.start(given, **fixed, strict=settings.strict, known=known)
        scores = (
            []
            if settings.after is None
            else [RunningScore(starts, i, end - 1, settings.steps) for i in batch]
        )
        keeping = store if settings.keep == "all" else None
        stride = 1 if scores else settings.every if keeping else settings.steps + 1

        self._show(batch[0])
        began = time.perf_counter()
        while rollout.step < settings.steps and rollout.good.any():
            for frame in rollout.frames(min(LONGEST_BLOCK, settings.steps - rollout.step), stride):
                for score, values in zip(scores, frame.values, strict=False):
                    score.add(values)
                if keeping and frame.step % settings.every == 0:
                    for row in np.flatnonzero(frame.good).tolist():
                        keeping.write(batch[row], frame.step // settings.every - 1, frame.values[row])
            self._show(batch[0] + len(batch) * rollout.step / settings.steps)
        seconds = (time.perf_counter() - began) / len(batch)
        self._show(batch.stop)

        outcomes = []
        for row, (index, verdict) in enumerate(zip(batch, rollout.verdicts, strict=True)):
            if store and settings.keep == "last":
                store.write(index, 0, rollout.last[row])
            good_steps = max(verdict.failure.step - 1, 0) if verdict.failure else settings.steps
            rmse = scores[row].rmse() if scores and not verdict.failure else (None, None)
            outcomes.append(
                Outcome(index, verdict, good_steps, seconds, rollout.last_checks[row].tolist(), *rmse)
            )
        return outcomes

    def _show(self, done: float) -> None:
        self.report(Progress("Rolling out", done, len(self.starts.lengths)))
