"""What the five steps have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from surrogate_pipeline.workspace import RunEntry, Workspace
from textual import events, on
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Tabs

from ..primary_action import PrimaryAction, move_to
from ..widgets.form import Form
from ..widgets.layout import ViewTabs
from ..widgets.player import Player

W = TypeVar("W", bound=Widget)
_SELECTOR_KEYS = {"s": "split", "n": "simulation", "f": "field"}


def back_to_training(run: RunEntry | None) -> PrimaryAction:
    """The action of a step that needs a model and has none."""
    return move_to("train", run.error if run and run.error else "There is no trained model yet.", back=True)


class FocusHolder(Widget, can_focus=True):
    """Holds the focus when no control does. On the pane itself, that would restyle everything in it."""


class Pane(Container):
    """One step's part of the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "settings", "Settings"),
        Binding("v", "view(1)", "View", tooltip="Show the next view of this step"),
        Binding("V", "view(-1)", show=False),
        Binding("t", "turn_slice(1)", "Turn", tooltip="Slice across the next axis"),
        Binding("T", "turn_slice(-1)", show=False),
        Binding("comma", "move_slice(-1)", "Slice", key_display=",.", tooltip="Move the slice by a cell"),
        Binding("full_stop", "move_slice(1)", show=False),
        Binding("less_than_sign", "move_slice(-10)", show=False),
        Binding("greater_than_sign", "move_slice(10)", show=False),
        Binding("space", "play", "Play", tooltip="Play or pause"),
        Binding("left", "scrub(-1)", "Frame", key_display="←→", tooltip="One frame back or on"),
        Binding("right", "scrub(1)", show=False),
        Binding("shift+left", "scrub(-10)", show=False),
        Binding("shift+right", "scrub(10)", show=False),
        *(Binding(key, f"turn('{name}', 1)", show=False) for key, name in _SELECTOR_KEYS.items()),
        *(Binding(key.upper(), f"turn('{name}', -1)", show=False) for key, name in _SELECTOR_KEYS.items()),
        Binding("down", "app.focus_next", show=False),
    ]

    @dataclass
    class Changed(Message):
        """The primary action, or the choice of dataset or run, may be different now."""

        by_user: bool = False

    @dataclass
    class Start(Message):
        """Asks for a job other than the one that Enter would start."""

        primary: PrimaryAction

    def __init__(self, workspace: Workspace, id: str) -> None:
        self._focus_holder = FocusHolder()
        super().__init__(self._focus_holder, id=id)
        self.workspace = workspace

    def primary_action(self) -> PrimaryAction:
        """What Enter would do now."""
        raise NotImplementedError

    def reload(self) -> None:
        """Catch up with the workspace."""
        raise NotImplementedError

    def take_focus(self) -> None:
        """Take the focus away from any setting."""
        self._focus_holder.focus(scroll_visible=False)

    def _showing(self, kind: type[W]) -> Iterator[W]:
        """The widgets of this kind that are on display."""
        waiting: list[Widget] = [self]
        while waiting:
            for child in waiting.pop().displayed_children:
                if isinstance(child, kind):
                    yield child
                elif isinstance(child, Container | Horizontal | Vertical) and not isinstance(child, Form):
                    waiting.append(child)

    @property
    def visible_player(self) -> Player | None:
        """The player that the keys act on."""
        return next((player for player in self._showing(Player) if player.movie), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "settings":
            return any(not form.has_focus_within for form in self._showing(Form))
        if action == "view":
            return any(view_tabs.tabs.display for view_tabs in self._showing(ViewTabs))
        if action in ("turn_slice", "move_slice"):
            return (player := self.visible_player) is not None and len(player.views) > 1
        return action not in ("play", "scrub", "turn") or self.visible_player is not None

    def action_settings(self) -> None:
        """Tab does this anyway; the binding puts it in the footer."""
        self.screen.focus_next()

    def action_view(self, places: int) -> None:
        tabs = self.query_one(ViewTabs).tabs
        tabs.action_next_tab() if places > 0 else tabs.action_previous_tab()
        self.take_focus()

    @on(Tabs.TabActivated)
    @on(events.Resize)
    def _offer_other_keys(self) -> None:
        self.refresh_bindings()

    def action_play(self) -> None:
        if player := self.visible_player:
            player.toggle()

    def action_scrub(self, frames: int) -> None:
        if player := self.visible_player:
            player.seek(player.position + frames)

    def action_turn_slice(self, places: int) -> None:
        if player := self.visible_player:
            player.turn_slice(places)

    def action_move_slice(self, cells: int) -> None:
        if player := self.visible_player:
            player.move_slice(cells)

    def action_turn(self, name: str, places: int) -> None:
        if (player := self.visible_player) and name in player.choices:
            player.choices[name].action_turn(places)
