"""Drawing a stage's events and results. Text is never read as markup; only bars and tables load Rich."""

from __future__ import annotations

import shlex
import sys
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

import typer
from surrogate_common.errors import SurrogateError
from surrogate_common.events import Event, Note, Progress
from surrogate_common.text import printable

if TYPE_CHECKING:
    import rich.progress
    from rich.console import Console

LOG_INTERVAL = 15  # seconds between progress lines where there is no screen to redraw


def _console(file: TextIO | None) -> Console:
    from rich.console import Console

    width = None if file and file.isatty() else 200
    return Console(file=file, quiet=file is None, width=width, markup=False, emoji=False, highlight=False)


class Terminal:
    """A `Reporter` that draws on stderr, with `say` and `table` for results on stdout."""

    def __init__(self, stdout: TextIO | None) -> None:
        self.result: object = {}  # what `--json` prints; set it before raising to keep it beside the error
        self._stdout = stdout
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._logged = time.monotonic()

    @cached_property
    def _bars(self) -> rich.progress.Progress:
        from rich import progress

        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.fields[detail]}", markup=False),
            console=_console(sys.stderr),
            refresh_per_second=4,
            redirect_stdout=False,
        )

    def __call__(self, event: Event) -> None:
        if isinstance(event, Note):
            self._note(printable(event.text), "yellow" if event.warning else None)
        elif isinstance(event, Progress) and sys.stderr.isatty():
            self._advance(event)
        elif isinstance(event, Progress) and time.monotonic() - self._logged > LOG_INTERVAL:
            self._logged = time.monotonic()
            self._note(printable(f"{event.task} {event.done / max(event.total, 1e-9):.0%} {event.detail}"))

    def _note(self, text: str, colour: str | None = None) -> None:
        if self._tasks:  # above the bars
            self._bars.console.print(text, style=colour, soft_wrap=True)
        else:
            typer.secho(text, err=True, fg=colour)

    def say(self, text: str) -> None:
        """Print a line of the result."""
        self.close()
        if self._stdout:
            typer.echo(printable(text), self._stdout)

    def suggest(self, purpose: str, *arguments: object) -> None:
        """A command to run next, quoted so that it can be pasted."""
        self.say(f"{purpose}: {shlex.join(['surrogate', *map(str, arguments)])}")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
        """Print a table of the result."""
        from rich import box
        from rich.table import Table

        self.close()
        table = Table(title=printable(title), title_justify="left", title_style="bold", box=box.SIMPLE_HEAD)
        for heading in header:
            table.add_column(printable(heading), overflow="fold")
        for row in rows:
            table.add_row(*map(printable, row))
        _console(self._stdout).print(table)

    def fail(self, error: SurrogateError) -> None:
        """Print a failure's cause and cure."""
        typer.secho(printable(f"Error: {error.cause}"), err=True, fg="red", bold=True)
        typer.echo(printable(error.cure), err=True)

    def _advance(self, event: Progress) -> None:
        name, detail = printable(event.task), printable(event.detail)
        if name not in self._tasks:
            self._bars.start()
            self._tasks[name] = self._bars.add_task(
                name, total=event.total, completed=int(event.done), detail=""
            )
        self._bars.update(self._tasks[name], completed=event.done, total=event.total, detail=detail)

    def close(self) -> None:
        """Stop drawing the progress bars. Later progress begins new ones."""
        if self._tasks:
            self._bars.stop()
            del self._bars
            self._tasks.clear()
