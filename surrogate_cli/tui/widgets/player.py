"""A picture that plays, pauses and scrubs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from surrogate_common.errors import SurrogateError
from textual import events
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widget import Widget

from ..words import MUTED, trouble
from .choice import Choice
from .picture import Panel, Picture

FRAMES_PER_SECOND = 25


@dataclass(frozen=True)
class Film:
    numbers: Sequence[int]  # of each frame, as shown; it may grow while it plays
    panels: Callable[[int], list[Panel]]  # by place in `numbers`
    unit: str = "frame"


class Scrubber(Widget):
    ALLOW_SELECT = False
    BUTTON = 3  # columns

    def __init__(self, player: "Player") -> None:
        super().__init__()
        self.player = player

    def _track(self, film: Film) -> tuple[int, str]:
        last = f"{film.numbers[-1]:,}"
        count = f" {film.unit} {film.numbers[self.player.position]:>{len(last)},}/{last}"
        return max(2, self.size.width - self.BUTTON - len(count)), count

    def render(self) -> Content:
        player, film = self.player, self.player.film
        if not film or not film.numbers:
            return Content()
        length, count = self._track(film)
        knob = round((length - 1) * player.position / max(len(film.numbers) - 1, 1))
        return Content.assemble(
            ("❚❚ " if player.playing else "▶  ", "$text-primary"),
            ("━" * knob + "●", "$text-primary"),
            ("─" * (length - 1 - knob), "$foreground 25%"),
            (count, MUTED),
        )

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.x < self.BUTTON:
            self.player.toggle()
        else:
            self.capture_mouse()
            self._drag(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._drag(event.x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _drag(self, x: int) -> None:
        if (film := self.player.film) and film.numbers:
            self.player.seek(round((x - self.BUTTON) / (self._track(film)[0] - 1) * (len(film.numbers) - 1)))


class Player(Vertical):
    """`choices` name what else can be picked, such as the split or the field."""

    class Moved(Message):
        pass

    def __init__(self, *choices: str, id: str | None = None, classes: str = "card") -> None:
        super().__init__(id=id, classes=classes)
        self.film: Film | None = None
        self.position, self.playing = 0, False
        self._clock: Timer | None = None
        self.at_end: Literal["loop", "wait", "stop"] = "loop"
        self.picture, self.scrubber = Picture(), Scrubber(self)
        self.choices = {name: Choice(caption=name, id=name) for name in choices}

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(*self.choices.values(), classes="choices")
        yield self.picture
        yield self.scrubber

    def offer(self, **options: Sequence[str]) -> None:
        """A choice of one is no choice, and is hidden."""
        for name, values in options.items():
            self.choices[name].offer(values)
            self.choices[name].display = len(values) > 1

    def load(self, film: Film, position: int | None = None) -> None:
        self.film = film
        self._go(self.position if position is None else position)

    def say(self, message: Content) -> None:
        """Show words in place of a film."""
        self.film = None
        self.picture.say(message)
        self.scrubber.refresh()

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        else:
            self.play()

    def play(self) -> None:
        if self.film and self.position == len(self.film.numbers) - 1:
            self._go(0)
        self.playing = True
        self._clock = self._clock or self.set_interval(1 / FRAMES_PER_SECOND, self._tick)
        self.scrubber.refresh()

    def pause(self) -> None:
        if self._clock:
            self._clock.stop()
        self.playing, self._clock = False, None
        self.scrubber.refresh()

    def seek(self, position: int) -> None:
        self.pause()
        self._go(position)

    @property
    def watched(self) -> bool:
        """Whether its step is in front, even behind another view: the checks follow it there."""
        return all(node.display for node in self.ancestors_with_self if not node.has_class("view"))

    def _tick(self) -> None:
        if self.playing and self.film and self.screen.is_active and self.watched:
            if self.position + 1 < len(self.film.numbers):
                self._go(self.position + 1)
            elif self.at_end == "loop":
                self._go(0)
            elif self.at_end == "stop":
                self.pause()

    def _go(self, position: int) -> None:
        if self.film and self.film.numbers:
            self.position = max(0, min(position, len(self.film.numbers) - 1))
            try:
                self.picture.show(self.film.panels(self.position))
            except SurrogateError as error:  # frames are read from the disk as they are shown
                self.say(trouble(error))
            self.scrubber.refresh()
            self.post_message(self.Moved())
