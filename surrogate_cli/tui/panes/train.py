"""The second step: choose a budget, and watch the model learn."""

from functools import partial
from pathlib import Path

from surrogate_common.events import Event, Measurement, Note, Preview, Progress
from surrogate_common.options import arguments_for
from surrogate_fields.grid import View
from surrogate_models.runs.record import RunRecord
from surrogate_models.settings import DEFAULT_MINUTES, NETWORKS, TrainSettings
from surrogate_pipeline.reports.tables import duration, number
from surrogate_pipeline.workspace import RunEntry, RunState, Workspace, safe_settings
from textual.app import ComposeResult
from textual.containers import Container, Vertical, VerticalScroll
from textual.widgets import Static

from .. import tasks
from ..primary_action import PrimaryAction, move_to
from ..rate_meter import RateMeter
from ..text import MUTED, format_clock, label_table, plain
from ..widgets.chart import BASELINES, Chart, Curve
from ..widgets.form import Form
from ..widgets.form_rows import rows_for
from ..widgets.layout import ViewTabs, card
from ..widgets.picture import Picture, compared
from ..widgets.stat_tiles import StatTiles
from ..widgets.tables import RunTable
from .pane import Pane

REDRAW = 3.0  # seconds between drawings of the loss, each of which is taken from training
WAITING = "The model's prediction appears here while it trains."
FINISHED = "Evaluate shows this run's predictions."
STEP, SPEED, LEFT, BEST = "step", "steps/s", "time left", "best RMSE"

_FIRST = ("minutes", "model", "recipe", "device")
_ROWS = rows_for(
    TrainSettings,
    minutes={"placeholder": f"{DEFAULT_MINUTES:g}"},
    model={"choices": {"auto": None} | {name: name for name in NETWORKS}},
    size={"heading": "More"},
    steps={"placeholder": "by time"},
    first_simulations={"placeholder": "all", "label": "simulations"},
    first_frames={"placeholder": "all", "label": "frames"},
    learning_rate={"label": "learn rate"},
)


