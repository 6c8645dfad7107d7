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


def _errors(stepper: Stepper | None, data: TrainingData) -> Array:
    by_step = data.errors_by_step(stepper, SIMULATIONS, STEPS[-1])
    return np.asarray(np.nan_to_num(by_step[np.minimum(STEPS, len(by_step)) - 1], nan=np.inf).clip(1e-12))


def _train_briefly(stepper: Stepper, data: TrainingData, budget: Budget) -> None:
    settings, updates = budget.settings, 0
    recipe = RECIPES[settings.recipe](stepper, data, settings)
    for number, progress in enumerate(STAGES):
        phase = budget.phase(
            min(SHARE * settings.seconds, LONGEST) / len(STAGES), SHARE * (settings.steps or 0) / len(STAGES)
        )
        recipe.train().begin_round(progress, (settings.seed, number), range(recipe.batch))
        with suppress(Spent, torch.OutOfMemoryError):
            while True:
                phase.spend(1)
                if recipe.update(recipe, recipe.learning_rate(progress, updates)) is None:
                    return
                updates += 1


def race(steppers: list[Stepper], data: TrainingData, budget: Budget) -> list[float]:
    """Train each, and give the error that it promises, as a share of persistence's."""
    persistence, promises = _errors(None, data), []
    for stepper in steppers:
        before = np.log(np.minimum(_errors(stepper.to(data.device), data) / persistence, 1)).mean()
        _train_briefly(stepper, data, budget)
        after = np.log(np.minimum(_errors(stepper, data) / persistence, 1)).mean()
        promises.append(math.exp(min(before, after + FURTHER_GAIN * (after - before))))
    return promises
