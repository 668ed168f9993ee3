"""Reads a table of numbers from text, whatever its separator, decimal mark, title and footer."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from reflectornn.arrays import Array
from reflectornn.errors import InputError

MOST_BYTES = 100_000_000
SEPARATORS = ("\t", ";", "|", ",", " ")
BLANKS = {"", "-", "--", "nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "#div/0!", "#num!", "#value!"}
_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)? ?%?", re.IGNORECASE)
_COMMA_HINT = "If the decimal mark is a comma, save the file with semicolons between the columns."

Row = tuple[int, list[str]]  # the line's number in the file, and its cells


@dataclass(frozen=True)
class Table:
    path: Path
    heads: list[str]  # one for each column; empty strings if the file has no header
    numbers: Array  # (row, column), with NaN for blanks


def read_table(path: str | Path) -> Table:
    """The numbers in a file. Columns of notes, and empty ones with no head, are left out."""
    path = Path(path)
    lines = [(at, line) for at, line in enumerate(_text(path).splitlines(), 1) if line.strip(' \t;,|"\x1a')]
    sample = [line for _, line in lines[:: len(lines) // 40 + 1]]
    separator = max(SEPARATORS, key=lambda mark: sum(_numeric_share(_cells(line, mark)) for line in sample))
    rows = [(at, _cells(line, separator)) for at, line in lines]
    first, last = _data_block(path, rows)
    data = [row for row in rows[first:last] if not row[1][0].startswith("#")]
    width = _width(path, data, separator)
    heads = _heads([cells for _, cells in rows[max(first - 3, 0) : first]], width, separator)
    if (
        separator == ","
        and first
        and not any(heads)
        and not any("." in line for _, line in lines[first:last])
    ):
        raise InputError(f"{path}: the header has fewer columns than the numbers. {_COMMA_HINT}")
    used = [
        at
        for at in range(width)
        if any(_NUMBER.match(cells[at]) for _, cells in data)
        or (heads[at] and all(cells[at].lower() in BLANKS for _, cells in data) and not _is_notes(heads[at]))
    ]
    return Table(path, [heads[at] for at in used], _numbers(path, data, used))


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB. Split the run.")
        decoded = from_bytes(
            path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
        ).best()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    text = "\0" if decoded is None else str(decoded)
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Export it as CSV or as plain text.")
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ").lstrip("\ufeff")


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _numeric_share(cells: list[str]) -> float:
    """The share of a row's first cells that are numbers or blanks; 0 if it is not a row of data."""
    numeric = [bool(_NUMBER.fullmatch(cell)) or cell.lower() in BLANKS for cell in cells[:20]]
    return sum(numeric) / len(numeric) if _NUMBER.fullmatch(cells[0]) and sum(numeric) > 1 else 0


def _is_notes(head: str) -> bool:
    return bool(re.match("note|comment|remark", head, re.IGNORECASE))


def _data_block(path: Path, rows: list[Row]) -> tuple[int, int]:
    places = [at for at, (_, cells) in enumerate(rows) if _numeric_share(cells) >= 0.5]
    if not places:
        raise InputError(
            f"{path} holds no table of numbers. "
            "It needs a column of wavelengths, then a column for each spectrum."
        )
    first, last = places[0], places[-1] + 1
    # A damaged row at either end is not a title or a footer, and must not be dropped as one.
    while last < len(rows) and _NUMBER.fullmatch(rows[last][1][0]):
        last += 1
    while (
        first and _NUMBER.fullmatch(rows[first - 1][1][0]) and len(rows[first - 1][1]) == len(rows[first][1])
    ):
        first -= 1
    return first, last


def _width(path: Path, rows: list[Row], separator: str) -> int:
    width = int(np.ceil(np.median([len(cells) for _, cells in rows])))
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            hint = f" {_COMMA_HINT}" if separator == "," else ""
            raise InputError(
                f"{path}, line {line}: {len(cells)} values where other lines have {width}.{hint}"
            )
    return width


def _numbers(path: Path, rows: list[Row], columns: list[int]) -> Array:
    sample = [cells[at] for _, cells in rows[:: len(rows) // 200 + 1] for at in columns[:20]]
    commas_lead = sum(np.sign(cell.rfind(",") - cell.rfind(".")) for cell in sample)
    decimal, group = (",", ".") if commas_lead > 0 else (".", ",")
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
            raise InputError(
                f"{path}, line {line}: {cell[:40]!r} is not a number with {decimal!r} as its decimal mark."
            ) from None

    return np.array([np.array([parse(line, cells[at]) for at in columns]) for line, cells in rows])


def _heads(above: list[list[str]], width: int, separator: str) -> list[str]:
    """The rows of names and of units just above the numbers, joined column by column."""
    header: list[list[str]] = []
    for cells in reversed(above):
        cells = [cells[0].lstrip("#% "), *cells[1:]]
        if separator == " " and len(cells) != width:  # "80 C" and "wavelength (nm)" are one head each
            cells = re.findall(r"[-+.,\d]+ [^\s\d+-]+|\S+(?: [(\[][^)\]]*[)\]])?", " ".join(cells))
        if len(cells) < width - (separator != " ") or any(cells[width:]) or not any(cells[1:]):
            break
        header.insert(0, [cell if cell.strip("()[]") not in BLANKS else "" for cell in [*cells, ""][:width]])
    return [" ".join(parts).strip() for parts in zip(*header, strict=True)] or [""] * width
