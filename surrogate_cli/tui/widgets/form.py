"""Settings that are checked as they are typed, with each fault explained under its entry."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from textwrap import wrap
from typing import Any, ClassVar, Generic, TypeVar

from surrogate_common.errors import SurrogateError
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Static

from ..words import plain
from .choice import Choice
from .entries import Entry

T = TypeVar("T")
NARROWEST = 20  # columns
_INVITATION = "Tab or click to change a setting."


class Field(Input):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.go", show=False)]

    def __init__(self, placeholder: str, *, id: str | None = None) -> None:
        super().__init__(placeholder=placeholder, compact=True, id=id)
        self.cursor_blink = False


class Rows(VerticalScroll, can_focus=False, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]


class Form(Vertical, Generic[T]):
    """`build` turns the entries that are filled in into `value`, or raises what becomes `fault`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "screen.leave", "Leave settings")]

    class Changed(Message):
        pass

    def __init__(self, entries: Sequence[Entry], build: Callable[[dict[str, Any]], T]) -> None:
        super().__init__(classes="card")
        self.border_title = "Settings"
        self.entries, self.build = {entry.key: entry for entry in entries}, build
        self.controls: dict[str, Choice | Field] = {
            e.key: Choice(list(e.choices), id=e.key) if e.choices else Field(e.placeholder, id=e.key)
            for e in entries
        }
        self._rows, self._complaint, self._help = (
            Rows(),
            Static(classes="fault"),
            Static(_INVITATION, classes="help"),
        )
        self._edited = entries[0].key
        self.value, self.fault = self._attempt(list(self.entries))

    def compose(self) -> ComposeResult:
        with self._rows:
            yield from self._cells()
            yield self._complaint
        yield self._help

    def _cells(self) -> Iterator[Widget]:
        for key, entry in self.entries.items():
            if entry.heading:
                yield Static(plain(entry.heading), classes="heading")
            yield Static(plain(entry.label), classes="label")
            yield self.controls[key]

    def on_mount(self) -> None:
        self.check()

    def show(self, values: Mapping[str, object]) -> None:
        with self.prevent(Input.Changed):
            for key, entry in self.entries.items():
                self.controls[key].value = entry.write(values[key])
        self.check()

    def check(self) -> None:
        self.value, self.fault = self._attempt(list(self.entries))
        culprit = self._culprit() if self.fault else None
        for key, control in self.controls.items():
            control.set_class(key == culprit, "-wrong")
        self._complaint.display = bool(self.fault)
        if self.fault and culprit:
            self._complaint.update(words := plain(self.fault))
            # A grid would measure it at the width of its first column alone.
            width = max(self._rows.size.width - 1, NARROWEST)
            self._complaint.styles.max_height = len(wrap(words.plain, width, break_on_hyphens=False))
            self._rows.move_child(self._complaint, after=self.controls[culprit])
            self.call_after_refresh(self._complaint.scroll_visible, animate=False)
        self.post_message(self.Changed())

    def _attempt(self, keys: Sequence[str]) -> tuple[T | None, SurrogateError | None]:
        try:
            values = {key: self.entries[key].read(self.controls[key].value) for key in keys}
            return self.build({key: value for key, value in values.items() if value is not None}), None
        except SurrogateError as fault:
            return None, fault

    def _culprit(self) -> str:
        """The entry without which the fault goes away or changes; the one last edited, if several are."""
        for suspect in (self._edited, *self.entries):
            if str(self._attempt([key for key in self.entries if key != suspect])[1]) != str(self.fault):
                return suspect
        return self._edited

    @on(Input.Changed)
    @on(Choice.Changed)
    def _edit(self, event: Input.Changed | Choice.Changed) -> None:
        event.stop()
        self._edited = event.control.id or self._edited
        self.check()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if entry := self.entries.get(event.widget.id or ""):
            self._help.update(plain(entry.help), layout=False)

    def on_descendant_blur(self) -> None:
        if not self.has_focus_within:
            self._help.update(_INVITATION, layout=False)
