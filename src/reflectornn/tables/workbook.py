"""Reads an Excel workbook as text."""

import zipfile
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError

MOST_UNPACKED, MOST_CELLS, MOST_ROWS = 200_000_000, 20_000_000, 2**20
SMALL_SHEET, SPARSEST = 100_000, 100  # in cells; and cells spanned for each one that is filled

Sheet = dict[int, list[str]]  # the rows that hold anything, by their numbers


def workbook_lines(path: Path) -> list[str]:
    """Return the rows of the one sheet that holds numbers, with tabs between their cells."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED:
                raise ValueError(f"it unpacks to over the limit of {MOST_UNPACKED // 10**6} MB")
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: _filled_rows(sheet) for sheet in book.worksheets}
    except Exception as error:  # openpyxl's errors share no base class
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None
    tables = {name: rows for name, rows in sheets.items() if sum(map(_holds_numbers, rows.values())) > 1}
    if len(tables) > 1:
        raise InputError(
            f"{path} has numbers in several sheets ({', '.join(tables)}). Save the one to read as CSV."
        )
    rows = next(iter(tables.values()), {})
    width, lines = max(map(len, rows.values()), default=0), [""] * max(rows, default=0)
    for number, row in rows.items():
        lines[number - 1] = "\t".join(row + [""] * (width - len(row)))
    return lines


def _filled_rows(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut the table short
    rows: Sheet = {}
    seen, filled, widest = 0, 0, None
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (seen := seen + len(row)) > MOST_CELLS or number > MOST_ROWS:
            raise ValueError(f"the sheet {sheet.title} has over the limit of {MOST_CELLS:,} cells")
        if not row or not (cells := [cell for cell in row if cell.value is not None]):
            continue
        filled += len(cells)
        widest = cells[-1] if widest is None or cells[-1].column > widest.column else widest
        if number * widest.column > max(SMALL_SHEET, SPARSEST * filled):
            far = cells[-1] if number > widest.column else widest
            raise ValueError(f"its cell {sheet.title}!{far.coordinate} lies far from the rest. Delete it")
        rows[number] = [_cell_text(cell) for cell in row[: cells[-1].column]]
    return rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell.value, int | float) and "%" in cell.number_format:
        return f"{100 * cell.value:.15g}%"
    return "" if cell.value is None else " ".join(str(cell.value).split())


def _holds_numbers(row: list[str]) -> bool:
    return sum(cell.lstrip("-")[:1].isdigit() for cell in row[:20]) > 1
