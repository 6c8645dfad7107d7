"""The user's own files: what the importer understood, open to correction."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rich.text import Text
from surrogate_common.errors import SurrogateError
from surrogate_common.options import arguments_for
from surrogate_common.records import to_plain
from surrogate_common.text import printable
from surrogate_fields.importing.settings import ImportSettings
from surrogate_pipeline.workspace import Workspace
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, HorizontalGroup, VerticalScroll
from textual.widgets import Button, Input, Static

from ... import tasks
from ...job_process import JobProcess
from ...primary_action import PrimaryAction
from ...text import MUTED, error_text, label_table, plain
from ...widgets.form import Form, TextInput
from ...widgets.form_rows import rows_for
from ...widgets.layout import card
from ..pane import Pane

DEBOUNCE = 0.3  # seconds without a change before the files are read
_PROMPT = (
    "Choose a file, a folder, or a pattern such as runs/*.npy.\n\n"
    "NumPy, MATLAB, NetCDF, HDF5, XDMF and VTK are read. What was understood appears here before anything "
    "is written, and the settings correct it."
)


class FilesView(Container):
    """The importer's settings and summary. `on_made` is given the new dataset's path."""

    def __init__(self, workspace: Workspace, on_made: Callable[[Path], None]) -> None:
        super().__init__()
        self.workspace, self.on_made = workspace, on_made
        self.location = TextInput("a file, folder or pattern", id="location")
        self.form = Form(rows_for(ImportSettings, field={"placeholder": "all"}), ImportSettings)
        self.reading = Static(plain(_PROMPT, MUTED))
        self.understood: tasks.FileSummary | SurrogateError | None = None

    def compose(self) -> ComposeResult:
        yield card("Files", HorizontalGroup(self.location, Button("Browse…", id="browse", compact=True)))
        yield Horizontal(self.form, card("What was understood", VerticalScroll(self.reading)))

    @property
    def path(self) -> Path:
        """Terminals quote a file that is dropped on them."""
        return Path(os.path.expanduser(self.location.value.strip().strip("'\"")))  # noqa: PTH111 (Path's raises)

    @on(Button.Pressed, "#browse")
    def browse(self) -> None:
        from textual_fspicker import FileOpen

        def take(path: Path | None) -> None:
            if path:
                inside = path.is_relative_to(Path.cwd())
                self.location.value = str(path.relative_to(Path.cwd()) if inside else path)
                self.location.focus()

        self.app.push_screen(FileOpen(title="Choose a file of simulations"), take)

    def primary_action(self) -> PrimaryAction:
        settings, reading, path = self.form.value, self.understood, self.path
        if not self.location.value.strip():
            return PrimaryAction("Choose a file", "Or press Tab and type a path.", action="browse")
        if settings is None or isinstance(reading, SurrogateError):
            return PrimaryAction("Import", "Mend the path or the settings first.")
        if reading is None:
            return PrimaryAction("Import", "Reading the files…")
        if reading.in_place:
            hint = "This is a dataset already, and is used where it is."
            return PrimaryAction("Open", hint, action="open_in_place")

        def is_same(source: dict[str, Any]) -> bool:
            return source.get("files") == [os.path.abspath(path)] and source["settings"] == to_plain(settings)  # noqa: PTH100

        out = self.workspace.place_for_dataset(reading.name, is_same).path
        return PrimaryAction(
            "Import",
            "Check the reading above. Your files are only read.",
            ("import", path, "--out", out, *arguments_for(settings)),
            partial(tasks.stage, "surrogate_fields.import_files", path, out, settings),
            on_finish=lambda _: self.on_made(out),
        )

    @on(Input.Changed)
    @on(Form.Changed)
    def _changed(self) -> None:
        self.understood = None
        self.post_message(Pane.Changed(by_user=True))
        self._inspect()

    @work(exclusive=True, group="inspect")
    async def _inspect(self) -> None:
        if not self.location.value.strip():
            self.reading.update(plain(_PROMPT, MUTED))
        elif self.form.value:
            self.reading.update(plain("Reading…", MUTED))
            await asyncio.sleep(DEBOUNCE)
            try:
                job = JobProcess(partial(tasks.read_files, self.path, self.form.value))
                self.understood = reading = await job.run()
                rows = [_row(line) for line in reading.lines]
                flowing = Text("\n").join(Text.assemble(f"{heading}: ", text) for heading, text in rows)
                self.reading.update(flowing if self.screen.has_class("-narrow") else label_table(rows))
            except SurrogateError as error:
                self.understood = error
                self.reading.update(error_text(error))
            self.post_message(Pane.Changed())


def _row(line: str) -> tuple[str, Text]:
    heading, _, text = printable(line).partition(":")
    value, bracket, reason = text.strip().partition(" (")
    return heading, Text.assemble((value, "bold"), (bracket + reason, "dim"))
