"""Finds a table's spectral axis, and turns it into ascending wavelengths in nm."""

import re
from collections.abc import Callable

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.oscillators import HC
from reflectornn.tables.table import Table
from reflectornn.tables.transposed import HUNDREDS, NAMES_AXIS

UNITS: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "nm": (r"nm|nanomet(?:er|re)s?", lambda axis: axis),
    "um": (r"[u\u00b5\u03bc]m|microns?|micromet(?:er|re)s?", lambda axis: 1000 * axis),
    "angstrom": (r"\u00e5|angstroms?", lambda axis: axis / 10),
    "eV": (r"ev", lambda axis: HC / axis),
}
_ANY_UNIT = "|".join(pattern for pattern, _ in UNITS.values())
_ONLY_A_UNIT = re.compile(rf"\W*({_ANY_UNIT})\W*", re.IGNORECASE)
_NOT_AN_AXIS = re.compile(
    r"cm.{0,2}-[1\u00b9]|cm\u207b\u00b9|1/cm|wavenumber|pixel|raman|hz|mev", re.IGNORECASE
)
_NOTE_ON_AXIS = re.compile(
    r"\W*(x[ _-]?(axis)?[ _]?(units?|mode)|axis ?unit\[[1-9]\]|range(?= ?\())(.*)", re.IGNORECASE
)
_ROW_NUMBERS = re.compile(r"(index|pixel|no\.?|#|unnamed.*)?", re.IGNORECASE)
SMALL = 50  # no optical wavelength is this few nm, and no optical energy this many eV


def split_axis(table: Table, unit: str | None) -> tuple[Array, list[str], Array]:
    """The wavelengths, and the heads and values (column, wavelength) of the other columns.

    Where each spectrum has its own column of wavelengths, all are brought onto the first.
    """
    heads, numbers = table.heads, table.numbers
    named = [at for at, head in enumerate(heads) if NAMES_AXIS.search(head) or _ONLY_A_UNIT.fullmatch(head)]
    axes = [at for at in named if at - 1 not in named] or [0]
    if not any(heads) and len(heads) % 2 == 0 and len(heads) > 2 and _are_axes(numbers[:, ::2]):
        axes = list(range(0, len(heads), 2))
    ragged = len(axes) > 1
    grids = {at: _wavelengths(table, at, unit, ragged) for at in axes}
    wavelength, labels, values = grids[axes[0]][0], [], []
    for at, head in enumerate(heads):
        counts_rows = (
            at < axes[0] and _ROW_NUMBERS.fullmatch(head) and np.all(abs(np.diff(numbers[:, at])) == 1)
        )
        if at in axes or at in named or counts_rows:
            continue
        owner = max((place for place in axes if place < at), default=axes[0])
        own, order = grids[owner]
        same = np.array_equal(own, wavelength)
        values.append(
            numbers[order, at] if same else np.interp(wavelength, own, numbers[order, at], np.nan, np.nan)
        )
        # With an axis for each spectrum, its name stands above the axis.
        name = re.sub(r"(wave|lambda|energy).*", "", heads[owner], flags=re.IGNORECASE) if ragged else ""
        labels.append(f"{name} {head}".strip())
    if not values:
        raise InputError(f"{table.path} has wavelengths but no column of values.")
    return wavelength, labels, np.array(values)


def _are_axes(columns: Array) -> bool:
    """Whether all columns run as the first does, within a hundredth of its span."""
    return bool(len(columns) > 1 and np.all(abs(columns - columns[:, :1]) <= 0.01 * np.ptp(columns[:, 0])))


def _wavelengths(table: Table, place: int, unit: str | None, ragged: bool) -> tuple[Array, Array]:
    """A column as ascending wavelengths, and the rows from which they come."""
    axis = table.numbers[:, place]
    rows = np.flatnonzero(np.isfinite(axis)) if ragged else np.arange(len(axis))
    axis, steps = axis[rows], np.diff(axis[rows])
    if len(steps) > 8 and axis[0] in (0, 1) and np.median(steps) == 1:
        raise InputError(
            f"{table.path} has no wavelength axis: its first column counts pixels. "
            "Export it again, with the wavelength calibration."
        )
    if not len(axis) or not np.all(axis > 0):
        raise InputError(
            f"{table.path}: column {place + 1} must hold wavelengths, but has blanks or values <= 0."
        )
    wavelength = UNITS[_unit(table, table.heads[place], axis, unit)][1](axis)
    order = np.argsort(wavelength, kind="stable")
    if len(repeated := np.flatnonzero(np.diff(wavelength[order]) == 0)):
        raise InputError(f"{table.path} has more than one row for {axis[order][repeated[0]]:g}. Keep one.")
    return wavelength[order], rows[order]


def _unit(table: Table, head: str, axis: Array, given: str | None) -> str:
    if given is not None and not _units_in(given):
        raise InputError(f"unit must be one of {', '.join(UNITS)}, not {given!r}.")
    noted = [found[4] for note in table.notes if (found := _NOTE_ON_AXIS.fullmatch(note))]
    noted += [note for note in table.notes if _ONLY_A_UNIT.fullmatch(note)]
    for words in (head, *noted):
        if _NOT_AN_AXIS.search(words):
            raise InputError(
                f"{table.path}: the axis {words.strip()!r} must be a wavelength, or an energy in eV."
            )
        if stated := _units_in(words):
            return stated[0]
    if given is not None:
        return _units_in(given)[0]
    if HUNDREDS[0] <= axis.min() < HUNDREDS[1]:
        return "nm"
    if axis.min() > 0.01 and axis.min() < SMALL and NAMES_AXIS.search(head):
        return "eV" if "energy" in head.lower() else "um"
    readings = "eV or um" if axis.min() < SMALL else "nm or angstrom"
    raise InputError(
        f"{table.path} does not say the unit of its axis ({axis.min():g}-{axis.max():g}), which may be "
        f"{readings}. Put it in the header, as in wavelength_um, or give the option unit: "
        f"{', '.join(UNITS)}."
    )


def _units_in(text: str) -> list[str]:
    return [
        name
        for name, (pattern, _) in UNITS.items()
        if re.search(rf"(?<![a-z])({pattern})(?![a-z])", text, re.IGNORECASE)
    ]
