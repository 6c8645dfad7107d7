"""What is being predicted. One `Problem` travels from the dataset to the ONNX metadata."""

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from surrogate_common.errors import unknown_name

from .grid import Boundary, Grid, require_supported

Statable: TypeAlias = Literal["frame_time", "spacing", "boundaries"]

GIVEN_FRAMES = 7
PREDICTED_FRAMES = 100


@dataclass(frozen=True)
class Tracked:
    """The global quantity to watch: a field's integral, or the kinetic energy of a vorticity field."""

    field: str
    label: str
    kind: Literal["integral", "kinetic-energy"] = "integral"


@dataclass(frozen=True)
class Bound:
    """Limits that a field never leaves; None leaves that side open."""

    field: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Units:
    """As the data's files state them. What they do not state is left out."""

    fields: dict[str, str] = field(default_factory=dict, hash=False)  # constant fields too, by name
    time: str | None = None
    length: str | None = None


@dataclass(frozen=True)
class Problem:
    """The fields to predict, where they live, and what else a step is given.

    Attributes:
        fields: the predicted fields' names.
        grid, boundaries, spacing: one entry for each axis; `domain` is the three together.
        frame_time: the time between frames.
        constants, parameters: the names of the inputs (see `Inputs`).
        tracked: the global quantity to watch.
        bounds: limits that fields never leave.
    """

    name: str
    fields: tuple[str, ...]
    grid: tuple[int, ...]
    boundaries: tuple[Boundary, ...]
    spacing: tuple[float, ...] = ()  # by default 1 along each axis
    frame_time: float = 1.0
    constants: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    tracked: Tracked | None = None
    bounds: tuple[Bound, ...] = ()
    units: Units = Units()
    # What the files, the user or the solver gave. The rest are placeholders, or inferred from the values.
    stated: tuple[Statable, ...] | None = None

    def __post_init__(self) -> None:
        require_supported(self.grid)
        object.__setattr__(self, "spacing", self.spacing or (1.0,) * len(self.grid))
        for part in (*self.bounds, self.tracked):
            if part and part.field not in self.fields:
                raise unknown_name("field", part.field, self.fields)

    def states(self, name: Statable) -> bool:
        """Where `stated` is not recorded, a step of 1 may be the placeholder, so it does not count."""
        if self.stated is not None:
            return name in self.stated
        return name != "boundaries" and getattr(self, name) not in (1.0, (1.0,) * len(self.grid))

    @property
    def physics(self) -> dict[str, object]:
        """All but its name, and what only says how well the rest is known."""
        return {key: value for key, value in vars(self).items() if key not in ("name", "units", "stated")}

    @property
    def domain(self) -> Grid:
        return Grid(self.grid, self.boundaries, self.spacing)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """(field, *grid)."""
        return len(self.fields), *self.grid

    @property
    def frame_values(self) -> int:
        """How many numbers a frame holds."""
        return math.prod(self.frame_shape)

    @property
    def quantity(self) -> Tracked:
        """The tracked quantity; the first field's integral where none was declared."""
        return self.tracked or Tracked(self.fields[0], f"integral of {self.fields[0]}")
