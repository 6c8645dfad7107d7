"""Fields as pictures, with NumPy alone."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

import numpy as np
from surrogate_common.arrays import Array

ColourMap: TypeAlias = Literal["sequential", "diverging"]

LEVELS = 255  # the palette's last entry is for values that are not finite
_MISSING = (128, 128, 128)
_ANCHORS: dict[ColourMap, str] = {
    # Samples of viridis (van der Walt and Smith, public domain).
    "sequential": "440154 481f70 443983 3b528b 31688e 287c8e 21918c 20a486 35b779 5ec962 90d743 c8e020 fde725",  # noqa: E501
    # Blue to red, with Oklab lightness falling evenly on both sides.
    "diverging": "153a83 1d57ac 3078cc 5399e2 81baef b8d9f4 f5f5f5 f2cab9 ea9f85 d9755c bf4e3f 9d2d2d 751521",
}


@cache
def palette(colours: ColourMap) -> Array:
    """uint8 (256, 3): `LEVELS` colours from low to high, then grey."""
    anchors = np.frombuffer(bytes.fromhex(_ANCHORS[colours]), np.uint8).reshape(-1, 3)
    places = np.linspace(0, len(anchors) - 1, LEVELS)
    ramp = np.stack([np.interp(places, range(len(anchors)), channel) for channel in anchors.T], axis=1)
    return np.vstack([np.rint(ramp), _MISSING]).astype(np.uint8)


@dataclass(frozen=True)
class ColourScale:
    """The values at the two ends of a colour map."""

    low: float
    high: float
    colours: ColourMap = "sequential"

    @classmethod
    def fitted(cls, values: Array, colours: ColourMap | None = None) -> "ColourScale":
        """Spans the finite values. Unless told, it diverges from zero where both signs matter."""
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        reach = max(-low, high)
        if colours == "diverging" or (colours is None and min(-low, high) > reach / 3):
            return cls(-reach, reach, "diverging")
        return cls(low, high)

    def levels(self, values: Array) -> Array:
        """Palette indices for (..., x, y), as pictures (..., row, column) with x to the right and y up."""
        width = self.high - self.low
        share = (values.astype(np.float64) - self.low) / width if width else np.full(values.shape, 0.5)
        index = np.where(np.isfinite(values), np.rint(share.clip(0, 1) * (LEVELS - 1)), LEVELS)
        return np.flip(index.astype(np.uint8).swapaxes(-1, -2), axis=-2)

    def paint(self, values: Array) -> Array:
        """RGB uint8 (..., row, column, 3) for (..., x, y)."""
        picture: Array = palette(self.colours)[self.levels(values)]
        return picture
