"""What must hold before an import writes anything."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..errors import BadInput
from ..problem import LARGEST_SIDE, SMALLEST_SIDE, Boundary
from ..simulation import WHOLE
from .axes import FEWEST_FRAMES
from .contents import Contents
from .readers.mesh import require_few_points
from .seams import CONTINUOUS, roughness
from .series import Series, channels, extent
from .settings import ImportSettings


def require_alike(found: Sequence[Contents], names: Sequence[str], settings: ImportSettings) -> None:
    first, thin = found[0], settings.thin_space
    nx, ny = (extent(first, axis) for axis in "xy")
    if not all((SMALLEST_SIDE - 1) * thin < side <= LARGEST_SIDE * thin + 1 for side in (nx, ny)):
        thinned = f", thinned by {thin}," if thin > 1 else ""
        raise BadInput(
            f"The grid of {first.origin} is {nx} x {ny}, and each side{thinned} must be from "
            f"{SMALLEST_SIDE} to {LARGEST_SIDE}.",
            "Check --axes, and add --thin-space to thin a larger grid.",
        )
    require_few_points(first.path, nx * ny)

    def summary(contents: Contents) -> str:
        held = ", ".join(name for name in names if name in channels(contents)) or ", ".join(
            channels(contents)
        )
        stated = "" if settings.boundary else "".join(f", {kind}" for kind in contents.boundaries if kind)
        return f"{held} on {extent(contents, 'x')} x {extent(contents, 'y')} points{stated}"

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
                f"Choose a factor of {side}.",
            )


def require_precision(sample: Array, names: Sequence[str]) -> None:
    for name, values in zip(names, np.moveaxis(sample, 2, 0), strict=True):
        size, span = np.abs(values).max(), np.ptp(values)
        # Below the first limit the variation is float64's own rounding, so nothing is lost.
        if 1e-12 * size < span < 1e-6 * size or 0 < size < 1e-36:
            raise BadInput(
                f"'{name}' varies by only {span:g} around {values.mean():g}, which float32 cannot hold.",
                "Subtract its typical value, or change its units, before saving it.",
            )


def require_enough_frames(series: Sequence[Series]) -> None:
    for one in series:
        if len(one.frames) < FEWEST_FRAMES:
            raise BadInput(
                f"There are too few frames in {one.origin}: {len(one.frames)}.",
                f"Give simulations of at least {FEWEST_FRAMES} frames, and check --axes and any thinning.",
            )


def require_sequence(one: Series, names: Sequence[str]) -> None:
    """2D arrays were taken for frames, but each could be a whole 1D or flattened simulation."""
    if roughness(one[:12].read(names, WHOLE, np.float64)) >= CONTINUOUS:
        raise BadInput(
            f"The 2D arrays in {one.origin} do not follow on from each other as frames do.",
            "Add --axes x,y if they are frames, or --grid-shape if each is a simulation on a flattened grid.",
        )
