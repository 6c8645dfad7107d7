"""Trajectories as pictures. Only what a picture shows is read: a frame, a slice, or a stretch of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from surrogate_common.arrays import Array
from surrogate_fields.colours import ColourMap, ColourScale
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.grid import Grid, View

from .picture import FieldImage

PAGE = 1000  # the most frames in a space-time picture


class FieldHistory(Protocol):
    """One field's frames (time, *grid), in an array or anything else that can be sliced like one."""

    def __getitem__(self, index: tuple[slice, ...], /) -> Array: ...


@dataclass(frozen=True)
class StoredField:
    """A `FieldHistory` that is read from a simulation's file."""

    simulation: Simulation
    channel: int

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        return self.simulation.read(index[0].start, index[0].stop, index[1:])[:, self.channel]


@dataclass(frozen=True)
class Movie:
    """What a `Player` shows.

    Attributes:
        numbers: each frame's number, as shown. The list may grow while it plays.
        fields: the trajectories to draw, side by side.
        arrange: makes the images from one picture (across, up) of each of `fields`.
        unit: what the numbers count.
    """

    grid: Grid
    numbers: Sequence[int]
    fields: Sequence[FieldHistory]
    arrange: Callable[..., list[FieldImage]]
    unit: str = "frame"

    @classmethod
    def of_field(
        cls, title: str, grid: Grid, numbers: Sequence[int], field: FieldHistory, unit: str = "frame"
    ) -> "Movie":
        """One field. Each picture spans the colour bar, since fields grow and decay."""
        colours = colour_map(field)
        return cls(grid, numbers, [field], lambda values: [FieldImage.fitted(title, values, colours)], unit)

    def images(self, position: int, view: View) -> list[FieldImage]:
        """The images of the frame at this place in `numbers`."""
        times = self._times(position, view)
        index = [slice(times.start, times.stop)]
        if view.normal is not None:
            index += [*[slice(None)] * view.normal, slice(view.index, view.index + 1)]
        moment, cut = position - times.start, replace(view, index=0)
        return self.arrange(*(self.grid.picture(field[*index], moment, cut) for field in self.fields))

    def caption(self, position: int, view: View) -> str:
        """The picture's axes, with its slice or its stretch of time."""
        times = self._times(position, view)
        stretch = f", {self.unit}s {self.numbers[times[0]]:,} to {self.numbers[times[-1]]:,}"
        return str(view) + stretch * (len(times) > 1)

    def _times(self, position: int, view: View) -> range:
        if not view.is_space_time:
            return range(position, position + 1)
        return range(len(self.numbers))[position - position % PAGE :][:PAGE]


def colour_map(field: FieldHistory) -> ColourMap:
    """The kind of map that suits the first frame. A movie keeps it throughout."""
    return ColourScale.fitted(field[(slice(0, 1),)]).colours
