"""The job that a pane has asked for: its process, its progress, and what it writes to the log."""

import time

from surrogate_common.errors import SurrogateError
from surrogate_common.events import Note, Progress
from textual.app import App
from textual.content import Content

from .job_process import JobProcess, Stopped
from .primary_action import PrimaryAction
from .rate_meter import RateMeter
from .text import MUTED, WARNING, error_text, format_clock, plain


class JobController:
    """Runs the call of one `PrimaryAction`, and passes its events on.

    Attributes:
        step: the step that started it.
        result, error: what the call returned or raised, once `run` is over.
    """

    def __init__(self, app: App[object], step: str, primary: PrimaryAction, log: list[Content]) -> None:
        assert primary.call
        self.app, self.step, self.primary, self.log = app, step, primary, log
        self.process = JobProcess(primary.call)
        self.progress: Progress | None = None
        self.result: object = None
        self.error: SurrogateError | None = None
        self._began, self._rate = time.monotonic(), RateMeter()

    async def run(self) -> Content | None:
        """Wait for the job to end. Returns what to tell the user if it failed or was stopped."""
        self.log.append(plain(f"$ {self.primary.command}", "bold"))
        try:
            self.result = await self.process.run(self._handle)
        except Stopped:
            return plain("Stopped. What was finished is kept.", WARNING)
        except SurrogateError as error:
            self.error = error
            self.log += [plain(self.process.output, MUTED)] * bool(self.process.output)
        return error_text(self.error) if self.error else None

    def _handle(self, event: object) -> None:
        if isinstance(event, Progress):
            if self.progress and self.progress.task != event.task:
                self._rate = RateMeter()
            self.progress = event
            self._rate.mark(event.done)
        elif isinstance(event, Note):
            self.log.append(plain(event.text, WARNING if event.warning else ""))
            if event.warning:
                self.app.notify(plain(event.text).plain, severity="warning", markup=False, timeout=10)
        self.primary.on_event(event)

    @property
    def timing(self) -> str:
        """The time left, or the time taken while that is unknown."""
        left = self._rate.seconds_to(self.progress.total) if self.progress else None
        return format_clock(time.monotonic() - self._began) if left is None else f"{format_clock(left)} left"
