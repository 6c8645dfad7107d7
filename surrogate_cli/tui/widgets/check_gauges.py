"""Each physics check against its limits."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len
from surrogate_common.arrays import Array
from surrogate_runtime.card import OPEN
from textual.content import Content
from textual.widget import Widget

from ..text import BAD, GOOD, MUTED, distinct_labels, join_lines, plain

_NUMBER = 9  # columns
_HEIGHTS = "▁▂▃▄▅▆▇█"


def _is_open(limit: float) -> bool:
    return abs(limit) >= 0.99 * OPEN


def _number(value: float) -> str:
    return "" if _is_open(value) else distinct_labels([value], 3)[0]


def _gauge(value: float, low: float, high: float, width: int) -> Content:
    """Where the value lies between its limits. With a side open there is no scale, so it sits midway."""
    share = 0.5 if _is_open(low) and _is_open(high) else (value - low) / (high - low or 1)
    if _is_open(low) != _is_open(high):
        # Against one limit, zero is the other end, if the value lies between the two.
        limit = high if _is_open(low) else low
        ratio = value / limit if limit else -1.0
        share = 0.5 if not 0 <= ratio <= 1 else ratio if _is_open(low) else 1 - ratio
    knob = round(min(max(share, 0), 1) * (width - 3))
    return Content.assemble(
        (f"{_number(low):>{_NUMBER}} {'┄' if _is_open(low) else '├'}{'─' * knob}", MUTED),
        ("●", GOOD),
        (f"{'─' * (width - 3 - knob)}{'┄' if _is_open(high) else '┤'} {_number(high):<{_NUMBER}}", MUTED),
    )


def _sparkline(values: Array) -> str:
    heights = (values - values.min()) / (np.ptp(values) or 1) * (len(_HEIGHTS) - 1)
    return "".join(_HEIGHTS[round(height)] for height in heights)


class CheckGauges(Widget):
    """A row for each of the guard's checks: its value, its limits and its history."""

    def __init__(self) -> None:
        super().__init__()
        self.clear()

    def clear(self) -> None:
        self.begin([], np.zeros(0), np.zeros(0))

    def begin(self, names: Sequence[str], low: Array, high: Array) -> None:
        """Start a rollout whose checks have these names and limits, each (check,)."""
        self.names, self.low, self.high = names, low.astype(float), high.astype(float)
        self.rows: Sequence[Array] = []
        self.failed = ""  # the check that stopped the rollout, just after its last frame
        self.refresh(layout=True)

    def show(self, rows: Sequence[Array]) -> None:
        """The checks of each frame up to the present one."""
        relayout, self.rows = not self.rows, rows
        self.refresh(layout=relayout)

    def render(self) -> Content:
        if not self.rows:
            return plain("Every step is checked against limits that were found from the data.", MUTED)
        width = self.size.width
        limits = width >= 70  # a narrow screen shows each gauge without its numbers
        fixed = 4 + _NUMBER + 2 * (_NUMBER + 1) * limits
        names = min(max(map(cell_len, self.names)), max(12, width - fixed - 12))
        room = max(5, width - names - fixed)
        sparkline = room // 2 if room >= 30 else 0
        gauge = room - sparkline
        picks = np.linspace(0, len(self.rows) - 1, min(len(self.rows), sparkline)).astype(int)
        past = np.array([*(self.rows[pick] for pick in picks), self.rows[-1]], float).T
        middle = f"{'low':>{_NUMBER}} {'':{gauge}} {'high':<{_NUMBER}}" if limits else f"{'limits':^{gauge}}"
        drawn = [plain(f"  {'':{names}} {'now':>{_NUMBER}} {middle}{'so far' * bool(sparkline)}", MUTED)]
        for name, low, high, seen in zip(self.names, self.low, self.high, past, strict=True):
            scale = _gauge(seen[-1], low, high, gauge)
            drawn.append(
                Content.assemble(
                    ("✗ ", BAD) if name == self.failed else ("✓ ", GOOD),
                    plain(name).truncate(names, ellipsis=True, pad=True),
                    (f" {_number(seen[-1]):>{_NUMBER}} ", "bold"),
                    scale if limits else scale[_NUMBER + 1 : -_NUMBER - 1],
                    (_sparkline(seen[:-1]) if sparkline else "", "$primary 50%"),
                )
            )
        return join_lines(drawn)
