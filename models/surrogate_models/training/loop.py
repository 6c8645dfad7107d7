"""Rounds of updates, each ending in a checkpoint and some in a validation."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

import torch
from surrogate_fields.errors import SurrogateError
from surrogate_fields.events import Measurement, Note, Preview, Progress, Reporter
from surrogate_fields.records import write_record
from torch import nn

from ..recipes.recipe import Recipe
from ..runs import CHECKPOINT, RECORD, WEIGHTS, CurvePoint, RunRecord, snapshot_name
from ..settings import Round
from ..stepper import Stepper
from ..weights import save_stepper
from .checkpoint import Checkpoint, Standing
from .data import Validation
from .schedule import Schedule, falls_on
from .team import Team

MOST_SETBACKS = 6
REPORT_INTERVAL = 0.25  # seconds


class _Diverged(Exception):
    pass


class _Trouble(Enum):
    DIVERGED = auto()
    OUT_OF_MEMORY = auto()


def with_best(record: RunRecord, stepper: Stepper, validation: Validation) -> RunRecord:
    return replace(
        record,
        blueprint=stepper.blueprint,
        parameter_count=sum(parameter.numel() for parameter in stepper.parameters()),
        validation_rmse=validation.rmse,
        earliest_validation_rmse=validation.earliest_rmse,
        validation_rmse_by_step=tuple(validation.by_step.tolist()),
    )


class Loop:
    def __init__(
        self,
        path: Callable[[str], Path],
        recipe: Recipe,
        standing: Standing,
        schedule: Schedule,
        team: Team,
        report: Reporter,
    ) -> None:
        """`path` says where to write a file of the run, given its name."""
        self.path, self.recipe, self.standing = path, recipe, standing
        self.schedule, self.team, self.report = schedule, team, report
        self.loss: nn.Module = recipe
        if team.size > 1:
            self.loss = nn.parallel.DistributedDataParallel(recipe, find_unused_parameters=True)
        self._reported = -math.inf

    def run(self) -> RunRecord:
        good = self._checkpoint()
        while (index := len(self.standing.record.rounds)) < self.schedule.rounds:
            try:
                steps, loss = self._updates(index)
            except _Diverged:
                trouble = _Trouble.DIVERGED
            except torch.OutOfMemoryError:
                trouble = _Trouble.OUT_OF_MEMORY
            else:
                self._close_round(index, steps, loss)
                good = self._checkpoint()
                continue
            # Only out here has the traceback let go of the failed update's tensors.
            self._retreat(trouble)
            self.recipe.optimizer.zero_grad()
            good.restore_weights(self.recipe.stepper)
            good.restore_optimizer(self.recipe.optimizer)
        return self.standing.record

    def _updates(self, index: int) -> tuple[int, float | None]:
        if replay := self.recipe.settings.replay:
            setbacks = max(self.standing.setbacks, replay[index].setbacks)
            self.standing = replace(
                self.standing, setbacks=setbacks, batch=self.standing.batch or replay[index].batch
            )
        recipe, schedule, standing = self.recipe, self.schedule, self.standing
        seed, progress = (recipe.settings.seed, index, standing.setbacks), schedule.progress(index)
        torch.manual_seed(hash(seed))
        recipe.batch = standing.batch or recipe.batch
        earlier = [
            (schedule.progress(i), p.loss) for i, p in enumerate(standing.record.curve) if p.loss is not None
        ]
        recipe.train().begin_round(progress, seed, self.team.places(recipe.batch), self.team.agree(earlier))
        deadline, before, losses = schedule.deadline(index), standing.record.steps, list[float]()
        while self.team.agree(schedule.goes_on(index, len(losses), deadline)):
            step = before + len(losses)
            for group in recipe.optimizer.param_groups:
                group["lr"] = recipe.learning_rate(progress, step) / 2**standing.setbacks
            recipe.optimizer.zero_grad()
            loss = self.loss()
            loss.backward()
            if not nn.utils.clip_grad_norm_(
                recipe.stepper.parameters(), min(recipe.clip, 1e30), foreach=True
            ).isfinite():
                if step == 0:
                    raise SurrogateError(
                        "The loss or its gradient is not finite before any update.",
                        "Check the data for huge values, and your own network for 0/0, log(0) or sqrt(0).",
                    )
                raise _Diverged
            recipe.optimizer.step()
            losses.append(loss.item())
            self._show(index, step + 1, losses)
        return len(losses), sum(losses) / len(losses) if losses else None

    def _retreat(self, trouble: _Trouble) -> None:
        if trouble is _Trouble.DIVERGED:
            self.standing = replace(self.standing, setbacks=self.standing.setbacks + 1)
            if self.standing.setbacks > MOST_SETBACKS:
                raise SurrogateError(
                    f"Training diverged {MOST_SETBACKS} times.",
                    "Train again with a lower --learning-rate and --force.",
                )
            self.report(Note("The loss was not finite: back to the last good state, at half the rate.", True))
        elif self.recipe.batch == 1 or self.team.size > 1:
            raise SurrogateError(
                f"The GPU ran out of memory with a batch of {self.recipe.batch}.",
                "Lower --batch, use --size small, or thin the grid.",
            )
        else:
            self.standing = replace(self.standing, batch=self.recipe.batch // 2)
            self.report(
                Note(f"The GPU ran out of memory: going on with a batch of {self.standing.batch}.", True)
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
        record, training = self.standing.record, self.standing.blueprint
        seen = [point.validation for point in record.curve if point.validation is not None]
        scores = {training.label: min(seen)} if seen else {}
        if record.blueprint and record.validation_rmse is not None:
            scores[record.blueprint.label] = record.validation_rmse
        listed = ", ".join(f"{label} {rmse:.3g}" for label, rmse in scores.items())
        return listed and f"; validation RMSE: {listed}"

    def _close_round(self, index: int, steps: int, loss: float | None) -> None:
        validates, step = self.team.agree(self.schedule.validates(index)), self.standing.record.steps + steps
        rmse = self._validate(step) if validates and self.team.leads else None
        if self.team.leads and falls_on(index, self.schedule.rounds, self.recipe.settings.snapshots):
            save_stepper(self.path(snapshot_name(step)), self.recipe.stepper)
        record = self.standing.record
        record = replace(
            record,
            rounds=(*record.rounds, Round(steps, validates, self.standing.setbacks, self.standing.batch)),
            curve=(*record.curve, CurvePoint(step, loss, rmse)),
            seconds=self.schedule.elapsed,
        )
        self.standing = replace(self.standing, record=record)

    def _validate(self, step: int) -> float:
        began, stepper = self.schedule.elapsed, self.recipe.stepper
        validation = self.recipe.data.validate(stepper)
        merit, best = self.recipe.merit(validation), self.standing.best_merit
        if best is None or merit < best:
            save_stepper(self.path(WEIGHTS), stepper)
            record = with_best(self.standing.record, stepper, validation)
            self.standing = replace(
                self.standing, record=record, best_merit=merit if math.isfinite(merit) else None
            )
        self.report(Measurement("validation", step, validation.rmse))
        self.report(Preview(validation.truth, validation.prediction, f"step {len(validation.by_step)}"))
        self.schedule.note_validation(self.schedule.elapsed - began)
        return validation.rmse

    def _checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint.of(self.standing, self.recipe.stepper, self.recipe.optimizer)
        if self.team.leads:
            checkpoint.write(self.path(CHECKPOINT))
            write_record(self.path(RECORD), self.standing.record)
        return checkpoint
