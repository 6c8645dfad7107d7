"""The last step: the exported file running, under its checks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from surrogate_common.arrays import Array
from surrogate_common.errors import NotFound
from surrogate_common.options import arguments_for
from surrogate_fields.colours import ColourMap, ColourScale
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_pipeline.reports.tables import number
from surrogate_pipeline.workspace import Workspace
from surrogate_runtime.card import ModelCard
from surrogate_runtime.guard.verdicts import Verdict
from surrogate_runtime.settings import RolloutSettings
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from ..live_rollout import FrameBatch, RolloutFrame, RolloutStarted, roll_out
from ..primary_action import PrimaryAction, move_to
from ..text import BAD, GOOD, MUTED, WARNING, plain
from ..widgets.chart import GREY, Chart, Curve, numbered
from ..widgets.check_gauges import CheckGauges
from ..widgets.form import Form
from ..widgets.form_rows import FormRow, rows_for
from ..widgets.layout import ViewTabs, card
from ..widgets.movie import Movie, colour_map
from ..widgets.picture import FieldImage, compared
from ..widgets.player import Player
from ..widgets.selector import Selector
from ..widgets.stat_tiles import StatTiles
from .pane import Pane

STEP, SPEED, DEVICE, CHECKS = "steps", "steps/s", "device", "checks"
_ROWS = [
    *rows_for(RolloutSettings, "steps", "device"),
    FormRow("split", "split", "Where the starting frames come from.", choices={"test": "test"}),
    FormRow("index", "simulation", "Which simulation of that split, counted from 0.", "0", int),
]


class RolloutPane(Pane):
    """A live rollout, with the guard's checks and verdict."""

    def __init__(self, workspace: Workspace, id: str) -> None:
        super().__init__(workspace, id)
        self.form = Form(_ROWS, self._build)
        self.tiles, self.player = StatTiles(STEP, SPEED, DEVICE, CHECKS), Player("ONNX engine", "field")
        self.checks, self.error, self.verdict = CheckGauges(), Chart("RMSE by step"), Static()
        self.frames: list[RolloutFrame] = []
        self.steps: list[int] = []
        self.started: RolloutStarted | None = None
        self._values: Array | None = None  # (frame, prediction and any truth, field, *grid)
        self._largest_errors: Any = 0.0  # by field
        self._shown: object = ()

    def compose(self) -> ComposeResult:
        checks = card("Checks", VerticalScroll(self.checks))
        verdict = card("Verdict", VerticalScroll(self.verdict, can_focus=False))
        yield Vertical(self.form, verdict, classes="side")
        yield Vertical(self.tiles, ViewTabs(fields=self.player, checks=checks, error=self.error))

    def _build(
        self, split: str = "", index: int = 0, **values: Any
    ) -> tuple[Simulation, RolloutSettings] | None:
        settings = RolloutSettings(**values, keep="none")
        dataset, run = self.workspace.dataset, self.workspace.run
        if not (dataset and split in dataset.splits and run and run.record and run.record.config):
            return None
        if not 0 <= index < (count := len(dataset[split])):
            raise NotFound(f"{split} has no simulation {index}.", f"Give a number from 0 to {count - 1}.")
        start = dataset[split][index]
        given = min(max(GIVEN_FRAMES, run.record.config.history), start.frames)
        return start, replace(settings, after=given - 1)

    def primary_action(self) -> PrimaryAction:
        if (export := self.workspace.export) is None:
            return move_to("export", "There is no exported file to run yet.", back=True)
        if self.workspace.dataset is None:
            gone = NotFound("This run's dataset is gone.", "Restore it, or use `surrogate rollout --from`.")
            return PrimaryAction("Roll out", gone)
        if self.form.value is None:
            return PrimaryAction("Roll out", "Mend the marked setting first.")
        start, settings = self.form.value
        return PrimaryAction(
            "Roll out again" if self.frames else "Roll out",
            f"Run the exported file for {settings.steps:,} steps, checking each one.",
            ("rollout", export.path, "--from", start.path, *arguments_for(settings)),
            partial(roll_out, export.path, start, settings),
            on_start=self._clear,
            on_event=self._receive,
            on_finish=partial(self._end, export.checksum),
        )

    def reload(self) -> None:
        export, dataset = self.workspace.export, self.workspace.dataset
        if self._shown != (export, dataset):
            self._shown = (export, dataset)
            self._clear()
            split = self.form.query_one("#split", Selector)
            split.offer(list(dict.fromkeys(dataset.scored_splits + dataset.splits)) if dataset else ["test"])
            self.form.check()

    def _clear(self) -> None:
        self.frames, self.steps, self.started, self._largest_errors = [], [], None, 0.0
        self._values = None
        self.tiles.clear()
        self.checks.clear()
        self.player.offer(field=self.workspace.dataset.problem.fields if self.workspace.dataset else [])
        self.player.show_message(plain("The exported model runs here, without torch."))
        self.error.show([], "Drawn where the simulation has a truth for every step.")
        self.verdict.update(plain("None yet.", MUTED))

    def _receive(self, event: object) -> None:
        if isinstance(event, RolloutStarted):
            self.started, self._values = event, event.take_frames()
            self.tiles.set(DEVICE, "GPU" if event.device == "cuda" else "CPU")
            self.checks.begin([check.name for check in event.card.checks], event.low, event.high)
        elif isinstance(event, FrameBatch) and event.frames and self.started:
            self.frames += event.frames
            self.steps += [frame.step for frame in event.frames]
            for frame in event.frames:
                if frame.largest_errors is not None:
                    self._largest_errors = np.maximum(self._largest_errors, frame.largest_errors)
            self.tiles.set(STEP, f"{self.steps[-1]:,}")
            self.tiles.set(SPEED, number(event.steps_per_second))
            if not self.player.movie:
                self.on_selector_changed(position=0)
                self.player.at_end = "wait"
                self.player.play()
                self.post_message(self.Changed())

    def _end(self, checksum: str, verdict: Verdict | None) -> str | None:
        self.player.at_end = "stop"
        if verdict is None or self.started is None:  # stopped, failed, or the user turned to another run
            return None
        failure, model_card = verdict.failure, self.started.card
        self.tiles.set(CHECKS, "✗ failed" if failure else "✓ passed", BAD if failure else GOOD)
        measured = [(frame.step, frame.rmse) for frame in self.frames if frame.rmse is not None]
        expected = numbered(model_card.validation.error_by_step)
        self.error.show([Curve("this rollout", measured), Curve("validation", expected, GREY)])
        if failure:
            self.checks.failed = failure.check
            self.checks.refresh()
            message = verdict.describe(0).replace("Simulation 0 failed", "The guard stopped it")
        else:
            message = f"Every step passed all {len(model_card.checks)} checks."
            self.workspace.rolled_out.add(checksum)
        notices = [plain(f"Notice: {notice}.", WARNING) for notice in verdict.notices]
        paragraphs = [plain(message, BAD if failure else GOOD), *notices, *self._errors(model_card, verdict)]
        self.verdict.update(Content("\n\n").join(paragraphs))
        if not self.frames:
            self.player.show_message(plain(message, BAD))
        return message if failure else f"{message} It is ready to use."

    def _errors(self, card: ModelCard, verdict: Verdict) -> Iterator[Content]:
        if not self.frames:
            return
        if scores := [frame.rmse for frame in self.frames if frame.rmse is not None]:
            yield plain(f"RMSE against the truth: {number(float(np.sqrt(np.mean(np.square(scores)))))}.")
        if verdict.residual is None or verdict.unusual:
            yield plain("The error to expect is unknown for an unusual or untested start.", MUTED)
        elif (expected := card.validation.error_at(self.steps[-1])) is not None:
            yield plain(f"On validation data: {number(expected)}.", MUTED)
        else:
            yield plain("The error to expect is unknown for a rollout this long.", MUTED)

    def on_selector_changed(self, event: object = None, position: int | None = None) -> None:
        if not (self.frames and self.started and self._values is not None):
            return
        channel, grid = self.player.choices["field"].index, self.started.card.problem.domain
        prediction, *truth = self._values[:, :, channel].swapaxes(0, 1)
        if truth:
            arrange = partial(self._compared, channel, colour_map(prediction))
            movie = Movie(grid, self.steps, [*truth, prediction], arrange, "step")
        else:
            movie = Movie.of_field("prediction", grid, self.steps, prediction, "step")
        self.player.load(movie, position)

    def _compared(
        self, channel: int, colours: ColourMap, truth: Array, prediction: Array
    ) -> list[FieldImage]:
        error = ColourScale.fitted(self._largest_errors[[channel]], "diverging")  # it grows as frames come
        return compared(truth, prediction, colours, error)

    def on_player_moved(self) -> None:
        self.checks.show([frame.checks for frame in self.frames[: self.player.position + 1]])
