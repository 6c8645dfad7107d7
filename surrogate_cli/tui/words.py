"""Text for the screen. Names come from users and their files, so nothing here reads markup."""

from collections.abc import Iterable

from rich.cells import cell_len
from surrogate_fields.errors import SurrogateError
from textual.content import Content

from ..terminal import printable

MUTED, GOOD, BAD, WARNING = "$foreground 60%", "$text-success", "$text-error", "$text-warning"


def plain(text: object, style: str = "") -> Content:
    return Content.styled(printable(text), style) if style else Content(printable(text))


def lines(parts: Iterable[Content]) -> Content:
    return Content("\n").join(parts)


def facts(rows: Iterable[tuple[str, object]]) -> Content:
    """Labels and values in two columns."""
    pairs = list(rows)
    width = max((cell_len(label) for label, _ in pairs), default=0) + 2
    return lines(plain(label, MUTED).truncate(width, pad=True) + plain(value) for label, value in pairs)


def trouble(error: SurrogateError) -> Content:
    return plain(error.cause, f"bold {BAD}") + plain(f" {error.cure}")


def size(count: float) -> str:
    unit, name = next(pair for pair in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if max(count, 1e3) >= pair[0])
    return f"{count / unit:,.{1 if count < 10 * unit else 0}f} {name}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
