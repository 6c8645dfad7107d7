"""Rounds of updates, each ending in a checkpoint and some in a validation."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

import torch
from surrogate_common.errors import SurrogateError
from surrogate_common.events import Measurement, Note, Preview, Progress, Reporter
from surrogate_common.records import write_record
from torch import nn

from ..recipes.recipe import Recipe
from ..runs.record import CHECKPOINT, RECORD, WEIGHTS, CurvePoint, RunRecord, snapshot_name
from ..runs.weights import save_stepper
from ..settings import Round
from ..stepper.stepper import Stepper
from ..training_data import ValidationScores
from .checkpoint import Checkpoint, TrainerState
from .process_group import ProcessGroup
from .schedule import Schedule, falls_on

MOST_RESTARTS = 6
REPORT_INTERVAL = 0.25  # seconds


class _Failure(Enum):
    DIVERGED = auto()
    OUT_OF_MEMORY = auto()


def with_best(record: RunRecord, stepper: Stepper, validation: ValidationScores) -> RunRecord:
    """The record, with this stepper as its best so far."""
    return replace(
        record,
        config=stepper.config,
        parameter_count=sum(parameter.numel() for parameter in stepper.parameters()),
        validation_rmse=validation.rmse,
        earliest_validation_rmse=validation.earliest_rmse,
        validation_rmse_by_step=tuple(validation.by_step.tolist()),
    )


class Loop:
    """Trains until the schedule ends. A loss that is not finite restarts it from the last checkpoint."""

    def __init__(
        self,
        path: Callable[[str], Path],
        recipe: Recipe,
        state: TrainerState,
        schedule: Schedule,
        group: ProcessGroup,
        report: Reporter,
    ) -> None:
        """`path` says where to write a file of the run, given its name."""
        self.path, self.recipe, self.state = path, recipe, state
        self.schedule, self.group, self.report = schedule, group, report
        self.loss: nn.Module = recipe
        if group.size > 1:
            self.loss = nn.parallel.DistributedDataParallel(recipe, find_unused_parameters=True)
        self._reported = -math.inf

    def run(self) -> RunRecord:
        """Do the rounds that are left."""
        good = self._checkpoint()
        while (index := len(self.state.record.rounds)) < self.schedule.rounds:
            try:
                outcome = self._updates(index)
            except torch.OutOfMemoryError:
                outcome = _Failure.OUT_OF_MEMORY
            if not isinstance(outcome, _Failure):
                self._close_round(index, outcome)
                good = self._checkpoint()
                continue
            # Only out here has the traceback let go of the failed update's tensors.
            self._restart(outcome)
            self.recipe.optimizer.zero_grad()
            good.restore_weights(self.recipe.stepper)
            good.restore_optimizer(self.recipe.optimizer)
        return self.state.record

    def _updates(self, index: int) -> list[float] | _Failure:
        """One round's updates. Gives their losses."""
        if replay := self.recipe.settings.replay:
            restarts = max(self.state.restarts, replay[index].restarts)
            self.state = replace(self.state, restarts=restarts, batch=self.state.batch or replay[index].batch)
        recipe, schedule, state = self.recipe, self.schedule, self.state
        seed, progress = (recipe.settings.seed, index, state.restarts), schedule.progress(index)
        torch.manual_seed(hash(seed))
        recipe.batch = state.batch or recipe.batch
        earlier = [
            (schedule.progress(i), p.loss) for i, p in enumerate(state.record.curve) if p.loss is not None
        ]
        recipe.train().begin_round(
            progress, seed, self.group.rows(recipe.batch), self.group.broadcast(earlier)
        )
        deadline, before, losses = schedule.deadline(index), state.record.steps, list[float]()
        while self.group.broadcast(schedule.goes_on(index, len(losses), deadline)):
            step = before + len(losses)
            loss = recipe.update(self.loss, recipe.learning_rate(progress, step) / 2**state.restarts)
            if loss is None:
                if step == 0:
                    raise SurrogateError(
                        "The loss or its gradient is not finite before any update.",
                        "Check the data for huge values, and your own network for 0/0, log(0) or sqrt(0).",
                    )
                return _Failure.DIVERGED
            losses.append(loss if math.isfinite(loss) else losses[-1] if losses else 1.0)
            self._show(index, step + 1, losses)
        return losses

    def _restart(self, failure: _Failure) -> None:
        if failure is _Failure.DIVERGED:
            self.state = replace(self.state, restarts=self.state.restarts + 1)
            if self.state.restarts > MOST_RESTARTS:
                raise SurrogateError(
                    f"Training diverged {MOST_RESTARTS} times.",
                    "Train again with a lower --learning-rate and --force.",
                )
            self.report(Note("The loss was not finite: back to the last good state, at half the rate.", True))
        elif self.recipe.batch == 1 or self.group.size > 1:
            raise SurrogateError(
                f"The GPU ran out of memory with a batch of {self.recipe.batch}.",
                "Lower --batch, use --size small, or thin the grid.",
            )
        else:
            self.state = replace(self.state, batch=self.recipe.batch // 2)
            self.report(
                Note(f"The GPU ran out of memory: going on with a batch of {self.state.batch}.", True)
            )

    def _show(self, index: int, step: int, losses: list[float]) -> None:
        elapsed = self.schedule.elapsed
        if elapsed - self._reported >= REPORT_INTERVAL:
            self._reported, recent = elapsed, losses[-20:]
            detail = f"step {step:,}{self._scores()}"
            self.report(Measurement("loss", step, sum(recent) / len(recent)))
            self.report(Progress("Training", self.schedule.done(index, len(losses)), 1, detail))

    def _scores(self) -> str:
        """The best validation RMSE of the model in training, and of the baseline while that is ahead."""
        record, training = self.state.record, self.state.config
        seen = [point.validation for point in record.curve if point.validation is not None]
        scores = {training.label: min(seen)} if seen else {}
        if record.config and record.validation_rmse is not None:
            scores[record.config.label] = record.validation_rmse
        listed = ", ".join(f"{label} {rmse:.3g}" for label, rmse in scores.items())
        return listed and f"; validation RMSE: {listed}"

    def _close_round(self, index: int, losses: list[float]) -> None:
        steps, loss = len(losses), sum(losses) / len(losses) if losses else None
        validates, step = (
            self.group.broadcast(self.schedule.validates(index)),
            self.state.record.steps + steps,
        )
        rmse = self._validate(step) if validates and self.group.is_main else None
        if self.group.is_main and falls_on(index, self.schedule.rounds, self.recipe.settings.snapshots):
            save_stepper(self.path(snapshot_name(step)), self.recipe.stepper)
        record = self.state.record
        record = replace(
            record,
            rounds=(*record.rounds, Round(steps, validates, self.state.restarts, self.state.batch)),
            curve=(*record.curve, CurvePoint(step, loss, rmse)),
            seconds=self.schedule.elapsed,
        )
        self.state = replace(self.state, record=record)

    def _validate(self, step: int) -> float:
        began, stepper = self.schedule.elapsed, self.recipe.stepper
        validation = self.recipe.data.validate(stepper)
        metric, best = self.recipe.selection_metric(validation), self.state.best_metric
        if best is None or metric < best:
            save_stepper(self.path(WEIGHTS), stepper)
            record = with_best(self.state.record, stepper, validation)
            self.state = replace(
                self.state, record=record, best_metric=metric if math.isfinite(metric) else None
            )
        self.report(Measurement("validation", step, validation.rmse))
        self.report(Preview(validation.truth, validation.prediction, f"step {len(validation.by_step)}"))
        self.schedule.note_validation(self.schedule.elapsed - began)
        return validation.rmse

    def _checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint.of(self.state, self.recipe.stepper, self.recipe.optimizer)
        if self.group.is_main:
            checkpoint.write(self.path(CHECKPOINT))
            write_record(self.path(RECORD), self.state.record)
        return checkpoint
