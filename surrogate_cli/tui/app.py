"""The application: its theme, its command palette, and a tidy way out."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from surrogate_common.storage import WORK_FOLDER
from surrogate_pipeline.workspace import Workspace
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from .main_screen import MainScreen
from .primary_action import STEPS

THEME = Theme(
    name="surrogate",
    primary="#4fc3d9",
    secondary="#b48ef2",
    accent="#f2a65a",
    success="#7ccf7c",
    warning="#f2c55a",
    error="#ef6a7f",
    foreground="#d8deec",
    background="#11141d",
    surface="#1b2030",
    panel="#252c40",
)
_PANE_COMMANDS = (  # title, help, step, and the action of that step's pane
    ("Import files", "Make a dataset from your own simulations", "data", "browse"),
    ("Open the report", "Write the run's HTML report, and show it in a browser", "evaluate", "report"),
    ("Copy the code", "The lines that run the exported model", "export", "copy_code"),
)


class SurrogateApp(App[None]):
    """The TUI, working in `folder`."""

    TITLE = "surrogate"
    CSS_PATH = "styles.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+p", "command_palette", "Commands", priority=True),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    ]

    def __init__(self, folder: Path = WORK_FOLDER) -> None:
        super().__init__()
        self.workspace = Workspace(folder)
        self.main_screen = MainScreen(self.workspace)
        self.register_theme(THEME)
        self.theme = THEME.name
        self.animation_level = "none"  # every frame drawn is taken from training, and crosses ssh

    def get_default_screen(self) -> MainScreen:
        return self.main_screen

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        main = self.main_screen
        if main.job:
            yield SystemCommand("Stop the job", "What is finished is kept", main.action_stop)
        elif (primary := main.pane.primary_action()).enabled:
            yield SystemCommand(primary.label, "The same as Enter", main.action_go)
        for number, step in enumerate(STEPS, 1):
            yield SystemCommand(
                f"{number} {step.title()}", "Go to this step", partial(main.action_step, step)
            )
        for title, help, step, action in _PANE_COMMANDS:
            yield SystemCommand(title, help, partial(self._act_in, step, action))
        yield SystemCommand("Copy the command", "The same work from a shell", main.action_copy)
        yield SystemCommand("Log", "What the jobs have said", main.action_log)
        yield SystemCommand("Help", "The steps, keys and scores", main.action_help)
        built_in = super().get_system_commands(screen)
        yield from (command for command in built_in if command.title in ("Theme", "Screenshot", "Quit"))

    async def _act_in(self, step: str, action: str) -> None:
        await self.main_screen.action_step(step)
        if not await self.run_action(action, self.main_screen.pane):
            self.notify(f"Finish {step.title()} first.", severity="warning")

    async def action_quit(self) -> None:
        self.main_screen.action_stop()
        for worker in [worker for worker in self.workers if worker.group == "job"]:
            await worker.wait()
        self.exit()
