"""What a stage tells whoever is watching. Events are plain picklable records."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from .arrays import Array


@dataclass(frozen=True)
class Progress:
    """How far a task has come: `done` of `total`, in units of its own."""

    task: str
    done: float
    total: float
    detail: str = ""


@dataclass(frozen=True)
class Note:
    """Something the stage found out or decided, as plain text."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Measurement:
    """One point on a named curve, such as the training loss."""

    name: str
    step: int
    value: float


@dataclass(frozen=True)
class Preview:
    """A current prediction beside the truth, as pictures that are ready to draw: each (field, across, up)."""

    truth: Array
    prediction: Array
    label: str


Event: TypeAlias = Progress | Note | Measurement | Preview
Reporter: TypeAlias = Callable[[Event], None]


def silent(event: Event) -> None:
    """The reporter of a caller who is not watching."""
