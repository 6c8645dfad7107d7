"""A row of headline numbers."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Static

from ..words import MUTED, lines, plain


class Figures(HorizontalGroup):
    def __init__(self, *captions: str) -> None:
        super().__init__()
        self.tiles = {caption: Static() for caption in captions}
        self.values: dict[str, str] = {}

    def compose(self) -> ComposeResult:
        self.clear()
        yield from self.tiles.values()

    def clear(self) -> None:
        for caption in self.tiles:
            self.set(caption, "–")

    def set(self, caption: str, value: str, style: str = "$text-primary") -> None:
        if self.values.get(caption) != value:
            self.values[caption] = value
            self.tiles[caption].update(
                lines([plain(value, f"bold {style}"), plain(caption, MUTED)]), layout=False
            )
