"""A regular grid of one to three axes, and all that depends on how many there are.

Arrays carry the grid's axes last, as in (time, field, *grid). The methods take NumPy arrays and torch tensors
alike, unless they say otherwise, and importing this module loads neither.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, assert_never

from surrogate_common.errors import Unsupported

if TYPE_CHECKING:
    from surrogate_common.arrays import Array

Values = TypeVar("Values", bound=Any)  # an array or a tensor
Boundary: TypeAlias = Literal["periodic", "wall"]

AXIS_NAMES = ("x", "y", "z")
SMALLEST_SIDE = 16
LARGEST_SIDES = {1: 2048, 2: 512, 3: 512}  # by the number of axes
MOST_CELLS = 128**3
LARGE_GRID = 64**3  # cells. Beyond this, which takes three axes, the stages sample less so as to end in time


def source_cell(index: Values, side: int, boundary: Boundary) -> Values:
    """The cell whose value a ghost cell takes, for an array or a tensor of indices along one axis."""
    match boundary:
        case "periodic":
            cell: Values = index % side
        case "wall":
            cell = index.clip(0, side - 1)
        case _:
            assert_never(boundary)
    return cell


def describe_shape(shape: Sequence[float]) -> str:
    """Sides or spacings as text, such as `24 x 40`."""
    return " x ".join(f"{side:g}" if isinstance(side, float) else str(side) for side in shape)


def require_supported(shape: Sequence[int]) -> None:
    """Refuse a grid with too many axes, a side that is too short or too long, or too many cells."""
    if len(shape) not in LARGEST_SIDES:
        limit = "it must have one, two or three axes"
    elif not all(SMALLEST_SIDE <= side <= LARGEST_SIDES[len(shape)] for side in shape):
        limit = f"each side must be from {SMALLEST_SIDE} to {LARGEST_SIDES[len(shape)]}"
    elif math.prod(shape) > MOST_CELLS:
        limit = "it may have at most 128³ cells"
    else:
        return
    raise Unsupported(
        f"The grid is {describe_shape(shape)}, and {limit}.",
        "Store the fields on a grid of that size, and check which axes are the grid's.",
    )


@dataclass(frozen=True)
class View:
    """A way to draw a grid in two dimensions.

    Attributes:
        across, up: the names of the picture's axes.
        normal, index: for a slice of a 3D grid, the axis that is cut and the cell at which it is.
    """

    across: str
    up: str
    normal: int | None = None
    index: int = 0

    @property
    def is_space_time(self) -> bool:
        """Whether one picture shows every frame, as for a 1D grid."""
        return self.up == "time"

    def __str__(self) -> str:
        cut = "" if self.normal is None else f", at {AXIS_NAMES[self.normal]} index {self.index}"
        return f"{self.across} across, {self.up} up{cut}"


@dataclass(frozen=True)
class Grid:
    """Evenly spaced cells in a box.

    Attributes:
        shape: the cells along each axis, x first.
        boundaries: each axis wraps round ("periodic"), or has zero gradient at both ends ("wall").
        spacing: the distance between cells along each axis.
    """

    shape: tuple[int, ...]
    boundaries: tuple[Boundary, ...]
    spacing: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.shape) == len(self.boundaries) == len(self.spacing):
            raise ValueError(f"{self!r} needs one boundary and one spacing for each axis")

    def __str__(self) -> str:
        return describe_shape(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def names(self) -> tuple[str, ...]:
        return AXIS_NAMES[: self.ndim]

    @property
    def axes(self) -> tuple[int, ...]:
        """Where the grid's axes are in an array, counted from its end."""
        return tuple(range(-self.ndim, 0))

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def volume(self) -> float:
        """The domain's length, area or volume."""
        return math.prod(self.spacing) * self.cells

    @property
    def periodic(self) -> bool:
        """Whether every axis is."""
        return all(boundary == "periodic" for boundary in self.boundaries)

    def mean(self, values: Values, keepdims: bool = False) -> Values:
        """The mean over the domain: (..., *grid) to (...), or with `keepdims` to (..., 1, ..., 1)."""
        mean: Values = values.mean(self.axes, keepdims=keepdims)
        return mean

    def index(self, part: int | slice | None) -> Any:
        """The index into (..., *grid) that takes the same `part` of every axis."""
        return (..., *[part] * self.ndim)

    def uniform(self, values: Values) -> Values:
        """Numbers (...) as fields that are the same everywhere, (..., 1, ..., 1), ready to broadcast."""
        fields: Values = values[self.index(None)]
        return fields

    def field_shape(self, count: int) -> tuple[int, ...]:
        """The shape (count, 1, ..., 1) of a number for each of `count` fields."""
        return count, *[1] * self.ndim

    def views(self) -> tuple[View, ...]:
        """Space against time for one axis, the grid itself for two, and the middle slices for three."""
        if self.ndim < 3:
            return (View("x", "y" if self.ndim == 2 else "time"),)
        planes = ((2, "x", "y"), (1, "x", "z"), (0, "y", "z"))
        return tuple(View(across, up, normal, self.shape[normal] // 2) for normal, across, up in planes)

    def picture(self, frames: Array, time: int = -1, view: View | None = None) -> Array:
        """What to draw of a trajectory at one moment.

        Args:
            frames: NumPy floats, (time, ..., *grid).
            time: the frame to draw. A space-time picture shows all up to that one, and NaN after it.
            view: by default the first of `views`.

        Returns:
            (..., across, up).
        """
        view = view or self.views()[0]
        if view.is_space_time:
            picture = frames.transpose(*range(1, frames.ndim), 0).copy()
            picture[..., time % len(frames) + 1 :] = math.nan
            return picture
        frame: Array = frames[time]
        return frame if view.normal is None else frame.take(view.index, self.axes[view.normal])
