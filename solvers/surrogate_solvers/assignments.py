"""Reading `--set KEY=VALUE` and `--set KEY=LOW..HIGH`, and drawing from a range."""

import math
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from surrogate_common.errors import InvalidOption, unknown_name

from .system import GEOMETRY, Setting, System

MARGIN = 0.25  # how far outside a range its out-of-distribution values reach, as a share of its width


class Range(NamedTuple):
    """The interval from which a setting is drawn for each simulation."""

    low: float
    high: float

    def margins(self, setting: Setting) -> list["Range"]:
        """The intervals just above and below, going at most halfway to the setting's own limits."""
        reach = MARGIN * (self.high - self.low)
        floor = max(setting.low, 0) if setting.positive else setting.low
        below = Range(max(self.low - reach, (self.low + floor) / 2), self.low)
        above = Range(self.high, min(self.high + reach, (self.high + setting.high) / 2))
        return [margin for margin in (above, below) if margin.low < margin.high]


def resolve(system: System, assignments: Iterable[str]) -> dict[str, float | Range]:
    """Every setting of the system, after these assignments."""
    given: dict[str, float | Range] = {}
    for assignment in assignments:
        key, equals, text = unicodedata.normalize("NFKC", assignment).replace("−", "-").partition("=")
        key = key.strip()
        if not equals:
            raise InvalidOption(f"--set {assignment} gives no value.", "Write KEY=VALUE or KEY=LOW..HIGH.")
        if key not in system.settings:
            key = key.replace("-", "_")
        if key not in system.settings:
            raise unknown_name(f"setting of {system.name}", key, system.settings)
        value = _value(key, system.settings[key], text)
        if given.setdefault(key, value) != value:
            raise InvalidOption(f"--set gives {key} two values.", "Keep one, or write a range as LOW..HIGH.")
    chosen = {**system.defaults, **given}
    for key, fewest in chosen.items():
        partner = "max_" + key.removeprefix("min_")
        most = chosen.get(partner) if key.startswith("min_") else None
        if isinstance(fewest, int) and isinstance(most, int) and fewest > most:
            raise InvalidOption(f"{key} is {fewest}, above {partner} ({most}).", f"Set {partner} too.")
    return chosen


def _value(key: str, setting: Setting, text: str) -> float | Range:
    first, dots, second = text.partition("..")
    if not dots:
        return _number(key, setting, text)
    if setting.whole or key in GEOMETRY:
        raise InvalidOption(f"{key} cannot vary within a dataset.", "Give it one value.")
    if second.startswith("."):
        raise InvalidOption(
            f"The range {text} of {key} is ambiguous.", "Write it with two dots, as 0.1..0.5."
        )
    span = Range(_number(key, setting, first), _number(key, setting, second))
    if span.low >= span.high:
        raise InvalidOption(f"The range {text} of {key} is empty.", "Put the lower value first.")
    return span


def _number(key: str, setting: Setting, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise InvalidOption(
            f"{key} cannot be '{text}'.", "Give a number such as 0.5 or 1e-3, or a range such as 0.1..0.5."
        ) from None
    if not setting.admits(number) or (setting.whole and not number.is_integer()):
        limits = ["above 0"] * setting.positive
        limits += [f"at least {setting.low:g}"] * math.isfinite(setting.low)
        limits += [f"at most {setting.high:g}"] * math.isfinite(setting.high)
        kind = "whole number" if setting.whole else "number"
        raise InvalidOption(
            f"{key} cannot be {text.strip()}.", f"Give a {kind} that is {' and '.join(limits) or 'finite'}."
        )
    return int(number) if setting.whole else number
