"""A row of headline numbers."""

from textual.containers import HorizontalGroup
from textual.widgets import Static

from ..text import MUTED, join_lines, plain


class StatTiles(HorizontalGroup):
    """A tile for each caption, with a value above it."""

    def __init__(self, *captions: str) -> None:
        self.tiles = {caption: Static() for caption in captions}
        super().__init__(*self.tiles.values())

    def clear(self) -> None:
        for caption in self.tiles:
            self.set(caption, "–")

    def set(self, caption: str, value: str, style: str = "$text-primary") -> None:
        text = join_lines([plain(value, f"bold {style}"), plain(caption, MUTED)])
        if self.tiles[caption].content != text:
            self.tiles[caption].update(text, layout=False)
