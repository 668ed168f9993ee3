"""Finds the table in a file, whatever its separator, decimal mark, title, footer and direction."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.tables.cells import (
    BLANKS,
    CELLS_JUDGED,
    NUMBER,
    Row,
    decimal_mark,
    find_separator,
    numeric_share,
    parse_cells,
    parse_plain,
    split,
)
from reflectornn.tables.lines import Line, not_text, read_lines
from reflectornn.tables.transposed import Transposed, find_transposed

LONGEST_PREAMBLE, HEADER_ROWS = 300, 3  # in lines
_DATA_FOLLOWS = re.compile(r'["\s]*(#data|\[data\]|>+begin.*<+)[\s";,]*', re.IGNORECASE)
_COMMENT = re.compile(r'[ "]*#(?![A-Z/0]+[!?]?[\t;,| ])')  # but not a spreadsheet's error
_SPOILT = re.compile(
    r"\d{3}\W*$|\d[.,]\d+\W*$|^#[A-Z/0]+[!?]?$|^-?infinity$"
)  # a number, or what became of one
_COMMA_HINT = "If the decimal mark is a comma, save the file with semicolons between the columns."


@dataclass(frozen=True)
class Table:
    path: Path
    heads: list[str]  # one for each column; empty strings if the file has no header
    numbers: Array  # (row, column), with NaN for blanks
    notes: list[str]  # the lines above and below it


def read_table(path: Path, layout: str | None = None) -> Table:
    return parse_table(path, read_lines(path), layout)


def parse_table(path: Path, lines: list[Line], layout: str | None = None) -> Table:
    """The numbers, with the axis down a column. Columns of notes, and empty ones with no head, are left out.

    `layout` is "columns" or "rows": how each spectrum lies, if the table could be read both ways.
    """
    marks = [at for at, (_, line) in enumerate(lines[:LONGEST_PREAMBLE]) if _DATA_FOLLOWS.fullmatch(line)]
    preamble, lines = (lines[: marks[0] + 1], lines[marks[0] + 1 :]) if marks else ([], lines)
    separator = find_separator(lines)
    if layout != "columns" and (turned := find_transposed(path, lines, separator, layout)):
        return _from_rows(path, turned, preamble, separator)
    first, last = _data_block(path, lines, separator)
    notes = [line for _, line in (*preamble, *lines[:first], *lines[last : last + LONGEST_PREAMBLE])]
    above = [split(line, separator) for _, line in lines[max(first - HEADER_ROWS, 0) : first]]
    data = [line for line in lines[first:last] if not _COMMENT.match(line[1])]
    sample = [split(line, separator)[:CELLS_JUDGED] for _, line in data[:: len(data) // 40 + 1]]
    decimal = decimal_mark(path, sample, separator)

    numbers = parse_plain(data, separator, decimal)
    heads = [] if numbers is None else _heads(above, numbers.shape[1], separator)
    if numbers is None or (
        above and not any(heads) and len(above[-1]) > numbers.shape[1] and separator != " "
    ):
        rows = [(at, split(line, separator)) for at, line in data]
        heads, numbers = _from_cells(
            path, rows, _heads(above, _width(path, rows, separator), separator), decimal
        )
    if separator == "," and first and not any(heads) and not any("." in line for _, line in data):
        raise InputError(f"{path}: the header has fewer columns than the numbers. {_COMMA_HINT}")
    return Table(path, heads, np.where(np.isinf(numbers), np.nan, numbers), notes)


def _from_rows(path: Path, turned: Transposed, preamble: list[Line], separator: str) -> Table:
    decimal = decimal_mark(path, [cells[:CELLS_JUDGED] for _, cells in turned.rows[:40]], separator)
    numbers = parse_cells(path, turned.rows, list(range(len(turned.rows[0][1]))), decimal).T
    heads = [_unscaled(head, cells) for head, (_, cells) in zip(turned.heads, turned.rows, strict=True)]
    return Table(path, heads, numbers, [line for _, line in preamble] + turned.notes)


def _from_cells(path: Path, rows: list[Row], heads: list[str], decimal: str) -> tuple[list[str], Array]:
    used = [
        at
        for at, head in enumerate(heads)
        if any(NUMBER.match(cells[at]) for _, cells in rows)
        or (head and all(cells[at].lower() in BLANKS for _, cells in rows) and not _is_notes(head))
    ]
    kept = [_unscaled(heads[at], [cells[at] for _, cells in rows[:40]]) for at in used]
    return kept, parse_cells(path, rows, used, decimal)


def _unscaled(head: str, cells: list[str]) -> str:
    """Cells that end in % are divided by 100 as they are read, so their head must not ask for it again."""
    return re.sub("%|percent", "", head, flags=re.IGNORECASE) if any(x.endswith("%") for x in cells) else head


def _is_notes(head: str) -> bool:
    return bool(re.match("note|comment|remark", head, re.IGNORECASE))


def _data_block(path: Path, lines: list[Line], separator: str) -> tuple[int, int]:
    def cells(at: int) -> list[str]:
        return split(lines[at][1], separator)

    places = range(len(lines))
    first = next((at for at in places[: 100 * LONGEST_PREAMBLE] if numeric_share(cells(at)) >= 0.5), None)
    if first is None:
        if any("\0" in line for _, line in lines):
            raise not_text(path)
        raise InputError(
            f"{path} holds no table of numbers. It needs a column of wavelengths, then a column for each "
            "spectrum."
        )
    last = 1 + next(at for at in reversed(places) if numeric_share(cells(at)) >= 0.5)
    width = len(cells(first))

    def lacks_its_wavelength(at: int, under_a_header: bool) -> bool:
        start, *rest = cells(at)
        spoilt = _SPOILT.search(start) or (start.lower() in BLANKS and (start or under_a_header))
        return bool(spoilt and len(rest) == width - 1 and all(map(NUMBER.fullmatch, rest)))

    # A damaged row at either end is not a title or a footer, and must not be dropped as one.
    while last < len(lines) and (NUMBER.fullmatch(cells(last)[0]) or lacks_its_wavelength(last, True)):
        last += 1
    while first and len(cells(first - 1)) == width:
        headed = first > 1 and len(cells(first - 2)) == width
        if not (NUMBER.fullmatch(cells(first - 1)[0]) or lacks_its_wavelength(first - 1, headed)):
            break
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


def _heads(above: list[list[str]], width: int, separator: str) -> list[str]:
    """The rows of names and of units just above the numbers, joined column by column."""
    header: list[list[str]] = []
    for cells in reversed(above):
        cells = [cells[0].lstrip("#% "), *cells[1:]]
        if separator == " " and len(cells) != width:  # "80 C" and "wavelength (nm)" are one head each
            cells = re.findall(r"[-+.,\d]+ [^\s\d+-]+|\S+(?: [(\[][^)\]]*[)\]])?", " ".join(cells))
        if len(cells) < width - (separator != " ") or any(cells[width:]) or not any(cells[1:]):
            break
        if cells[0].endswith(("=", ":")):  # a setting and its value
            break
        header.insert(0, [cell if cell.strip("()[]") not in BLANKS else "" for cell in [*cells, ""][:width]])
    return [" ".join(parts).strip() for parts in zip(*header, strict=True)] or [""] * width
