"""Finds the unit of a spectral axis, from the file or from the user."""

import re
from collections.abc import Callable

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.oscillators import HC
from reflectornn.tables.table import Table
from reflectornn.tables.transposed import HUNDREDS, NAMES_AXIS

# Each unit: how it is written, and how it becomes nm.
UNITS: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "nm": (r"nm|nanomet(?:er|re)s?|纳米|奈米|ナノメートル", lambda axis: axis),
    "um": (
        r"[u\u00b5\u03bc]m|microns?|mi[ck]romet(?:er|re)s?|微米|ミクロン|マイクロメートル",
        lambda axis: 1e3 * axis,
    ),
    "angstrom": (r"\u00e5|[a\u00e5]ng(?:str(?:o|\u00f6|oe)ms?)?|埃|オングストローム", lambda axis: axis / 10),
    "eV": (r"ev|electron ?volts?|电子伏特?", lambda axis: HC / axis),
    "meV": (r"mev", lambda axis: 1e3 * HC / axis),
    "cm-1": (r"cm[\s^{(*_]*-1|cm_?1|(?:1 ?/ ?|/|(?:per|inv)[ _]?)cm", lambda axis: 1e7 / axis),
    "THz": (r"thz", lambda axis: 299_792.458 / axis),
    "m": (r"met(?:er|re)s?", lambda axis: 1e9 * axis),
}
_WRITTEN = {name: re.compile(rf"(?<![a-z])({x})(?![a-z])", re.IGNORECASE) for name, (x, _) in UNITS.items()}
ONLY_A_UNIT = re.compile(rf"\W*({'|'.join(pattern for pattern, _ in UNITS.values())})\W*", re.IGNORECASE)
_LETTERS = {"a": "angstrom", "m": "m"}  # units only at the end of an axis's name, and if the numbers agree
_LAST_LETTER = re.compile(r"(?:([(\[])|^|[_/,= ])\s*([am])\s*[)\]]?\s*$", re.IGNORECASE)
_WAVENUMBER = re.compile(r"wave[ _]?n(um|o)|^\W*wn(?![a-z])|wellenzahl|波数", re.IGNORECASE)
_NOT_AN_AXIS = re.compile(r"pixel|raman|shift.*cm|rel\.|(?<!t)hz", re.IGNORECASE)
_ANOTHER_SCAN = re.compile(r"(time|angle|temperature|voltage) ?([(\[].*[)\]])?", re.IGNORECASE)
_NOTE_ON_AXIS = re.compile(
    r"\W*(?:(?:x[ _-]?(?:axis)?[ _]?(?:units?|mode|kind|label)|wavelength[ _]units?)(.*)"
    r"|(?:axis ?unit\[[1-9]\]|range(?= ?\())(?P<raman>.*)|units\W+(\w+)\W+(?:nk|e1e2)\W*)",
    re.IGNORECASE,
)
SMALL = 50  # no optical wavelength is this few nm, and no optical energy this many eV
LONGEST_UNSAID = 2600  # in nm. Few spectrometers pass it, but angstroms and wavenumbers do


def axis_unit(table: Table, head: str, axis: Array, given: str | None) -> str:
    """Return the unit that the file states, or else `given`, or else the only one that fits the values."""
    if given is not None:
        if not (named := _LETTERS.get(given.strip().lower()) or _unit_in(given)):
            raise InputError(f"unit must be one of {', '.join(UNITS)}, not {given!r}.")
        given = named
    another_scan = _ANOTHER_SCAN.fullmatch(head) and not re.search(r"\d", "".join(table.heads))
    for words, from_raman_software in [(head, False), *_noted(table.notes)]:
        stated = _unit_in(words) or _letter_in(words, axis)
        shift = from_raman_software and stated == "cm-1" != given
        if shift or another_scan or _NOT_AN_AXIS.search(words):
            raise InputError(
                f"{table.path}: the axis {words.strip()!r} must be a wavelength, an energy or a wavenumber"
                + (", not a Raman shift. If it is no shift, give the option unit: cm-1." if shift else ".")
            )
        if stated:
            return stated
    if given or _WAVENUMBER.search(head):
        return given or "cm-1"
    low, high, energy = axis.min(), axis.max(), re.search("energ|能量|エネルギー", head, re.IGNORECASE)
    from_opus = table.path.suffix.lower() == ".dpt"  # which saves wavenumbers with no header
    if HUNDREDS[0] <= low < HUNDREDS[1] and high <= LONGEST_UNSAID and not energy and not from_opus:
        return "nm"
    if 0.01 < low < SMALL and NAMES_AXIS.search(head) and high < HUNDREDS[1]:
        return "eV" if energy else "um"
    if low > 1e-8 and high < 1e-3 and not energy:
        return "m"
    readings = "eV or um" if low < SMALL else "meV" if energy else "cm-1, nm or angstrom"
    raise InputError(
        f"{table.path} does not say the unit of its axis ({low:g}-{high:g}), which may be {readings}. Put it "
        f"in the header, as in wavelength_um, or give the option unit: {', '.join(UNITS)}."
    )


def _noted(notes: list[str]) -> list[tuple[str, bool]]:
    """Return the header's notes on the axis, and whether each is LabSpec's, where cm-1 is a Raman shift."""
    found = [match for note in notes if (match := _NOTE_ON_AXIS.fullmatch(note))]
    said = [(match[match.lastindex or 0], match["raman"] is not None) for match in found]
    return said + [(note, False) for note in notes if ONLY_A_UNIT.fullmatch(note)]


def _unit_in(text: str) -> str | None:
    return next((name for name, pattern in _WRITTEN.items() if pattern.search(text)), None)


def _letter_in(text: str, axis: Array) -> str | None:
    """Return the unit that a final letter names. Without brackets it may be a label, as in "wavelength A"."""
    if not (found := _LAST_LETTER.search(text)):
        return None
    unit = _LETTERS[found[2].lower()]
    agrees = (
        axis.max() < 1
        if unit == "m"
        else found[1] or (NAMES_AXIS.search(text) and axis.max() > LONGEST_UNSAID)
    )
    return unit if agrees else None
