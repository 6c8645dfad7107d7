"""Objects from a Python file, as in `my_net.py:MyNet`. A file runs only if this user has named it."""

import hashlib
import runpy
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from .checksums import file_checksum
from .errors import NotFound, UserCodeError, unknown_name

_named: dict[Path, list[Path]] = {}  # by this process, which may have nowhere to write


def load_object(reference: str) -> Any:
    """Run a file that the user has named, and remember that they did."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not Path(file).is_file():
        raise NotFound(
            f"'{reference}' does not name an object in a Python file that exists.",
            "Write it as FILE.py:NAME.",
        )
    try:
        names = runpy.run_path(file)
    except Exception as error:
        raise UserCodeError(
            f"{file} failed to load ({error!r}).", f"Run `python {file}` to see where."
        ) from error
    if name not in names:
        raise unknown_name(f"object in {file}", name, [n for n in names if not n.startswith("_")])
    _remember(Path(file).resolve(), name)
    return names[name]


def trusted_file(reference: str, checksum: str | None, cure: str) -> Path:
    """For a reference in a record: a file with that checksum, in a place where this user has named it.

    The record may be anyone's, so its own path is never reason enough to run a file.
    """
    file, _, name = reference.rpartition(":")
    recorded = Path(file)
    checksum = checksum or (file_checksum(recorded) if recorded.is_file() else "")
    has_changed = recorded.is_file() and not has_checksum(recorded, checksum)
    for path in sorted(_places(_entry(checksum, name)), key=lambda path: path != recorded):
        if has_checksum(path, checksum) and (path == recorded or not has_changed):
            return path
    if has_changed:
        raise UserCodeError(
            f"{recorded} has changed since it was used for this result.",
            "Restore it as it was, or make the result again with --force.",
        )
    state = "you have not run it before" if recorded.is_file() else "it is not there"
    raise UserCodeError(f"This result needs the code in {recorded}, and {state}.", cure)


def has_checksum(path: Path, checksum: str) -> bool:
    """Whether the file is there, with this SHA-256 or its first 16 digits."""
    return path.is_file() and file_checksum(path)[:16] == checksum[:16]


def _entry(checksum: str, name: str) -> Path:
    key = hashlib.sha256(f"{checksum[:16]}:{name}".encode()).hexdigest()
    return platformdirs.user_state_path("surrogate") / "trusted" / key


def _places(entry: Path) -> list[Path]:
    with suppress(OSError):
        return [*_named.get(entry, ()), *map(Path, entry.read_text("utf-8", "surrogateescape").splitlines())]
    return _named.get(entry, [])


def _remember(path: Path, name: str) -> None:
    entry = _entry(file_checksum(path), name)
    if path not in _places(entry):
        _named.setdefault(entry, []).append(path)
        with suppress(OSError):  # with no home folder, the file has to be named each time
            entry.parent.mkdir(parents=True, exist_ok=True)
            with entry.open("a", encoding="utf-8", errors="surrogateescape") as file:
                file.write(f"{path}\n")
