"""What must hold before an import writes anything."""

import math
from collections.abc import Sequence

from surrogate_common.errors import InvalidOption

from ..errors import Incompatible, InvalidData
from ..grid import AXIS_NAMES, Boundary, describe_shape
from .contents import Contents
from .readers.mesh import require_few_points
from .series import FEWEST_FRAMES, Series
from .settings import ImportSettings
from .shapes import large_enough, small_enough, wrong_grid


def require_alike(
    first: Contents, found: Sequence[Contents], names: Sequence[str], settings: ImportSettings
) -> None:
    """Refuse a grid past the limits, and any of `found` without the grid and named fields of `first`."""
    thin = settings.thin_space
    if not (first.grid and large_enough(first.grid, thin) and small_enough(first.grid, thin)):
        raise wrong_grid(f"The grid of {first.origin}", first.grid or (1,), settings)
    require_few_points(first.path, math.prod(first.grid))

    def summary(contents: Contents) -> str:
        held = [name for name in names if name in contents.channels] or contents.channels
        return f"{', '.join(held)} on {describe_shape(contents.grid)} points"

    expected = summary(first)
    for contents in found:
        if summary(contents) != expected:
            raise Incompatible(
                f"{first.origin} holds {expected}, but {contents.origin} holds {summary(contents)}.",
                "Import together only files with the same fields and grid.",
            )


def require_even_thinning(sides: Sequence[int], boundaries: Sequence[Boundary], thin: int) -> None:
    """Refuse to thin a periodic side by a number that does not divide it."""
    for axis, side, kind in zip(AXIS_NAMES, sides, boundaries, strict=False):
        if kind == "periodic" and side % thin:
            raise InvalidOption(
                f"--thin-space {thin} would leave an uneven gap at the seam of {axis}, which is "
                f"periodic with {side} points.",
                f"Choose a factor of {side}, or interpolate onto a coarser grid.",
            )


def require_enough_frames(series: Sequence[Series], settings: ImportSettings) -> None:
    """Refuse a simulation with too few frames kept."""
    for one in series:
        if len(one.frames) >= FEWEST_FRAMES:
            continue
        stored, path = one.stored_frames, one.first.path
        count, cure = str(stored), f"Give simulations of at least {FEWEST_FRAMES} frames"
        if stored >= FEWEST_FRAMES:
            count = f"{len(one.frames)} kept of {stored}"
            cure = f"Change --keep-frames or --thin-time to keep at least {FEWEST_FRAMES}."
        elif stored == 1 and len(series) > 1 and path.suffix.lower() == ".npy" and not settings.axes:
            cure += f". If it is a mask or another fixed input, add --constant {path.stem}."
        else:
            cure += ", and check --axes." if settings.axes else "."
        raise InvalidData(f"There are too few frames in {one.origin}: {count}.", cure)
