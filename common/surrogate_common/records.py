"""Frozen dataclasses as JSON files, with the format version that guards them."""

import importlib.metadata
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from .errors import Damaged, Unsupported
from .storage import committed

T = TypeVar("T")


def to_plain(record: object) -> Any:
    """Dicts, lists and scalars as JSON holds them: paths become text, NaN and infinity null."""
    return json.loads(msgspec.json.encode(record, enc_hook=_encode))


def _encode(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value.tolist()


def write_record(path: Path, record: object) -> None:
    """Write a record as JSON, whole or not at all."""
    with committed(path) as draft:
        draft.write_text(json.dumps(to_plain(record), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def parse_record(
    text: str | bytes,
    kind: type[T],
    source: object,
    newest_version: int | None = None,
    migrate: Callable[[Any], Any] | None = None,
) -> T:
    """JSON as a `kind`, called `source` in errors. `migrate` brings an earlier format's keys up to date."""
    try:
        plain = json.loads(text)
        if newest_version is not None and plain["format_version"] > newest_version:
            raise Unsupported(
                f"{source} has format version {plain['format_version']}, and this program reads up to "
                f"{newest_version}.",
                "Upgrade pde-surrogate.",
            )
        plain = migrate(plain) if migrate else plain
        return msgspec.convert(plain, kind, str_keys=True, dec_hook=lambda target, value: target(value))
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise Damaged(
            f"{source} is damaged ({error}).", "Restore it, or make it again with --force."
        ) from error


def read_record(
    path: Path, kind: type[T], newest_version: int | None = None, migrate: Callable[[Any], Any] | None = None
) -> T:
    """`parse_record` of a file."""
    return parse_record(path.read_bytes(), kind, path, newest_version, migrate)


def package_versions(*distributions: str) -> dict[str, str]:
    """Versions of this program and of those named distributions that are installed."""
    return {
        name: found.version
        for name in ("pde-surrogate", *distributions)
        for found in importlib.metadata.distributions(name=name)
    }
