"""What is being predicted. One `Problem` travels from the dataset to the ONNX metadata."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from .errors import BadInput, unknown_name

Boundary: TypeAlias = Literal["periodic", "wall"]
Statable: TypeAlias = Literal["frame_time", "spacing", "boundaries"]

GIVEN_FRAMES = 7
PREDICTED_FRAMES = 100
SMALLEST_SIDE = 16
LARGEST_SIDE = 512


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
    name: str
    fields: tuple[str, ...]
    grid: tuple[int, int]
    boundaries: tuple[Boundary, Boundary]
    spacing: tuple[float, float] = (1.0, 1.0)
    frame_time: float = 1.0
    constants: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    tracked: Tracked | None = None
    bounds: tuple[Bound, ...] = ()
    units: Units = Units()
    # What the files, the user or the solver gave. The rest are placeholders, or inferred from the values.
    stated: tuple[Statable, ...] | None = None

    def __post_init__(self) -> None:
        if not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in self.grid):
            raise BadInput(
                f"The grid is {self.grid[0]} x {self.grid[1]}, and each side must be from "
                f"{SMALLEST_SIDE} to {LARGEST_SIDE}.",
                "Store the fields on a grid of that size, and check which axes are x and y.",
            )
        for part in (*self.bounds, self.tracked):
            if part and part.field not in self.fields:
                raise unknown_name("field", part.field, self.fields)

    def states(self, name: Statable) -> bool:
        """Where `stated` is not recorded, a step of 1 may be the placeholder, so it does not count."""
        if self.stated is not None:
            return name in self.stated
        return name != "boundaries" and getattr(self, name) not in (1.0, (1.0, 1.0))

    @property
    def physics(self) -> dict[str, object]:
        """All but its name, and what only says how well the rest is known."""
        return {key: value for key, value in vars(self).items() if key not in ("name", "units", "stated")}

    @property
    def periodic(self) -> bool:
        return self.boundaries == ("periodic", "periodic")

    @property
    def quantity(self) -> Tracked:
        """The tracked quantity; the first field's integral where none was declared."""
        return self.tracked or Tracked(self.fields[0], f"integral of {self.fields[0]}")
