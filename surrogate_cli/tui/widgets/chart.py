"""Curves, with the legend in the border where it covers nothing."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from surrogate_models.runs.record import CORE_ALONE, EQUATION_CORE, PERSISTENCE
from textual.app import RenderResult
from textual.color import Color
from textual.content import Content
from textual_plotext import PlotextPlot

from ..text import MUTED, distinct_labels, plain

MOST_POINTS = 200
GREY = "#8b93a7"
COLOURS = ("#4fc3d9", "#f2a65a", "#b48ef2", "#7ccf7c", "#ef7a93")

BASELINES = (
    (EQUATION_CORE, "equation core", COLOURS[3]),
    (CORE_ALONE, "linear core", COLOURS[1]),
    (PERSISTENCE, PERSISTENCE, GREY),
)  # row, label, colour


@dataclass(frozen=True)
class Curve:
    """A line of (x, y) points. One without a name is left out of the legend."""

    name: str
    points: Sequence[tuple[float, float | None]]  # None where the value was not finite
    colour: str = COLOURS[0]


def numbered(values: Iterable[float | None]) -> list[tuple[float, float | None]]:
    """Values as points whose x counts from 1."""
    return list(enumerate(values, 1))


def round_ticks(low: float, high: float, most: int) -> list[float]:
    """At most about `most` multiples of 1, 2 or 5 times a power of ten."""
    rough = (high - low) / max(most, 1)
    step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Chart(PlotextPlot):
    """A line chart in braille, whose y axis is logarithmic unless told otherwise."""

    ALLOW_SELECT = False

    def __init__(self, title: str, *, log: bool = True) -> None:
        super().__init__(classes="card")
        self.border_title, self.logarithmic = title, log
        self.curves: Sequence[Curve] = ()
        self.message = ""
        self.theme = "clear"
        self._drawing: RenderResult = ""
        self._drawn_for: object = None

    def show(self, curves: Sequence[Curve], message: str = "") -> None:
        """`message` stands in while there is nothing to draw."""
        if (curves, message) != (self.curves, self.message):
            self.curves, self.message = curves, message
            named = [curve for curve in curves if curve.name and curve.points]
            names = [Content.styled("━ ", curve.colour) + plain(curve.name, MUTED) for curve in named]
            self.border_subtitle = Content("  ").join(names) if names else None
            self.refresh()

    def _drawable(self, curve: Curve) -> list[tuple[float, float]]:
        stride = math.ceil(len(curve.points) / MOST_POINTS) or 1
        return [
            (x, math.log10(y) if self.logarithmic else y)
            for x, y in (*curve.points[:-1:stride], *curve.points[-1:])
            if y is not None and math.isfinite(y) and (y > 0 or not self.logarithmic)
        ]

    def render(self) -> RenderResult:
        """A drawing takes tens of milliseconds, so the screen answers first and the curves follow."""
        if self._drawn_for != (wanted := (self.size, self.curves, self.message)):
            self._drawn_for = wanted
            self.run_worker(self._redraw, exclusive=True)  # type: ignore[arg-type]
        return self._drawing

    async def _redraw(self) -> None:
        await asyncio.sleep(0.01)  # the terminal is written to meanwhile
        self._drawing, self._drawn_for = self._draw(), (self.size, self.curves, self.message)
        self.refresh()

    def _draw(self) -> RenderResult:
        drawn = [(curve, points) for curve in self.curves if (points := self._drawable(curve))]
        if not drawn or self.size.height < 4 or self.size.width < 16:
            return plain(self.message)
        plot = self.plt
        plot.clear_data()
        for curve, points in reversed(drawn):  # so that the first lies on top
            plot.plot(*zip(*points, strict=True), marker="braille", color=Color.parse(curve.colour).rgb)
        xs, ys = zip(*(point for _, points in drawn for point in points), strict=True)
        left, right = min(xs), max(max(xs), min(xs) + 1)
        margin = max(0.03 * (max(ys) - min(ys)), 0.02 if self.logarithmic else 1e-5 * abs(max(ys))) or 1
        low, high = min(ys) - margin, max(ys) + margin
        across = [x for x in round_ticks(left, right, self.size.width // 10) if x.is_integer()]
        plot.frame(False)
        plot.xaxes(True, False)
        plot.yaxes(True, False)
        plot.xlim(left, right)
        plot.ylim(low, high)
        plot.xticks(across, [f"{x:,.0f}" for x in across])
        plot.yticks(*self._heights(low, high))
        return super().render()

    def _heights(self, low: float, high: float) -> tuple[list[float], list[str]]:
        most = max(4, self.size.height // 3)
        if not self.logarithmic:
            values = round_ticks(low, high, most)
            return values, distinct_labels(values, 4)
        if high - low < 1:
            values = [value for value in round_ticks(10**low, 10**high, most) if value > 0]
        else:
            stride = math.ceil((high - low) / most)
            mantissas = (1, 3) if 2 * (high - low) <= most + 1 else (1,)
            decades = range(math.floor(low / stride) * stride, math.ceil(high), stride)
            values = [m * 10.0**d for d in decades for m in mantissas if low <= d + math.log10(m) <= high]
        return [math.log10(value) for value in values], distinct_labels(values, 4)
