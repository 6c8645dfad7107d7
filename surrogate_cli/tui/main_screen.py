"""The one screen: the steps, a pane, and the job that is running."""

import importlib
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

from surrogate_common.errors import Stale, SurrogateError
from surrogate_common.events import Note, Progress
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button

from .dialogs import ConfirmReplace, help_page, log_page
from .jobs import Job, Stopped
from .pace import Pace
from .panes.pane import Pane
from .proposal import STEPS, Proposal
from .widgets.action_bar import ActionBar
from .widgets.keys import KeyBar
from .widgets.player import Player
from .widgets.steps import StepBar
from .words import GOOD, MUTED, WARNING, clock, plain, trouble
from .workspace import Workspace

PREPARE_AFTER = 0.2  # seconds before each of the other panes is mounted


@dataclass
class Activity:
    step: str
    proposal: Proposal
    job: Job
    began: float = field(default_factory=time.monotonic)
    progress: Progress | None = None
    pace: Pace = field(default_factory=Pace)


class MainScreen(Screen[None]):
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
        self.activity: Activity | None = None
        self.news: dict[str, Content] = {}  # how each step's last job ended
        self.history: list[Content] = []
        self.steps, self.stage, self.bar = StepBar(), Container(id="stage"), ActionBar()

    def compose(self) -> ComposeResult:
        yield from (self.steps, self.stage, self.bar, KeyBar())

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
            await self.stage.mount(pane)
        return self.panes[step]

    @property
    def pane(self) -> Pane:
        return self.panes[self.step]

    async def action_step(self, step: str) -> None:
        pane, self.step = await self._open(step), step
        if not self.activity:
            self.news.clear()
            self.workspace.rescan()  # commands may be working in the same folder
        for other in self.panes.values():
            other.display = other is pane
        pane.reload()
        pane.take_focus()
        self._show_state()

    def on_pane_changed(self, event: Pane.Changed) -> None:
        if event.by_user:
            self.news.clear()
        self._show_state()

    def on_form_changed(self) -> None:
        self.on_pane_changed(Pane.Changed(by_user=True))

    def on_run_table_chosen(self) -> None:
        self.pane.reload()
        self.on_form_changed()

    def _show_state(self) -> None:
        space, run = self.workspace, self.workspace.run
        reached = (
            space.dataset,
            run and run.record and run.record.complete,
            run and run.evaluation,
            run and run.export,
            run and run.export and run.export.checksum in space.rolled_out,
        )
        subject = space.run_path or space.dataset_path
        done = [step for step, result in zip(STEPS, reached, strict=True) if result]
        self.steps.show(
            self.step,
            done,
            self.activity.step if self.activity else None,
            space.label(subject) if subject else "",
        )
        if not self.activity:
            proposal = self.pane.propose()
            self.bar.offer(proposal, self.news.get(self.step))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "stop" or self.activity is not None

    @on(Button.Pressed, "#go")
    async def _press(self) -> None:
        if self.activity:
            self.action_stop()
        else:
            await self.action_go()

    async def action_go(self) -> None:
        if not self.activity and (proposal := self.pane.propose()).possible:
            if proposal.action:
                await self.app.run_action(proposal.action, self.pane)
            else:
                self.start(proposal)

    def on_pane_start(self, event: Pane.Start) -> None:
        self.start(event.proposal)

    def start(self, proposal: Proposal) -> None:
        if self.activity:
            self.notify("Wait for the job that is running, or stop it.", severity="warning")
        elif proposal.call:
            self.activity = Activity(self.step, proposal, Job(proposal.call))
            for player in self.query(Player):
                player.pause()  # the job needs the processor more
            self.history.append(plain(f"$ {proposal.command}", "bold"))
            self.bar.work(proposal)
            if proposal.begin:
                proposal.begin()
            self.pane.take_focus()
            self._show_state()
            self.run_worker(self._see_through(self.activity), group="job")

    async def _see_through(self, activity: Activity) -> None:
        proposal, result, failure, news = activity.proposal, None, None, None
        try:
            result = await activity.job.run(partial(self._receive, activity))
        except Stopped:
            news = plain("Stopped. What was finished is kept.", WARNING)
        except SurrogateError as error:
            failure, news = error, trouble(error)
            self.history += [plain(activity.job.output, MUTED)] * bool(activity.job.output)
        self.activity = None
        self.workspace.rescan()
        said = proposal.end(result) if proposal.end else None
        self.history.append(news or plain(said or "Done.", GOOD))
        self.news = {self.step: news or plain(said)} if news or said else {}
        self.pane.reload()
        self._show_state()
        if self.step != activity.step and not news:
            self.notify(f"{activity.step.title()} has finished.")
        if isinstance(failure, Stale):
            self.app.push_screen(ConfirmReplace(failure.cause), partial(self._replace, proposal))

    def _replace(self, proposal: Proposal, agreed: bool | None) -> None:
        if agreed and proposal.call:
            self.start(
                replace(proposal, call=partial(proposal.call, force=True), words=(*proposal.words, "--force"))
            )

    def _receive(self, activity: Activity, event: Any) -> None:
        if isinstance(event, Progress):
            if activity.progress and activity.progress.task != event.task:
                activity.pace = Pace()
            activity.progress = event
            activity.pace.mark(event.done)
        elif isinstance(event, Note):
            self.history.append(plain(event.text, WARNING if event.warning else ""))
            if event.warning:
                self.notify(plain(event.text).plain, severity="warning", markup=False, timeout=10)
        if activity.proposal.receive:
            activity.proposal.receive(event)

    def _show_progress(self) -> None:
        if (activity := self.activity) and activity.progress and not activity.job.stopping.is_set():
            left = activity.pace.seconds_to(activity.progress.total)
            timing = clock(time.monotonic() - activity.began) if left is None else f"{clock(left)} left"
            self.bar.advance(activity.progress, timing)

    def action_stop(self) -> None:
        if self.activity:
            self.activity.job.stop()
            self.bar.status.update(plain("Stopping…", WARNING))

    def action_leave(self) -> None:
        self.pane.take_focus()

    def action_copy(self) -> None:
        if command := (self.activity.proposal if self.activity else self.pane.propose()).command:
            self.app.copy_to_clipboard(command)
            self.notify("Copied the command.")

    def action_log(self) -> None:
        self.app.push_screen(log_page(self.history))

    def action_help(self) -> None:
        self.app.push_screen(help_page())
