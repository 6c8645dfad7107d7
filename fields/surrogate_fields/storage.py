"""Writing results so that a crash, a full disk or a second writer loses nothing."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import BadInput

WORK_FOLDER = Path("surrogate-work")
LOCK_NAME = ".lock"
DRAFT_SUFFIX = ".partial"


def default_folder(name: str) -> Path:
    """Where a problem's results go. Its name may come from a user's file, and cannot lead elsewhere."""
    return WORK_FOLDER / (re.sub(r"[^\w.-]+", "-", name).strip(".-") or "problem")


def require_present(path: Path, cure: str) -> None:
    if not path.exists():
        raise BadInput(f"{path} does not exist.", cure)


@contextmanager
def committed(path: Path) -> Iterator[Path]:
    """Yield a draft path, and move the draft onto `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}{DRAFT_SUFFIX}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder` and be its only writer. The system releases the lock if this process dies."""
    import filelock  # pulls in asyncio, which commands that only read should not wait for

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK_NAME, timeout=0).acquire()
    except filelock.Timeout:
        raise BadInput(
            f"Another command is writing to {folder}.", "Wait for it to finish, or choose another --out."
        ) from None
    with held:
        yield


def claim(folder: Path, marker: str, owned: tuple[str, ...], force: bool) -> None:
    """Make a locked folder ready for a result that is recognised by its `marker` file.

    With `force`, what an earlier result owns (glob patterns) is removed, and never anything else.
    """
    earlier = [entry for pattern in owned for entry in folder.glob(pattern)]
    if force:
        (folder / marker).unlink(missing_ok=True)
        for entry in earlier:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink(missing_ok=True)
    elif earlier and not (folder / marker).exists():
        raise BadInput(
            f"{folder} already holds {earlier[0].name}, which this command did not make.",
            "Choose another --out, or add --force to replace it.",
        )


def _changes(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for key in {**earlier, **now}:
        old, new = earlier.get(key), now.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _changes(old, new)
        elif old != new:
            yield f"{key} was {old}, now {new}"


def require_same(folder: Path, earlier: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Refuse to go on with a result that was begun from other inputs or settings."""
    if changes := list(_changes(earlier, now)):
        raise BadInput(
            f"{folder} holds a result made differently ({'; '.join(changes)}).",
            "Choose another --out, or add --force to replace it.",
        )


def require_space(folder: Path, size: int) -> None:
    """HDF5 crashes instead of failing when the disk fills, so look first."""
    free = shutil.disk_usage(folder).free
    if free < size * 1.05 + 2**20:
        raise BadInput(
            f"{folder} needs {size / 1e6:,.1f} MB, and its disk has {free / 1e6:,.1f} MB free.",
            "Free some space or choose another --out; what is finished is kept.",
        )


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
