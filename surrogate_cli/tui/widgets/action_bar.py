"""The one button, with what it will do or how it is going, and the equivalent command."""

from surrogate_common.errors import SurrogateError
from surrogate_common.events import Progress
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Button, Static

from ..proposal import Proposal
from ..words import MUTED, plain, trouble


class ActionBar(VerticalGroup):
    def __init__(self) -> None:
        super().__init__()
        self.button = Button("", id="go", compact=True, variant="primary")
        self.button.can_focus, self.button.active_effect_duration = False, 0
        self.status, self.command = Static(id="status"), Static(id="command")
        self.command.tooltip = "The same from a shell. Press c to copy it."

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(self.button, self.status)
        yield self.command

    def offer(self, proposal: Proposal, news: Content | None) -> None:
        """`news` of the last job stands in for the proposal's hint."""
        hint = proposal.hint
        self._set(
            f"⏎ {proposal.label}",
            proposal,
            trouble(hint) if isinstance(hint, SurrogateError) else news or plain(hint),
        )
        self.button.variant = "success" if proposal.label.startswith("Next") else "primary"
        self.button.disabled = not proposal.possible

    def work(self, proposal: Proposal) -> None:
        self._set("^c Stop", proposal, plain("Starting…", MUTED))
        self.button.variant, self.button.disabled = "error", False

    def _set(self, label: str, proposal: Proposal, status: Content) -> None:
        self.button.label = Content(label)
        command = Content.styled("$ ", MUTED) + plain(proposal.command) if proposal.words else Content()
        for widget, words in ((self.status, status), (self.command, command)):
            if widget.content != words:
                # Laying the screen out again is slow, and is needed only where a line wraps.
                wraps = (
                    widget.size.height != 1 or words.cell_length > widget.size.width or "\n" in words.plain
                )
                widget.update(words, layout=wraps)

    def advance(self, progress: Progress, timing: str) -> None:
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
