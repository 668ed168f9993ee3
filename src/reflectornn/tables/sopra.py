"""Reads the two forms of Sopra's tables of n and k."""

import re
from pathlib import Path

import numpy as np

from reflectornn.errors import InputError
from reflectornn.tables.cells import parse_cells
from reflectornn.tables.lines import Line
from reflectornn.tables.table import Table

_UNITS = {"1": "eV", "2": "um", "3": "cm-1", "4": "nm"}
_SPAN = re.compile(r"\s*([1-4])[\s,]+(\d+\.?\d*|\.\d+)[\s,]+(\d+\.?\d*|\.\d+)[\s,]+(\d+)\s*")


def sopra_table(path: Path, lines: list[Line]) -> Table | None:
    """Return the table if the lines are in one of Sopra's forms, and otherwise None."""
    if any(line.upper().startswith("DATA1*") for _, line in lines[:10]):
        return _from_stars(path, lines)
    span = _SPAN.fullmatch(lines[0][1]) if len(lines) > 2 else None
    return _from_span(path, span, lines[1:]) if span and len(_pair(lines[1][1])) == 2 else None


def _from_stars(path: Path, lines: list[Line]) -> Table:
    """Read the form whose rows are DATA1*number*nm*n*k*."""
    cut = [(at, [*line.strip().upper().split("*"), "", "", "", ""]) for at, line in lines]
    rows = [row for row in cut if row[1][0] == "DATA1"]
    stated = next((cells[1] for _, cells in cut if cells[0] == "POINTS"), str(len(rows)))
    if stated.strip() != str(len(rows)):
        raise _miscounted(path, len(rows), stated)
    return Table(path, ["nm", "n", "k"], parse_cells(path, rows, [2, 3, 4], "."), [])


def _from_span(path: Path, span: re.Match[str], lines: list[Line]) -> Table:
    """Read the form with a line of unit, start, end and count, and then rows of n and k at even steps."""
    rows = [(at, cells) for at, line in lines if len(cells := _pair(line)) == 2]
    if len(rows) - int(span[4]) not in (0, 1):  # the count is of steps, or of points
        raise _miscounted(path, len(rows), span[4])
    axis = np.linspace(float(span[2]), float(span[3]), len(rows))
    return Table(path, [_UNITS[span[1]], "n", "k"], np.c_[axis, parse_cells(path, rows, [0, 1], ".")], [])


def _pair(line: str) -> list[str]:
    return line.replace(",", " ").split()


def _miscounted(path: Path, found: int, stated: str) -> InputError:
    return InputError(f"{path} has {found} rows of n and k, but its header says {stated}. Is it cut short?")
