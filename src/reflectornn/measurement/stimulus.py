"""Reads the stimulus from column headings and file names, and sorts files in natural order."""

import re
from collections.abc import Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.tables.lines import plain_text

_PREFIXES = {"m": 1e-3, "u": 1e-6, "\u03bc": 1e-6, "\u00b5": 1e-6, "n": 1e-9}
# Each unit as it may be written, in any letter case: its usual form, and its size in that.
UNITS = {
    **dict.fromkeys(("c", "°c", "° c", "oc", "degc", "deg c", "deg_c", "celsius", "℃"), ("C", 1.0)),
    **{
        word.lower(): (word, 1.0)
        for word in ("K", "V", "T", "A", "W", "Oe", "%", "GPa", "MPa", "kbar", "bar", "s", "min", "h", "deg")
    },
    **{f"{prefix}{unit.lower()}": (unit, size) for unit in "VAW" for prefix, size in _PREFIXES.items()},
    **{"mk": ("K", 1e-3), "mt": ("T", 1e-3), "kv": ("V", 1e3), "koe": ("Oe", 1e3), "pct": ("%", 1.0)},
    **{"sec": ("s", 1.0), "volt": ("V", 1.0), "volts": ("V", 1.0), "kelvin": ("K", 1.0), "°": ("deg", 1.0)},
}
_UNIT = rf"[ _]?({'|'.join(sorted(UNITS, key=len, reverse=True))})(?![a-z\d])"
_DIGITS = r"\d+(?:[.,p]\d+)?"
_WITH_UNIT = re.compile(rf"([-+]?)({_DIGITS}(?:e[-+]?\d{{1,2}})?){_UNIT}", re.IGNORECASE)
_ANY_NUMBER = re.compile(rf"([-+]?)({_DIGITS}(?:e[-+]?\d{{1,2}}(?={_UNIT}))?)(?:{_UNIT})?", re.IGNORECASE)
_HEAD = re.compile(
    r"(?:[^\d+-]*[=_ ]|[a-z]*?)([+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _]?([^\d]*)", re.IGNORECASE
)
_SIGNED = r"\.?\d[\d.,p]*(?:e-?\d+)? ?(?:[mun\u03bck]?(?:v|oe|(?-i:[AT]))|°?(?-i:C)|deg|%|pct)(?![a-z\d])"
_SYMBOL = r"(?<![a-z])((?:v_?[bt]?gs?|v_?ds|v_?b|[vbti]|gate|bias)?)"
# Spellings of a sign or a decimal point, and their plain forms.
_SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"(?<=\d)(?:point|dot|pt)(?=\d)", "."),
        (rf"(?:neg(?:ative)?|minus)(?:(?=\.?\d)|[ _-](?={_SIGNED}))", "_-"),
        (rf"(?<![a-z])(?:pos(?:itive)?|plus)[ _-]?(?={_SIGNED})", "_+"),
        (rf"(?<!\d){_SYMBOL}(?-i:m)(?={_SIGNED})", r"\1_-"),
        (rf"(?<!\d){_SYMBOL}(?-i:p)(?={_SIGNED})", r"\1_+"),
        (r"(?<![^\W_])(?<!\.)\.(?=\d)", "0."),
        (rf"(?<=\d)e-(?=\d{{1,2}}{_UNIT})", "e\0"),  # until the dashes that join words are gone
    )
]
# Spellings that may mean something else. Each counts only if it makes the names more alike.
_DOUBTFUL = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"(?<=[^\W\d_])\.(?=\d)", "0."),
        (r"(?<=\d)_(?=\d+ ?[a-zA-Z°])", "."),
        (r"(?<![\d.])[mM](?=\d)", "_-"),
        (r"(?<![\d.])[nN](?=\d)", "_-"),
        (r"(?<![\d.])[mM](?=\d)|(?<![\d.])([pP])(?=\d)", lambda x: "_+" if x[1] else "_-"),
        (r"(?<![\d.])[nN](?=\d)|(?<![\d.])([pP])(?=\d)", lambda x: "_+" if x[1] else "_-"),
    )
]

Stimulus = tuple[Array | None, str]


