"""Cutting a budget into rounds. Within a round nothing depends on the clock but where it ends."""

import time

from ..recipes.recipe import Recipe
from ..settings import DEFAULT_MINUTES, Round, TrainSettings

VALIDATIONS = 10
VALIDATION_SHARE = 0.12  # of a timed run, at most
LONGEST_ROUND_SECONDS = 30  # what an interruption can cost
LONGEST_ROUND_STEPS = 500

clock = time.monotonic


class Schedule:
    """The rounds of a run: fixed by a number of steps or by an earlier run, or else by the clock."""

    def __init__(self, settings: TrainSettings, recipe: Recipe, began: float) -> None:
        """`began` is when the run would have started had it never been interrupted."""
        self.began = began
        self.seconds = 60 * (settings.minutes or DEFAULT_MINUTES)
        self.validating = self.validation_cost = 0.0
        self.fixed = settings.replay
        if not self.fixed and settings.steps:
            steps = settings.steps
            self.fixed = _even(steps, max(min(steps // 4, 40), steps // LONGEST_ROUND_STEPS, 1), VALIDATIONS)
        elif not self.fixed and settings.minutes is None and recipe.natural_steps:
            self.fixed = _even(recipe.natural_steps, recipe.natural_rounds, recipe.natural_rounds)
        timed = max(min(round(self.seconds / 3), 40), round(self.seconds / LONGEST_ROUND_SECONDS), 4)
        self.rounds = len(self.fixed) or timed

    @property
    def elapsed(self) -> float:
        return clock() - self.began

    def progress(self, index: int) -> float:
        """The share of the budget at the middle of a round."""
        return (index + 0.5) / self.rounds

    def deadline(self, index: int) -> float:
        """When a round that starts now should end, leaving time for the last validation."""
        return self.elapsed + (self.seconds - self.validation_cost - self.elapsed) / (self.rounds - index)

    def goes_on(self, index: int, steps: int, deadline: float) -> bool:
        """Whether a round that has taken `steps` updates takes another."""
        if self.fixed:
            return steps < self.fixed[index].steps
        return self.elapsed < deadline or (index, steps) == (0, 0)

    def validates(self, index: int) -> bool:
        """Whether a round ends in a validation."""
        if self.fixed:
            return self.fixed[index].validated
        # Near the end, a slow validation would take the time of the last updates, which matter most.
        ends = self.elapsed + self.validation_cost / VALIDATION_SHARE
        affordable = self.validating <= VALIDATION_SHARE * self.elapsed and ends < self.seconds
        return index == self.rounds - 1 or (affordable and falls_on(index, self.rounds, VALIDATIONS))

    def note_validation(self, seconds: float) -> None:
        self.validating += seconds
        self.validation_cost = seconds

    def done(self, index: int, steps: int) -> float:
        """The share of the budget that is spent."""
        if self.fixed:
            return (index + steps / max(self.fixed[index].steps, 1)) / self.rounds
        return min(1.0, self.elapsed / self.seconds)


def falls_on(index: int, rounds: int, times: int) -> bool:
    """Whether something done `times` times at even intervals, the last at the end, follows this round."""
    return (index + 1) * times // rounds > index * times // rounds


def _even(steps: int, rounds: int, validations: int) -> tuple[Round, ...]:
    validations = min(validations, max(1, steps // 20))
    return tuple(
        Round(steps * (index + 1) // rounds - steps * index // rounds, falls_on(index, rounds, validations))
        for index in range(rounds)
    )