class TrainPane(Pane):
    """The training settings, curves, preview and runs."""

    def __init__(self, workspace: Workspace, id: str) -> None:
        super().__init__(workspace, id)
        self.form = Form(sorted(_ROWS, key=lambda row: (*_FIRST, row.key).index(row.key)), TrainSettings)
        self.tiles, self.picture, self.notes = StatTiles(STEP, SPEED, LEFT, BEST), Picture(WAITING), Static()
        self.loss, self.validation = Chart("Training loss"), Chart("Validation rollout RMSE")
        self.runs = RunTable(workspace, scores=False)
        self.preview = card("Prediction on a validation simulation", Container(self.picture))
        self.curves: dict[str, list[tuple[float, float | None]]] = {"loss": [], "validation": []}
        self.record: RunRecord | None = None
        self.findings: list[str] = []
        self.training: Path | None = None
        self._steps, self._budget = RateMeter(), RateMeter()
        self._shown: Path | None = None

    def compose(self) -> ComposeResult:
        curves = Container(self.loss, self.validation)
        yield Vertical(self.form, card("Findings", VerticalScroll(self.notes, id="findings")), classes="side")
        yield Vertical(self.tiles, ViewTabs(curves=curves, prediction=self.preview, runs=self.runs))

    def on_mount(self) -> None:
        self.set_interval(REDRAW, self._follow)

    def primary_action(self) -> PrimaryAction:
        workspace, settings = self.workspace, self.form.value
        if (dataset := workspace.dataset) is None:
            return move_to("data", "There is nothing to train on yet.", back=True)
        if settings is None:
            return PrimaryAction("Train", "Mend the marked setting first.")
        damaged = ""
        if (run := workspace.run) and run.state is RunState.DAMAGED:
            damaged = f"{workspace.label(run.path)} is damaged, and is left alone. "
        place, name = workspace.place_for_run(dataset, settings), workspace.label(dataset.path)
        if place.record and place.record.complete:
            hint = f"{workspace.label(place.path)} is trained. Change a setting to train another."
            return PrimaryAction("Next: Evaluate", damaged + hint, action="go_on", advances=True)
        minutes = settings.minutes or DEFAULT_MINUTES
        budget = f"{settings.steps:,} steps" if settings.steps else duration(60 * minutes)
        if settings.recipe == "paper" and not (settings.steps or settings.minutes):
            budget = "the paper's whole schedule"
        hint = f"Train on {name} for {budget}. You can stop and resume at any time."
        if place.record and place.record.steps:
            hint = f"Go on from step {place.record.steps:,}, or press 3 to evaluate the best so far."
        return PrimaryAction(
            "Resume" if place.record else "Train",
            damaged + hint,
            ("train", dataset.path, "--out", place.path, *arguments_for(settings)),
            partial(tasks.stage, "surrogate_models.train", dataset.path, place.path, settings),
            on_start=partial(self._begin, place),
            on_event=partial(self._receive, dataset.problem.domain.views()[0]),
            on_finish=self._end,
        )

    async def action_go_on(self) -> None:
        """With the run that the form describes."""
        if (dataset := self.workspace.dataset) and self.form.value:
            self.workspace.choose_run(self.workspace.place_for_run(dataset, self.form.value).path)
        await self.run_action("screen.step('evaluate')")

    def reload(self) -> None:
        self.runs.reload()
        if not self.training:
            run = self.workspace.run
            if run and run.record and run.path != self._shown:
                self.form.show(vars(safe_settings(run.path, run.record)))
            self._show_record(run)

    def _show_record(self, run: RunEntry | None) -> None:
        self.record = record = run.record if run else None
        if (path := run.path if run else None) != self._shown:
            self.picture.show_message(plain(FINISHED if record and record.complete else WAITING))
            self.preview.border_subtitle = None
        self._shown, points = path, record.curve if record else ()
        self.curves["loss"] = [(point.step, point.loss) for point in points]
        self.curves["validation"] = [(p.step, p.validation) for p in points if p.validation is not None]
        self.findings = [str(run.error)] if run and run.error else list(record.findings if record else ())
        if record and record.equation:
            self.findings.insert(0, str(record.equation))
        self.tiles.clear()
        if record and record.config:
            self.tiles.set(STEP, f"{record.steps:,}")
            self.tiles.set(SPEED, number(record.steps / (record.seconds or 1)))
            self.tiles.set(LEFT, "done" if record.complete else "stopped")
        self._draw()
        self._show_notes()

    def _begin(self, place: RunEntry) -> None:
        self._show_record(place)
        self.training = self.workspace.run_path = place.path
        self._steps, self._budget = RateMeter(), RateMeter()
        self.tiles.set(LEFT, "–")

    def _receive(self, view: View, event: Event) -> None:
        if isinstance(event, Measurement):
            self.curves.setdefault(event.name, []).append((event.step, event.value))
            self._steps.mark(event.step)
        elif isinstance(event, Progress):
            self._budget.mark(event.done)
        elif isinstance(event, Preview):
            self.preview.border_subtitle = plain(f"{view} · rollout {event.label}")
            self.picture.show(compared(event.truth[0], event.prediction[0]), stretch=view.is_space_time)
        elif isinstance(event, Note):
            self.findings.append(event.text)
            self._show_notes()

    def _end(self, _: object) -> None:
        if self.training:
            self.workspace.choose_run(self.training)
        if not self.workspace.run:  # it failed before it had a folder; what was typed stays
            self.workspace.choose_dataset(self.workspace.dataset_path)
            self._show_record(self.workspace.run)
        self.training = None

    def _show_notes(self) -> None:
        waiting = plain("What training finds out about the data appears here.", MUTED)
        bullets = [("•", text) for text in self.findings]
        self.notes.update(label_table(bullets, 1) if bullets else waiting)

    def _follow(self) -> None:
        if not (self.training and (loss := self.curves["loss"])):
            return
        self.record = self.workspace.refresh_run(self.training).record
        self.runs.reload()
        speed, left = self._steps.per_second, self._budget.seconds_to(1)
        self.tiles.set(STEP, f"{loss[-1][0]:,}")
        self.tiles.set(SPEED, "–" if speed is None else number(speed))
        self.tiles.set(LEFT, "–" if left is None else format_clock(left))
        self._draw()

    def _draw(self) -> None:
        loss, validation = list(self.curves["loss"]), list(self.curves["validation"])
        baselines = self.record.baselines if self.record else {}
        span = (0, validation[-1][0] if validation else 1)
        levels = [
            Curve(label, [(step, baselines[row]) for step in span], colour)
            for row, label, colour in BASELINES
            if row in baselines
        ]
        message = "Drawn as the model trains."
        if self.record and self.record.complete and self.record.equation:
            message = "\n".join(
                ["No network was trained. The fitted equation:", "", *self.record.equation.lines()]
            )
        self.loss.show([Curve("", loss)], message)
        self.validation.show([Curve("network", validation), *levels], "Drawn after each validation rollout.")
        if self.record and self.record.config:
            self.tiles.set(BEST, number(self.record.validation_rmse))
