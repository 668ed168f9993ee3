"""Reads a table of numbers from text, whatever its separator, decimal mark, title and footer."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from reflectornn.arrays import Array
from reflectornn.errors import InputError

MOST_BYTES = 300_000_000
SEPARATORS = ("\t", ";", "|", ",", " ")
BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "null", "none", "#div/0!", "#num!", "#value!"}
_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)

_COMMA_HINT = "If the decimal mark is a comma, save the file with semicolons between the columns."

Row = tuple[int, list[str]]  # the line's number in the file, and its cells


@dataclass(frozen=True)
class Table:
    path: Path
    heads: list[str]  # one for each column; empty strings if the file has no header
    numbers: Array  # (row, column), with NaN for blanks
    preamble: str  # the text above the numbers, the header included


def read_table(path: str | Path) -> Table:
    path = Path(path)
    lines = [(at, line) for at, line in enumerate(_text(path).splitlines(), 1) if line.strip(' \t;,|"\x1a')]
    sample = lines[len(lines) // 2 :][:5] + lines[len(lines) // 4 :][:5] + lines[-30:][:5]
    separator = max(SEPARATORS, key=lambda mark: sum(_is_data(_cells(line, mark)) for _, line in sample))
    rows = [(at, _cells(line, separator)) for at, line in lines]
    first, last = _data_block(path, rows)
    data = [row for row in rows[first:last] if not row[1][0].startswith("#")]
    numbers = _numbers(path, data, separator)
    heads = _heads([cells for _, cells in rows[max(first - 3, 0) : first]], numbers.shape[1], separator)
    if (
        separator == ","
        and first
        and not any(heads)
        and not any("." in line for _, line in lines[first:last])
    ):
        raise InputError(f"{path}: the header has fewer columns than the numbers. {_COMMA_HINT}")
    used = [at for at, head in enumerate(heads) if head or not np.isnan(numbers[:, at]).all()]
    preamble = "\n".join(line for _, line in lines[:first])
    return Table(path, [heads[at] for at in used], numbers[:, used], preamble)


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


def _is_data(cells: list[str]) -> bool:
    """Whether a row begins with a number and goes on with another, or with blanks."""
    filled = [cell.rstrip("% ") for cell in cells[:4] if cell.lower() not in BLANKS | {"nan", "inf", "-inf"}]
    return (
        len(cells) > 1
        and bool(_NUMBER.fullmatch(cells[0].rstrip("% ")))
        and all(map(_NUMBER.fullmatch, filled))
    )


def _data_block(path: Path, rows: list[Row]) -> tuple[int, int]:
    places = [at for at, (_, cells) in enumerate(rows) if _is_data(cells)]
    if not places:
        raise InputError(
            f"{path} holds no table of numbers. It needs a column of wavelengths, "
            "then a column for each spectrum."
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


def _numbers(path: Path, rows: list[Row], separator: str) -> Array:
    sample = [cell for _, cells in rows[:: max(1, len(rows) // 200)] for cell in cells[:20]]
    comma_is_decimal = sum(cell.rfind(",") > cell.rfind(".") for cell in sample) > sum(
        cell.rfind(".") > cell.rfind(",") for cell in sample
    )
    decimal, group = (",", ".") if comma_is_decimal else (".", ",")
    grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+\{decimal}\d*")

    def parse(line: int, cell: str) -> float:
        if cell.lower() in BLANKS:
            return np.nan
        plain = cell.removesuffix("%").strip()
        plain = plain.replace(group, "") if grouped.fullmatch(plain) else plain
        try:
            if group in plain:
                raise ValueError
            return float(plain.replace(decimal, ".")) / (100 if cell.endswith("%") else 1)
        except ValueError:
            raise InputError(
                f"{path}, line {line}: {cell[:40]!r} is not a number with {decimal!r} as its decimal mark."
            ) from None

    width = int(np.median([len(cells) for _, cells in rows]))
    numbers = np.empty((len(rows), width))
    for at, (line, cells) in enumerate(rows):
        values = [parse(line, cell) for cell in cells]
        if len(cells) < width or any(cells[width:]):
            hint = f" {_COMMA_HINT}" if separator == "," else ""
            raise InputError(
                f"{path}, line {line}: {len(cells)} values where other lines have {width}.{hint}"
            )
        numbers[at] = values[:width]
    return numbers


def _heads(above: list[list[str]], width: int, separator: str) -> list[str]:
    """The rows of names and of units just above the numbers, joined column by column."""
    header: list[list[str]] = []
    for cells in reversed(above):
        cells = [cells[0].lstrip("#% "), *cells[1:]]
        if separator == " " and len(cells) != width:  # "80 C" and "wavelength (nm)" are one head each
            cells = re.findall(r"[-+.,\d]+ [^\s\d+-]+|\S+(?: [(\[][^)\]]*[)\]])?", " ".join(cells))
        if len(cells) < width - (separator != " ") or any(cells[width:]) or not any(cells[1:]):
            break
        header.insert(0, [*cells, ""][:width])
    return [" ".join(parts).strip() for parts in zip(*header, strict=True)] or [""] * width
