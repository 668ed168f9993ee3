"""Tells a table with a spectrum in each row from one with a spectrum in each column."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.tables.cells import BLANKS, NUMBER, Row, split
from reflectornn.tables.lines import Line

SHORTEST_AXIS, MOST_LABELS, LINES_SEARCHED = 16, 3, 300
HUNDREDS = (100, 2000)  # an axis that starts in this range needs no unit
NAMES_AXIS = re.compile(
    r"wave(?!plate|guide)|lambda|\u03bb|energ[yi]|^\W*(wv?ls?|wn|lam)(?![a-z])|wellen|longueur|longitud de"
    r"|波[长長数]|能量|エネルギー|^\W*(nm|[u\u00b5\u03bc]m|ev|\u00e5|cm-1|1/cm)\W*$",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"([\d.,]+) ?(nm|[u\u00b5\u03bc]m|ev|\u00e5|cm-1)", re.IGNORECASE)


class Transposed(NamedTuple):
    heads: list[str]  # of each row, the axis first
    rows: list[Row]
    notes: list[str]


def find_transposed(path: Path, lines: list[Line], separator: str, layout: str | None) -> Transposed | None:
    """Return the table if its axis runs along its first row, and otherwise None."""
    long = (
        at
        for at, (_, line) in enumerate(lines[:LINES_SEARCHED])
        if line.count(separator) >= SHORTEST_AXIS - 1
    )
    tops = ((at, split(lines[at][1], separator)) for at in long)
    place, top = next((x for x in tops if sum(map(_starts_as_number, x[1][:40])) >= SHORTEST_AXIS), (0, []))
    while top and not top[-1]:
        top.pop()
    labels, unit = _leading_labels(top), _WITH_UNIT.fullmatch(top[-1]) if top else None
    if labels is None:
        if layout == "rows":
            raise InputError(
                f"{path} has no row of {SHORTEST_AXIS} or more wavelengths, in order, above its spectra."
            )
        return None
    corner, below = " ".join(top[:labels]).lstrip("#% "), lines[place + 1 :]
    if layout is None and not unit and not _runs_along_row(path, corner, top[labels:], below, separator):
        return None

    rows = [(lines[place][0], [_WITH_UNIT.sub(r"\1", cell) for cell in top[labels:]])]
    named = NAMES_AXIS.search(corner)
    heads = [unit[2] if unit else corner if named else ""]
    label_unit = None if named else re.search(r"[(\[]([^)\]]+)[)\]]", corner)
    split_below = [(at, split(line, separator)) for at, line in below]
    while split_below and _is_footer(split_below[-1][1], labels, len(top)):
        split_below.pop()
    for at, cells in split_below:
        while separator == " " and labels and len(cells) > len(top) and not NUMBER.fullmatch(cells[1]):
            cells = [f"{cells[0]} {cells[1]}", *cells[2:]]  # "80 C" is one label
        if len(cells) < len(top) or any(cells[len(top) :]):
            raise InputError(
                f"{path}, line {at}: {len(cells)} values where the row of wavelengths has {len(top)}."
            )
        label = " ".join(cells[:labels])
        heads.append(f"{label} {label_unit[1]}" if label_unit and NUMBER.fullmatch(label) else label)
        rows.append((at, cells[labels : len(top)]))
    return Transposed(heads, rows, [line for _, line in (*lines[:place], *below[len(split_below) :])])


def _is_footer(cells: list[str], labels: int, width: int) -> bool:
    """Whether a last line is a footer. A row of data that is cut short is not one."""
    has_values = any(map(NUMBER.fullmatch, cells[labels : labels + 1]))
    return len(cells) < width and (not has_values or cells[0].endswith((":", "=")))


def _runs_along_row(path: Path, corner: str, row: list[str], below: list[Line], separator: str) -> bool:
    firsts = (split(line[:80], separator)[0].replace(",", ".") for _, line in below)
    column = np.array(
        [float(cell) for cell in firsts if re.fullmatch(r"[+-]?\d+\.?\d*(e[+-]?\d+)?", cell.lower())]
    )
    along, named = _as_axis(row), bool(NAMES_AXIS.search(corner))
    assert along is not None
    if len(column) < SHORTEST_AXIS or (column[0] in (0, 1) and np.all(np.diff(column) == 1)):
        return named or HUNDREDS[0] <= along.min() or len(below) < SHORTEST_AXIS
    row_fits, column_fits = (
        bool(HUNDREDS[0] <= np.median(axis) and axis.min() < HUNDREDS[1]) for axis in (along, column)
    )
    if column.min() <= 0 and not column_fits:  # such as a gate voltage
        return True
    if named and len(column) >= len(along):
        return False
    if row_fits != column_fits and not (named and row_fits):
        return row_fits
    if row_fits and corner and not named and len(column) < len(along):
        return True
    raise InputError(
        f"{path} could hold a spectrum in each column or in each row. Give the option layout: columns or "
        "rows."
    )


def _leading_labels(top: list[str]) -> int | None:
    """Count the cells before the axis, or return None if the row holds no axis."""
    for count in range(MOST_LABELS + 1):
        if _as_axis([_WITH_UNIT.sub(r"\1", cell) for cell in top[count:]]) is not None:
            return count
        if (
            count < len(top)
            and NUMBER.fullmatch(top[count])
            and top[count].strip("0.,")
            and top[count].lower() not in BLANKS
        ):
            break
    return None


def _as_axis(cells: list[str]) -> Array | None:
    """Return the cells as numbers, if there are enough and they are sorted, with no jump at the start."""
    if len(cells) < SHORTEST_AXIS:
        return None
    try:
        values = np.array([float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        return None
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    in_order = steps.min() >= 0 and np.mean(steps > 0) > 0.9  # two scans may share a point
    return values if values.min() > 0 and in_order and steps[0] < 10 * np.median(steps) else None


def _starts_as_number(cell: str) -> bool:
    return NUMBER.match(cell) is not None
