"""Settings that are checked as they are typed, with each error explained under its row."""

from collections.abc import Callable, Mapping, Sequence
from textwrap import wrap
from typing import ClassVar, Generic, TypeVar

from surrogate_common.errors import SurrogateError
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Input, Static

from ..text import plain
from .form_rows import FormRow
from .selector import Selector

T = TypeVar("T")
NARROWEST = 20  # columns
_PROMPT = "Tab or click to change a setting."


class TextInput(Input):
    """A one-line input in which Enter takes the primary action."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.go", show=False)]

    def __init__(self, placeholder: str, *, id: str | None = None) -> None:
        super().__init__(placeholder=placeholder, compact=True, id=id)
        self.cursor_blink = False


class FormGrid(VerticalScroll, can_focus=False, inherit_bindings=False):
    """A form's rows, in which ↑ and ↓ move the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]


class Form(Vertical, Generic[T]):
    """`build` takes the rows that are filled in as keywords. It returns `value`, or raises `error`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "screen.leave", "Leave settings")]

    class Changed(Message):
        """A row was edited, or checked again."""

    def __init__(self, rows: Sequence[FormRow], build: Callable[..., T]) -> None:
        super().__init__(classes="card")
        self.border_title = "Settings"
        self.rows, self.build = {row.key: row for row in rows}, build
        self.controls: dict[str, Selector | TextInput] = {
            key: Selector(list(row.choices), id=key) if row.choices else TextInput(row.placeholder, id=key)
            for key, row in self.rows.items()
        }
        self._grid, self._error_label = FormGrid(), Static(classes="error")
        self._help = Static(_PROMPT, classes="help")
        self._edited = rows[0].key
        self.value, self.error = self._attempt(list(self.rows))

    def compose(self) -> ComposeResult:
        with self._grid:
            for key, row in self.rows.items():
                if row.heading:
                    yield Static(plain(row.heading), classes="heading")
                yield Static(plain(row.label), classes="label")
                yield self.controls[key]
            yield self._error_label
        yield self._help

    def on_mount(self) -> None:
        self.check()

    def show(self, values: Mapping[str, object]) -> None:
        """Fill the rows in."""
        with self.prevent(Input.Changed):
            for key, row in self.rows.items():
                self.controls[key].value = row.write(values[key])
        self.check()

    def check(self) -> None:
        """Build the value again, and mark the row that is wrong."""
        self.value, self.error = self._attempt(list(self.rows))
        faulty_key = self._faulty_key() if self.error else None
        for key, control in self.controls.items():
            control.set_class(key == faulty_key, "-wrong")
        self._error_label.display = bool(self.error)
        if self.error and faulty_key:
            self._error_label.update(text := plain(self.error))
            # A grid would measure it at the width of its first column alone.
            width = max(self._grid.size.width - 1, NARROWEST)
            self._error_label.styles.max_height = len(wrap(text.plain, width, break_on_hyphens=False))
            self._grid.move_child(self._error_label, after=self.controls[faulty_key])
            self.call_after_refresh(self._error_label.scroll_visible, animate=False)
        self.post_message(self.Changed())

    def _attempt(self, keys: Sequence[str]) -> tuple[T | None, SurrogateError | None]:
        try:
            values = {key: self.rows[key].read(self.controls[key].value) for key in keys}
            return self.build(**{key: value for key, value in values.items() if value is not None}), None
        except SurrogateError as error:
            return None, error

    def _faulty_key(self) -> str:
        """The row without which the error goes away or changes; the one last edited, if several are."""
        for suspect in (self._edited, *self.rows):
            if str(self._attempt([key for key in self.rows if key != suspect])[1]) != str(self.error):
                return suspect
        return self._edited

    @on(Input.Changed)
    @on(Selector.Changed)
    def _edit(self, event: Input.Changed | Selector.Changed) -> None:
        event.stop()
        self._edited = event.input.id or self._edited
        self.check()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if row := self.rows.get(event.widget.id or ""):
            self._help.update(plain(row.help), layout=False)

    def on_descendant_blur(self) -> None:
        if not self.has_focus_within:
            self._help.update(_PROMPT, layout=False)
