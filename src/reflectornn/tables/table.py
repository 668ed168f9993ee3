"""Finds the table in a file, whatever its separator, decimal mark, title, footer and direction."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.tables.blocks import Block, block_titles, find_blocks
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
from reflectornn.tables.header import find_heads
from reflectornn.tables.lines import Line, not_text
from reflectornn.tables.transposed import MOST_LABELS, NAMES_AXIS, Transposed, find_transposed

LONGEST_PREAMBLE = 300  # in lines
MOST_COLUMNS = 300_000
_DATA_FOLLOWS = re.compile(r'["\s]*(#data|\[data\]|>+begin.*<+)[\s";,]*', re.IGNORECASE)
_TIME = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d+:\d\d")
_SPOILT = re.compile(
    r"\d{3}\W*$|\d[.,]\d+\W*$|^#[A-Z/0]+[!?]?$|^-?infinity$"
)  # a number, or what became of one
COMMA_HINT = "If the decimal mark is a comma, save the file with semicolons between the columns."


@dataclass(frozen=True)
class Table:
    path: Path
    heads: list[str]  # one for each column; empty strings if the file has no header
    numbers: Array  # (row, column), with NaN for blanks
    notes: list[str]  # the lines above and below it
    titles: list[str] | None = None  # of each column: what sets it apart from others with its head
    places: list[int] | None = None  # of each column in the file, from 0, if some are left out
    words: dict[str, list[str]] = field(default_factory=dict)  # the columns of text, by their heads
    unread: list[str] = field(default_factory=list)  # what else its file holds

    def __post_init__(self) -> None:
        self.numbers[np.isinf(self.numbers)] = np.nan


def parse_tables(path: Path, lines: list[Line], layout: str | None = None) -> list[Table]:
    """Return a table for each block of numbers, with its axis in a column.

    `layout` says whether spectra lie in "columns" or "rows", if the table could be read both ways.
    """
    marks = [at for at, (_, line) in enumerate(lines[:LONGEST_PREAMBLE]) if _DATA_FOLLOWS.fullmatch(line)]
    preamble, lines = (lines[: marks[0] + 1], lines[marks[0] + 1 :]) if marks else ([], lines)
    separator = find_separator(lines)
    if any(len(x) > MOST_COLUMNS and len(split(x, separator)) > MOST_COLUMNS for _, x in lines[-2:]):
        raise InputError(f"{path} has over the limit of {MOST_COLUMNS:,} columns.")
    if layout != "columns" and (turned := find_transposed(path, lines, separator, layout)):
        return [_from_rows(path, turned, preamble, separator)]
    first, last = _data_span(path, lines, separator)
    above, body = [*preamble, *lines[:first]], lines[first:last]
    plain = parse_plain(body, separator, "," if separator != "," and "," in body[0][1] else ".")
    blocks, footer = find_blocks(above, body, separator) if plain is None else ([Block(above, body)], [])
    shared = [line for _, line in (*blocks[0].above, *footer, *lines[last : last + LONGEST_PREAMBLE])]
    tables = [_from_block(path, blocks[0], separator, shared, plain)]
    for block in blocks[1:]:
        table = _from_block(path, block, separator, [line for _, line in block.above] + shared, None)
        headed_once = not any(table.heads) and len(table.heads) == len(tables[0].heads)
        tables.append(replace(table, heads=tables[0].heads) if headed_once else table)
    if len(tables) == 1:
        return tables
    return [
        replace(table, titles=[title] * len(table.heads))
        for table, title in zip(
            tables, block_titles(blocks, [x.heads for x in tables], separator), strict=True
        )
    ]


def _from_block(path: Path, block: Block, separator: str, notes: list[str], plain: Array | None) -> Table:
    """Build a block's table. `plain` holds its numbers, if they have been parsed already."""
    above, data = block
    if not data:
        raise _no_table(path)
    sample = [split(line, separator)[:CELLS_JUDGED] for _, line in data[:: len(data) // 40 + 1]]
    decimal = decimal_mark(path, sample, separator)
    numbers = parse_plain(data, separator, decimal) if plain is None else plain
    heads = [] if numbers is None else find_heads(above, numbers.shape[1], separator)
    if numbers is None or (
        above
        and not any(heads)
        and len(split(above[-1][1], separator)) > numbers.shape[1]
        and separator != " "
    ):
        rows = [(at, split(line, separator)) for at, line in data]
        table = _from_cells(path, rows, find_heads(above, _width(path, rows, separator), separator), decimal)
    else:
        table = Table(path, heads, numbers, [])
    unheaded = above and len(table.heads) > 2 and not any(table.heads)
    if separator == "," and unheaded and not any("." in line for _, line in data):
        raise InputError(f"{path}: the header has fewer columns than the numbers. {COMMA_HINT}")
    return replace(table, notes=notes)


def _from_rows(path: Path, turned: Transposed, preamble: list[Line], separator: str) -> Table:
    decimal = decimal_mark(path, [cells[:CELLS_JUDGED] for _, cells in turned.rows[:40]], separator)
    numbers = parse_cells(path, turned.rows, list(range(len(turned.rows[0][1]))), decimal).T
    heads = [_unscaled(head, cells) for head, (_, cells) in zip(turned.heads, turned.rows, strict=True)]
    return Table(path, heads, numbers, [line for _, line in preamble] + turned.notes)


def _from_cells(path: Path, rows: list[Row], heads: list[str], decimal: str) -> Table:
    """Build a table cell by cell. Empty columns with no heading are left out."""
    used, words = [], {}
    for at, head in enumerate(heads):
        column = [cells[at] for _, cells in rows]
        if all(cell.lower() in BLANKS for cell in column):
            used += [at] * bool(head and not _is_notes(head))
        elif _is_text(column):
            words[head] = column
        else:
            used.append(at)
    if not used or (used[0] and words and not any(map(NAMES_AXIS.search, heads))):
        raise _no_table(path)
    kept = [_unscaled(heads[at], [cells[at] for _, cells in rows[:40]]) for at in used]
    return Table(path, kept, parse_cells(path, rows, used, decimal), [], places=used, words=words)


def _is_text(column: list[str]) -> bool:
    """Whether a column is text. Cells that start as numbers count as damaged numbers instead.

    Times and labels that recur are exceptions, and count as text.
    """
    if any(map(NUMBER.fullmatch, column)):
        return False
    recurs = len(set(column)) <= len(column) / 2
    return recurs or not any(NUMBER.match(cell) and not _TIME.match(cell) for cell in column)


def _no_table(path: Path) -> InputError:
    return InputError(
        f"{path} holds no table of numbers. It needs a column of wavelengths, then a column for each "
        "spectrum."
    )


def _unscaled(head: str, cells: list[str]) -> str:
    """Remove % from the heading if the cells end in %, so that they are not divided by 100 twice."""
    return re.sub("%|percent", "", head, flags=re.IGNORECASE) if any(x.endswith("%") for x in cells) else head


def _is_notes(head: str) -> bool:
    return bool(re.match("note|comment|remark", head, re.IGNORECASE))


def _data_span(path: Path, lines: list[Line], separator: str) -> tuple[int, int]:
    """Return the index of the first row of numbers, and the index after the last."""
    labels = _leading_labels(lines, separator)

    def cells(at: int) -> list[str]:
        return split(lines[at][1], separator)[labels:] or [""]

    places = range(len(lines))
    first = next((at for at in places[: 100 * LONGEST_PREAMBLE] if numeric_share(cells(at)) >= 0.5), None)
    if first is None:
        raise not_text(path) if any("\0" in line for _, line in lines) else _no_table(path)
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


def _leading_labels(lines: list[Line], separator: str) -> int:
    """Count the columns of text, such as a sample's name or a date, that come before the numbers."""
    middle = lines[len(lines) // 2 :: len(lines) // 8 + 1]
    rows = [split(line[:600], separator) for _, line in middle]
    for count in range(MOST_LABELS + 1):
        if all(numeric_share(row[count:]) >= 0.5 for row in rows):
            return count
        if any(NUMBER.fullmatch(cell) for row in rows for cell in row[count : count + 1]):
            break
    return 0


def _width(path: Path, rows: list[Row], separator: str) -> int:
    width = int(np.ceil(np.median([len(cells) for _, cells in rows])))
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            hint = f" {COMMA_HINT}" if separator == "," else ""
            raise InputError(
                f"{path}, line {line}: {len(cells)} values where other lines have {width}.{hint}"
            )
    return width
