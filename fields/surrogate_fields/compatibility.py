"""Whether data is of the problem that a model was trained on, as far as both say."""

import numpy as np

from .errors import Incompatible
from .problem import Problem, Statable
from .units import same_units

TOLERANCE = 1e-3  # relative; coordinates are often stored in float32, or printed to a few digits
_WORDS: dict[Statable, str] = {"frame_time": "time step", "spacing": "spacing", "boundaries": "boundaries"}


def require_compatible(model: Problem, data: Problem, name: object) -> None:
    """Refuse `data`, called `name`, if its time step, spacing, boundaries or units are not the model's."""
    units = [(field, stated, data.units.fields.get(field)) for field, stated in model.units.fields.items()]
    units += [(what, getattr(model.units, what), getattr(data.units, what)) for what in ("time", "length")]
    for what, ours, theirs in units:
        if ours and theirs and not same_units(ours, theirs):
            raise Incompatible(
                f"The model has {what} in {ours}, and {name} has it in {theirs}.",
                "Convert the data to the model's units.",
            )
    for key, words in _WORDS.items():
        wanted, found = getattr(model, key), getattr(data, key)
        if key == "boundaries":
            differs = model.states(key) and data.states(key) and wanted != found
        else:  # two placeholders count in frames and cells, so they differ only by thinning
            differs = model.states(key) == data.states(key) and not np.allclose(wanted, found, TOLERANCE, 0)
        if differs:
            raise Incompatible(
                f"The model has {words} {_text(wanted)}, and {name} has {_text(found)}.",
                f"Give data with the model's {words}, or train on this data.",
            )


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
