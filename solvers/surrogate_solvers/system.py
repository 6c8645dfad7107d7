"""What a system is: an equation, its settings, its starts, and the two functions that solve it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from surrogate_common.errors import Unsupported, UserCodeError
from surrogate_fields.problem import Tracked

if TYPE_CHECKING:
    from numpy.random import Generator
    from surrogate_common.arrays import Array

Values: TypeAlias = Mapping[str, Any]  # one simulation's settings by name: ints and floats

USUAL = "usual"  # the family of starts of the training, validation and test splits
GEOMETRY = ("side", "frame_time")  # every system has these, and a dataset has one value of each


@dataclass(frozen=True)
class Setting:
    """A number that `--set` can change. An int default admits only whole numbers.

    Attributes:
        low, high: its limits, both included.
        positive: whether it must also be above 0.
        from_paper: whether the default is the paper's value.
    """

    default: float
    meaning: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    positive: bool = False
    from_paper: bool = False

    def admits(self, value: float) -> bool:
        """Whether the value is finite and within the limits."""
        return math.isfinite(value) and self.low <= value <= self.high and (value > 0 or not self.positive)

    @property
    def whole(self) -> bool:
        """Whether it takes only whole numbers."""
        return isinstance(self.default, int)


@dataclass(frozen=True, kw_only=True)
class System:
    """An equation on a periodic square.

    `start(values, family, rng)` draws a state. `evolve(values, state)` yields frame 0 and then every later
    frame without end, each (field, x, y) on any uniform mesh whose first point is the origin.
    """

    name: str
    equation: str
    fields: tuple[str, ...]  # the first is the observed one
    settings: Mapping[str, Setting]
    start: Callable[[Values, str, Generator], Array]
    evolve: Callable[[Values, Array], Iterator[Array]]
    families: Mapping[str, str] = field(default_factory=dict)  # out-of-distribution starts, described
    description: str = ""
    usual_start: str = "the usual start"
    tracked: Tracked | None = None
    solver: str = ""
    packages: tuple[str, ...] = ()  # whose versions are recorded
    redraws: bool = False  # whether, at default settings, a simulation that ends uniform is drawn again
    paper_name: str = ""
    paper_rmse: Mapping[str, float] = field(default_factory=dict)  # the paper's best, by split
    seconds_per_frame: float | None = None  # roughly, on one core at default settings

    def __post_init__(self) -> None:
        if missing := [name for name in GEOMETRY if name not in self.settings]:
            raise UserCodeError(
                f"The system {self.name} has no setting '{missing[0]}'.", "Add it to `settings`."
            )
        for name in (self.name, *self.fields, *self.families, *self.settings):
            if not name.replace("-", "").replace("_", "").isalnum():
                raise UserCodeError(
                    f"'{name}' cannot name a system or a part of one.", "Use letters, digits, - and _."
                )

    @property
    def aliases(self) -> tuple[str, ...]:
        """The paper's name for it, in each accepted spelling."""
        paper = self.paper_name
        return (paper, paper.lower(), paper.lower().replace("-", "")) if paper else ()

    @property
    def defaults(self) -> dict[str, float]:
        """Each setting's default, by name."""
        return {name: setting.default for name, setting in self.settings.items()}

    @property
    def summary(self) -> dict[str, Any]:
        """All but the functions, as `surrogate list --json` prints it."""
        plain = {key: value for key, value in vars(self).items() if not callable(value)}
        return plain | {"aliases": self.aliases}


def steps_for(needed: float, least: int = 1) -> int:
    """Whole solver steps a frame, forgiving the rounding in `needed`."""
    if not needed <= 1e6:
        raise Unsupported(
            f"These settings need {needed:.2g} solver steps a frame, and the limit is a million.",
            "Set a shorter frame_time, or milder values.",
        )
    return max(least, math.ceil(needed - 1e-9))
