"""Failures that users are meant to read: each names its cause and its cure."""

import difflib
from collections.abc import Iterable


class SurrogateError(Exception):
    exit_status = 1

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause = cause
        self.cure = cure

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}"


class BadInput(SurrogateError):
    exit_status = 2


class Stale(BadInput):
    """A result of ours is in the way: it was made differently, edited or damaged. `force` replaces it."""


class Damaged(Stale):
    """A file of ours can no longer be read."""


class Foreign(BadInput):
    """A file that this program did not write is in the way. Nothing replaces it."""


class CheckFailed(SurrogateError):
    """A physics check failed."""

    exit_status = 3


def unknown_name(kind: str, name: str, known: Iterable[str]) -> BadInput:
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    guess = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return BadInput(f"There is no {kind} called '{name}'.", f"{guess}Choose from: {', '.join(choices)}.")
