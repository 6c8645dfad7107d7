"""One of a few values, on one line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from ..text import MUTED, plain


class Selector(Widget, can_focus=True):
    """Unlike a drop-down list it leaves Enter alone, which always means "go on"."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)", "Change", key_display="←→"),
        Binding("right,space", "turn(1)", show=False),
        Binding("pagedown", "turn(10)", show=False),
        Binding("pageup", "turn(-10)", show=False),
    ]

    @dataclass
    class Changed(Message):
        input: "Selector"  # named as in `Input.Changed`, so that a form treats both alike

    def __init__(self, options: Sequence[str] = (), caption: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.options, self.caption, self.index = list(options), caption, 0

    @property
    def value(self) -> str:
        return self.options[self.index] if self.options else ""

    @value.setter
    def value(self, value: str) -> None:
        self.options += [value] * (value not in self.options)
        self.index = self.options.index(value)
        self.refresh(layout=bool(self.caption))  # in a form, its width is fixed

    def offer(self, options: Sequence[str]) -> None:
        """Keeps the value, if it is still on offer."""
        self.index = options.index(self.value) if self.value in options else 0
        self.options = list(options)
        self.refresh(layout=True)

    def render(self) -> Content:
        caption = f"{self.caption} " if self.caption else ""
        return Content.assemble((f"{caption}‹ ", MUTED), plain(self.value), (" ›", MUTED))

    def action_turn(self, places: int) -> None:
        if len(self.options) > 1:
            self.value = self.options[(self.index + places) % len(self.options)]
            self.post_message(self.Changed(self))

    def on_click(self, event: events.Click) -> None:
        self.action_turn(-1 if event.x <= len(self.caption) + 2 else 1)
