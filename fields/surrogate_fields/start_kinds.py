"""The ways that a rollout can be started. Training, evaluation and export all measure the same ones."""

from dataclasses import dataclass

from surrogate_common.text import counted

from .problem import GIVEN_FRAMES, PREDICTED_FRAMES

_BETWEEN = 3  # given frames, between the fewest and the protocol's


@dataclass(frozen=True)
class StartKind:
    """How many true frames a rollout is given, and from where in a simulation."""

    given: int  # true frames
    midway: bool = False  # they come from the middle of a simulation, and not from its initial condition

    def __str__(self) -> str:
        if self.midway:
            return counted(self.given, "later frame")
        return "frame 0 alone" if self.given == 1 else f"frames 0 to {self.given - 1}"

    def span(self, frames: int, steps: int = PREDICTED_FRAMES) -> range:
        """The given and then the predicted frames, in a simulation of this length."""
        spare = frames - self.given
        first = min(max(spare - steps, spare // 4), spare // 2) if self.midway else 0
        return range(first, min(frames, first + self.given + steps))


def protocol_start(frames: int, history: int = 1) -> StartKind:
    """The paper's: the first seven frames, or half of a very short simulation."""
    return StartKind(max(history, min(GIVEN_FRAMES, frames // 2)))


def start_kinds(history: int, has_memory: bool, frames: int) -> list[StartKind]:
    """Those that can give a model different errors, in simulations of this length; fewest frames first.

    Without a memory, frames before the last `history` change nothing.
    """
    protocol = protocol_start(frames, history).given
    between = [_BETWEEN] if has_memory and history < _BETWEEN < protocol else []
    kinds = [StartKind(count) for count in sorted({history, *between, protocol})]
    later = [StartKind(count, True) for count in sorted({history if has_memory else protocol, protocol})]
    return kinds + [kind for kind in later if kind.span(frames).start > 0]
