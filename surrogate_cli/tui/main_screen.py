"""The one screen: the steps, a pane, and the job that is running."""

import importlib
from dataclasses import replace
from functools import partial
from typing import ClassVar

from surrogate_common.errors import Stale
from surrogate_pipeline.workspace import Workspace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.screen import Screen

from .dialogs import ConfirmReplace, help_page, log_page
from .job_controller import JobController
from .panes.pane import Pane
from .primary_action import STEPS, PrimaryAction
from .text import GOOD, WARNING, plain
from .widgets.action_bar import ActionBar
from .widgets.keys import KeyBar
from .widgets.player import Player
from .widgets.steps import StepBar

PREPARE_AFTER = 0.2  # seconds before each of the other panes is mounted


class MainScreen(Screen[None]):
    """Shows one step's pane at a time, and runs one job at a time."""

    HORIZONTAL_BREAKPOINTS: ClassVar = [(0, "-narrow"), (110, "-medium"), (150, "-wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar = [(0, "-short"), (32, "-middling"), (44, "-tall")]  # type: ignore[misc]
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go", show=False),
        Binding("ctrl+c", "stop", show=False, priority=True),
        Binding("1", "step('data')", "Steps", key_display="1-5", tooltip="Go to a step"),
        *(Binding(str(key), f"step('{step}')", show=False) for key, step in enumerate(STEPS[1:], 2)),
        Binding("escape", "leave", show=False),
        Binding("c", "copy", show=False),
        Binding("l", "log", "Log"),
        Binding("question_mark,f1", "help", "Help"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.step = workspace, STEPS[0]
        self.panes: dict[str, Pane] = {}
        self.job: JobController | None = None
        self.last_results: dict[str, Content] = {}  # how each step's last job ended
        self.history: list[Content] = []
        self.steps, self.body, self.bar = StepBar(), Container(id="body"), ActionBar()

    def compose(self) -> ComposeResult:
        yield from (self.steps, self.body, self.bar, KeyBar())

    async def on_mount(self) -> None:
        await self.action_step(self.step)
        self.set_interval(1, self._show_progress)
        self.set_timer(PREPARE_AFTER, self._prepare_next_pane)

    async def _prepare_next_pane(self) -> None:
        """The first screen does not wait for the other panes, and keys are heard between them."""
        if waiting := [step for step in STEPS if step not in self.panes]:
            await self._open(waiting[0])
            self.set_timer(PREPARE_AFTER, self._prepare_next_pane)

    async def _open(self, step: str) -> Pane:
        if step not in self.panes:
            module = importlib.import_module(f"{__package__}.panes.{step}")
            self.panes[step] = pane = getattr(module, f"{step.title()}Pane")(self.workspace, step)
            pane.display = False
            await self.body.mount(pane)
        return self.panes[step]

    @property
    def pane(self) -> Pane:
        return self.panes[self.step]

    async def action_step(self, step: str) -> None:
        pane, self.step = await self._open(step), step
        if not self.job:
            self.last_results.clear()
            self.workspace.rescan()  # commands may be working in the same folder
        for other in self.panes.values():
            other.display = other is pane
        pane.reload()
        pane.take_focus()
        self._show_state()

    def on_pane_changed(self, event: Pane.Changed) -> None:
        if event.by_user:
            self.last_results.clear()
        self._show_state()

    def on_form_changed(self) -> None:
        self.on_pane_changed(Pane.Changed(by_user=True))

    def on_run_table_chosen(self) -> None:
        self.pane.reload()
        self.on_form_changed()

    def _show_state(self) -> None:
        workspace = self.workspace
        subject = workspace.run_path or workspace.dataset_path
        done = [step for step, finished in zip(STEPS, workspace.finished_stages, strict=True) if finished]
        busy = self.job.step if self.job else None
        self.steps.show(self.step, done, busy, workspace.label(subject) if subject else "")
        if not self.job:
            self.bar.offer(self.pane.primary_action(), self.last_results.get(self.step))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "stop" or self.job is not None

    async def action_press_button(self) -> None:
        if self.job:
            self.action_stop()
        else:
            await self.action_go()

    async def action_go(self) -> None:
        if not self.job:
            self.start(primary := self.pane.primary_action())
            if primary.action:
                await self.app.run_action(primary.action, self.pane)

    def on_pane_start(self, event: Pane.Start) -> None:
        self.start(event.primary)

    def start(self, primary: PrimaryAction) -> None:
        """Start the action's job, unless one is running."""
        if self.job:
            self.notify("Wait for the job that is running, or stop it.", severity="warning")
        elif primary.call:
            self.job = JobController(self.app, self.step, primary, self.history)
            for player in self.query(Player):
                player.pause()  # the job needs the processor more
            self.bar.work(primary)
            primary.on_start()
            self.pane.take_focus()
            self._show_state()
            self.run_worker(self._run_job(self.job), group="job")

    async def _run_job(self, job: JobController) -> None:
        warning = await job.run()
        self.job = None
        self.workspace.rescan()
        message = job.primary.on_finish(job.result)
        self.history.append(warning or plain(message or "Done.", GOOD))
        self.last_results = {self.step: warning or plain(message)} if warning or message else {}
        self.pane.reload()
        self._show_state()
        if self.step != job.step and not warning:
            self.notify(f"{job.step.title()} has finished.")
        if isinstance(job.error, Stale):
            self.app.push_screen(ConfirmReplace(job.error.cause), partial(self._replace, job.primary))

    def _replace(self, primary: PrimaryAction, agreed: bool | None) -> None:
        if agreed and primary.call:
            call = partial(primary.call, force=True)
            self.start(replace(primary, call=call, arguments=(*primary.arguments, "--force")))

    def _show_progress(self) -> None:
        if self.job and self.job.progress and not self.job.process.stopping.is_set():
            self.bar.advance(self.job.progress, self.job.timing)

    def action_stop(self) -> None:
        if self.job:
            self.job.process.stop()
            self.bar.status.update(plain("Stopping…", WARNING))

    def action_leave(self) -> None:
        self.pane.take_focus()

    def action_copy(self) -> None:
        if command := (self.job.primary if self.job else self.pane.primary_action()).command:
            self.app.copy_to_clipboard(command)
            self.notify("Copied the command.")

    def action_log(self) -> None:
        self.app.push_screen(log_page(self.history))

    def action_help(self) -> None:
        self.app.push_screen(help_page())
