"""How the default recipe's unroll and learning rate go over the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..config import ModelConfig

SWITCH = 0.5  # the progress at which the one-step error decides how training goes on
LARGE_ERROR = 0.01  # of a field's standard deviation


@dataclass(frozen=True)
class Curriculum:
    """The lengths of unroll and the decay of the learning rate, by progress from 0 to 1."""

    unrolls: tuple[tuple[float, int], ...]  # the progress at which each length of unroll begins
    decay_share: float  # of the budget, at its end
    decay_power: float
    full_precision_from: float = 1.0  # progress
    carry: float = 0.0  # the chance that a stream goes on from its own prediction

    def unroll(self, progress: float) -> int:
        """The steps in a sample."""
        return max(stage for stage in self.unrolls if stage[0] <= progress)[1]

    def rate(self, progress: float) -> float:
        """As a share of the peak."""
        return float(min(1, (1 - progress) / self.decay_share) ** self.decay_power)


# Where a step can be learnt closely, rollouts go wrong by its bias, which many small updates remove.
# bfloat16's rounding is such a bias, so the last of them do without it.
LOW_ERROR = Curriculum(((0.0, 1), (0.65, 4)), 0.9, 2.5, full_precision_from=0.75)
# Where it cannot, they go wrong by instability, which only long unrolls at a high rate cure.
HIGH_ERROR = Curriculum(((0.0, 1), (SWITCH, 4), (0.8, 8)), 0.8, 1)
# A core integrates whatever is added to it, so only long unrolls show what a correction is worth.
ON_A_CORE = Curriculum(((0.0, 8), (0.5, 24)), 0.8, 1, carry=0.8)
# An equation's steps are dear, so carried predictions stand in for long unrolls.

ON_AN_EQUATION = Curriculum(((0.0, 1), (0.4, 2), (0.7, 4)), 0.9, 1.5, carry=0.6)


def choose_curriculum(
    config: ModelConfig, progress: float, errors: Sequence[tuple[float, float]]
) -> Curriculum:
    """`errors` are the earlier rounds' losses in standard deviations, each after its progress."""
    if config.core:
        return ON_AN_EQUATION if config.has_equation else ON_A_CORE
    one_step = [error for reached, error in errors if reached < SWITCH][-3:]
    if progress >= SWITCH and one_step and sum(one_step) / len(one_step) > LARGE_ERROR:
        return HIGH_ERROR
    return LOW_ERROR
