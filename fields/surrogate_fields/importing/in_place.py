"""The manifest of a folder in The Well's layout, worked out from its headers and never written."""

from dataclasses import replace
from pathlib import Path

from surrogate_common.checksums import combined
from surrogate_common.errors import BadInput, Unsupported

from ..dataset.folder import IN_PLACE, OOD_PREFIX, Manifest, split_files
from ..grid import AXIS_NAMES
from .numbering import SPLITS
from .plan import make_plan
from .settings import ImportSettings


def describe_in_place(folder: Path) -> Manifest:
    """The manifest that importing the folder with no options would give."""
    names = [*SPLITS, *sorted(path.name for path in (folder / "data").glob(OOD_PREFIX + "*"))]
    files = {split: found for split in names if (found := split_files(folder, split))}
    try:
        plan = make_plan([path for found in files.values() for path in found], ImportSettings())
    except BadInput as error:
        raise type(error)(
            error.cause, f"{error.cure} `surrogate import {folder}` has the options for reading it."
        ) from error
    if len(set(plan.axes) & set(AXIS_NAMES)) != len(plan.problem.grid):
        raise Unsupported(
            f"The grid in {folder} is one cell thick along an axis, so it cannot be used in place.",
            f"Run `surrogate import {folder}`, which leaves that axis out.",
        )
    # Version 0.1 knew such a folder by these. `Dataset.checksum` reads the contents, when it is asked.
    checksums = {
        split: combined(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in found)
        for split, found in files.items()
    }
    return Manifest(
        replace(plan.problem, name=folder.resolve().name),
        source={IN_PLACE: str(folder.resolve())},
        versions={},
        complete=True,
        counts={split: len(found) for split, found in files.items()},
        checksums=checksums,
    )
