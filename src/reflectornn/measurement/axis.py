"""Finds a table's spectral axis, and turns it into ascending wavelengths in nm."""

import re

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.units import ONLY_A_UNIT, UNITS, axis_unit
from reflectornn.tables.table import Table
from reflectornn.tables.transposed import NAMES_AXIS

# Rows that share a wavelength are one spectrum if they differ by less than either of these:
REPEAT_SHARE, REPEAT_STEPS = 0.2, 5  # a share of the values, and steps between neighbouring wavelengths
_ROW_NUMBERS = re.compile(r"(index|pixel|no\.?|#|unnamed.*)?", re.IGNORECASE)


def named_axes(heads: list[str]) -> list[int]:
    """Return the indices of the columns whose headings name a spectral axis."""
    return [at for at, head in enumerate(heads) if NAMES_AXIS.search(head) or ONLY_A_UNIT.fullmatch(head)]


def split_axis(table: Table, unit: str | None) -> tuple[Array, dict[int, str], Array]:
    """Return the wavelengths, the other columns' headings by index, and their values (column, wavelength).

    Where each spectrum has its own column of wavelengths, all are brought onto the first.
    """
    heads, numbers, named = table.heads, table.numbers, set(named_axes(table.heads))
    axes = [at for at in sorted(named) if at - 1 not in named] or [0]
    if not any(heads) and len(heads) % 2 == 0 and len(heads) > 2 and _are_axes(numbers[:, ::2]):
        axes = list(range(0, len(heads), 2))
    ragged, owned = len(axes) > 1, {at: list[int]() for at in axes}
    owner = axes[0]
    for at, head in enumerate(heads):
        counts_rows = (
            at < axes[0] and _ROW_NUMBERS.fullmatch(head) and np.all(abs(np.diff(numbers[:, at])) == 1)
        )
        if at in owned:
            owner = at
        elif at not in named and not counts_rows:
            owned[owner].append(at)
    wavelength, labels, values = None, dict[int, str](), []
    for owner, columns in owned.items():
        if not columns:
            continue
        own, rows = _wavelengths(table, owner, unit, ragged)
        own, found = _without_repeats(table, own, numbers[:, columns][rows].T)
        wavelength = own if wavelength is None else wavelength
        values.append(onto(wavelength, own, found))
        # With an axis for each spectrum, its name stands above the axis.
        name = re.sub(r"(wave|lambda|energy).*", "", heads[owner], flags=re.IGNORECASE) if ragged else ""
        name = "" if ONLY_A_UNIT.fullmatch(name) else name
        labels |= {at: f"{name} {heads[at]}".strip() for at in columns}
    if wavelength is None:
        raise InputError(f"{table.path} has wavelengths but no column of values.")
    return wavelength, labels, np.concatenate(values)


def onto(wavelength: Array, own: Array, values: Array) -> Array:
    """Interpolate rows of values from `own` onto `wavelength`, with NaN outside their range."""
    if np.array_equal(own, wavelength):
        return values
    return np.array([np.interp(wavelength, own, row, np.nan, np.nan) for row in values])


def _are_axes(columns: Array) -> bool:
    """Whether all columns equal the first, within a hundredth of its span."""
    return bool(len(columns) > 1 and np.all(abs(columns - columns[:, :1]) <= 0.01 * np.ptp(columns[:, 0])))


def _wavelengths(table: Table, place: int, unit: str | None, ragged: bool) -> tuple[Array, Array]:
    """Return a column as ascending wavelengths, and the rows that they come from."""
    axis = table.numbers[:, place]
    rows = np.flatnonzero(np.isfinite(axis)) if ragged else np.arange(len(axis))
    wavelength = in_nm(table, table.heads[place], axis[rows], unit, f"column {place + 1}")
    order = np.argsort(wavelength, kind="stable")
    return wavelength[order], rows[order]


def in_nm(table: Table, head: str, axis: Array, unit: str | None, where: str) -> Array:
    steps = np.diff(axis)
    if len(steps) > 8 and axis[0] in (0, 1) and np.median(steps) == 1:
        raise InputError(
            f"{table.path} has no wavelength axis: {where} counts pixels. "
            "Export it again, with the wavelength calibration."
        )
    if not len(axis) or not np.all((axis > 1e-30) & (axis < 1e30)):
        raise InputError(f"{table.path}: {where} must hold wavelengths, but has blanks or values <= 0.")
    return UNITS[axis_unit(table, head, axis, unit)][1](axis)


def _without_repeats(table: Table, wavelength: Array, values: Array) -> tuple[Array, Array]:
    """Average the rows that share a wavelength, as where two scans join or the axis was rounded."""
    starts = np.flatnonzero(np.diff(wavelength, prepend=0) > 0)
    if len(starts) == len(wavelength):
        return wavelength, values
    counts, known = np.diff(starts, append=len(wavelength)), np.isfinite(values)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = np.add.reduceat(np.where(known, values, 0), starts, 1) / np.add.reduceat(
            1.0 * known, starts, 1
        )
        spread = np.nan_to_num(np.fmax.reduceat(values, starts, 1) - np.fmin.reduceat(values, starts, 1))
        level, step = (
            np.median(np.nan_to_num(abs(x)), 1) for x in (mean, np.diff(mean, prepend=mean[:, :1]))
        )
        apart = np.median(spread[:, counts > 1], 1) > np.maximum(REPEAT_SHARE * level, REPEAT_STEPS * step)
    if apart.mean() >= 0.5 or (np.ptp(counts) == 0 and spread.any()):
        raise InputError(
            f"{table.path} has more than one row for {wavelength[starts[counts > 1][0]]:g} nm, and they "
            "differ. If they are several spectra, add a column that numbers them. Otherwise keep one."
        )
    return wavelength[starts], mean
