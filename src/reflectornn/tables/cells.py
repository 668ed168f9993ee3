"""Cuts lines into cells, and turns cells into numbers."""

import csv
import re
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.tables.lines import Line

SEPARATORS = ("\t", ";", "|", ",", " ")
BLANKS = {"", "-", "--", "nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "#div/0!", "#num!", "#value!"}
NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)? ?%?", re.IGNORECASE)
CELLS_JUDGED = 20  # of a line, to tell whether it is data

Row = tuple[int, list[str]]  # the line's number in the file, and its cells


def find_separator(lines: list[Line]) -> str:
    sample = [line[:600] for _, line in (*lines[:: len(lines) // 24 + 1], *lines[-2:])]
    present = [mark for mark in SEPARATORS if any(mark in line for line in sample)] or [" "]
    likeness = {mark: sum(_table_likeness(split(line, mark)) for line in sample) for mark in present}
    # Spaces also pad the other separators, and divide labels such as 80 C.
    return max(present, key=lambda mark: likeness[mark] * (0.8 if mark == " " else 1))


def split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def numeric_share(cells: list[str]) -> float:
    """Return the fraction of a row's first cells that are numbers or blanks, or 0 if it is not data."""
    if not cells or not NUMBER.fullmatch(cells[0]):
        return 0
    numeric = [bool(NUMBER.fullmatch(cell)) or cell.lower() in BLANKS for cell in cells[:CELLS_JUDGED]]
    return sum(numeric) / len(numeric) if sum(numeric) > 1 else 0


def _table_likeness(cells: list[str]) -> float:
    """Score a row as `numeric_share` does, but allow it to start with a label or a name."""
    if len(cells) > CELLS_JUDGED // 2:
        return numeric_share(cells) or 0.9 * numeric_share(cells[2:])
    return numeric_share(cells) or 0.5 * (numeric_share(cells[1:]) or numeric_share(cells[2:]))


def decimal_mark(path: Path, rows: list[list[str]], separator: str) -> str:
    """Return the decimal mark that these rows use. Refuse one that could also separate thousands."""
    columns = [[cell for cell in column if NUMBER.fullmatch(cell)] for column in zip(*rows, strict=False)]
    cells = [cell for column in columns for cell in column]
    commas_lead = sum((x.rfind(",") > x.rfind(".")) - (x.rfind(",") < x.rfind(".")) for x in cells) > 0
    mark, name = (",", "comma") if commas_lead else (".", "point")
    marked = [cell for cell in cells if mark in cell]
    if (
        (commas_lead or separator != ",")
        and all(re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in marked)
        and any(0 < sum(mark in cell for cell in column) < len(column) for column in columns)
    ):
        raise InputError(
            f"{path}: the {name} in {marked[0]!r} may mark decimals or thousands. Save the numbers without "
            "separators for thousands, or all with the same number of decimals."
        )
    return mark


def parse_cells(path: Path, rows: list[Row], columns: list[int], decimal: str) -> Array:
    group = "." if decimal == "," else ","
    grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+\{decimal}\d*")

    def parse(line: int, cell: str) -> float:
        if cell.lower() in BLANKS:
            return np.nan
        plain = cell.removesuffix("%")
        try:
            if group in plain and not grouped.fullmatch(plain):
                raise ValueError
            return float(plain.replace(group, "").replace(decimal, ".")) / (1 if plain == cell else 100)
        except ValueError:
            hint = " Save it with one decimal mark, and none for thousands." * bool(NUMBER.fullmatch(cell))
            raise InputError(
                f"{path}, line {line}: {cell[:40]!r} is not a number with {decimal!r} as its decimal mark."
                + hint
            ) from None

    return np.array([np.array([parse(line, cells[at]) for at in columns]) for line, cells in rows])


def parse_plain(lines: list[Line], separator: str, decimal: str) -> Array | None:
    """Parse lines that hold only numbers, at the speed of C. Return None if they hold anything else."""
    text = "\n".join([line.rstrip(" \t" + separator) for _, line in lines])
    if not text.strip():
        return None
    if decimal == ",":
        if "." in text or separator == ",":
            return None
        text = text.replace(",", ".")
    try:
        return np.loadtxt(text.split("\n"), delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None
