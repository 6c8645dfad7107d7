"""Fields in true colour, two points to a character, each over its colour bar."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from surrogate_fields.arrays import Array
from surrogate_fields.colours import LEVELS, ColourMap, ColourScale, palette
from textual.app import RenderResult
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from ...terminal import printable

GAP = 2  # columns between panels
# Textual pays for each distinct style, so a picture uses a third of the palette. The middle stays exact.
_COARSE = np.array([*((np.arange(LEVELS) // 3) * 3 + 1), LEVELS], np.uint16)


@dataclass(frozen=True)
class Panel:
    title: str
    values: Array  # (x, y)
    scale: ColourScale


def compared(
    truth: Array, prediction: Array, scale: ColourScale | None = None, error: ColourScale | None = None
) -> list[Panel]:
    """Truth and prediction on the truth's scale, then their difference."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = prediction - truth
    scale = scale or ColourScale.fitted(truth)
    return [
        Panel("truth", truth, scale),
        Panel("prediction", prediction, scale),
        Panel("error", difference, error or ColourScale.fitted(difference, "diverging")),
    ]


@cache
def _cell(colours: ColourMap, pair: int) -> Segment:
    upper, lower = (Color.from_rgb(*palette(colours)[level].tolist()) for level in divmod(pair, 256))
    return Segment("▀", Style.from_color(upper, lower))


def _ends(scale: ColourScale) -> tuple[str, str]:
    """With as many digits as it takes to tell them apart."""
    low, high = scale.low, scale.high
    digits = next((n for n in range(2, 9) if f"{low:.{n}g}" != f"{high:.{n}g}"), 2)
    return _short(low, digits), _short(high, digits)


def _short(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    text = f"{rounded:.{digits - 1}e}" if 0 < abs(rounded) < 1e-3 else f"{rounded:.{max(digits, 5)}g}"
    return text.replace("e-0", "e-").replace("e+0", "e")


class Picture(Widget):
    ALLOW_SELECT = False

    def __init__(self, message: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.panels: Sequence[Panel] = ()
        self.message = Content(message)
        self._strips: list[Strip] = []

    def show(self, panels: Sequence[Panel]) -> None:
        self.panels, self._strips = panels, []
        self.refresh()

    def say(self, message: Content) -> None:
        """Show words in place of a picture."""
        self.message = message
        self.show(())

    def on_resize(self) -> None:
        self._strips = []

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = []

    def render(self) -> RenderResult:
        return self.message

    def render_line(self, y: int) -> Strip:
        if not self.panels:
            return super().render_line(y)
        self._strips = self._strips or self._draw()
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def _draw(self) -> list[Strip]:
        (width, height), count, paper = self.size, len(self.panels), self.rich_style
        x, y = self.panels[0].values.shape
        zoom = min((width - GAP * (count - 1)) // count / x, 2 * (height - 2) / y)
        columns, rows = max(1, int(x * zoom + 1e-6)), max(1, int(y * zoom / 2 + 1e-6))
        spare = max(0, width - count * columns)
        gap = min(2 * GAP, max(GAP, spare // (count + 1))) if count > 1 else 0
        left = max(0, spare - gap * (count - 1)) // 2
        strips = [Strip.blank(width, paper)] * max(0, (height - rows - 2) // 2)
        for parts in zip(*(self._panel(panel, columns, rows) for panel in self.panels), strict=True):
            segments = [Segment(" " * left, paper), *parts[0]]
            for part in parts[1:]:
                segments += [Segment(" " * gap, paper), *part]
            length = left + count * columns + gap * (count - 1)
            strips.append(Strip(segments, length).adjust_cell_length(width, paper))
        return strips

    def _panel(self, panel: Panel, columns: int, rows: int) -> list[list[Segment]]:
        scale, paper = panel.scale, self.rich_style
        resized = Image.fromarray(panel.values.astype(np.float32)).resize(
            (2 * rows, columns), Image.Resampling.BILINEAR
        )
        levels = _COARSE[scale.levels(np.asarray(resized))]
        body = [
            [_cell(scale.colours, pair) for pair in row]
            for row in (levels[::2] * 256 + levels[1::2]).tolist()
        ]
        title = Content(printable(panel.title)).truncate(columns, ellipsis=True).center(columns).plain
        low, high = _ends(scale)
        ramp = _COARSE[np.linspace(0, LEVELS - 1, max(0, columns - len(low + high) - 2)).astype(int)].tolist()
        swatches = (Style.from_color(_cell(scale.colours, 256 * level).style.color) for level in ramp)  # type: ignore[union-attr]
        bar = [
            Segment(f"{low} ", paper),
            *(Segment("■", paper + s) for s in swatches),
            Segment(f" {high}", paper),
        ]
        return [
            [Segment(title, paper + Style(bold=True))],
            *body,
            Segment.adjust_line_length(bar, columns, paper),
        ]
