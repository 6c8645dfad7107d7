"""The units and boundaries that files state. Any two that state one must agree."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..errors import Incompatible
from ..grid import AXIS_NAMES, Boundary
from ..problem import Units
from ..units import same_units
from .contents import Contents


def require_same_units(found: Sequence[Contents], names: Collection[str], scalars: Collection[str]) -> None:
    """Refuse files that state different units for time, a coordinate, a parameter or a field in `names`."""
    first: dict[str, tuple[str, Contents]] = {}
    for contents in found:
        numbers = {"time", *AXIS_NAMES, *scalars, *contents.parameters}
        stated = [(name, units) for name, units in contents.units.items() if units and name in numbers]
        for name, units in (*stated, *_of_fields(contents, names).items()):
            expected, other = first.setdefault(name, (units, contents))
            if not same_units(expected, units):
                raise Incompatible(
                    f"The units of '{name}' are {expected} in {other.origin}, "
                    f"but {units} in {contents.origin}.",
                    "Convert the files to the same units or, if they are the same, spell them alike.",
                )


def units_of(training: Iterable[Contents], names: Mapping[str, str]) -> Units:
    """The units that the training files state. `names` gives our name for each stored field."""
    fields: dict[str, str] = {}
    axes: dict[str, str] = {}
    for contents in training:
        fields = _of_fields(contents, names) | fields
        axes = {name: units for name, units in contents.units.items() if units} | axes
    lengths = [axes[axis] for axis in AXIS_NAMES if axis in axes]
    return Units(
        {ours: fields[name] for name, ours in names.items() if name in fields},
        axes.get("time"),
        lengths[0] if lengths and all(same_units(lengths[0], other) for other in lengths) else None,
    )


def _of_fields(contents: Contents, names: Collection[str]) -> dict[str, str]:
    return {name: v.units for name, (v, _) in contents.channels.items() if v.units and name in names}


def require_same_boundaries(found: Sequence[Contents]) -> None:
    """Refuse files that state different boundaries for one axis."""
    for axis in AXIS_NAMES:
        origins = {c.boundaries[axis]: c.origin for c in reversed(found) if c.boundaries.get(axis)}
        if len(origins) > 1:
            stated = [f"{kind} in {origin}" for kind, origin in sorted(origins.items())]
            raise Incompatible(
                f"The boundary in {axis} is {', but '.join(stated)}.",
                "Import them separately, or add --boundary if one file is wrong.",
            )


def boundary_of(training: Sequence[Contents], axis: str) -> tuple[Boundary | None, bool]:
    """The boundary that the files give, and whether one states it, as against having inferred it."""
    giving = [contents for contents in training if contents.boundaries.get(axis)]
    stated = [contents for contents in giving if "boundaries" not in contents.placeholders]
    return (stated or giving)[0].boundaries[axis] if giving else None, bool(stated)
