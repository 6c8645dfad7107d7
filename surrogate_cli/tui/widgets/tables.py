"""Tables of scores and of runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from surrogate_common.text import printable
from surrogate_models.runs.record import MODEL
from surrogate_models.settings import TrainSettings
from surrogate_pipeline.reports.tables import duration, number
from surrogate_pipeline.workspace import RunEntry, Workspace
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import DataTable


class TextTable(DataTable[Text]):
    """A table of plain text, with numbers aligned right."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.go", show=False)]

    def __init__(self, title: str, text_columns: int) -> None:
        """The first `text_columns` columns hold text, and the rest numbers."""
        super().__init__(classes="card", cursor_type="none", cursor_foreground_priority="renderable")
        self.border_title, self.text_columns = title, text_columns

    def show(self, header: Sequence[str], rows: Sequence[Sequence[str]], styles: Sequence[str]) -> None:
        self.clear(columns=True)
        self.add_columns(*self._cells(header, ""))
        self.add_rows(self._cells(row, style) for row, style in zip(rows, styles, strict=True))

    def _cells(self, row: Sequence[str], style: str) -> list[Text]:
        return [
            Text.assemble((printable(cell), style), justify="left" if column < self.text_columns else "right")
            for column, cell in enumerate(row)
        ]


class RunTable(TextTable):
    """Every run in the folder. The cursor chooses the one that the steps are about."""

    class Chosen(Message):
        """The user has selected another run."""

    def __init__(self, workspace: Workspace, *, scores: bool) -> None:
        super().__init__("Runs, by RMSE on each split" if scores else "Runs", text_columns=3)
        self.workspace, self.scores, self.cursor_type = workspace, scores, "row"
        self.paths: list[Path] = []
        self._listed: object = None

    def reload(self) -> None:
        """Catch up with the workspace."""
        runs, current = sorted(self.workspace.runs, key=lambda run: run.path), self.workspace.run
        splits = list(current.evaluation.splits) if current and current.evaluation else ["test"]
        header = ["Run", "State", "Model", *(splits if self.scores else ("Steps", "Time", "Validation"))]
        rows = [self._row(run, splits) for run in runs]
        with self.prevent(DataTable.RowHighlighted):
            if self._listed != (header, rows):
                self._listed, self.paths = (header, rows), [run.path for run in runs]
                red = self.app.current_theme.error or "red"
                self.show(header, rows, ["" if run.record else red for run in runs])
            self.show_cursor = current is not None
            if current:
                self.move_cursor(row=runs.index(current))

    def _row(self, run: RunEntry, splits: list[str]) -> list[str]:
        record, cells = run.record, [self.workspace.label(run.path), run.state]
        if not (record and record.config):
            return cells + [""] * (1 + (len(splits) if self.scores else 3))
        recipe = record.settings.recipe
        cells.append(record.config.label + f" ({recipe})" * (recipe != TrainSettings.recipe))
        if not self.scores:
            return [*cells, f"{record.steps:,}", duration(record.seconds), number(record.validation_rmse)]
        scored = run.evaluation.splits if run.evaluation else {}
        return cells + [number(scored[split].rows[MODEL].rmse) if split in scored else "" for split in splits]

    def on_focus(self) -> None:
        if self.paths:
            self.show_cursor = True

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        if self.has_focus and self.paths and self.paths[self.cursor_row] != self.workspace.run_path:
            self.workspace.choose_run(self.paths[self.cursor_row])
            self.post_message(self.Chosen())
