"""Text for the screen. Names come from users and their files, so nothing here reads markup."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text
from surrogate_common.errors import SurrogateError
from surrogate_common.text import printable
from textual.content import Content

MUTED, GOOD, BAD, WARNING = "$foreground 60%", "$text-success", "$text-error", "$text-warning"


def plain(text: object, style: str = "") -> Content:
    """Text as it is, without markup or control codes."""
    return Content.styled(printable(text), style) if style else Content(printable(text))


def join_lines(parts: Iterable[Content]) -> Content:
    """The parts, one under another."""
    return Content("\n").join(parts)


def label_table(rows: Iterable[tuple[str, object]], gap: int = 2) -> Table:
    """Labels and values in two columns; a long value wraps within its own."""
    grid = Table.grid(padding=(0, gap))
    grid.add_column(style="dim")
    grid.add_column(overflow="fold")
    for label, value in rows:
        grid.add_row(Text(printable(label)), value if isinstance(value, Text) else Text(printable(value)))
    return grid


def distinct_labels(values: Sequence[float], digits: int = 2) -> list[str]:
    """Short labels, with as many more digits as it takes to tell the values apart."""
    tries = ([_short(value, count) for value in values] for count in range(digits, 18))
    return next(labels for labels in tries if len(set(labels)) == len(set(values)))


def _short(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    if not rounded or 1e-3 <= abs(rounded) < 1e5:
        return f"{rounded + 0:.{max(digits, 5)}g}"
    mantissa, exponent = f"{rounded:.{digits - 1}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


def error_text(error: SurrogateError) -> Content:
    """An error's cause in red, and then its cure."""
    return plain(error.cause, f"bold {BAD}") + plain(f" {error.cure}")


def format_bytes(count: float) -> str:
    """A size such as `1.5 MB`."""
    unit, name = next(pair for pair in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if max(count, 1e3) >= pair[0])
    return f"{count / unit:,.{1 if count < 10 * unit else 0}f} {name}"


def format_clock(seconds: float) -> str:
    """A time such as `2:05` or `1:02:05`."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
