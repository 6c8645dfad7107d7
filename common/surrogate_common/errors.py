"""Failures that users are meant to read: each names its cause and its cure."""

import difflib
from collections.abc import Iterable


class SurrogateError(Exception):
    """A failure that is shown without a traceback: its `cause` and its `cure`, each in whole sentences."""

    exit_status = 1

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause = cause
        self.cure = cure

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}"


class BadInput(SurrogateError):
    """The user can correct it. Raise one of the subclasses, which say what is wrong."""

    exit_status = 2


class Stale(BadInput):
    """A result of ours is in the way: it was made differently, edited or damaged. `force` replaces it."""


class Damaged(Stale):
    """A file of ours can no longer be read."""


class Foreign(BadInput):
    """A file that this program did not write is in the way. Nothing replaces it."""


class InvalidOption(BadInput):
    """An option's value is malformed or out of range, or it contradicts another option."""


class NotFound(BadInput):
    """A file, a result or a name that was asked for does not exist."""


class Unreadable(BadInput):
    """A user's file is not what it should be, or is not whole."""


class Unsupported(BadInput):
    """The input is sound, but lies past a stated limit or needs what this program does not do."""


class Unavailable(BadInput):
    """This machine lacks what is needed: a device, a package, disk space or a lock."""


class UserCodeError(BadInput):
    """A user's own system, network or quantity failed, or broke its contract."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> NotFound:
    """The error for a name that is not among those `known`, with the nearest. `kind` is what it names."""
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return NotFound(f"There is no {kind} called '{name}'.", f"{guess}Choose from: {', '.join(choices)}.")


def explain_failure(error: BaseException) -> SurrogateError | None:
    """The cause and cure of a failure that is not a bug."""
    if isinstance(error, SurrogateError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return SurrogateError(
            "Interrupted.", "What is finished is kept; the same command goes on from there."
        )
    if isinstance(error, MemoryError):
        return SurrogateError("This machine ran out of memory.", "Use a smaller grid, --batch or --size.")
    if type(error).__name__ == "OutOfMemoryError":  # torch's, which is not to be imported for this
        return SurrogateError(
            "The GPU ran out of memory.", "Use --size small, a smaller grid or --device cpu."
        )
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):  # Typer ends that quietly
        place = f"{error.filename}: " if error.filename else ""
        kind = NotFound if isinstance(error, FileNotFoundError) else Unavailable
        return kind(
            f"{place}{error.strerror or error}.", "Check the path, its permissions and the free space."
        )
    return None
