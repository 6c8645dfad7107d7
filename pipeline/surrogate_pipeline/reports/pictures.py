"""Fields as images to embed in a page, one pixel a grid point. The macros in parts.html lay them out."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from surrogate_common.arrays import Array
from surrogate_fields.colours import ColourScale, palette

from .page import data_uri
from .tables import number

LARGEST_SIDE = 256  # pixels; larger grids are thinned


@dataclass(frozen=True)
class PictureRow:
    """Pictures that share a colour scale."""

    label: str
    pictures: list[str]
    bar: str
    ends: tuple[str, str]  # the bar's labels, from the top


@dataclass(frozen=True)
class PictureGrid:
    """Rows of pictures under shared column headings."""

    columns: Sequence[str]
    rows: list[PictureRow]
    aspect: float  # a picture's width over its height
    film: Sequence[int] = ()  # if given, the last column holds a stack of frames at these steps, and plays


def picture(values: Array, scale: ColourScale, largest_side: int = LARGEST_SIDE) -> str:
    """The `src` of an <img> for (x, y). Frames (time, x, y) are stacked from the top down."""
    stride = -(-max(values.shape[-2:]) // largest_side)
    levels = scale.levels(values[..., ::stride, ::stride])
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
    spacing: tuple[float, ...] = (1.0, 1.0),
    largest_side: int = LARGEST_SIDE,
) -> PictureGrid:
    """A grid of fields (x, y), with a label and a colour bar for each row."""
    drawn = []
    for label, (fields, scale) in rows.items():
        bar = picture(np.linspace(0, 1, 64)[None], ColourScale(0, 1, scale.colours))
        drawn.append(
            PictureRow(label, [picture(field, scale, largest_side) for field in fields], bar, _ends(scale))
        )
    width, height = np.multiply(fields[0].shape[-2:], spacing)
    return PictureGrid(columns, drawn, float(np.clip(width / height, 0.5, 4)))
