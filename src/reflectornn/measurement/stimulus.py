"""The stimulus in column heads and file names, and the natural order of files."""

import re
from collections.abc import Sequence

import numpy as np

from reflectornn.arrays import Array

# Each unit as it may be written, in any letter case: its usual form, and its size in that.
UNITS = {
    **dict.fromkeys(("c", "°c", "ºc", "degc", "℃"), ("C", 1.0)),
    **{
        word.lower(): (word, 1.0)
        for word in ("K", "V", "T", "A", "W", "Oe", "%", "GPa", "MPa", "kbar", "bar")
    },
    **{word: (word, 1.0) for word in ("s", "min", "h", "deg")},
    **{f"m{unit.lower()}": (unit, 1e-3) for unit in "KVTAW"},
    **{f"{micro}{unit.lower()}": (unit, 1e-6) for unit in "AW" for micro in "uµμ"},
    **{"kv": ("V", 1e3), "koe": ("Oe", 1e3), "pct": ("%", 1.0), "sec": ("s", 1.0)},
}
_HEAD = re.compile(
    r"(?:[^\d+-]*[=_ ]|[a-z]*?)([+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _]?([^\d]*)", re.IGNORECASE
)
_NUMBER = r"([-+]?)(\d+(?:[.,p]\d+)?)"
_WITH_UNIT = re.compile(
    rf"{_NUMBER}[ _]?({'|'.join(sorted(UNITS, key=len, reverse=True))})(?![a-z\d])", re.IGNORECASE
)

Stimulus = tuple[Array | None, str]


def from_heads(heads: list[str]) -> Stimulus:
    """From heads that are each a number with any one unit, or else as from names."""
    found = [match for head in heads if (match := _HEAD.fullmatch(head))]
    if len(found) < len(heads) or len({match[2].lower() for match in found}) > 1:
        return from_names(heads)
    unit = re.sub(r"\s*[(\[]?(counts|reflect\w*|abs\w*)[)\]]?$", "", found[0][2].strip(), flags=re.IGNORECASE)
    return np.array([float(match[1].replace(",", ".")) for match in found]), unit.strip(" ()[]")


def from_names(names: Sequence[str], unit: str | None = None) -> Stimulus:
    """The one quantity with a unit that all names hold and that varies. `unit` chooses among several."""
    each = [_quantities(name) for name in _with_plain_signs(names)]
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


def natural_order(names: Sequence[str]) -> list[int]:
    """Numbers in names go by their values, with their signs, decimals and units: -1V, -0.5V, 20mV, 1V."""

    def key(name: str) -> list[tuple[str, float]]:
        name = _WITH_UNIT.sub(
            lambda x: f"{_value(x) * UNITS[x[3].lower()][1]:+.9f}{UNITS[x[3].lower()][0]}", name
        )
        pieces = re.finditer(rf"(?:{_NUMBER}|$)", name := name.casefold())
        start, parts = 0, []
        for piece in pieces:
            parts.append((name[start : piece.start()], _value(piece) if piece[2] else 0.0))
            start = piece.end()
        return parts

    keys = [key(name) for name in _with_plain_signs(names)]
    return sorted(range(len(names)), key=lambda at: (keys[at], names[at]))


def without_quantities(name: str) -> str:
    """What is left of a name, such as its counter, once its stimulus is taken out."""
    return _WITH_UNIT.sub("", name)


def _with_plain_signs(names: Sequence[str]) -> list[str]:
    """A dash after a letter or digit only joins words, unless some names have a number there with no dash."""
    joins = [re.sub(r"(?<=[^\W_])-(?=\d)", "_", name) for name in names]
    signs = [re.sub(r"(?<=\d)-(?=\d)", "_", name) for name in names]

    def shapes(some: list[str]) -> int:
        return len({re.sub(_NUMBER, "0", name) for name in some})

    return signs if shapes(signs) < shapes(joins) else joins


def _quantities(name: str) -> dict[tuple[str, int], float]:
    """By unit, and by how many of that unit came before."""
    found: dict[tuple[str, int], float] = {}
    for match in _WITH_UNIT.finditer(name):
        unit, size = UNITS[match[3].lower()]
        found[unit, sum(key[0] == unit for key in found)] = _value(match) * size
    return found


def _value(match: re.Match[str]) -> float:
    return float(match[1] + re.sub("[,pP]", ".", match[2]))
