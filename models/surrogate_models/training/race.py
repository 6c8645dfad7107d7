"""Choosing among steppers by training each briefly, and comparing their validation rollouts."""

import math
from contextlib import suppress

import numpy as np
import torch
from surrogate_common.arrays import Array

from ..budget import Budget, Spent
from ..recipes import RECIPES
from ..stepper.stepper import Stepper
from ..training_data import TrainingData

SHARE, LONGEST = 0.04, 40  # of the budget for each stepper, and in seconds
STAGES = (0.1, 0.3, 0.6, 0.85)  # the progress that the recipe is told, so that its rate falls
SIMULATIONS, STEPS = 4, (4, 8, 16, 32)  # what is compared
# Full training goes on to gain this power of what the brief one gained. Without it, a good start always wins.
FURTHER_GAIN = 0.5
FEWEST_UPDATES = 30  # of the first stepper, or the race says nothing
OUT_OF_REACH = 8  # a stepper that starts this far behind another's promise is not trained


def _errors(stepper: Stepper | None, data: TrainingData) -> Array:
    by_step = data.errors_by_step(stepper, SIMULATIONS, STEPS[-1])
    return np.asarray(np.nan_to_num(by_step[np.minimum(STEPS, len(by_step)) - 1], nan=np.inf).clip(1e-12))


def _train_briefly(stepper: Stepper, data: TrainingData, budget: Budget) -> int:
    """Gives the number of updates."""
    settings, updates = budget.settings, 0
    recipe = RECIPES[settings.recipe](stepper, data, settings)
    seconds, steps = min(SHARE * settings.seconds, LONGEST), SHARE * (settings.steps or 0)
    for number, progress in enumerate(STAGES):
        phase = budget.phase(seconds / len(STAGES), steps / len(STAGES))
        recipe.train().begin_round(progress, (settings.seed, number), range(recipe.batch))
        with suppress(Spent, torch.OutOfMemoryError):
            while True:
                phase.spend(1)
                if recipe.update(recipe, recipe.learning_rate(progress, updates)) is None:
                    return updates
                updates += 1
    return updates


def race(steppers: list[Stepper], data: TrainingData, budget: Budget) -> list[tuple[float, Stepper]]:
    """Train them from the last. Each comes back after the share of persistence's error that it promises.

    The best is first. None comes back if the budget is too short to tell.
    """
    persistence, ranked = _errors(None, data), list[tuple[float, Stepper]]()

    def share(stepper: Stepper) -> float:
        return math.exp(np.log(np.minimum(_errors(stepper, data) / persistence, 1)).mean())

    for stepper in reversed(steppers):
        before = share(stepper.to(data.device))
        if not ranked or before < OUT_OF_REACH * ranked[0][0]:
            if _train_briefly(stepper, data, budget) < FEWEST_UPDATES and not ranked:
                return []
            after = min(share(stepper), before)
            ranked.append((after * (after / before) ** FURTHER_GAIN, stepper))
            ranked.sort(key=lambda pair: pair[0])
    return ranked
