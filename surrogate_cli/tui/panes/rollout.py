"""The last step: the exported file running, under its checks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from surrogate_common.errors import BadInput, SurrogateError
from surrogate_common.options import arguments_for
from surrogate_fields.colours import ColourMap, ColourScale
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.problem import GIVEN_FRAMES
from surrogate_pipeline.reports.tables import number
from surrogate_runtime.card import ModelCard
from surrogate_runtime.guard.verdicts import Verdict
from surrogate_runtime.settings import RolloutSettings
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from ..live_rollout import Begun, Shot, Shots, roll_out
from ..proposal import Proposal, move_to
from ..widgets.chart import GREY, Chart, Curve, numbered
from ..widgets.checks import Checks
from ..widgets.choice import Choice
from ..widgets.deck import Deck
from ..widgets.entries import Entry, entries_of
from ..widgets.figures import Figures
from ..widgets.form import Form
from ..widgets.picture import Panel, compared
from ..widgets.player import Film, Player
from ..words import BAD, GOOD, MUTED, WARNING, plain
from ..workspace import Workspace
from .pane import Pane

STEP, SPEED, DEVICE, CHECKS = "steps", "steps/s", "device", "checks"
_ENTRIES = [
    *entries_of(RolloutSettings, "steps", "device"),
    Entry("split", "split", "Where the starting frames come from.", choices={"test": "test"}),
    Entry("simulation", "simulation", "Which simulation of that split, counted from 0.", "0", int),
]


class RolloutPane(Pane):
    def __init__(self, workspace: Workspace, id: str) -> None:
        super().__init__(workspace, id)
        self.form = Form(_ENTRIES, self._build)
        self.figures, self.player = Figures(STEP, SPEED, DEVICE, CHECKS), Player("field")
        self.checks, self.error, self.verdict = Checks(), Chart("RMSE by step"), Static()
        self.shots: list[Shot] = []
        self.steps: list[int] = []
        self.begun: Begun | None = None
        self._largest_errors: Any = 0.0  # by field
        self._shown: object = ()

    def compose(self) -> ComposeResult:
        checks, verdict = (
            VerticalScroll(self.checks, classes="card"),
            VerticalScroll(self.verdict, classes="card"),
        )
        checks.border_title, verdict.border_title, self.player.border_title = (
            "Checks",
            "Verdict",
            "ONNX engine",
        )
        verdict.can_focus = False
        yield Vertical(self.form, verdict, classes="side")
        yield Vertical(self.figures, Deck(fields=self.player, checks=checks, error=self.error))

    def _build(self, values: dict[str, Any]) -> tuple[Simulation, RolloutSettings] | None:
        split, index = values.pop("split", None), values.pop("simulation", 0)
        settings, dataset, run = (
            RolloutSettings(**values, keep="none"),
            self.workspace.dataset,
            self.workspace.run,
        )
        if not (dataset and split in dataset.splits and run and run.record and run.record.config):
            return None
        if not 0 <= index < (count := len(dataset[split])):
            raise BadInput(f"{split} has no simulation {index}.", f"Give a number from 0 to {count - 1}.")
        start = dataset[split][index]
        return start, replace(
            settings, after=min(max(GIVEN_FRAMES, run.record.config.history), start.frames) - 1
        )

    def propose(self) -> Proposal:
        if (export := self.workspace.export) is None:
            return move_to("export", "There is no exported file to run yet.", back=True)
        if self.workspace.dataset is None:
            gone = SurrogateError(
                "This run's dataset is gone.", "Restore it, or use `surrogate rollout --from`."
            )
            return Proposal("Roll out", gone)
        if self.form.value is None:
            return Proposal("Roll out", "Mend the marked setting first.")
        start, settings = self.form.value
        return Proposal(
            "Roll out again" if self.shots else "Roll out",
            f"Run the exported file for {settings.steps:,} steps, checking each one.",
            ("rollout", export.path, "--from", start.path, *arguments_for(settings)),
            partial(roll_out, export.path, start, settings),
            begin=self._clear,
            receive=self._receive,
            end=partial(self._end, export.checksum),
        )

    def reload(self) -> None:
        export, dataset = self.workspace.export, self.workspace.dataset
        if self._shown != (export, dataset):
            self._shown = (export, dataset)
            self._clear()
            split = self.form.controls["split"]
            assert isinstance(split, Choice)
            split.offer(list(dict.fromkeys(dataset.scored_splits + dataset.splits)) if dataset else ["test"])
            self.form.check()

    def _clear(self) -> None:
        self.shots, self.steps, self.begun, self._largest_errors = [], [], None, 0.0
        self.figures.clear()
        self.checks.clear()
        self.player.offer(field=self.workspace.dataset.problem.fields if self.workspace.dataset else [])
        self.player.say(plain("The exported model runs here, without torch."))
        self.error.show([], "Drawn where the simulation has a truth for every step.")
        self.verdict.update(plain("None yet.", MUTED))

    def _receive(self, event: object) -> None:
        if isinstance(event, Begun):
            self.begun = event
            self.figures.set(DEVICE, "GPU" if event.device == "cuda" else "CPU")
            self.checks.begin([check.name for check in event.card.checks], event.low, event.high)
        elif isinstance(event, Shots) and event.shots and self.begun:
            self.shots += event.shots
            self.steps += [shot.step for shot in event.shots]
            for shot in event.shots:
                if shot.truth is not None:
                    self._largest_errors = np.maximum(
                        self._largest_errors, abs(shot.values - shot.truth).max((1, 2))
                    )
            self.figures.set(STEP, f"{self.steps[-1]:,}")
            self.figures.set(SPEED, number(event.steps_per_second))
            if not self.player.film:
                self.on_choice_changed(position=0)
                self.player.at_end = "wait"
                self.player.play()
                self.post_message(self.Changed())

    def _end(self, checksum: str, verdict: Verdict | None) -> str | None:
        self.player.at_end = "stop"
        if verdict is None or self.begun is None:  # stopped, failed, or the user turned to another run
            return None
        failure, card = verdict.failure, self.begun.card
        self.figures.set(CHECKS, "✗ failed" if failure else "✓ passed", BAD if failure else GOOD)
        measured = [(shot.step, shot.rmse) for shot in self.shots if shot.rmse is not None]
        expected = numbered(card.validation.error_by_step)
        self.error.show([Curve("this rollout", measured), Curve("validation", expected, GREY)])
        if failure:
            self.checks.failed = failure.check
            self.checks.refresh()
            words = verdict.describe(0).replace("Simulation 0 failed", "The guard stopped it")
        else:
            words = f"Every step passed all {len(card.checks)} checks."
            self.workspace.rolled_out.add(checksum)
        notices = [plain(f"Notice: {notice}.", WARNING) for notice in verdict.notices]
        self.verdict.update(
            Content("\n\n").join(
                [plain(words, BAD if failure else GOOD), *notices, *self._errors(card, verdict)]
            )
        )
        if not self.shots:
            self.player.say(plain(words, BAD))
        return words if failure else f"{words} It is ready to use."

    def _errors(self, card: ModelCard, verdict: Verdict) -> Iterator[Content]:
        if not self.shots:
            return
        if scores := [shot.rmse for shot in self.shots if shot.rmse is not None]:
            yield plain(f"RMSE against the truth: {number(float(np.sqrt(np.mean(np.square(scores)))))}.")
        if verdict.residual is None or verdict.unusual:
            yield plain("The error to expect is unknown for an unusual or untested start.", MUTED)
        elif (expected := card.validation.error_at(self.steps[-1])) is not None:
            yield plain(f"On validation data: {number(expected)}.", MUTED)
        else:
            yield plain("The error to expect is unknown for a rollout this long.", MUTED)

    def on_choice_changed(self, event: object = None, position: int | None = None) -> None:
        if self.shots:
            channel = self.player.choices["field"].index
            colours = ColourScale.fitted(self.shots[0].values[channel]).colours
            self.player.load(Film(self.steps, partial(self._panels, channel, colours), "step"), position)

    def _panels(self, channel: int, colours: ColourMap, index: int) -> list[Panel]:
        shot = self.shots[index]
        if shot.truth is None:
            return [
                Panel("prediction", shot.values[channel], ColourScale.fitted(shot.values[channel], colours))
            ]
        truth, reach = shot.truth[channel], float(self._largest_errors[channel])
        error = ColourScale(-reach, reach, "diverging")
        return compared(truth, shot.values[channel], ColourScale.fitted(truth, colours), error)

    def on_player_moved(self) -> None:
        self.checks.show([shot.checks for shot in self.shots[: self.player.position + 1]])
