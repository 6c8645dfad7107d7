"""Text for people to read."""

_CONTROL = dict.fromkeys((*range(10), *range(11, 32), *range(127, 160)), "�")


def printable(text: object) -> str:
    """Names come from users' files, and must not carry escape codes to the terminal."""
    return str(text).translate(_CONTROL)


def counted(count: int, noun: str) -> str:
    """As in "1 frame" and "7 frames"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
