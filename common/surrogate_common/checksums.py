"""Files are known by their contents. Checksums of large ones are cached until the file is touched."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import platformdirs
import xxhash

CACHED_FROM = 2**24  # bytes; a smaller file is read each time
_TICK = 5e7  # nanoseconds: a file changed this recently could change again and keep its times


def combined(checksums: Iterable[str]) -> str:
    """One checksum for several, in their order."""
    return hashlib.sha256("".join(checksums).encode()).hexdigest()


def file_checksum(path: Path) -> str:
    """SHA-256."""
    digest = partial(_digest, hashlib.sha256)
    return (
        cached_checksums([path], "sha256", digest)[0] if path.stat().st_size >= CACHED_FROM else digest(path)
    )


def _digest(algorithm: Callable[[], Any], path: Path) -> str:
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, algorithm).hexdigest())


def bulk_checksums(paths: Sequence[Path]) -> list[str]:
    """XXH3, for more data than SHA-256 should be waited for."""
    return cached_checksums(paths, "xxh3", partial(_digest, xxhash.xxh3_128))


def cached_checksums(paths: Sequence[Path], kind: str, compute: Callable[[Path], str]) -> list[str]:
    """`compute(path)` for each, unless the file is untouched since that was done. `kind` names `compute`."""
    return [
        checksum
        for folder, held in groupby(paths, lambda path: path.parent)
        for checksum in _in_folder(folder, list(held), kind, compute)
    ]


def _in_folder(folder: Path, paths: list[Path], kind: str, compute: Callable[[Path], str]) -> list[str]:
    key = hashlib.sha256(kind.encode() + os.fsencode(folder.resolve())).hexdigest()
    cache, known = platformdirs.user_cache_path("surrogate") / "checksums" / f"{key}.json", {}
    with suppress(OSError, ValueError):
        known = json.loads(cache.read_bytes())
    checksums, learnt = [], {}
    for path in paths:
        now, status = time.time_ns(), path.stat()
        # Unlike the time of modification, the time of change cannot be set back.
        stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        *earlier, checksum = known.get(path.name, [None])
        if earlier != stamp:
            checksum = compute(path)
            if now - status.st_ctime_ns > _TICK:
                learnt[path.name] = [*stamp, checksum]
        checksums.append(checksum)
    if learnt:
        with suppress(OSError):  # a cache that is absent or torn only costs time
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_text(json.dumps(known | learnt))
    return checksums
