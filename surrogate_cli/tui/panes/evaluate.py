"""The third step: scores beside the baselines, and the rollouts behind them."""

import asyncio
import struct
from functools import partial
from pathlib import Path
from typing import ClassVar
from zipfile import BadZipFile

from surrogate_fields.grid import Grid
from surrogate_models.evaluation.results import Evaluation, SplitScores
from surrogate_models.runs.record import MODEL, PERSISTENCE
from surrogate_pipeline.reports.tables import BRIEF, number, score_table
from surrogate_pipeline.workspace import RunEntry, Workspace, explain_unreadable
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from .. import tasks
from ..examples import read_example
from ..primary_action import PrimaryAction, move_to
from ..text import error_text, plain
from ..widgets.chart import BASELINES, COLOURS, Chart, Curve, numbered
from ..widgets.layout import ViewTabs
from ..widgets.player import Player
from ..widgets.tables import RunTable, TextTable
from .pane import Pane, back_to_training

WAITING = "Not evaluated yet."
_SCORES = (*BRIEF, "Log spectrum error", "Spectral similarity")


class EvaluatePane(Pane):
    """The selected run's scores, charts and example rollout."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("o", "report", "Report", tooltip="Open the HTML report")]

    def __init__(self, workspace: Workspace, id: str) -> None:
        super().__init__(workspace, id)
        self.player, self.scores = (
            Player("First simulation", "split", "field"),
            TextTable("Scores", text_columns=2),
        )
        self.runs = RunTable(workspace, scores=True)
        self.error, self.spectrum, self.physics = (
            Chart("Error"),
            Chart("Spectrum"),
            Chart("Physics", log=False),
        )
        self._shown: object = ()

    def compose(self) -> ComposeResult:
        yield ViewTabs(
            ("fields", "error", "spectrum", "scores", "physics", "runs"),
            fields=self.player,
            scores=self.scores,
            runs=self.runs,
            error=self.error,
            spectrum=self.spectrum,
            physics=self.physics,
        )

    @property
    def evaluation(self) -> Evaluation | None:
        return self.workspace.run.evaluation if self.workspace.run else None

    def primary_action(self) -> PrimaryAction:
        run = self.workspace.run
        if not (run and run.has_model):
            return back_to_training(run)
        if run.evaluation:
            name, split = next(iter(run.evaluation.splits.items()))
            ours, persistence = (number(split.rows[row].rmse) for row in (MODEL, PERSISTENCE))
            early = [start for start in split.starts[:1] if start.kind.given < split.given]
            ours += "".join(f" ({number(start.rmse)} from {start.kind})" for start in early)
            return move_to("export", f"RMSE on {name} is {ours}; persistence scores {persistence}.")
        return PrimaryAction(
            "Evaluate",
            run.error or "Roll the model out on simulations that it has never seen.",
            ("evaluate", run.path),
            partial(tasks.stage, "surrogate_models.evaluate", run.path),
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("report", "turn"):  # the split and field hold for the charts too
            return self.evaluation is not None
        return super().check_action(action, parameters)

    def action_turn(self, name: str, places: int) -> None:
        if name in self.player.choices:
            self.player.choices[name].action_turn(places)

    def action_report(self) -> None:
        if run := self.workspace.run:
            call = partial(tasks.open_report, run.path)
            self.post_message(
                self.Start(PrimaryAction("", "", ("report", run.path), call, on_finish=lambda result: result))
            )

    def reload(self) -> None:
        self.runs.reload()
        evaluation = self.evaluation
        if self._shown == (state := (self.workspace.run_path, evaluation, self.screen.has_class("-narrow"))):
            return
        self._shown = state
        columns = BRIEF if state[-1] else _SCORES
        header, rows = score_table(evaluation, columns, starts=None) if evaluation else ([WAITING], [])
        ours = f"bold {self.app.current_theme.primary}"
        self.scores.show(header, rows, [ours if row[1] == MODEL else "" for row in rows])
        self.player.offer(
            split=list(evaluation.splits) if evaluation else [],
            field=evaluation.problem.fields if evaluation else [],
        )
        self.on_selector_changed()

    def on_selector_changed(self) -> None:
        run, split, field = self.workspace.run, self.player.choices["split"], self.player.choices["field"]
        if not (run and run.evaluation):
            self.workers.cancel_group(self, "example")
            self.player.show_message(
                plain("Truth, prediction and error appear here once the run is evaluated.")
            )
            for chart in (self.error, self.spectrum, self.physics):
                chart.show([], WAITING)
            return
        scores = run.evaluation.splits[split.value]
        ours = scores.rows[MODEL]
        self.error.border_title = plain(f"RMSE by step · {split.value}")
        self.error.show(self._errors(run, split.value, scores))
        self.spectrum.border_title = plain(f"Last frame's power by wavenumber · {split.value}")
        spectra = (ours.spectrum[field.index][1:], scores.true_spectrum[field.index][1:])
        self.spectrum.show(_beside_truth(*spectra), "The field is flat.")
        self.physics.border_title = plain(f"{run.evaluation.quantity} by step · {split.value}")
        self.physics.show(_beside_truth(ours.example_quantity, scores.true_example_quantity))
        self._load(
            run.path / run.evaluation.examples, split.value, field.index, run.evaluation.problem.domain
        )

    def _errors(self, run: RunEntry, split: str, scores: SplitScores) -> list[Curve]:
        """This run, the latest others that were scored on the same data, and the baselines."""
        assert run.evaluation
        others = [
            (other.path.name, other.evaluation.splits[split].rows[MODEL])
            for other in self.workspace.runs
            if other.evaluation and other.path != run.path
            if other.evaluation.dataset_checksum == run.evaluation.dataset_checksum
        ]
        drawn = [(run.path.name if others else MODEL, scores.rows[MODEL], COLOURS[0])]
        drawn += [(*other, colour) for other, colour in zip(others, COLOURS[2:], strict=False)]
        drawn += [(label, scores.rows[row], colour) for row, label, colour in BASELINES if row in scores.rows]
        return [Curve(name, numbered(row.rmse_by_step), colour) for name, row, colour in drawn]

    @work(exclusive=True, group="example")
    async def _load(self, path: Path, split: str, field: int, grid: Grid) -> None:
        try:
            movie = await asyncio.to_thread(read_example, path, split, field, grid)
        except (OSError, ValueError, KeyError, EOFError, struct.error, BadZipFile) as error:
            self.player.show_message(error_text(explain_unreadable(error)))
        else:
            self.player.load(movie, None if self.player.movie else len(movie.numbers))
        self.post_message(self.Changed())


def _beside_truth(ours: list[float | None], truth: list[float | None]) -> list[Curve]:
    return [Curve(MODEL, numbered(ours)), Curve("truth", numbered(truth), COLOURS[4])]
