"""Streaming starts through the engine, a batch at a time."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, islice
from typing import TypeVar

import numpy as np
from surrogate_common.errors import InvalidOption
from surrogate_common.events import Progress, Reporter
from surrogate_fields.errors import InvalidData
from surrogate_fields.inputs import Inputs
from surrogate_fields.problem import GIVEN_FRAMES

from .engine.engine import Engine
from .engine.ring import LONGEST_BLOCK
from .files.inputs import Lookup
from .files.outcomes import SimulationOutcome
from .files.starts import Starts
from .files.store import FrameStore
from .guard.start import StartContext
from .scoring import RunningScore
from .settings import RolloutSettings

T = TypeVar("T")

_BATCH_VALUES = {"cpu": 2**16, "cuda": 2**20}  # in one frame of a batch
_GIVEN_VALUES = 2**26  # in all the given frames of a batch


def batches_of(items: Iterable[T], key: Callable[[T], int], size: Callable[[int], int]) -> Iterator[list[T]]:
    """Runs of consecutive items that have the same `key`, each at most `size(key)` long."""
    for value, alike in groupby(items, key):
        while batch := list(islice(alike, size(value))):
            yield batch


@dataclass(frozen=True)
class BatchRunner:
    """Rolls a source's starts out in batches. It refuses starts with too few frames."""

    engine: Engine
    starts: Starts
    inputs: Inputs[Lookup]
    settings: RolloutSettings
    report: Reporter

    def __post_init__(self) -> None:
        shortest, after, card = min(self.starts.lengths), self.settings.after, self.engine.card
        needed = card.fewest_frames
        why = ", since from fewer it was little better than persistence on validation"
        counts = f"{self.starts.name} has {shortest} frames, and the model starts from {needed}"
        counts += why if needed > card.history else ""
        if shortest < needed:
            raise InvalidData(f"{counts}.", "Give more frames, and check that time is the second axis.")
        if after is not None and not needed - 1 <= after < shortest:
            cure = f"Choose a frame from {needed - 1} to {shortest - 1}."
            raise InvalidOption(f"--start cannot be {after}: {counts}.", cure)

    @cached_property
    def given_counts(self) -> set[int]:
        """The numbers of frames that the starts give."""
        return set(map(self._end, range(len(self.starts.lengths))))

    @cached_property
    def initial(self) -> bool:
        """Whether every start is known to be a simulation's first frames, as those of validation were."""
        return self.starts.initial and max(self.given_counts) <= self.engine.card.validation.kind.given

    def _end(self, simulation: int) -> int:
        """One past its last given frame."""
        return self.starts.lengths[simulation] if self.settings.after is None else self.settings.after + 1

    def plan(self, first: int) -> Iterator[list[int]]:
        """Runs of simulations, from `first` on, that have the same number of given frames."""
        return batches_of(range(first, len(self.starts.lengths)), self._end, self._batch_size)

    def _batch_size(self, given: int) -> int:
        engine, values = self.engine, self.engine.card.problem.frame_values
        room = max(_GIVEN_VALUES // (values * engine.frames_used(given)), 1)
        return self.settings.batch or min(max(_BATCH_VALUES[engine.device] // values, engine.threads), room)

    def run(self, batch: list[int], store: FrameStore | None) -> list[SimulationOutcome]:
        """Roll out these simulations, writing the frames that are kept to `store`."""
        settings, starts, end = self.settings, self.starts, self._end(batch[0])
        given = np.stack([starts.read(index, end - self.engine.frames_used(end), end) for index in batch])
        inputs = self.inputs.map(lambda lookup: np.stack([lookup(index) for index in batch]))
        testable = end == self.engine.card.history and all(end < starts.lengths[index] for index in batch)
        context = StartContext(
            self.initial,
            np.concatenate([starts.read(index, end, end + 1) for index in batch]) if testable else None,
            [starts.settings(index) for index in batch if self.engine.card.settings],
        )
        rollout = self.engine.start(given, **vars(inputs), strict=settings.strict, context=context)
        scores = [self._score(index, end) for index in batch if settings.after is not None]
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
        self._show(batch[-1] + 1)

        outcomes = []
        for row, (index, verdict) in enumerate(zip(batch, rollout.verdicts, strict=True)):
            if store and settings.keep == "last":
                store.write(index, 0, rollout.last[row])
            good_steps = max(verdict.failure.step - 1, 0) if verdict.failure else settings.steps
            rmse = scores[row].rmse() if scores and not verdict.failure else (None, None)
            checks = rollout.last_checks[row].tolist()
            outcomes.append(SimulationOutcome(index, verdict, good_steps, seconds, checks, *rmse))
        return outcomes

    def _score(self, simulation: int, end: int) -> RunningScore:
        read, following = partial(self.starts.read, simulation), range(end, self.starts.lengths[simulation])
        return RunningScore(read(max(end - GIVEN_FRAMES, 0), end), read, following[: self.settings.steps])

    def _show(self, done: float) -> None:
        self.report(Progress("Rolling out", done, len(self.starts.lengths)))
