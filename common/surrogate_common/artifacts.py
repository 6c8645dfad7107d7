"""The one rule for results on disk: whether one is done, stale or foreign, and how it is replaced.

A result lists the files that it wrote and what it was made from. Only listed files are ever removed, and only
once their replacement is whole. docs/formats.md describes the listing.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any, TypeAlias

from .checksums import file_checksum
from .errors import Damaged, Foreign, Stale
from .records import read_record, to_plain, write_record
from .storage import hidden_folder, locked

MadeFrom: TypeAlias = Mapping[str, Any]  # settings and checksums, under names that a user can read
Supersedes: TypeAlias = bool | Callable[[MadeFrom], bool]  # given what the earlier result was made from

_SWAP_WAIT = 30  # seconds


class State(Enum):
    """How what is on disk stands to the result that is wanted."""

    ABSENT = "absent"
    UNFINISHED = "unfinished"
    DONE = "done"
    STALE = "stale"  # made from other inputs, or changed since
    FOREIGN = "foreign"


@dataclass
class Listing:
    """What a result was made from, and the files that it wrote."""

    made_from: dict[str, Any]
    files: dict[str, str | None] = field(default_factory=dict)  # by relative path, with its checksum if kept
    complete: bool = False
    planned: set[str] = field(default_factory=set)  # of `files`, those that may not have been written yet
    part_of: str | None = None  # a result in the same folder; replacing that removes this one


@dataclass
class _Swap:
    """A whole replacement that is being moved into place. Whoever finds this record finishes the move."""

    listing: Listing
    replaced: dict[str, int]  # the old files, each with its time of modification


class Artifact:
    """The result whose main file is `path`. Its files are known by their checksums, and written out of sight.

    Subclasses say how to recognise a result that has no listing: one from version 0.1, or a copy.
    """

    # Datasets and runs grow where they can be seen, and a file that is edited or damaged stays theirs.
    grows_in_place = False
    is_record = False  # it says itself what it is, and is believed even where it was copied over another
    option = "--out"  # that names it

    def __init__(self, path: Path, part_of: str | None = None) -> None:
        self.path, self.folder, self.part_of = path, path.parent, part_of
        self.hidden = hidden_folder(self.folder, path.name)
        self._listed, self._swap = self.hidden / "listing.json", self.hidden / "swap.json"
        self._staging, self._staged = self.hidden / "new", self.hidden / "new.json"

    def recognise(self) -> Listing | None:
        """The listing that the result's own records imply."""
        return None

    def damage(self, folder: Path) -> str | None:
        """What has happened to the result in `folder` since it was written, if anything."""
        return None

    def has_progress(self, folder: Path, listing: Listing) -> bool:
        """Whether unfinished work in `folder` is worth keeping."""
        return any(entry.stat().st_size for entry in folder.iterdir())

    def listing(self) -> Listing | None:
        """None unless some file of the result is there: they may have been deleted, and the listing left."""
        self.settle()
        listing, implied = _read(self._listed), None
        if listing is None or self.is_record:
            with suppress(Damaged):
                implied = self.recognise()
        if implied:
            same = self.grows_in_place and listing is not None and listing.made_from == implied.made_from
            return replace(listing, complete=implied.complete) if listing and same else implied
        proof = set(listing.files if listing else ()) - ({self.path.name} if self.grows_in_place else set())
        return listing if any(self.owns(listing, name) for name in proof) else None

    def owns(self, listing: Listing | None, name: str) -> bool:
        """Whether the file of this name is there, and is the one that was listed."""
        path = self.folder / name
        if listing is None or name not in listing.files or not _is_inside(name):
            return False
        if not (path.is_file() or path.is_symlink()):
            return False
        return listing.files[name] is None or listing.files[name] == _checksum(path)

    def state(self, made_from: MadeFrom) -> State:
        """How what is on disk stands to a result made from these inputs."""
        listing = self.listing()
        if os.path.lexists(self.path) and not self.owns(listing, self.path.name):
            return State.FOREIGN
        if listing is None or not (listing.complete or self.has_progress(self.folder, listing)):
            return State.ABSENT
        if self._differences(listing, made_from):
            return State.STALE
        all_there = self.grows_in_place or len(self._own_files(listing)) == len(listing.files)
        return State.DONE if listing.complete and all_there else State.UNFINISHED

    def _differences(self, listing: Listing, made_from: MadeFrom) -> str | None:
        if found := list(changes(listing.made_from, to_plain(made_from))):
            return f"made differently ({'; '.join(found)})"
        damage = self.damage(self.folder)
        return damage and f"that has changed since it was made ({damage})"

    def require_free(self, names: Iterable[str] = (), listing: Listing | None = None) -> None:
        """Refuse if anything but this result's own files has its main name, or one of these."""
        listing = listing or self.listing()
        for name in (self.path.name, *names):
            parents = [self.folder / parent for parent in Path(name).parents[:-1]]
            blocking = [parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()]
            if os.path.lexists(self.folder / name) and not self.owns(listing, name):
                blocking.append(self.folder / name)
            if blocking:
                raise self._foreign(blocking[0])

    def _require_replaceable(self, made_from: MadeFrom, force: bool, supersedes: Supersedes = False) -> None:
        """Refuse to replace a stale result, unless that is forced or the new one supersedes it."""
        listing = self.listing()
        if force or listing is None or not (listing.complete or self.has_progress(self.folder, listing)):
            return
        if not (self.grows_in_place or os.path.lexists(self.path)):
            return  # only its record is left
        if (why := self._differences(listing, made_from)) and not _holds(supersedes, listing):
            raise self._stale(f"holds a result {why}")

    def _stale(self, what: str) -> Stale:
        place = self.folder if self.grows_in_place else self.path
        return Stale(f"{place} {what}.", f"Choose another {self.option}, or add --force to replace it.")

    def _foreign(self, path: Path) -> Foreign:
        cure = "Move it away." if self.part_of else f"Choose another {self.option}, or move it away."
        return Foreign(f"{path} is in the way, and this program did not write it as it now is.", cure)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer of this result."""
        with locked(self.folder, self.path.name):
            self._finish_swap()
            yield

    @contextmanager
    def writing(
        self,
        made_from: MadeFrom,
        names: Iterable[str] = (),
        force: bool = False,
        supersedes: Supersedes = False,
    ) -> Iterator["Work"]:
        """Begin the result, or go on with it, while `locked`. Work from the same inputs always goes on.

        Args:
            made_from: the settings and checksums that decide the result.
            names: files that it will write besides the main one.
            force: begin afresh, beside an earlier result that was made differently.
            supersedes: whether such a result may be replaced without `force`.
        """
        self.require_free(names)
        self._require_replaceable(made_from, force, supersedes)
        work = self._begin(Listing(to_plain(made_from), part_of=self.part_of), force, supersedes)
        try:
            yield work
        finally:
            work.close()

    def _begin(self, fresh: Listing, force: bool, supersedes: Supersedes) -> "Work":
        earlier = self.listing()
        if self.grows_in_place:
            if earlier and not (earlier.complete or self.has_progress(self.folder, earlier)):
                self.remove()
                earlier = None
            same = earlier is not None and not self._differences(earlier, fresh.made_from)
            if earlier is None or (same and not (force and earlier.complete)):
                return Work(self, self.folder, earlier or fresh, self._listed)
        begun = _read(self._staged) if self._staging.is_dir() else None
        if begun and begun.made_from == fresh.made_from and not self.damage(self._staging):
            return Work(self, self._staging, begun, self._staged)
        if begun and self.has_progress(self._staging, begun) and not (force or _holds(supersedes, begun)):
            why = "; ".join(changes(begun.made_from, fresh.made_from)) or self.damage(self._staging)
            raise self._stale(f"has unfinished work that cannot go on ({why})")
        self._clear_staging()
        self._staging.mkdir(parents=True)
        return Work(self, self._staging, fresh, self._staged)

    def remove(self) -> None:
        """Remove the result's own files, while `locked`."""
        listing = self.listing()
        for name in sorted(self._own_files(listing), key=lambda name: name == self.path.name):
            (self.folder / name).unlink()
        _remove_empty_folders(self.folder, listing.files if listing else ())
        self._listed.unlink(missing_ok=True)

    def _own_files(self, listing: Listing | None) -> list[str]:
        return [name for name in (listing.files if listing else ()) if self.owns(listing, name)]

    def _parts(self) -> list["Artifact"]:
        others = (Artifact(self.folder / entry.stem) for entry in self.hidden.parent.glob("*.d"))
        return [one for one in others if (found := _read(one._listed)) and found.part_of == self.path.name]

    def _clear_staging(self) -> None:
        self._staged.unlink(missing_ok=True)
        if self._staging.exists():
            shutil.rmtree(self._staging)

    def _publish(self, listing: Listing) -> None:
        self.require_free(listing.files)
        old = [name for one in (self, *self._parts()) for name in one._own_files(one.listing())]
        times = {name: (self.folder / name).lstat().st_mtime_ns for name in old}
        try:
            write_record(self._swap, _Swap(listing, times))
            self._finish_swap()
        except KeyboardInterrupt:  # half a swap would be neither result
            self._finish_swap()
            raise

    def settle(self) -> None:
        """Finish a replacement that was killed as it moved into place. Readers call this first."""
        if self._swap.exists():
            with locked(self.folder, self.path.name, _SWAP_WAIT):
                self._finish_swap()

    def _finish_swap(self) -> None:
        if not self._swap.exists():
            return
        swap = read_record(self._swap, _Swap)

        def is_old(name: str) -> bool:
            path = self.folder / name
            return os.path.lexists(path) and path.lstat().st_mtime_ns == swap.replaced.get(name)

        for name in sorted(filter(_is_inside, swap.listing.files), key=lambda name: name == self.path.name):
            new, target = self._staging / name, self.folder / name
            if os.path.lexists(new):
                if os.path.lexists(target) and not is_old(name):
                    raise self._foreign(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                new.replace(target)
        for name in filter(_is_inside, swap.replaced.keys() - swap.listing.files.keys()):
            if is_old(name):
                (self.folder / name).unlink()
        _remove_empty_folders(self.folder, swap.replaced)
        for part in self._parts():
            part._listed.unlink()
        write_record(self._listed, swap.listing)
        self._clear_staging()
        self._swap.unlink()


class Work:
    """A result being written into `folder`: its own, or a hidden one while an earlier result still stands."""

    def __init__(self, artifact: Artifact, folder: Path, listing: Listing, record: Path) -> None:
        self.artifact, self.folder, self.listing, self._record = artifact, folder, listing, record
        self.staged, self._closed = folder != artifact.folder, False
        self._save()

    def _save(self) -> None:
        if _read(self._record) != self.listing:
            write_record(self._record, self.listing)

    def path(self, name: str | None = None) -> Path:
        """List a file, by default the main one, and say where to write it."""
        return self.paths([name or self.artifact.path.name])[0]

    def paths(self, names: list[str]) -> list[Path]:
        """`path` for many files at once."""
        if not self.staged:
            self.artifact.require_free(names, self.listing)
        if new := [name for name in names if name not in self.listing.files]:
            self.listing.files |= dict.fromkeys(new)
            self.listing.planned |= set(new)
            self._save()
        return [self.folder / name for name in names]

    def finish(self) -> None:
        """The result is whole: put it in place of the earlier one."""
        self._forget_unwritten()
        self.listing.complete = True
        if not self.artifact.grows_in_place:
            self.listing.files = {name: _checksum(self.folder / name) for name in self.listing.files}
        if self.staged:
            self.artifact._publish(self.listing)
        else:
            self._save()
        self._closed = True

    def discard(self) -> None:
        """Give up unfinished work. An earlier result is left as it is."""
        if self.staged:
            self.artifact._clear_staging()
        elif not self.listing.complete:
            self.artifact.remove()
        else:
            return
        self._closed = True

    def close(self) -> None:
        """Keep unfinished work that is worth going on with, and discard any other."""
        if self._closed or not self._record.exists() or self.artifact._swap.exists():
            return
        if not (self.listing.complete or self.artifact.has_progress(self.folder, self.listing)):
            self.discard()
        else:  # a name that is listed and not yet written could be taken by a user's file
            self._forget_unwritten()
            self._save()

    def _forget_unwritten(self) -> None:
        listing = self.listing
        written = (name for name in listing.files if os.path.lexists(self.folder / name))
        listing.files = {name: None for name in written if self.staged or self.artifact.owns(listing, name)}
        listing.planned = set()


def _read(record: Path) -> Listing | None:
    with suppress(FileNotFoundError, NotADirectoryError, Damaged):
        return read_record(record, Listing)
    return None


def _checksum(path: Path) -> str:
    return str(path.readlink()) if path.is_symlink() else file_checksum(path)


def _is_inside(name: str) -> bool:
    """A listing may come with someone else's folder, and must not lead out of it."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _remove_empty_folders(folder: Path, names: Iterable[str]) -> None:
    parents = {parent for name in filter(_is_inside, names) for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):  # it is not empty
            (folder / parent).rmdir()


def _holds(supersedes: Supersedes, earlier: Listing) -> bool:
    return supersedes(earlier.made_from) if callable(supersedes) else supersedes


def changes(earlier: MadeFrom, now: MadeFrom) -> Iterator[str]:
    """Each input that differs, as text such as "seed was 0, now 1"."""
    for key in {**earlier, **now}:
        old, new = earlier.get(key), now.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from changes(old, new)
        elif old != new:
            yield f"{key} was {old}, now {new}"
