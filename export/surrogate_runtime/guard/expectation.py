"""The error to expect of a rollout, from the validation rollouts that were started as it is."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ..card import ModelCard, Validation


class Expectation(NamedTuple):
    """RMSEs; None where validation diverged or does not speak for such a start."""

    rmse: float | None  # the larger of the two below
    initial: float | None
    midway: float | None  # None as well where the start is known to be an initial condition


def expect(card: ModelCard, given: Iterable[int], initial: bool, steps: int) -> Expectation:
    """For starts with these numbers of frames. `initial`: they are known to open their simulations."""
    counts = list(given)
    first, later = (
        _worst([card.validations_for(count, midway) for count in counts], steps) for midway in (False, True)
    )
    if steps > len(card.validation.error_by_length) or first is None:
        return Expectation(None, None, None)
    later = None if initial else later
    return Expectation(
        *(None if e is None or math.isinf(e) else e for e in (max(first, later or 0), first, later))
    )


def _worst(covering: list[list[Validation]], steps: int) -> float | None:
    if not all(covering):
        return None
    # A rollout from the middle of a simulation has fewer true frames to go on for.
    errors = [one.error_at(min(steps, len(one.error_by_length))) for found in covering for one in found]
    return max(math.inf if error is None else error for error in errors)
