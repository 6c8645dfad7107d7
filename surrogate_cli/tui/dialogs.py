"""Help, the log, and the one question that the application asks."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from .text import MUTED, join_lines, plain

_HELP = {
    "A surrogate learns from a solver, and then runs in its place": {
        "1 Data": "Simulate a built-in system, or import your own files.",
        "2 Train": "Fit a model within a time budget. Stop and resume at will.",
        "3 Evaluate": "Score it on unseen simulations, beside the baselines.",
        "4 Export": "Write one ONNX file, verified against torch.",
        "5 Rollout": "Run that file, with its physics checks on every step.",
    },
    "Keys": {
        "Enter": "Do what the button at the bottom says",
        "1 … 5": "Go to a step; a job goes on meanwhile",
        "Tab  ↑ ↓": "Move between settings and lists",
        "Esc": "Leave a setting, so that letters are keys again",
        "v": "Next view, where a small terminal shows one at a time",
        "Space  ← →": "Play or pause; one frame back or on (ten with Shift)",
        "s  n  f": "Next split, simulation or field (previous with Shift)",
        "t  , .": "In 3D: turn the slice; move it by a cell (ten with < >)",
        "o": "Open the HTML report (Evaluate)",
        "c  y": "Copy the equivalent command; copy the code (Export)",
        "l": "Show the log",
        "Ctrl-C": "Stop the job. What is finished is kept",
        "Ctrl-P": "Search all commands, and change the theme",
        "Ctrl-Q": "Quit",
    },
    "Scores": {
        "RMSE": "Error of a rollout, as a share of half the field's range",
        "Horizon": "Steps for which it stays correlated with the truth",
        "Drift": "Worst relative error of the tracked quantity",
        "OOD": "Starts of a kind that training never saw",
        "persistence": "The baseline that repeats the last given frame",
    },
}


class TextDialog(ModalScreen[None]):
    """A page of text that scrolls."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,q,l,question_mark,f1", "dismiss", "Close")]

    def __init__(self, title: str, text: Content, *, from_end: bool = False) -> None:
        super().__init__()
        self.page, self.from_end = VerticalScroll(Static(text), classes="dialog"), from_end
        self.page.border_title, self.page.border_subtitle = title, "↑↓ scroll · Esc close"

    def compose(self) -> ComposeResult:
        yield self.page

    def on_mount(self) -> None:
        if self.from_end:
            self.page.scroll_end(animate=False)


def help_page() -> TextDialog:
    """The steps, keys and scores."""
    sections = []
    for heading, rows in _HELP.items():
        body = (plain(f"{term:<13}", "$text-primary") + plain(meaning) for term, meaning in rows.items())
        sections.append(join_lines([plain(heading, "bold"), *body]))
    return TextDialog("Help", Content("\n\n").join(sections))


def log_page(entries: Sequence[Content]) -> TextDialog:
    """What the jobs have said, scrolled to its end."""
    return TextDialog(
        "Log", join_lines(entries) if entries else plain("Nothing has run yet.", MUTED), from_end=True
    )


class ConfirmReplace(ModalScreen[bool]):
    """Asks whether a stale result may be replaced."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(False)", "Keep"),
        Binding("left,right", "app.focus_next", show=False),
    ]

    def __init__(self, cause: str) -> None:
        super().__init__()
        self.cause = cause

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as dialog:
            dialog.border_title = "Replace it?"
            yield Static(plain(f"{self.cause}\n\nReplacing deletes what is there."))
            with HorizontalGroup():
                yield Button("Keep it", id="keep", action="screen.dismiss(False)", compact=True)
                yield Button("Replace it", action="screen.dismiss(True)", variant="error", compact=True)
