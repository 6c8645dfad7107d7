"""The fourth step: one verified file, and the lines that run it."""

import asyncio
from functools import partial
from pathlib import Path
from typing import ClassVar

from surrogate_common.errors import SurrogateError
from surrogate_common.text import printable
from surrogate_export.record import Export
from surrogate_pipeline.reports.tables import duration, frames, number
from surrogate_pipeline.workspace import Workspace
from surrogate_runtime.card import ModelCard
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from .. import tasks
from ..job_process import JobProcess
from ..primary_action import PrimaryAction, move_to
from ..text import GOOD, MUTED, WARNING, error_text, format_bytes, label_table, plain
from ..widgets.chart import Chart, Curve, numbered
from ..widgets.layout import ViewTabs, card
from ..widgets.stat_tiles import StatTiles
from .pane import Pane, back_to_training

SIZE, AGREEMENT, SPEED, GAIN = "one file", "off torch in a step", "a checked step", "the solver's speed"
WAITING = "Not exported yet."


class ExportPane(Pane):
    """The selected run's ONNX file."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "copy_code", "Copy code")]

    def __init__(self, workspace: Workspace, id: str) -> None:
        super().__init__(workspace, id)
        self.tiles, self.listing, self.about = StatTiles(SIZE, AGREEMENT, SPEED, GAIN), Static(), Static()
        self.error = Chart("RMSE to expect, by step")
        self.code = ""
        self._shown: object = ()

    def compose(self) -> ComposeResult:
        code = card("To paste into your code: it needs only onnxruntime", VerticalScroll(self.listing))
        yield self.tiles
        yield ViewTabs(code=code, file=card("The file", VerticalScroll(self.about)), error=self.error)

    def primary_action(self) -> PrimaryAction:
        run = self.workspace.run
        if not (run and run.has_model):
            return back_to_training(run)
        if run.export:
            return move_to("rollout", f"{run.export.path} agrees with torch.")
        out = run.model_path
        return PrimaryAction(
            "Export",
            "Write one ONNX file, with its checks, and verify it against torch.",
            ("export", "--onnx", run.path, "--out", out),
            partial(tasks.stage, "surrogate_export.export_onnx", run.path, out),
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "copy_code":
            return self.workspace.export is not None
        return super().check_action(action, parameters)

    def action_copy_code(self) -> None:
        if self.code:
            self.app.copy_to_clipboard(self.code)
        self.notify("Copied the code." if self.code else "The file is still being read.")

    def reload(self) -> None:
        if self._shown == (export := self.workspace.export):
            return
        self._shown, self.code = export, ""
        self.workers.cancel_group(self, "describe")
        self.tiles.clear()
        waiting = "Reading the file…" if export else WAITING
        self.error.show([], waiting)
        for view in (self.listing, self.about):
            view.update(plain(waiting, MUTED))
        if export:
            self.tiles.set(SIZE, format_bytes(export.size))
            self.tiles.set(AGREEMENT, f"{export.step_difference:.1e}")
            self.tiles.set(SPEED, duration(export.engine_seconds))
            if export.solver_seconds:
                gain = export.solver_seconds / export.engine_seconds
                self.tiles.set(GAIN, f"{number(gain, 2)} ×", GOOD if gain > 1 else WARNING)
            self._describe(export)

    @work(exclusive=True, group="describe")
    async def _describe(self, export: Export) -> None:
        try:
            model_card, self.code = await JobProcess(partial(tasks.describe_model, Path(export.path))).run()
        except SurrogateError as error:
            self.listing.update(error_text(error))
            return
        self.listing.update(await asyncio.to_thread(_highlighted, self.code))
        self.about.update(label_table(_facts(export, model_card)))
        self.error.show([Curve("on validation simulations", numbered(model_card.validation.error_by_step))])


def _highlighted(code: str) -> Content:
    from textual.highlight import highlight  # Pygments is slow to load

    return highlight(printable(code), language="python")


def _facts(export: Export, card: ModelCard) -> list[tuple[str, object]]:
    problem, solver = card.problem, export.solver_seconds
    rows = {
        "path": export.path,
        "holds": card.made.get("model"),
        "predicts": f"{', '.join(problem.fields)} on {problem.domain}",
        "reads": frames(card.history) + ", and its memory" * bool(card.memory_shape),
        "needs": card.fewest_frames > card.history and f"{card.fewest_frames} frames to start",
        "constants": ", ".join(problem.constants),
        "parameters": ", ".join(problem.parameters),
        "off torch": f"{export.step_difference:.1e} of a field's standard deviation after 1 step",
        " ": f"{export.rollout_difference:.1e} over {export.compared_steps} steps",
        "engine": f"{duration(export.engine_seconds)} a step on this CPU, with checks",
        "solver": solver and f"{duration(solver)} a frame on one core",
    }
    checks = [("" if place else "checks", check.name) for place, check in enumerate(card.checks)]
    return [*((label, value) for label, value in rows.items() if value), *checks]
