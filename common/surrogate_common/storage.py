"""Writing results so that a crash, a full disk or a second writer loses nothing."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import NotFound, Unavailable

WORK_FOLDER = Path("surrogate-work")
HIDDEN = ".surrogate"  # beside results: their listings, locks and unfinished replacements
DRAFT_SUFFIX = ".partial"


def default_folder(name: str) -> Path:
    """Where a problem's results go. Its name may come from a user's file, and cannot lead elsewhere."""
    return WORK_FOLDER / (re.sub(r"[^\w.-]+", "-", name).strip(".-") or "problem")


def require_present(path: Path, cure: str) -> None:
    """Refuse a path that does not exist."""
    if not path.exists():
        raise NotFound(f"{path} does not exist.", cure)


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


def hidden_folder(folder: Path, name: str = "") -> Path:
    """Of a folder, or of one result in it. The suffix keeps a search for results from finding it."""
    return folder / HIDDEN / (name and f"{name}.d")


@contextmanager
def locked(target: Path, name: str = "", wait: float = 0) -> Iterator[None]:
    """Be the only writer of a folder, or of one name in it. The lock is freed if this process dies."""
    import filelock  # pulls in asyncio, which commands that only read should not wait for

    hidden_folder(target, name).mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(hidden_folder(target, name) / ".lock", timeout=wait).acquire()
    except filelock.Timeout:
        raise Unavailable(
            f"Another command is writing to {target / name}.",
            "Wait for it to finish, or choose another --out.",
        ) from None
    with held:
        yield


def require_space(folder: Path, size: int) -> None:
    """HDF5 crashes instead of failing when the disk fills, so look first."""
    free = shutil.disk_usage(folder).free
    if free < size * 1.05 + 2**20:
        raise Unavailable(
            f"{folder} needs {size / 1e6:,.1f} MB, and its disk has {free / 1e6:,.1f} MB free.",
            "Free some space or choose another --out; what is finished is kept.",
        )
