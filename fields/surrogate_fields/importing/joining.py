"""A `.npy` file holds one array, so people spread a simulation over several: u.npy, v.npy, t.npy."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from surrogate_common.arrays import Array

from .contents import Contents, decoding
from .readers.named import coordinate_axis
from .settings import ImportSettings

FIELD_WORDS = {"u", "v", "w", "p", "T", "vx", "vy", "ux", "uy", "rho", "phi", "psi", "omega"}
FIELD_WORDS |= {"density", "pressure", "temperature", "vorticity", "velocity", "concentration"}


def join_arrays(found: Sequence[Contents], settings: ImportSettings) -> list[Contents]:
    """Coordinates and constant fields go with the files beside and below them, and fields with each other."""
    extras = {c.path: c for c in found if _is_bare(c) and (_axis(c) or c.path.stem in settings.constant)}
    main = [contents for contents in found if contents.path not in extras]
    if not main:
        return list(found)
    # Each split is joined alone, so that the names of test files cannot change how the others are read.
    splits = dict.fromkeys(contents.split for contents in main)
    joined = [
        c for split in splits for c in _fields_together([c for c in main if c.split == split], settings)
    ]
    places = {contents.path: place for place, contents in reversed(list(enumerate(main)))}
    joined.sort(key=lambda contents: places[contents.path])
    for extra in extras.values():
        with decoding(extra.path):
            values = np.ravel(extra.variables[0].whole()) if _axis(extra) else None
        folder = extra.path.parent
        joined = [_with(c, extra, values) if c.path.is_relative_to(folder) else c for c in joined]
    return joined


def _is_bare(contents: Contents) -> bool:
    return contents.path.suffix.lower() == ".npy" and not contents.variables[0].axes


def _axis(contents: Contents) -> str:
    return coordinate_axis(contents.path.stem) if len(contents.variables[0].shape) == 1 else ""


def _with(contents: Contents, extra: Contents, values: Array | None) -> Contents:
    contents = replace(contents, linked=(*contents.linked, extra.path))
    if values is None:
        constant = replace(extra.variables[0], name=extra.path.stem, file=extra.path)
        return replace(contents, variables=(*contents.variables, constant))
    if _axis(extra) == "t":
        return replace(contents, times=values)
    return replace(contents, coordinates={**contents.coordinates, _axis(extra): values})


def _fields_together(found: list[Contents], settings: ImportSettings) -> list[Contents]:
    """Files whose names differ only in a leading field name, customary or given with --field."""
    words = sorted({*FIELD_WORDS, *settings.field}, key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, words))})((?![A-Za-z]).*)")
    matches = [(c, match) for c in found if _is_bare(c) and (match := pattern.fullmatch(c.path.stem))]
    named = {match[1] for _, match in matches}
    if len(matches) < len(found) or (len(named) < 2 and not named & set(settings.field)):
        return found
    groups: dict[tuple[Path, str], Contents] = {}
    for contents, match in matches:
        key = (contents.path.parent, match[2])
        group = groups.get(key, replace(contents, variables=()))
        variables = (*group.variables, replace(contents.variables[0], name=match[1], file=contents.path))
        groups[key] = replace(group, variables=variables, linked=(*group.linked, contents.path))
    return list(groups.values())
