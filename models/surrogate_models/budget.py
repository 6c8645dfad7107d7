"""Time for the phases that come before the training loop, in a way that a later run can repeat exactly."""

import math
from collections.abc import Callable

from .settings import TrainSettings


class Spent(Exception):
    """A phase has used its share of the budget."""


class Phase:
    """It ends by the clock, or after an amount of work in the caller's own unit."""

    def __init__(self, limit: float, is_late: Callable[[], bool]) -> None:
        self.done, self._limit, self._is_late = 0.0, limit, is_late
        self.stopped_at: float | None = None

    def spend(self, work: float) -> None:
        """Count work that is about to be done. Raises `Spent` if it may not be."""
        self.done += work
        if self.done >= self._limit or self._is_late():
            self.stopped_at = self.stopped_at or self.done
            raise Spent


class Budget:
    """Shares out a run's minutes or steps."""

    def __init__(self, settings: TrainSettings, clock: Callable[[], float]) -> None:
        self.settings, self._clock, self._phases = settings, clock, list[Phase]()

    @property
    def stops(self) -> tuple[float | None, ...]:
        """Where each phase was cut short, if it was: the `replay_stops` that repeat this run."""
        return tuple(phase.stopped_at for phase in self._phases)

    def phase(self, seconds: float, work: float) -> Phase:
        """The next one, which gets `seconds` in a timed run, and `work` in one of so many steps."""
        settings, index, deadline = self.settings, len(self._phases), self._clock() + seconds
        if settings.replay_stops is not None:
            stop = settings.replay_stops[index] if index < len(settings.replay_stops) else 0.0
            work, deadline = math.inf if stop is None else stop, math.inf
        elif settings.steps or settings.replay:
            deadline = math.inf
        else:
            work = math.inf
        self._phases.append(Phase(work, lambda: self._clock() > deadline))
        return self._phases[-1]
