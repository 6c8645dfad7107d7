"""What `generate` can be told."""

from dataclasses import dataclass

from surrogate_common.errors import InvalidOption
from surrogate_common.options import option, require_at_least
from surrogate_common.parallel import JobSettings
from surrogate_fields.grid import LARGEST_SIDES, SMALLEST_SIDE
from surrogate_fields.problem import GIVEN_FRAMES, PREDICTED_FRAMES

FULL_TRAIN = 100
DEFAULT_SIDES = {1: 256, 2: 64, 3: 64}  # of the stored grid, by the number of axes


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
    grid: int | None = option(
        None,
        "Stored points along x; the other axes follow. [default: 64 in 2D; the solver's mesh, "
        "up to 256 in 1D and 64 in 3D]",
        metavar="N",
    )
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
        longest = max(LARGEST_SIDES.values())  # the plan knows the axes, and so the exact limit
        if self.grid is not None and not SMALLEST_SIDE <= self.grid <= longest:
            raise InvalidOption(
                f"--grid cannot be {self.grid}.",
                f"Give a number from {SMALLEST_SIDE} to {LARGEST_SIDES[2]}, or in 1D to {longest}.",
            )
        if isinstance(self.set, str | dict):
            raise InvalidOption("`set` takes a list of KEY=VALUE texts.", "Write set=['viscosity=0.01'].")
        object.__setattr__(self, "set", tuple(self.set))
