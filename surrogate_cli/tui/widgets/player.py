"""A picture that plays, pauses and scrubs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from surrogate_common.errors import SurrogateError
from surrogate_fields.grid import View
from textual import events
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widget import Widget

from ..text import MUTED, error_text
from .movie import Movie
from .picture import Picture
from .selector import Selector

FRAMES_PER_SECOND = 25


class Scrubber(Widget):
    """The play button and the position, which can be dragged."""

    ALLOW_SELECT = False
    BUTTON = 3  # columns

    def __init__(self, player: "Player") -> None:
        super().__init__()
        self.player = player

    def _track(self, movie: Movie) -> tuple[int, str]:
        last = f"{movie.numbers[-1]:,}"
        count = f" {movie.unit} {movie.numbers[self.player.position]:>{len(last)},}/{last}"
        return max(2, self.size.width - self.BUTTON - len(count)), count

    def render(self) -> Content:
        player, movie = self.player, self.player.movie
        if not movie or not movie.numbers:
            return Content()
        length, count = self._track(movie)
        knob = round((length - 1) * player.position / max(len(movie.numbers) - 1, 1))
        return Content.assemble(
            ("❚❚ " if player.timer else "▶  ", "$text-primary"),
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
        if (movie := self.player.movie) and movie.numbers:
            share = (x - self.BUTTON) / (self._track(movie)[0] - 1)
            self.player.seek(round(share * (len(movie.numbers) - 1)))


class Player(Vertical):
    """`choices` name what else can be picked, such as the split or the field."""

    class Moved(Message):
        """Another frame is on show."""

    def __init__(self, title: str, *choices: str) -> None:
        super().__init__(classes="card")
        self.border_title = title
        self.movie: Movie | None = None
        self.position = 0
        self.views: list[View] = []  # the first is on show; each slice keeps its place
        self._shape: tuple[int, ...] = ()  # of the grid that the views are of
        self.timer: Timer | None = None  # runs while it plays
        self.at_end: Literal["loop", "wait", "stop"] = "loop"
        self.picture, self.scrubber = Picture(), Scrubber(self)
        self.choices = {name: Selector(caption=name, id=name) for name in choices}

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(*self.choices.values(), classes="choices")
        yield self.picture
        yield self.scrubber

    def offer(self, **options: Sequence[str]) -> None:
        """A choice of one is no choice, and is hidden."""
        for name, values in options.items():
            self.choices[name].offer(values)
            self.choices[name].display = len(values) > 1

    def load(self, movie: Movie, position: int | None = None) -> None:
        """Show a movie, by default at the present position."""
        self.movie = movie
        if movie.grid.shape != self._shape:
            self._shape, self.views = movie.grid.shape, list(movie.grid.views())
            if self.views[0].is_space_time:
                self.position = len(movie.numbers)  # where the picture is whole
        self._go(self.position if position is None else position)

    def turn_slice(self, places: int) -> None:
        """Show the slice across the next axis."""
        places %= len(self.views)
        self.views = self.views[places:] + self.views[:places]
        self._go(self.position)

    def move_slice(self, cells: int) -> None:
        """Move the slice along the axis that it cuts, as far as the grid goes."""
        view = self.views[0]
        if view.normal is not None:
            self.views[0] = replace(view, index=max(0, min(view.index + cells, self._shape[view.normal] - 1)))
            self._go(self.position)

    def show_message(self, message: Content) -> None:
        """Show text in place of a movie."""
        self.movie = self.border_subtitle = None
        self.picture.show_message(message)
        self.scrubber.refresh()

    def toggle(self) -> None:
        if self.timer:
            self.pause()
        else:
            self.play()

    def play(self) -> None:
        if self.movie and self.position == len(self.movie.numbers) - 1:
            self._go(0)
        self.timer = self.timer or self.set_interval(1 / FRAMES_PER_SECOND, self._tick)
        self.scrubber.refresh()

    def pause(self) -> None:
        if self.timer:
            self.timer.stop()
        self.timer = None
        self.scrubber.refresh()

    def seek(self, position: int) -> None:
        """Pause at this position."""
        self.pause()
        self._go(position)

    @property
    def watched(self) -> bool:
        """Whether its step is in front, even behind another view: the checks follow it there."""
        return all(node.display for node in self.ancestors_with_self if not node.has_class("view"))

    def _tick(self) -> None:
        if self.timer and self.movie and self.screen.is_active and self.watched:
            if self.position + 1 < len(self.movie.numbers):
                self._go(self.position + 1)
            elif self.at_end == "loop":
                self._go(0)
            elif self.at_end == "stop":
                self.pause()

    def _go(self, position: int) -> None:
        if self.movie and self.movie.numbers:
            self.position = max(0, min(position, len(self.movie.numbers) - 1))
            try:
                view = self.views[0]
                self.picture.show(self.movie.images(self.position, view), stretch=view.is_space_time)
                if self.border_subtitle != (caption := self.movie.caption(self.position, view)):
                    self.border_subtitle = caption
            except SurrogateError as error:  # frames are read from the disk as they are shown
                self.show_message(error_text(error))
            self.scrubber.refresh()
            self.post_message(self.Moved())
