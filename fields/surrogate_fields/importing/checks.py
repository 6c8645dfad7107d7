"""What must hold before an import writes anything."""

from collections.abc import Sequence

import numpy as np
from surrogate_common.errors import BadInput

from ..dataset.simulation import WHOLE
from ..grid import LARGEST_SIDES, SMALLEST_SIDE, Boundary
from .contents import Contents
from .readers.mesh import require_few_points
from .seams import CONTINUOUS, roughness
from .series import FEWEST_FRAMES, Series, channels, extent
from .settings import ImportSettings
from .shapes import wrong_grid


def require_alike(
    first: Contents, found: Sequence[Contents], names: Sequence[str], settings: ImportSettings
) -> None:
    thin = settings.thin_space
    nx, ny = (extent(first, axis) for axis in "xy")
    if not all((SMALLEST_SIDE - 1) * thin < side <= LARGEST_SIDES[2] * thin + 1 for side in (nx, ny)):
        raise wrong_grid(f"The grid of {first.origin}", (nx, ny), settings)
    require_few_points(first.path, nx * ny)

    def summary(contents: Contents) -> str:
        held = ", ".join(name for name in names if name in channels(contents)) or ", ".join(
            channels(contents)
        )
        return f"{held} on {extent(contents, 'x')} x {extent(contents, 'y')} points"

    expected = summary(first)
    for contents in found:
        if summary(contents) != expected:
            raise BadInput(
                f"{first.origin} holds {expected}, but {contents.origin} holds {summary(contents)}.",
                "Import together only files with the same fields and grid.",
            )


def require_even_thinning(sides: Sequence[int], boundaries: Sequence[Boundary], thin: int) -> None:
    for axis, side, kind in zip("xy", sides, boundaries, strict=True):
        if kind == "periodic" and side % thin:
            raise BadInput(
                f"--thin-space {thin} would leave an uneven gap at the seam of {axis}, which is "
                f"periodic with {side} points.",
                f"Choose a factor of {side}, or interpolate onto a coarser grid.",
            )


def require_enough_frames(series: Sequence[Series], settings: ImportSettings) -> None:
    for one in series:
        if len(one.frames) >= FEWEST_FRAMES:
            continue
        stored, path = max(len(one.parts), extent(one.first, "time")), one.first.path
        count, cure = str(stored), f"Give simulations of at least {FEWEST_FRAMES} frames"
        if stored >= FEWEST_FRAMES:
            count = f"{len(one.frames)} kept of {stored}"
            cure = f"Change --keep-frames or --thin-time to keep at least {FEWEST_FRAMES}."
        elif stored == 1 and len(series) > 1 and path.suffix.lower() == ".npy" and not settings.axes:
            cure += f". If it is a mask or another fixed input, add --constant {path.stem}."
        else:
            cure += ", and check --axes." if settings.axes else "."
        raise BadInput(f"There are too few frames in {one.origin}: {count}.", cure)


def require_sequence(one: Series, names: Sequence[str]) -> None:
    """2D arrays were taken for frames, but each could be a whole 1D or flattened simulation."""
    if roughness(one[:12].read(names, WHOLE, np.float64)) >= CONTINUOUS:
        raise BadInput(
            f"The 2D arrays in {one.origin} do not follow on from each other as frames do.",
            "Add --axes x,y if they are frames, or --grid-shape if each is a simulation on a flattened grid.",
        )
