"""A form's rows, drawn from the same settings as the command's options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args, get_origin, get_type_hints

from surrogate_common.errors import InvalidOption
from surrogate_common.options import options_of


@dataclass(frozen=True)
class FormRow:
    """One setting of a form."""

    key: str
    label: str
    help: str
    placeholder: str = ""  # what an empty row means
    kind: type = str  # int, float, str, or tuple for a list with commas
    choices: Mapping[str, object] = field(default_factory=dict)  # by what is shown; the first is the default
    heading: str = ""  # shown above it

    def read(self, text: str) -> object:
        """None where it is left to the default."""
        if self.choices:
            return self.choices.get(text, text)
        if not (text := text.strip()):
            return None
        if self.kind is tuple:
            return tuple(word.strip() for word in text.split(",") if word.strip())
        try:
            return self.kind(text)
        except ValueError:
            wanted = "a whole number, such as 20" if self.kind is int else "a number, such as 0.5"
            raise InvalidOption(f"'{text}' will not do.", f"Give {wanted}.") from None

    def write(self, value: object) -> str:
        """The text that `read` turns into `value`."""
        if self.choices:
            return next((text for text, meant in self.choices.items() if meant == value), str(value))
        if isinstance(value, tuple):
            return ", ".join(value)
        text = "" if value is None else str(value).removesuffix(".0")
        return "" if text == self.placeholder and self.kind is int else text


def rows_for(settings: type, *keys: str, **changes: Mapping[str, Any]) -> list[FormRow]:
    """Rows for these settings, or for all. `changes` replace what was derived, by key."""
    hints, rows = get_type_hints(settings), {}
    for flag, option in options_of(settings).items():
        hint, default = hints[option.name], option.default
        kinds = (get_origin(hint), hint, *get_args(hint))
        choices: dict[str, object] = {"no": False, "yes": True} if hint is bool else {}
        if get_origin(hint) is Literal:
            choices = {str(value): value for value in (default, *get_args(hint))}
        example = f" As {option.metadata['metavar']}." if len(option.metadata["metavar"] or "") > 4 else ""
        help = re.sub(r"\s*\[default: [^]]*\]", "", option.metadata["help"])
        derived: dict[str, Any] = {
            "label": flag[2:].replace("-", " "),
            "help": help.replace("Repeatable.", "Separate several with commas.") + example,
            "placeholder": "none" if default == () else "auto" if default is None else str(default),
            "kind": next((kind for kind in (tuple, int, float) if kind in kinds), str),
            "choices": choices,
        }
        rows[option.name] = FormRow(option.name, **(derived | dict(changes.get(option.name, {}))))
    return [rows[key] for key in keys or rows]
