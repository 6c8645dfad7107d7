"""A stage's settings are declared once, as dataclass fields; commands and forms are drawn from them."""

import dataclasses
from typing import Any

from .errors import InvalidOption


def option(default: Any, help: str, *, flag: str | None = None, metavar: str | None = None) -> Any:
    """A setting that users can give. A tuple of strings is an option that may be repeated."""
    return dataclasses.field(default=default, metadata={"help": help, "flag": flag, "metavar": metavar})


def options_of(settings: Any) -> dict[str, dataclasses.Field[Any]]:
    """The settings that users can give, by flag."""
    return {
        field.metadata["flag"] or "--" + field.name.replace("_", "-"): field
        for field in dataclasses.fields(settings)
        if "help" in field.metadata
    }


def arguments_for(settings: Any) -> list[str]:
    """The command-line words that give these settings."""
    words: list[str] = []
    for flag, field in options_of(settings).items():
        value = getattr(settings, field.name)
        if value == field.default:
            continue
        if value is True:
            words.append(flag)
        else:
            for item in value if isinstance(value, tuple) else (value,):
                words += [flag, str(item)]
    return words


def require_at_least(settings: Any, **lowest: float) -> None:
    """Refuse any named setting that is given but is below its limit or not finite."""
    flags = {field.name: flag for flag, field in options_of(settings).items()}
    for name, limit in lowest.items():
        value = getattr(settings, name)
        if value is not None and not limit <= value < float("inf"):
            raise InvalidOption(
                f"{flags[name]} cannot be {value}.", f"Give a number that is at least {limit}."
            )
