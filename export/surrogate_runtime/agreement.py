"""Whether two implementations of a model give the same rollout, as far as rounding lets them.

Chaos and stiff cores amplify rounding, so the reference is also run from a twin of its start, changed in the
last bit. The other implementation may differ from the reference by a multiple of what the twin does.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from surrogate_common.arrays import Array

from .card import ModelCard

ROLLOUT_TOLERANCE = 1e-3  # of a field's standard deviation
TWIN_MARGIN = 30
_BLOWN_UP = 1e6  # standard deviations


@dataclass(frozen=True)
class Agreement:
    """How two rollouts compare."""

    steps: int  # compared, before the reference blew up or the difference grew too large
    difference: float  # by `largest_difference`
    allowed: float

    @property
    def reproduces(self) -> bool:
        return self.steps > 0 and self.difference <= self.allowed


def twin_of(frames: Array, card: ModelCard) -> Array:
    """Float32 frames (..., field, *grid), each value moved up or down by one rounding."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), frames.shape)
    twin: Array = frames + signs * np.spacing(np.maximum(abs(frames), card.std, dtype=np.float32))
    return twin


def largest_difference(frames: Array, reference: Array, before: Array, card: ModelCard) -> float:
    """In any cell, over the field's standard deviation or, if that is larger, its change since `before`."""
    reference = reference.astype(np.float64)
    change = np.abs(reference - before).max(card.problem.domain.axes, keepdims=True)
    return float((np.abs(frames - reference) / np.maximum(card.std, change)).max())


@np.errstate(all="ignore")
def compare_rollouts(steps: Iterable[tuple[Array, Array]], start: Array, card: ModelCard) -> Agreement:
    """Compare rollouts from the frame `start`, (field, *grid), for as long as the reference stays bounded.

    Args:
        steps: for each, the frame under test, and the reference's frames from the start and from its twin.
    """
    agreement, rounding = Agreement(0, 0.0, ROLLOUT_TOLERANCE), 0.0
    for step, (found, both) in enumerate(steps, 1):
        if not (np.abs(both - start) / card.std).max() < _BLOWN_UP:
            break
        gap, twin_gap = (largest_difference(frame, both[0], start, card) for frame in (found, both[1]))
        rounding = max(rounding, twin_gap)
        worst = max(gap, agreement.difference)  # in this order, NaN stays
        agreement = Agreement(step, worst, ROLLOUT_TOLERANCE + TWIN_MARGIN * rounding)
        if not agreement.reproduces:
            break
    return agreement
