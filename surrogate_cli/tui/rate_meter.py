"""How fast a count is rising."""

import time
from collections import deque

WINDOW = 20.0  # seconds; long enough to take in a validation
SHORTEST = 1.0


class RateMeter:
    """The rate of a count over the last `WINDOW` seconds."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, float]] = deque()

    def mark(self, count: float) -> None:
        """A count of nothing is left out: work that resumes leaps from it."""
        if count:
            self._marks.append((time.monotonic(), count))
            while len(self._marks) > 8 and self._marks[-1][0] - self._marks[0][0] > WINDOW:
                self._marks.popleft()

    @property
    def per_second(self) -> float | None:
        """None until the count has risen for long enough to tell."""
        if not self._marks:
            return None
        (began, first), (ended, last) = self._marks[0], self._marks[-1]
        return (last - first) / (ended - began) if ended - began >= SHORTEST and last > first else None

    def seconds_to(self, total: float) -> float | None:
        """How long the count will take to reach `total`."""
        rate = self.per_second
        return max(0.0, (total - self._marks[-1][1]) / rate) if rate else None
