"""Before the training loop: identification, the choice of a model, and the baseline to beat."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from surrogate_common.errors import UserCodeError
from surrogate_common.events import Preview, Progress, Reporter

from ..budget import Budget
from ..config import ModelConfig
from ..identification.stage import Identification
from ..networks.spec import NetworkSpec
from ..recipes import RECIPES
from ..runs.record import CORE, CORE_ALONE, EQUATION_CORE, PERSISTENCE, WEIGHTS, RunRecord
from ..runs.weights import save_stepper
from ..settings import NETWORKS, TrainSettings
from ..stepper.stepper import Stepper
from ..training_data import TrainingData, ValidationScores
from . import schedule
from .loop import with_best
from .process_group import ProcessGroup
from .race import race

WORTH_ITS_COST = 0.97  # a network must bring the baseline's error below this share of it
WORTH_AN_EQUATION = 0.85  # or this, of an equation's, which holds on other starts where a network may not


class Design(NamedTuple):
    """The stepper to train, if any, and the metric to beat. Until it does, the run holds a baseline."""

    stepper: Stepper | None
    record: RunRecord
    to_beat: float | None


def shared_design(
    path: Callable[[str], Path], record: RunRecord, data: TrainingData, group: ProcessGroup, report: Reporter
) -> Design:
    """The main process's, in every process: the search and the race go by its clock."""
    design = _design(path, record, data, report) if group.is_main else Design(None, record, None)
    stepper = design.stepper
    parts = None if stepper is None else (stepper.config, stepper.cpu().state_dict())
    parts, shared = group.broadcast((parts, design._replace(stepper=None)))
    if parts and not group.is_main:
        stepper = Stepper(parts[0])
        stepper.load_state_dict(parts[1])
    return shared._replace(stepper=stepper)


def _design(path: Callable[[str], Path], record: RunRecord, data: TrainingData, report: Reporter) -> Design:
    settings, budget = record.settings, Budget(record.settings, schedule.clock)
    identification = Identification(data, settings, budget, report)
    stepper = _choose(identification, budget, report)
    baselines: dict[str, float | None] = {PERSISTENCE: identification.persistence.rmse}
    if identification.linear_core:
        baselines[CORE_ALONE] = identification.linear_core.validation.rmse
        save_stepper(path(CORE), identification.linear_core.stepper)
    if equation := identification.equation:
        baselines[EQUATION_CORE] = equation.validation.rmse
    record = replace(
        record,
        findings=tuple(identification.findings),
        noise=tuple(identification.statistics.noise.tolist()),
        baselines=baselines,
        equation=equation.found if equation else None,
        stops=budget.stops,
    )
    # A model that the user named is what they get, however it does: comparisons depend on that.
    falls_back = RECIPES[settings.recipe].may_fall_back and settings.model is None
    if not (fallbacks := _baselines(identification, settings) if falls_back else []):
        return Design(stepper, record, None)
    baseline, validation = min(fallbacks, key=lambda fallback: fallback[1].selection_metric)
    label = f"step {len(validation.by_step)}, {baseline.config.label}"
    report(Preview(validation.truth, validation.prediction, label))
    save_stepper(path(WEIGHTS), baseline)
    worth = WORTH_AN_EQUATION if baseline.config.has_equation else WORTH_ITS_COST
    return Design(stepper, with_best(record, baseline, validation), worth * validation.selection_metric)


def _choose(identification: Identification, budget: Budget, report: Reporter) -> Stepper | None:
    recipe, data = RECIPES[budget.settings.recipe], identification.data
    if not (steppers := recipe.candidates(identification, budget.settings)):
        return None
    for stepper in steppers:
        if (learned := stepper.to(data.device).learned) and learned.config.model not in NETWORKS:
            require_contract(learned.network, learned.spec, data.device)
    chosen = steppers[0]
    if len(steppers) > 1:
        report(Progress("Training", 0, 1, "trying each model briefly"))
        if ranked := race(steppers, data, budget):
            chosen, listed = (
                ranked[0][1],
                ", ".join(f"{one.config.label} {share:.2g}" for share, one in ranked),
            )
            identification.record(f"Brief trials promise these shares of persistence's error: {listed}.")
        elif not (identification.core and identification.is_close(identification.core)):
            chosen = steppers[-1]
    for finding in recipe.describe(chosen.config):
        identification.record(finding)
    return chosen


def _baselines(
    identification: Identification, settings: TrainSettings
) -> list[tuple[Stepper, ValidationScores]]:
    """Those that could be the model: one that would ignore a constant or a parameter cannot."""
    problem, core = identification.data.problem, None if "core" in settings.without else identification.core
    persistence = Stepper(ModelConfig(problem, 1, (None,) * len(problem.fields), bounded=False))
    found = [*([(core.stepper, core.validation)] if core else []), (persistence, identification.persistence)]
    return [candidate for candidate in found if not candidate[0].config.ignored_inputs]


@torch.no_grad()
def require_contract(network: torch.nn.Module, spec: NetworkSpec, device: torch.device) -> None:
    """Try the network once, so that a wrong shape is explained before the budget is spent."""
    output = network.eval()(torch.zeros(2, spec.inputs, *spec.grid, device=device))
    if output.shape != (wanted := (2, spec.outputs, *spec.grid)):
        raise UserCodeError(
            f"The network's output has the shape {tuple(output.shape)}, not {wanted}.",
            "It must map (batch, spec.inputs, *grid) to (batch, spec.outputs, *grid).",
        )
