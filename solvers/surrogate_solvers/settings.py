"""What `generate` can be told."""

from dataclasses import dataclass

from surrogate_common.errors import InvalidOption
from surrogate_common.options import option, require_at_least
from surrogate_common.parallel import JobSettings
from surrogate_fields.grid import LARGEST_SIDES, SMALLEST_SIDE
from surrogate_fields.problem import GIVEN_FRAMES, PREDICTED_FRAMES

FULL_TRAIN = 100


@dataclass(frozen=True)
class GenerateSettings(JobSettings):
    """The options of `surrogate generate`. Each field's help text says what it is."""

    train: int | None = option(
        None, f"Training simulations [default: {FULL_TRAIN}; 20 in `run`].", metavar="N"
    )
    valid: int = option(10, "Validation simulations.", metavar="N")
    test: int = option(10, "Test simulations.", metavar="N")
    ood: int = option(10, "Simulations of each out-of-distribution family.", metavar="N")
    seed: int = option(0, "Seed of everything random.", metavar="S")
    grid: int = option(64, "Stored points along each side.", metavar="N")
    frames: int = option(GIVEN_FRAMES + PREDICTED_FRAMES, "Frames in a simulation.", metavar="N")
    set: tuple[str, ...] = option(
        (),
        "Change a setting of the system (see `surrogate list SYSTEM`). KEY=LOW..HIGH draws a value for "
        "each simulation. May be repeated.",
        metavar="KEY=VALUE",
    )
    all_fields: bool = option(False, "Store the whole state, not only the observed field.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, train=0, valid=0, test=0, ood=0, seed=0, frames=2)
        if not SMALLEST_SIDE <= self.grid <= LARGEST_SIDES[2]:
            raise InvalidOption(
                f"--grid cannot be {self.grid}.", f"Give a number from {SMALLEST_SIDE} to {LARGEST_SIDES[2]}."
            )
        if isinstance(self.set, str | dict):
            raise InvalidOption("`set` takes a list of KEY=VALUE texts.", "Write set=['viscosity=0.01'].")
        object.__setattr__(self, "set", tuple(self.set))
