"""Dividing simulations into training, validation and test data that share no frame."""

import hashlib
from collections.abc import Callable, Mapping, Sequence

from surrogate_common.errors import InvalidOption

from ..dataset.folder import OOD_PREFIX
from ..errors import InvalidData
from ..problem import GIVEN_FRAMES
from .contents import Contents
from .numbering import SPLITS
from .series import FEWEST_FRAMES, Series
from .settings import ImportSettings

HELD_OUT = 0.1


def is_ood(contents: Contents) -> bool:
    """Whether it belongs to an out-of-distribution set."""
    return (contents.split or "").startswith(OOD_PREFIX)


def named_splits(found: Sequence[Contents], shares: Sequence[float]) -> list[str]:
    """Where each belongs by its name, before any missing split is taken from training."""
    labels = [contents.split or "train" for contents in found]
    if not set(labels) & set(SPLITS):
        raise InvalidOption("Every simulation is in an OOD set.", "Give other files to train on.")
    believed = not shares and "train" in labels
    return [label if believed or label.startswith(OOD_PREFIX) else "train" for label in labels]


def tested_part(lengths: Mapping[str, int], settings: ImportSettings) -> tuple[int, tuple[int, ...]]:
    """An axis, and the places along it that become test data if an array with these axes is split alone."""
    share, count = settings.shares[2] if settings.shares else HELD_OUT, lengths.get("sim", 1)
    if count >= len(SPLITS):
        orders = [list(range(count))]
        if settings.parameters or settings.scalar:
            orders.append(sorted(range(count), key=_scrambled))
        run = _cut(count, {"valid": 1, "test": round(share * count)}, 1)["test"]
        return list(lengths).index("sim"), tuple(sorted({i for order in orders for i in order[run]}))
    frames = range(lengths["time"])[settings.kept]
    if len(frames) < FEWEST_FRAMES * len(SPLITS):
        return 0, ()
    run = _runs(len(frames), {"valid": 0, "test": share}, generous=not settings.shares)["test"]
    return list(lengths).index("time"), tuple(range(frames[run][0], lengths["time"]))


def divide(
    series: Sequence[Series], shares: Sequence[float], is_sweep: Callable[[Sequence[Series]], bool]
) -> tuple[dict[str, list[Series]], str]:
    """The splits, and how they were made.

    Args:
        shares: of training, validation and test. Without them, splits that the files name are kept.
        is_sweep: whether parameters vary among some simulations, which are then shuffled.
    """
    splits: dict[str, list[Series]] = {split: [] for split in SPLITS}
    for one, split in zip(series, named_splits([one.first for one in series], shares), strict=True):
        splits.setdefault(split, []).append(one)
    missing = {s: shares[i] if shares else HELD_OUT for i, s in enumerate(SPLITS) if i and not splits[s]}
    pool = _copies_together(splits["train"]) if missing else []
    how = ["as the files are named"] if len(missing) < 2 else []
    if missing and len(pool) <= len(missing):
        pieces = [_in_time(one, missing, generous=not shares) for one in splits["train"]]
        splits |= {split: [piece[split] for piece in pieces] for split in ("train", *missing)}
        how.append("in time, without overlap")
    elif missing:
        shuffle = is_sweep(splits["train"])
        order = sorted(range(len(pool)), key=_scrambled if shuffle else int)
        for split, rows in _cut(len(pool), {s: round(f * len(pool)) for s, f in missing.items()}, 1).items():
            splits[split] = [one for i in sorted(order[rows]) for one in pool[i]]
        how.append("shuffled repeatably" if shuffle else "in order")
    return splits, ", then ".join(how)


def _copies_together(series: Sequence[Series]) -> list[list[Series]]:
    """Simulations that begin and end alike are copies, and must not be on both sides of a split."""
    groups: dict[bytes, list[Series]] = {}
    for one in series:
        ends = one[:: len(one.frames) - 1].read(list(one.first.channels))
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
        raise InvalidData(
            f"There are too few frames in {one.origin}: {frames}, where a split in time needs {needed}.",
            "Give a longer simulation, or at least three different ones.",
        )
    return {split: one[run] for split, run in _runs(frames, missing, generous).items()}


def _runs(frames: int, missing: dict[str, float], generous: bool) -> dict[str, slice]:
    # A tenth of a short simulation would leave next to nothing to predict.
    floor = min(frames // 5, 3 * GIVEN_FRAMES) if generous else 0
    wanted = {split: max(round(share * frames), floor) for split, share in missing.items()}
    return _cut(frames, wanted, FEWEST_FRAMES)
