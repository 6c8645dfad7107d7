"""Time for the phases that come before the training loop, in a way that a later run can repeat exactly."""

import math
from collections.abc import Callable

from .settings import TrainSettings


class Spent(Exception):
    """A phase has used its share of the budget."""


class Phase:
    """It ends by the clock, or after an amount of work in the caller's own unit."""

    def __init__(
        self, work: float, seconds: float, clock: Callable[[], float], stop: float = math.inf
    ) -> None:
        """It gets this `work` and these `seconds`, times its `share`, and never goes past `stop`."""
        self.done, self.share = 0.0, 1.0
        self._work, self._seconds, self._stop, self._clock, self._began = work, seconds, stop, clock, clock()
        self.stopped_at: float | None = None

    def spend(self, work: float) -> None:
        """Count work that is about to be done. Raises `Spent` if it may not be."""
        self.done += work
        late = self._clock() - self._began > self.share * self._seconds
        if late or self.done >= min(self.share * self._work, self._stop):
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
        settings, index, stop = self.settings, len(self._phases), math.inf
        if settings.replay_stops is not None:
            recorded = settings.replay_stops[index] if index < len(settings.replay_stops) else 0.0
            work, seconds, stop = math.inf, math.inf, math.inf if recorded is None else recorded
        elif settings.steps or settings.replay:
            seconds = math.inf
        else:
            work = math.inf
        self._phases.append(Phase(work, seconds, self._clock, stop))
        return self._phases[-1]
