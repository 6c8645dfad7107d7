"""An axis is periodic if the data is as smooth across the seam, where its ends meet, as beside it."""

import numpy as np
from surrogate_common.arrays import Array

from ..errors import Ambiguous
from ..grid import Boundary

SMOOTH = 1.3  # a seam at most this much rougher than its surroundings is no seam
BROKEN = 1.5
FADED = 0.3  # the data dies away before it gets to the edges
CONTINUOUS = 0.7  # `roughness` is 1 for unrelated neighbours
_REACH = 7  # points on each side of the seam that are compared


def roughness(lines: Array) -> float:
    """How much neighbours along axis 0 differ, against any two entries. NaN if all are the same."""
    variance = 2 * lines.var(axis=0, ddof=1).mean() if len(lines) > 2 else 0
    flat = variance <= 1e-13 * np.mean(lines**2)
    return float("nan") if flat else float(np.mean(np.diff(lines, axis=0) ** 2) / variance)


def seam_ratio(frames: Array) -> float:
    """How much rougher the seam is than its surroundings, in frames shaped (axis, frame, along).

    NaN where the edges show nothing: they are still, or mirror each other as they could between walls.
    """
    joined = np.concatenate([frames[-_REACH:], frames[:_REACH]])
    rounding = 1e-7 * np.abs(frames).max(axis=(0, 2))
    nearest = joined[_REACH - 2 : _REACH + 2]
    active = np.ptp(nearest, axis=0).max(axis=1) > 1e-3 * np.ptp(frames, axis=(0, 2)) + rounding
    if not active.any():
        return float("nan")
    ratios = []
    for order in (1, 2, 3):  # higher differences see the kink where two walls hold the same value
        sizes = np.sqrt(np.mean(np.diff(joined[:, active], order, axis=0) ** 2, axis=2)) + rounding[active]
        typical = np.median(sizes / sizes.mean(axis=0), axis=1)
        across = np.s_[_REACH - order : _REACH]
        ratios.append(typical[across].max() / np.delete(typical, across).max())
    before, at, after = typical[across]
    ratio, mirrored = float(max(ratios)), at < 0.4 * min(before, after)
    return float("nan") if ratio < FADED or (mirrored and ratio < BROKEN) else ratio


def judge_seam(frames: Array, axis: str, known: Boundary | None) -> tuple[Boundary, bool, str]:
    """The boundary, whether the last point repeats the first, and what showed it."""
    if known and known != "periodic":
        return known, False, ""
    scale = np.ptp(frames, axis=(0, 2))[:, None]
    same_ends = bool(np.all(np.abs(frames[0] - frames[-1]) <= 1e-5 * scale))
    kept, dropped = seam_ratio(frames), seam_ratio(frames[:-1])
    if same_ends and (known or dropped <= SMOOTH) and (dropped < kept or np.isnan(kept) > np.isnan(dropped)):
        return "periodic", True, "its last point repeats the first, and is dropped"
    if known:
        return known, False, "the data breaks at the seam" if kept >= BROKEN else ""
    # The seam of a line is one point, and between ends that are held at one value it may be smooth by chance.
    variance = frames.var(axis=1).mean(axis=1)
    held = frames.shape[2] == 1 and variance[[0, -1]].sum() < 0.4 * variance[[3, -4]].sum() and kept < BROKEN
    if held or np.isnan(kept) or not roughness(frames / np.where(scale, scale, 1)) < CONTINUOUS:
        return "wall", False, "nothing shows that it wraps around; add --boundary if it does"
    if kept <= SMOOTH:
        return "periodic", False, "the data is smooth across the seam"
    if kept >= BROKEN:
        return "wall", False, "the data breaks at the seam"
    raise Ambiguous(
        f"The data does not show whether {axis} is periodic.",
        "Add --boundary periodic, --boundary wall, or one for each axis, such as --boundary periodic,wall.",
    )
