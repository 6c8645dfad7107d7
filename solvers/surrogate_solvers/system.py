"""What a system is: an equation, its settings, its starts, and the two functions that solve it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

from surrogate_common.errors import Unsupported, UserCodeError
from surrogate_fields.grid import AXIS_NAMES, Boundary
from surrogate_fields.problem import Tracked

if TYPE_CHECKING:
    from numpy.random import Generator
    from surrogate_common.arrays import Array

Values: TypeAlias = Mapping[str, Any]  # one simulation's settings by name: ints and floats

USUAL = "usual"  # the family of starts of the training, validation and test splits
REQUIRED = ("side", "frame_time")  # settings that every system has
SIDES = ("side", *(f"side_{axis}" for axis in AXIS_NAMES[1:]))  # by axis; one that is left out equals `side`
GEOMETRY = (*SIDES, "frame_time")  # a dataset has one value of each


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
    """An equation in a box of one to three axes: as many as its frames have.

    Attributes:
        fields: the state's fields. The first is the observed one.
        settings: must hold `side` and `frame_time`. `side_y` and `side_z` make the sides unequal.
        start: `start(values, family, rng)` draws a state.
        evolve: `evolve(values, state)` yields frame 0 and then every later frame without end, each
            (field, *mesh) on any uniform mesh. A periodic axis starts at the origin, and one with walls
            holds the centres of its cells.
        boundaries: one for each axis. By default all are periodic.
        mesh: the shape of a frame's mesh. By default it is found by drawing one start.
    """

    name: str
    equation: str
    fields: tuple[str, ...]
    settings: Mapping[str, Setting]
    start: Callable[[Values, str, Generator], Array]
    evolve: Callable[[Values, Array], Iterator[Array]]
    boundaries: tuple[Boundary, ...] = ()
    mesh: tuple[int, ...] = ()
    families: Mapping[str, str] = field(default_factory=dict)  # out-of-distribution starts, described
    description: str = ""
    usual_start: str = "the usual start"
    tracked: Tracked | None = None
    solver: str = ""
    packages: tuple[str, ...] = ()  # whose versions are recorded
    redraws: bool = False  # whether, at default settings, a simulation that ends uniform is drawn again
    paper_name: str = ""
    seconds_per_frame: float | None = None  # roughly, on one core at default settings

    def __post_init__(self) -> None:
        if missing := [name for name in REQUIRED if name not in self.settings]:
            raise UserCodeError(
                f"The system {self.name} has no setting '{missing[0]}'.", "Add it to `settings`."
            )
        if not set(self.boundaries) <= set(get_args(Boundary)):
            raise UserCodeError(
                f"The system {self.name} has the boundaries {self.boundaries!r}.",
                f"Give a tuple with {' or '.join(map(repr, get_args(Boundary)))} for each axis, "
                "such as ('wall',).",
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
