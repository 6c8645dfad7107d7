"""Dividing simulations into training, validation and test data that share no frame."""

import hashlib
from collections.abc import Sequence

from ..dataset import OOD_PREFIX
from ..errors import BadInput
from ..problem import GIVEN_FRAMES
from ..simulation import WHOLE
from .axes import FEWEST_FRAMES
from .series import Series, channels

SPLITS = ("train", "valid", "test")
HELD_OUT = 0.1


def divide(
    series: Sequence[Series], shares: Sequence[float], shuffle: bool
) -> tuple[dict[str, list[Series]], str]:
    """The splits, and how they were made. Splits that the files name are kept, unless `shares` are given."""
    labels = {one.first.split or "train" for one in series}
    if not labels & set(SPLITS):
        raise BadInput("Every simulation is in an OOD set.", "Give other files to train on.")
    believed = not shares and "train" in labels
    splits: dict[str, list[Series]] = {split: [] for split in SPLITS}
    for one in series:
        named = one.first.split or "train"
        splits.setdefault(named if believed or named.startswith(OOD_PREFIX) else "train", []).append(one)
    missing = {s: shares[i] if shares else HELD_OUT for i, s in enumerate(SPLITS) if i and not splits[s]}
    pool = _copies_together(splits["train"]) if missing else []
    how = ["as the files are named"] if len(missing) < 2 else []
    if missing and len(pool) <= len(missing):
        pieces = [_in_time(one, missing, generous=not shares) for one in splits["train"]]
        splits |= {split: [piece[split] for piece in pieces] for split in ("train", *missing)}
        how.append("in time, without overlap")
    elif missing:
        order = sorted(range(len(pool)), key=_scrambled if shuffle else int)
        for split, rows in _cut(len(pool), {s: round(f * len(pool)) for s, f in missing.items()}, 1).items():
            splits[split] = [one for i in sorted(order[rows]) for one in pool[i]]
        how.append("shuffled repeatably" if shuffle else "in order")
    return splits, ", then ".join(how)


def _copies_together(series: Sequence[Series]) -> list[list[Series]]:
    """Simulations that begin and end alike are copies, and must not be on both sides of a split."""
    groups: dict[bytes, list[Series]] = {}
    for one in series:
        ends = one[:: len(one.frames) - 1].read(list(channels(one.first)), WHOLE)
        groups.setdefault(hashlib.sha256(ends.data).digest(), []).append(one)
    return list(groups.values())


def _scrambled(number: int) -> bytes:
    """A shuffle that no library's version can change."""
    return hashlib.sha256(str(number).encode()).digest()


def _cut(total: int, wanted: dict[str, int], least: int) -> dict[str, slice]:
    """Consecutive runs of at least `least`, with training first."""
    runs = {}
    for place, split in reversed(list(enumerate(wanted, 1))):
        count = min(max(wanted[split], least), total - place * least)
        runs[split], total = slice(total - count, total), total - count
    return {"train": slice(total), **runs}


def _in_time(one: Series, missing: dict[str, float], generous: bool) -> dict[str, Series]:
    frames, needed = len(one.frames), FEWEST_FRAMES * (len(missing) + 1)
    if frames < needed:
        raise BadInput(
            f"There are too few frames in {one.origin}: {frames}, where a split in time needs {needed}.",
            "Give a longer simulation, or at least three different ones.",
        )
    # A tenth of a short simulation would leave next to nothing to predict.
    floor = min(frames // 5, 3 * GIVEN_FRAMES) if generous else 0
    wanted = {split: max(round(share * frames), floor) for split, share in missing.items()}
    return {split: one[run] for split, run in _cut(frames, wanted, FEWEST_FRAMES).items()}
