"""Text that is safe to show."""

_CONTROL = dict.fromkeys((*range(10), *range(11, 32), *range(127, 160)), "�")


def printable(text: object) -> str:
    """Names come from users' files, and must not carry escape codes to the terminal."""
    return str(text).translate(_CONTROL)
