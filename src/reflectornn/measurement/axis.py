"""Finds a table's spectral axis, and turns it into ascending wavelengths in nm."""

import re
from collections.abc import Callable

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.oscillators import HC
from reflectornn.tables.delimited import Table

UNITS: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "nm": (r"nm|nanomet(?:er|re)s?", lambda axis: axis),
    "um": (r"[u\u00b5\u03bc]m|microns?|micromet(?:er|re)s?", lambda axis: 1000 * axis),
    "angstrom": (r"\u00e5|angstroms?", lambda axis: axis / 10),
    "eV": (r"ev", lambda axis: HC / axis),
}
_NAMES_AXIS = re.compile(r"wave|lambda|\u03bb|energy|^wl(?![a-z])", re.IGNORECASE)
_NOT_AN_AXIS = re.compile(r"cm.{0,2}-1|1/cm|wavenumber|pixel|raman|hz|mev", re.IGNORECASE)
_ROW_NUMBERS = re.compile(r"(index|pixel|no\.?|#|unnamed.*)?", re.IGNORECASE)


def split_axis(table: Table, unit: str | None) -> tuple[Array, list[str], Array]:
    """The wavelengths, and the heads and values (column, wavelength) of the other columns."""
    heads, numbers = table.heads, table.numbers
    named = [
        at
        for at, head in enumerate(heads)
        if _NAMES_AXIS.search(head)
        or any(re.fullmatch(rf"\W*({pattern})\W*", head, re.IGNORECASE) for pattern, _ in UNITS.values())
    ]
    place = named[0] if named else 0
    if not named and len(heads) > 16 and all(re.fullmatch(r"[\d.,]+( ?nm)?", head) for head in heads[1:]):
        raise InputError(
            f"{table.path} may hold its spectra in rows. They must be in columns, "
            "beside a first one headed wavelength_nm."
        )
    axis = numbers[:, place]
    if not np.all(axis > 0) or not np.isfinite(axis).all():
        raise InputError(
            f"{table.path}: column {place + 1} must hold wavelengths, but has blanks or values <= 0."
        )
    wavelength = UNITS[_unit(table, heads[place], axis, unit)][1](axis)
    order = np.argsort(wavelength, kind="stable")
    if len(repeated := np.flatnonzero(np.diff(wavelength[order]) == 0)):
        raise InputError(f"{table.path} has more than one row for {axis[order][repeated[0]]:g}. Keep one.")
    others = [
        at
        for at, head in enumerate(heads)
        if at not in (place, *named)
        and not (at < place and _ROW_NUMBERS.fullmatch(head) and np.all(abs(np.diff(numbers[:, at])) == 1))
    ]
    if not others:
        raise InputError(f"{table.path} has wavelengths but no column of values.")
    return wavelength[order], [heads[at] for at in others], numbers[order][:, others].T


def _unit(table: Table, head: str, axis: Array, given: str | None) -> str:
    if given is not None and not _units_in(given):
        raise InputError(f"unit must be one of {', '.join(UNITS)}, not {given!r}.")
    if _NOT_AN_AXIS.search(head):
        raise InputError(f"{table.path}: the axis {head!r} must be a wavelength, or an energy in eV.")
    if stated := _units_in(head) or _units_in(given or ""):
        return stated[0]
    if 100 <= axis.min() < 2000:
        return "nm"
    raise InputError(
        f"{table.path} does not say the unit of its axis ({axis.min():g}-{axis.max():g}). Put it in the "
        f"header, as in wavelength_um, or give the option unit: {', '.join(UNITS)}."
    )


def _units_in(text: str) -> list[str]:
    return [
        name
        for name, (pattern, _) in UNITS.items()
        if re.search(rf"(?<![a-z])({pattern})(?![a-z])", text, re.IGNORECASE)
    ]
