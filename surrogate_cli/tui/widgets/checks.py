"""Each physics check against its limits."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len
from surrogate_fields.arrays import Array
from surrogate_runtime.card import OPEN
from textual.content import Content
from textual.widget import Widget

from ..words import BAD, GOOD, MUTED, lines, plain

_NUMBER = 9  # columns
_HEIGHTS = " ▁▂▃▄▅▆▇█"


def _cell(value: float, align: str = ">") -> str:
    return f"{'none' if abs(value) >= 0.99 * OPEN else f'{value:.3g}':{align}{_NUMBER}}"


class Checks(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.clear()

    def clear(self) -> None:
        self.begin([], np.zeros(0), np.zeros(0))

    def begin(self, names: Sequence[str], low: Array, high: Array) -> None:
        self.names, self.low, self.high = names, low.astype(float), high.astype(float)
        self.rows: Sequence[Array] = []
        self.refresh(layout=True)

    def show(self, rows: Sequence[Array]) -> None:
        """The checks of each frame up to the present one."""
        relayout, self.rows = not self.rows, rows
        self.refresh(layout=relayout)

    def render(self) -> Content:
        if not self.rows:
            return plain("Every step is checked against limits that were found from the data.", MUTED)
        width = self.size.width
        names = min(max(map(cell_len, self.names)), max(12, width - 3 * _NUMBER - 12))
        room = max(5, width - names - 3 * _NUMBER - 7)
        trail = room // 2 if room >= 40 else 0
        gauge = room - trail - bool(trail)
        picks = np.linspace(0, len(self.rows) - 1, min(len(self.rows), max(trail, 1))).astype(int)
        past = np.array([self.rows[pick] for pick in picks], float).T
        heading = f"  {'':{names}} {'now':>{_NUMBER}} {'low':>{_NUMBER}} {'':{gauge}} {'high':<{_NUMBER}}"
        drawn = [plain(heading + " so far" * bool(trail), MUTED)]
        for name, value, low, high, seen in zip(
            self.names, self.rows[-1], self.low, self.high, past, strict=True
        ):
            good = low <= value <= high
            # An open side is drawn as if its limit were as far again as the values have gone.
            bottom = low if low > -0.99 * OPEN else min(0.0, 2 * seen.min(), value)
            top = high if high < 0.99 * OPEN else max(2 * seen.max(), value, bottom)
            knob = round(
                float(np.nan_to_num(np.clip((value - bottom) / (top - bottom or 1), 0, 1))) * (gauge - 3)
            )
            heights = np.nan_to_num((seen - seen.min()) / (np.ptp(seen) or 1)) * 7 + 1
            drawn.append(
                Content.assemble(
                    ("✓ ", GOOD) if good else ("✗ ", BAD),
                    plain(name).truncate(names, ellipsis=True, pad=True),
                    (f" {_cell(value)}", "bold"),
                    (f" {_cell(low)} ├{'─' * knob}", MUTED),
                    ("●", GOOD if good else BAD),
                    (f"{'─' * (gauge - 3 - knob)}┤ {_cell(high, '<')}", MUTED),
                    (" " + "".join(_HEIGHTS[int(h)] for h in heights) if trail else "", "$primary 60%"),
                )
            )
        return lines(drawn)
