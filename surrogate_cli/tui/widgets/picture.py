"""Fields in true colour, two points to a character, each over its colour bar."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from rich.cells import set_cell_size
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from surrogate_common.arrays import Array
from surrogate_common.text import printable
from surrogate_fields.colours import LEVELS, ColourMap, ColourScale, palette
from textual.app import RenderResult
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from ..text import distinct_labels

GAP = 2  # columns between images
# Textual pays for each distinct style, so a picture uses a third of the palette. The middle stays exact.
_COARSE = np.array([*((np.arange(LEVELS) // 3) * 3 + 1), LEVELS], np.uint16)


@dataclass(frozen=True)
class FieldImage:
    """One field's values, ready to draw."""

    title: str
    values: Array  # (across, up)
    scale: ColourScale

    @classmethod
    def fitted(cls, title: str, values: Array, colours: ColourMap | None = None) -> "FieldImage":
        """With a colour scale that spans its values."""
        return cls(title, values, ColourScale.fitted(values, colours))


def compared(
    truth: Array, prediction: Array, colours: ColourMap | None = None, error: ColourScale | None = None
) -> list[FieldImage]:
    """Truth and prediction on the truth's scale, then their difference on the scale `error`, or its own."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = prediction - truth
    first = FieldImage.fitted("truth", truth, colours)
    error = error or ColourScale.fitted(difference, "diverging")
    return [first, FieldImage("prediction", prediction, first.scale), FieldImage("error", difference, error)]


def _colour(colours: ColourMap, level: int) -> Color:
    return Color.from_rgb(*palette(colours)[level].tolist())


@cache
def _cell(colours: ColourMap, pair: int) -> Segment:
    return Segment("▀", Style.from_color(*(_colour(colours, level) for level in divmod(pair, 256))))


@cache
def _swatch(colours: ColourMap, level: int, background: Style) -> Segment:
    return Segment("■", background + Style.from_color(_colour(colours, level)))


class Picture(Widget):
    """Images side by side, or a message."""

    ALLOW_SELECT = False

    def __init__(self, message: str = "") -> None:
        super().__init__()
        self.images: Sequence[FieldImage] = ()
        self.stretch = False
        self.message = Content(message)
        self._strips: list[Strip] = []
        self._drawn_for: object = None

    def show(self, images: Sequence[FieldImage], *, stretch: bool = False) -> None:
        """Draw the images with square cells, or with `stretch` so that they fill the widget."""
        self.images, self.stretch, self._strips = images, stretch, []
        self.refresh()

    def show_message(self, message: Content) -> None:
        """Show text in place of a picture."""
        self.message = message
        self.show(())

    def render(self) -> RenderResult:
        return self.message

    def render_lines(self, crop: Region) -> list[Strip]:
        """A picture has no border or tint, and passing each cell through those would double its cost."""
        if not self.images or self.app.no_color:
            return super().render_lines(crop)
        strips, blank = self._drawn(), Strip.blank(crop.width, self.rich_style)
        return [strips[y].crop(crop.x, crop.right) if y < len(strips) else blank for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        if not self.images:
            return super().render_line(y)
        strips = self._drawn()
        return strips[y] if y < len(strips) else Strip.blank(self.size.width, self.rich_style)

    def _drawn(self) -> list[Strip]:
        if self.size and (not self._strips or self._drawn_for != (self.size, self.rich_style)):
            self._strips, self._drawn_for = self._draw(), (self.size, self.rich_style)
        return self._strips

    def _draw(self) -> list[Strip]:
        (width, height), count, background = self.size, len(self.images), self.rich_style
        x, y = self.images[0].values.shape
        zoom_x, zoom_y = (width - GAP * (count - 1)) // count / x, 2 * (height - 2) / y
        if not self.stretch:
            zoom_x = zoom_y = min(zoom_x, zoom_y)
        columns, rows = max(1, int(x * zoom_x + 1e-6)), max(1, int(y * zoom_y / 2 + 1e-6))
        spare = max(0, width - count * columns)
        gap = min(2 * GAP, max(GAP, spare // (count + 1))) if count > 1 else 0
        left = max(0, spare - gap * (count - 1)) // 2
        strips = [Strip.blank(width, background)] * max(0, (height - rows - 2) // 2)
        for parts in zip(*(self._image(image, columns, rows) for image in self.images), strict=True):
            segments = [Segment(" " * left, background), *parts[0]]
            for part in parts[1:]:
                segments += [Segment(" " * gap, background), *part]
            length = left + count * columns + gap * (count - 1)
            strips.append(Strip(segments, length).adjust_cell_length(width, background))
        return strips

    def _image(self, image: FieldImage, columns: int, rows: int) -> list[list[Segment]]:
        from PIL import Image  # the first screen need not wait for it

        scale, background = image.scale, self.rich_style
        pixels = Image.fromarray(image.values.astype(np.float32))
        # Interpolating would spread the NaN of the frames to come over the last one shown.
        method = Image.Resampling.BOX if self.stretch else Image.Resampling.BILINEAR
        resized = pixels.resize((2 * rows, columns), method)
        levels = _COARSE[scale.levels(np.asarray(resized))]
        pairs = (levels[::2] * 256 + levels[1::2]).tolist()  # each character's upper and lower point
        body = [[_cell(scale.colours, pair) for pair in row] for row in pairs]
        title = set_cell_size(printable(image.title).center(columns), columns)
        low, high = distinct_labels((scale.low, scale.high), 2 if columns >= 20 else 1)
        ramp = _COARSE[np.linspace(0, LEVELS - 1, max(0, columns - len(low + high) - 2)).astype(int)].tolist()
        swatches = (_swatch(scale.colours, level, background) for level in ramp)
        bar = [Segment(f"{low} ", background), *swatches, Segment(f" {high}", background)]
        return [
            [Segment(title, background + Style(bold=True))],
            *body,
            Segment.adjust_line_length(bar, columns, background),
        ]
