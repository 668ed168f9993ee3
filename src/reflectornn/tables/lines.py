"""A text file or a workbook as numbered lines."""

import re
import unicodedata
import zipfile
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError

MOST_BYTES = 100_000_000
EXPORT_HINTS = {
    ".xls .ods": "In the spreadsheet program, save it as .xlsx or CSV.",
    ".procspec .ocv": "In OceanView or SpectraSuite, save it as tab-delimited text.",
    ".raw8 .rfl8 .trm8 .abs8 .rwd8 .roh .trm .drk": "In AvaSoft, convert it to ASCII.",
    ".l6s .l6m .ngs .ngc": "In LabSpec, save it as .txt.",
    ".spf2": "In the Thorlabs software, export it as CSV.",
    ".dsw .bsw": "In Cary WinUV, save it as spreadsheet ASCII (.csv).",
    ".sp": "In UV WinLab, export it as ASCII (.asc).",
    ".fmspe": "In FILMeasure, save the spectrum as CSV.",
}
# Latin-1 takes the five bytes that Windows-1252 lacks, so no installed guesser of encodings is ever asked.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_SPACE_IN_NUMBER = re.compile(r" (?<=\d )\d{3}")
_SPACED = r"-?\d{1,3}(?: \d{3})+(?:[.,]\d+)?"  # as a whole cell, beside a tab or a semicolon
_SPACED_THOUSANDS = re.compile(rf"^{_SPACED}(?=[\t;])|(?<=[\t;]){_SPACED}(?=[\t;\r\n]|$)", re.MULTILINE)

Line = tuple[int, str]  # its number in the file, and its text


def read_lines(path: Path) -> list[Line]:
    """The lines that hold anything. A workbook's cells are joined by tabs."""
    check_size(path)
    text = _workbook_text(path) if path.suffix.lower() in (".xlsx", ".xlsm") else read_text(path)
    text = unicodedata.normalize("NFKC", text.replace("\u00ba", "\u00b0")).replace("\N{MINUS SIGN}", "-")
    if _SPACE_IN_NUMBER.search(text):
        text = _SPACED_THOUSANDS.sub(lambda cell: cell[0].replace(" ", ""), text)
    lines = [line for line in enumerate(text.splitlines(), 1) if line[1].strip(' \t;,|"\x1a')]
    # A sheet's table need not start in its first column.
    margins = [line[: len(line) - len(line.lstrip("\t;,"))] for _, line in lines[len(lines) // 2 :][:3]]
    margin = min(margins, key=len, default="")
    return [(at, line.removeprefix(margin)) for at, line in lines] if margin else lines


def check_size(path: Path) -> int:
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    if size > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB. Split the run.")
    return size


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    check_size(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup
    if text is None or _CONTROL.search(text, 0, 4096):
        raise not_text(path)
    return text


def not_text(path: Path) -> InputError:
    hints = [hint for suffixes, hint in EXPORT_HINTS.items() if path.suffix.lower() in suffixes.split()]
    advice = hints[0] if hints else "In the program that wrote it, export it as CSV or as plain text."
    return InputError(f"{path} is not a text file. {advice}")


def _workbook_text(path: Path) -> str:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 2 * MOST_BYTES:
                raise ValueError(f"it unpacks to over the limit of {2 * MOST_BYTES // 10**6} MB")
        with path.open("rb") as file:
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly, which would cut the table short
                sheets[sheet.title] = [list(map(_cell_text, row)) for row in sheet.iter_rows()]
    except Exception as error:  # openpyxl's errors share no base class
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None
    tables = {name: rows for name, rows in sheets.items() if sum(map(_holds_numbers, rows)) > 1}
    if len(tables) > 1:
        raise InputError(
            f"{path} has numbers in several sheets ({', '.join(tables)}). Save the one to read as CSV."
        )
    rows: list[list[str]] = next(iter(tables.values()), [])
    width = max(map(len, rows), default=0)
    return "\n".join("\t".join(row + [""] * (width - len(row))) for row in rows)


def _cell_text(cell: Any) -> str:
    if isinstance(cell.value, int | float) and "%" in cell.number_format:
        return f"{100 * cell.value:.15g}%"
    return "" if cell.value is None else " ".join(str(cell.value).split())


def _holds_numbers(row: list[str]) -> bool:
    return sum(cell.lstrip("-")[:1].isdigit() for cell in row[:20]) > 1
