"""What the five steps have in common."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.message import Message

from ..proposal import Proposal, move_to
from ..shelf import RunEntry
from ..widgets.deck import Deck
from ..widgets.player import Player
from ..workspace import Workspace

_PLAYER_ACTIONS = ("play", "scrub", "turn")


def lacking_model(run: RunEntry | None) -> Proposal:
    return move_to("train", run.fault if run and run.fault else "There is no trained model yet.", back=True)


class Pane(Container, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "view(1)", "View", tooltip="Show the next view of this step"),
        Binding("V", "view(-1)", show=False),
        Binding("space", "play", "Play", tooltip="Play or pause"),
        Binding("left", "scrub(-1)", "Frame", key_display="←→", tooltip="One frame back or on"),
        Binding("right", "scrub(1)", show=False),
        Binding("shift+left", "scrub(-10)", show=False),
        Binding("shift+right", "scrub(10)", show=False),
        Binding("s", "turn('split', 1)", show=False),
        Binding("n", "turn('simulation', 1)", show=False),
        Binding("f", "turn('field', 1)", show=False),
        Binding("S", "turn('split', -1)", show=False),
        Binding("N", "turn('simulation', -1)", show=False),
        Binding("F", "turn('field', -1)", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    @dataclass
    class Changed(Message):
        """The proposal, or the choice of dataset or run, may be different now."""

        by_user: bool = False

    @dataclass
    class Start(Message):
        """Asks for a job other than the one that Enter would start."""

        proposal: Proposal

    def __init__(self, workspace: Workspace, id: str) -> None:
        super().__init__(id=id)
        self.workspace = workspace

    def propose(self) -> Proposal:
        raise NotImplementedError

    def reload(self) -> None:
        """Catch up with the workspace."""
        raise NotImplementedError

    def take_focus(self) -> None:
        self.focus()

    @property
    def visible_player(self) -> Player | None:
        return next((player for player in self.query(Player) if player.film and player.region), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "view":
            return any(deck.tabs.region for deck in self.query(Deck))
        return action not in _PLAYER_ACTIONS or self.visible_player is not None

    def action_view(self, places: int) -> None:
        tabs = self.query_one(Deck).tabs
        tabs.action_next_tab() if places > 0 else tabs.action_previous_tab()
        self.take_focus()

    def on_tabs_tab_activated(self) -> None:
        self.call_after_refresh(self.refresh_bindings)

    def action_play(self) -> None:
        if player := self.visible_player:
            player.toggle()

    def action_scrub(self, frames: int) -> None:
        if player := self.visible_player:
            player.seek(player.position + frames)

    def action_turn(self, name: str, places: int) -> None:
        if (player := self.visible_player) and name in player.choices:
            player.choices[name].action_turn(places)
