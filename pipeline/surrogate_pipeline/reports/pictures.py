"""Fields as images to embed in a page, one pixel a cell. The macros in parts.html lay them out."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from surrogate_common.arrays import Array
from surrogate_fields.colours import ColourScale, palette
from surrogate_fields.grid import Grid, View

from .page import data_uri
from .tables import number

LARGEST_SIDE = 256  # pixels; a longer side is thinned
NARROWEST, WIDEST = 1 / 4, 8  # a picture's width over its height
SPACE_TIME_ASPECT = 2.5


@dataclass(frozen=True)
class PictureRow:
    """Pictures that share a colour scale."""

    label: str
    pictures: list[str]
    bar: str
    ends: tuple[str, str]  # the bar's labels, from the top


@dataclass(frozen=True)
class PictureGrid:
    """Rows of pictures under shared column headings.

    Attributes:
        caption: names the axes, and the slice.
        aspect: a picture's width over its height.
        space_time: whether each picture shows a whole trajectory.
        film: if given, the last column holds a stack of frames at these steps, and plays.
    """

    columns: Sequence[str]
    rows: list[PictureRow]
    caption: str
    aspect: float
    space_time: bool
    film: Sequence[int] = ()


def pictures_of(frames: Array, grid: Grid, view: View) -> Array:
    """A trajectory (time, *grid) as (picture, across, up): one a frame, or one space-time picture of all."""
    times = [-1] if view.is_space_time else range(len(frames))
    return np.stack([grid.picture(frames, time, view) for time in times])


def _image(values: Array, scale: ColourScale, largest_side: int = LARGEST_SIDE) -> str:
    """The `src` of an <img> for (across, up). A film, (frame, across, up), is stacked from the top down."""
    across, up = (-(-side // largest_side) for side in values.shape[-2:])
    levels = scale.levels(values[..., ::across, ::up])
    image = Image.fromarray(np.ascontiguousarray(levels).reshape(-1, levels.shape[-1]))
    image.putpalette(palette(scale.colours).tobytes())
    buffer = io.BytesIO()
    image.save(buffer, "png")
    return data_uri("image/png", buffer.getvalue())


def _ends(scale: ColourScale) -> tuple[str, str]:
    """With enough digits to tell them apart, as in a field of 10,000 ± 0.01."""
    labels = [(number(scale.high, digits), number(scale.low, digits)) for digits in range(3, 9)]
    return next((pair for pair in labels if pair[0] != pair[1]), labels[0])


def picture_grid(
    columns: Sequence[str],
    rows: Mapping[str, tuple[Sequence[Array], ColourScale]],
    grid: Grid,
    view: View,
    largest_side: int = LARGEST_SIDE,
) -> PictureGrid:
    """Pictures in the domain's own proportions, with a label and a colour bar for each row.

    Args:
        rows: by label, a picture (across, up) for each column, and their colours.
        grid, view: what the pictures are of. They may be at another resolution than the grid's.
    """
    drawn = []
    for label, (pictures, scale) in rows.items():
        bar = _image(np.linspace(0, 1, 64)[None], ColourScale(0, 1, scale.colours))
        images = [_image(picture, scale, largest_side) for picture in pictures]
        drawn.append(PictureRow(label, images, bar, _ends(scale)))
    lengths = dict(zip(grid.names, np.multiply(grid.shape, grid.spacing).tolist(), strict=True))
    true = SPACE_TIME_ASPECT if view.is_space_time else lengths[view.across] / lengths[view.up]
    aspect = min(max(true, NARROWEST), WIDEST)
    caption = str(view) if aspect == true else f"{view}; not to scale"
    return PictureGrid(columns, drawn, caption, aspect, view.is_space_time)
