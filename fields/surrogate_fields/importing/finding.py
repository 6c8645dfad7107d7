"""From the paths that a user gives to what the files hold, in natural order."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from surrogate_common.errors import InvalidOption, NotFound
from surrogate_common.events import Progress, Reporter
from surrogate_common.storage import WORK_FOLDER

from ..dataset.folder import MANIFEST
from .contents import Contents
from .numbering import SPLIT_WORDS, natural_key
from .readers import READERS, read_file

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_INDEXES = (".pvd", ".xdmf", ".xmf")  # files that list other files


def as_paths(files: Paths) -> list[Path]:
    """One path or several, as a list."""
    given = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not given:
        raise InvalidOption("No file was given.", "Name a file, several files or a folder.")
    return [Path(path).expanduser() for path in given]


def default_name(files: Paths) -> str:
    """What to call the data: the file's name, or that of the folder that the files share."""
    shared = Path(os.path.commonpath([path.resolve() for path in as_paths(files)]))
    while re.search(r"[*?]", shared.name):
        shared = shared.parent
    return (shared.name if shared.is_dir() else shared.stem) or "data"


def find_contents(given: Sequence[Path], report: Reporter, without: Sequence[Path] = ()) -> list[Contents]:
    """What the files hold, each file once. Files at or under `without` are passed over."""
    skipped = {path.resolve() for pattern in without for path in _files(pattern)}
    unique = {path.resolve(): path for pattern in given for path in _files(pattern)}
    files = sorted((path for real, path in unique.items() if real not in skipped), key=natural_key)
    if not files:
        raise InvalidOption("Every file is in an --ood-set.", "Give other files to train on.")
    shared = Path(os.path.commonpath([path.absolute().parent for path in files]))
    found: dict[Path, list[Contents]] = {}
    for done, path in enumerate(sorted(files, key=lambda path: path.suffix.lower() not in _INDEXES)):
        if path.resolve() not in skipped:
            report(Progress("Reading headers", done + 1, len(files), path.name))
            split = _split_in(path.absolute().relative_to(shared))
            found[path] = [replace(part, split=part.split or split) for part in read_file(path)]
            skipped.update(linked.resolve() for part in found[path] for linked in part.linked)
    return [part for path in files for part in found.get(path, ())]


def _files(given: Path) -> list[Path]:
    if given.is_file():
        return [given]
    matches = [given] if given.exists() else [Path(match) for match in glob.glob(str(given))]  # noqa: PTH207
    if not matches:
        raise NotFound(f"{given} does not exist.", "Check the path.")
    files = [path for match in matches for path in _walk(match) if path.suffix.lower() in READERS]
    if not files:
        raise NotFound(f"{given} holds no file in a known format.", f"Use one of: {', '.join(READERS)}.")
    return files


def _walk(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [found for entry in path.glob("[!.]*") if not _is_ours(entry) for found in _walk(entry)]


def _is_ours(entry: Path) -> bool:
    """Our own results may lie among the user's files."""
    trained = (entry / "run.json").exists() and any(entry.glob("*.safetensors"))
    return entry.name == WORK_FOLDER.name or (entry / MANIFEST).exists() or trained


def _split_in(path: Path) -> str | None:
    """The split that the outermost folder, or else the file's name, names."""
    for part in path.parts:
        if len(path.parts) > 1 and part == path.parts[-2] and part.startswith("ood-"):
            return part
        named = {SPLIT_WORDS[word] for word in re.findall("[a-z]+", part.lower()) if word in SPLIT_WORDS}
        if len(named) == 1:
            return named.pop()
    return None
