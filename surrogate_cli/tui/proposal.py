"""What Enter would do now."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surrogate_common.errors import SurrogateError

from .jobs import Call

STEPS = ("data", "train", "evaluate", "export", "rollout")


@dataclass(frozen=True)
class Proposal:
    label: str
    hint: str | SurrogateError = ""
    words: tuple[object, ...] = ()  # of the equivalent command, after `surrogate`
    call: Call | None = None  # to run as a job
    begin: Callable[[], None] | None = None
    receive: Callable[[Any], None] | None = None  # each of the job's events
    end: Callable[[Any], str | None] | None = None  # gets the result, or None; may say how it went
    action: str = ""  # a Textual action to take in place of a job

    @property
    def possible(self) -> bool:
        return bool(self.call or self.action)

    @property
    def command(self) -> str:
        return shlex.join(["surrogate", *map(str, self.words)]) if self.words else ""


def move_to(step: str, hint: str | SurrogateError, *, back: bool = False) -> Proposal:
    label = f"Back to {step.title()}" if back else f"Next: {step.title()}"
    return Proposal(label, hint, action=f"screen.step('{step}')")
