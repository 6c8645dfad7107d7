"""The error to expect of a rollout, from the validation rollouts that were started as it is."""

import math
from collections.abc import Collection

from ..card import ModelCard, Validation


def expect(card: ModelCard, given: Collection[int], initial: bool, steps: int) -> tuple[float | None, ...]:
    """The RMSEs to expect; None where validation diverged or does not cover such a start.

    Args:
        given: the numbers of frames that the starts have.
        initial: they are known to be their simulations' first.

    Returns:
        The larger of the next two; that from initial conditions; and that from later frames, if it applies.
    """
    first, later = (
        _worst([card.validations_for(count, midway) for count in given], steps) for midway in (False, True)
    )
    if steps > len(card.validation.error_by_length) or first is None:
        return None, None, None
    later = None if initial else later
    return tuple(None if e is None or math.isinf(e) else e for e in (max(first, later or 0), first, later))


def _worst(covering: list[list[Validation]], steps: int) -> float | None:
    if not all(covering):
        return None
    # A rollout from the middle of a simulation has fewer true frames to go on for.
    errors = [one.error_at(min(steps, len(one.error_by_length))) for found in covering for one in found]
    return max(math.inf if error is None else error for error in errors)