def from_heads(heads: list[str]) -> Stimulus:
    """Read the stimulus from headings that are each a number with the same unit, or else as from names."""
    signed = [re.sub(r"(?i)^(v[a-z]{0,2}|b)-(?=\.?\d)", r"\1=-", head) for head in heads]
    found = [match for head in _plain(signed) if (match := _HEAD.fullmatch(head))]
    if len(found) < len(heads) or len({match[2].lower() for match in found}) > 1:
        return from_names(signed)
    unit = re.sub(r"\s*[(\[]?(counts|reflect\w*|abs\w*)[)\]]?$", "", found[0][2].strip(), flags=re.IGNORECASE)
    unit = re.sub(r"[ _]+R$", "", unit)
    return np.array([float(match[1].replace(",", ".")) for match in found]), unit.strip(" ()[]")


def from_names(names: Sequence[str], unit: str | None = None) -> Stimulus:
    """Return the one varying quantity with a unit that all names hold. `unit` chooses among several."""
    each = [_quantities(name) for name in _plain(names)]
    shared = [key for key in each[0] if all(key in found for found in each)]
    varying = [key for key in shared if len({found[key] for found in each}) > 1 or len(names) == 1]
    if unit is not None:
        varying = [
            key
            for key in shared
            if key[0] == UNITS.get(unit.lower(), ("",))[0] and key in (varying or shared)
        ]
    if len(varying) != 1:
        return None, ""
    values, size = np.array([found[varying[0]] for found in each]), UNITS[unit.lower()][1] if unit else 1
    return values / size, unit or varying[0][0]


def quantities_in(name: str) -> list[tuple[str, float]]:
    """Return the unit and the value of each number in the name that has a unit."""
    return [(unit, value) for (unit, _), value in _quantities(_plain([name])[0]).items()]


def natural_order(names: Sequence[str]) -> list[int]:
    """Sort names by their numbers, with signs, decimals and units, as in -1V, -0.5V, 20mV, 1V."""

    def key(name: str) -> list[tuple[str, float]]:
        start, parts, last = 0, [], ""
        for number in _ANY_NUMBER.finditer(name):
            unit, size = UNITS[number[4].lower()] if number[4] else ("", 1.0)
            parts.append((last + name[start : number.start()].rstrip("_ "), _value(number) * size))
            start, last = number.end(), unit.lower()
        return [*parts, (last + name[start:], 0.0)]

    keys = [key(name.lower()) for name in _plain(names)]
    return sorted(range(len(names)), key=lambda at: (keys[at], names[at]))


def without_quantities(name: str) -> str:
    """Return what is left of a name without its stimulus, such as its counter."""
    return re.sub("_+", "_", _WITH_UNIT.sub("", _plain([name])[0])).strip("_")


def _plain(names: Sequence[str]) -> list[str]:
    """Rewrite the names with each sign as + or -, and with a digit before each decimal point.

    A dash after a letter or digit only joins words, unless some names have a number there with no dash.
    """
    plain = [plain_text(name) for name in names]
    for pattern, form in _SPELLINGS:
        plain = [pattern.sub(form, name) for name in plain]
    signs = [re.sub(r"(?<=\d)-(?=\d)", "_", name) for name in plain]
    joins = [re.sub(r"(?<=[^\W_])-(?=\d)", "_", name) for name in plain]
    plain = signs if signs != joins and _shapes(signs, "") < _shapes(joins, "") else joins
    plain = [name.replace("\0", "-") for name in plain]
    if (shapes := _shapes(plain, "_ ")) > 1:
        for doubtful, respelled in _DOUBTFUL:
            other = [doubtful.sub(respelled, name) for name in plain]
            if other != plain and _shapes(other, "_ ") == 1 < shapes:
                return other
    return plain


def _shapes(names: list[str], padding: str) -> int:
    """Count the different forms of the names, ignoring their numbers and any `padding` before those."""
    before = f"[{padding}]*" if padding else ""
    number = re.compile(rf"{before}[-+]?{_DIGITS}(?:e[-+\0]?\d+)?(?:{_UNIT})?", re.IGNORECASE)
    return len({number.sub("0", name) for name in names})


def _quantities(name: str) -> dict[tuple[str, int], float]:
    """Return the values in a name, keyed by their unit and by how many of that unit came before."""
    found: dict[tuple[str, int], float] = {}
    for match in _WITH_UNIT.finditer(name):
        unit, size = UNITS[match[3].lower()]
        found[unit, sum(key[0] == unit for key in found)] = _value(match) * size
    return found


def _value(match: re.Match[str]) -> float:
    return float(match[1] + re.sub("[,pP]", ".", match[2])) + 0.0  # never -0
