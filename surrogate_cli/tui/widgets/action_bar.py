"""The one button, with what it will do or how it is going, and the equivalent command."""

from surrogate_common.errors import SurrogateError
from surrogate_common.events import Progress
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Button, Static

from ..primary_action import PrimaryAction
from ..text import MUTED, error_text, plain


class ActionBar(VerticalGroup):
    """The button, the status line and the command line."""

    def __init__(self) -> None:
        super().__init__()
        self.button = Button("", id="go", compact=True, variant="primary", action="screen.press_button")
        self.button.can_focus, self.button.active_effect_duration = False, 0
        self.status, self.command = Static(id="status"), Static(id="command")
        self.command.tooltip = "The same from a shell. Press c to copy it."

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(self.button, self.status)
        yield self.command

    def offer(self, primary: PrimaryAction, result: Content | None) -> None:
        """`result` of the last job stands in for the action's hint."""
        hint = primary.hint
        status = error_text(hint) if isinstance(hint, SurrogateError) else result or plain(hint)
        self._set(f"⏎ {primary.label}", primary, status)
        self.button.variant = "success" if primary.advances else "primary"
        self.button.disabled = not primary.enabled

    def work(self, primary: PrimaryAction) -> None:
        """Show that the action's job has started."""
        self._set("^c Stop", primary, plain("Starting…", MUTED))
        self.button.variant, self.button.disabled = "error", False

    def _set(self, label: str, primary: PrimaryAction, status: Content) -> None:
        self.button.label = Content(label)
        command = Content.styled("$ ", MUTED) + plain(primary.command) if primary.arguments else Content()
        for widget, text in ((self.status, status), (self.command, command)):
            if widget.content != text:
                # Laying the screen out again is slow, and is needed only where a line wraps.
                width, height = widget.size
                widget.update(text, layout=height != 1 or text.cell_length > width or "\n" in text.plain)

    def advance(self, progress: Progress, timing: str) -> None:
        """Show the job's progress."""
        width, share = self.status.size.width, min(1.0, progress.done / (progress.total or 1))
        length = max(8, min(40, width // 5))
        filled = round(length * share)
        line = Content.assemble(
            plain(f"{progress.task} ", "bold"),
            ("━" * filled, "$text-primary"),
            ("━" * (length - filled), "$foreground 15%"),
            f" {share:.0%}  {timing}  ",
            plain(progress.detail, MUTED),
        )
        self.status.update(line.truncate(width, ellipsis=True), layout=False)
