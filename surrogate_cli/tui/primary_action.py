"""What Enter would do now."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surrogate_common.errors import SurrogateError

from .job_process import Call

STEPS = ("data", "train", "evaluate", "export", "rollout")


@dataclass(frozen=True)
class PrimaryAction:
    """What the button at the bottom offers. With neither `call` nor `action` it is disabled.

    Attributes:
        hint: shown beside the button.
        arguments: the equivalent command, after `surrogate`.
        call: what to run as a job.
        on_start, on_event: called as that job starts, and with each of its events.
        on_finish: called with its result, or None if it has none. May return a message to show.
        action: a Textual action to take in place of a job.
        advances: whether it leads to the next step.
    """

    label: str
    hint: str | SurrogateError = ""
    arguments: tuple[object, ...] = ()
    call: Call | None = None
    on_start: Callable[[], None] = lambda: None
    on_event: Callable[[Any], None] = lambda event: None
    on_finish: Callable[[Any], str | None] = lambda result: None
    action: str = ""
    advances: bool = False

    @property
    def enabled(self) -> bool:
        return bool(self.call or self.action)

    @property
    def command(self) -> str:
        """The equivalent shell command, if there is one."""
        return shlex.join(["surrogate", *map(str, self.arguments)]) if self.arguments else ""


def move_to(step: str, hint: str | SurrogateError, *, back: bool = False) -> PrimaryAction:
    """The action that goes on, or back, to another step."""
    label = f"Back to {step.title()}" if back else f"Next: {step.title()}"
    return PrimaryAction(label, hint, action=f"screen.step('{step}')", advances=not back)
