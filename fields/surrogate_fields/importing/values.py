"""Refusing values that cannot be learnt from, with the place where each is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from surrogate_common.arrays import Array

from ..errors import InvalidData
from ..fill_values import find_fill_value
from .contents import Index
from .series import Series


@dataclass(frozen=True)
class FrameBlock:
    """Some frames of a simulation, and where they came from."""

    values: Array  # float32 (time, field, *grid)
    series: Series  # the whole simulation
    frames: slice  # which of its frames
    names: Mapping[str, str]  # each field's stored name, and ours
    region: Index

    def require_no_missing(self, reference: Array | None = None) -> None:
        """No NaN, infinity or fill value. `reference` is as for `find_fill_value`."""
        if not np.isfinite(self.values).all():
            place = tuple(np.argwhere(~np.isfinite(self.values))[0].tolist())
            if np.isfinite(self._stored(place)):
                cure = f"If it is real, save the field in larger units. If not: {self._cure(place)}"
                self._refuse(place, ", which is too large for float32", cure)
            self._refuse(place, "", self._cure(place))
        if fill := find_fill_value(self.values, reference):
            fault = ", far from all its other values: a fill value, which marks missing data"
            cure = f"{self._cure(fill)} If the value is real, save the field in other units."
            self._refuse(fill, fault, cure)

    def refuse_any(self, wrong: Array, first_field: int, fault: str, cure: str) -> None:
        """Refuse the first place that is true in `wrong`, which covers the fields from `first_field` on."""
        if wrong.any():
            time, field, *point = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
            self._refuse((time, first_field + field, *point), fault, cure)

    def _refuse(self, place: tuple[int, ...], fault: str, cure: str) -> NoReturn:
        time, channel, *point = place
        stored = ", ".join(str(i * part.step) for i, part in zip(point, self.region, strict=True))
        value, frame = self._stored(place), self.series.frames[self.frames][time]
        shown, parts = "NaN" if np.isnan(value) else f"{value:g}", self.series.parts
        own = parts[frame] if len(parts) > 1 else parts[0]
        file = str(own.channels[list(self.names)[channel]][0].file or own.origin)
        within = "" if file == parts[0].origin else f", in {file}"
        raise InvalidData(
            f"'{list(self.names.values())[channel]}' is {shown} at frame {frame}, point "
            f"({stored}) of {self.series.origin}{within}{fault}.",
            cure,
        )

    def _stored(self, place: tuple[int, ...]) -> float:
        return float(self._history(self.series[self.frames][place[0] : place[0] + 1], place)[0])

    def _history(self, series: Series, place: tuple[int, ...]) -> Array:
        _, channel, *point = place
        values = series.read([list(self.names)[channel]], self.region, np.float64)[:, 0]
        return np.asarray(np.moveaxis(values, 0, -1)[tuple(point)])

    def _cure(self, place: tuple[int, ...]) -> str:
        ends = self._history(self.series[:: len(self.series.frames) - 1], place)
        if np.array_equal(ends, np.full(2, self._stored(place)), equal_nan=True):
            return (
                "The first and last frames both have it there. Give such cells an ordinary value; if they "
                "lie outside the domain, save a mask of them too, and name it with --constant."
            )
        return "Correct it, or keep only the frames before or after it with --keep-frames."
