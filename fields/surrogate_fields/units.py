"""Whether two ways of writing a unit mean the same."""

import math
import re
from collections import Counter
from functools import lru_cache

# Each unit's symbols, its names, and its definition in other units (none for a base unit).
_UNITS = (
    ("m", "metre meter", ""),
    ("s", "second sec", ""),
    ("g", "gram gramme", ""),
    ("K k °K", "kelvin degk degreek degreesk degreekelvin degreeskelvin", ""),
    ("°C C ℃", "celsius centigrade degc degreec degreesc degreecelsius degreescelsius", ""),
    ("°F ℉", "fahrenheit degf degreef degreesf degreefahrenheit degreesfahrenheit", ""),
    ("A", "ampere amp", ""),
    ("mol", "mole", ""),
    ("rad", "radian", ""),
    ("°", "deg degree", ""),
    ("min", "minute min", "60 s"),
    ("h", "hour hr", "3600 s"),
    ("d", "day", "86400 s"),
    ("yr", "year yr", ""),
    ("Hz", "hertz hz", "s-1"),
    ("N", "newton", "kg m s-2"),
    ("Pa pa PA", "pascal", "N m-2"),
    ("bar", "bar", "1e5 Pa"),
    ("mb", "", "100 Pa"),
    ("atm", "atmosphere", "101325 Pa"),
    ("J", "joule", "N m"),
    ("W", "watt", "J s-1"),
    ("V", "volt", "W A-1"),
    ("T", "tesla", "V s m-2"),
    ("L l", "litre liter", "1e-3 m3"),
    ("ft", "foot feet", "0.3048 m"),
    ("", "micron", "1e-6 m"),
    ("%", "percent", "0.01"),
    ("-", "dimensionless nondimensional unitless none", "1"),
)
_PREFIXES = {
    **{"G": 1e9, "M": 1e6, "k": 1e3, "h": 1e2, "d": 1e-1, "c": 1e-2, "m": 1e-3},
    **{"u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15},
}
_PREFIX_NAMES = {
    **{"giga": 1e9, "mega": 1e6, "kilo": 1e3, "hecto": 1e2, "deci": 1e-1, "centi": 1e-2, "milli": 1e-3},
    **{"micro": 1e-6, "nano": 1e-9, "pico": 1e-12, "femto": 1e-15},
}
_SYMBOLS = {symbol: unit for unit in _UNITS for symbol in unit[0].split()}
_NAMES = {name + plural: unit for unit in _UNITS for name in unit[1].split() for plural in ("", "s")}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺−", "0123456789-+-")
_RESPELLINGS = (
    (r"\s+since\s.*", ""),  # the origin of a time axis is no part of its unit
    (r"\b(deg(?:ree)?s?)[ _]?(east|north|e|n)\b", r"\1"),
    (r"(\bdeg(?:ree)?s?|°)[ _](k|c|f|kelvin|celsius|fahrenheit)\b", r"degree\2"),
    (r"non[- ]dimensional", "1"),
    (r"[ _]per[ _]", "/"),
    (r"\s+squared\b", "2"),
    (r"\s+cubed\b", "3"),
    (r"\b(square|cubic)\s+(\w+)", lambda found: found[2] + ("2" if found[1].lower() == "square" else "3")),
    (r"\s*(?:\^|\*\*)\s*(?:[({]([-+]?\d+)[)}]|([-+]?\d+))", r"^\1\2"),
)
_TOKEN = re.compile(
    r"(?P<number>\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(?:\^(?P<raised>[-+]?\d+))?"
    r"|(?P<word>(?:[^\W\d]|[°%℃℉])+|^-$|\))(?:\^?(?P<power>[-+]?\d+))?"
    r"|(?P<mark>[^\s.*·⋅×\[\]$])"
)


def same_units(first: str, second: str) -> bool:
    """Whether a number means the same in both units: `m/s` and `metres second-1`, or `hPa` and `mbar`.

    Units that need a conversion (`m` and `km`, `K` and `degC`) differ. A word that is not known is a
    unit of its own.
    """
    (scale, powers), (other_scale, other_powers) = _parse(first), _parse(second)
    return powers == other_powers and math.isclose(scale, other_scale, abs_tol=1e-9)


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[float, frozenset[tuple[str, int]]]:
    """The logarithm of the unit's size, and its powers of the base units."""
    text = text.translate(_SUPERSCRIPTS).strip()
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text, flags=re.I)
    # One list of (word or number, power) for each open bracket, with the sign that the bracket takes.
    groups: list[tuple[int, list[tuple[str | float, int]]]] = [(1, [])]
    sign = 1
    for token in _TOKEN.finditer(text):
        power = sign * int(token["power"] or token["raised"] or 1)
        if token["mark"] == "(":
            groups.append((sign, []))
        elif token["word"] == ")" and len(groups) > 1:
            outer, closed = groups.pop()
            groups[-1][1].extend((factor, outer * power * inner) for factor, inner in closed)
        elif token["mark"] != "/":
            number = float(token["number"] or 0)
            groups[-1][1].append((number or token["word"] or token[0], power))
        sign = -1 if token["mark"] == "/" else 1
    scale, powers = 0.0, Counter[str]()
    for factor, power in (pair for _, group in groups for pair in group):
        size, bases = _word(factor) if isinstance(factor, str) else (math.log(factor), frozenset())
        scale += power * size
        powers.update({base: power * count for base, count in bases})
    return scale, frozenset((base, power) for base, power in powers.items() if power)


def _word(word: str) -> tuple[float, frozenset[tuple[str, int]]]:
    spellings = ((word, _SYMBOLS, _PREFIXES), (word.casefold(), _NAMES, _PREFIX_NAMES))
    readings = [(1.0, units.get(text)) for text, units, _ in spellings] + [
        (factor, units.get(text.removeprefix(prefix)))
        for text, units, prefixes in spellings
        for prefix, factor in prefixes.items()
        if text.startswith(prefix)
    ]
    for factor, unit in readings:
        if unit:
            size, bases = _parse(unit[2]) if unit[2] else (0.0, frozenset({(unit[0], 1)}))
            return size + math.log(factor), bases
    return 0.0, frozenset({(word.casefold() if len(word) > 2 else word, 1)})
