"""Reads a text file or a workbook as numbered lines."""

import re
import unicodedata
from pathlib import Path

from reflectornn.errors import InputError
from reflectornn.tables.workbook import workbook_lines

MOST_BYTES, LONGEST_LINE, MOST_LINES = 100_000_000, 5_000_000, 10_000_000
EXPORT_HINTS = {
    ".xls .ods": "In the spreadsheet program, save it as .xlsx or CSV.",
    ".procspec .ocv": "In OceanView or SpectraSuite, save it as tab-delimited text.",
    ".raw8 .rfl8 .trm8 .abs8 .rwd8 .roh .trm .drk": "In AvaSoft, convert it to ASCII.",
    ".l6s .l6m .ngs .ngc": "In LabSpec, save it as .txt.",
    ".wdf": "In WiRE, save it as .txt.",
    ".wip .wid": "In WITec Project, export it as a table.",
    ".0 .1 .2": "In OPUS, save it as a data point table (.dpt) or as JCAMP-DX.",
    ".spf2": "In the Thorlabs software, export it as CSV.",
    ".dsw .bsw": "In Cary WinUV, save it as spreadsheet ASCII (.csv).",
    ".sp": "In UV WinLab, export it as ASCII (.asc).",
    ".fmspe": "In FILMeasure, save the spectrum as CSV.",
}
# Latin-1 takes the five bytes that Windows-1252 lacks, so no installed guesser of encodings is ever asked.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_PLAIN_FORMS = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u207b", "-"),
    **dict.fromkeys("\u00ba\u02da", "\u00b0"),
    **dict.fromkeys("\x85\u00ad\u200b\u200e\u200f\u2060\ufeff", ""),  # unseen, and the first would end a line
}
_ODD_FORMS = re.compile(f"[{''.join(_PLAIN_FORMS)}]")
_SPACE_IN_NUMBER = re.compile(r" (?<=\d )\d{3}")
_SPACED = r"-?\d{1,3}(?: \d{3})+(?:[.,]\d+)?"  # as a whole cell, beside a tab or a semicolon
_SPACED_THOUSANDS = re.compile(rf"^{_SPACED}(?=[\t;])|(?<=[\t;]){_SPACED}(?=[\t;\r\n]|$)", re.MULTILINE)

Line = tuple[int, str]  # its number in the file, and its text


def read_lines(path: Path) -> list[Line]:
    """Return the lines that are not empty. A workbook's cells are joined by tabs."""
    check_size(path)
    in_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    text = "\n".join(workbook_lines(path)) if in_workbook else read_text(path)
    if len(text) > MOST_LINES and max(map(text.count, "\r\n")) > MOST_LINES:
        raise InputError(f"{path} has over the limit of {MOST_LINES:,} lines. Split the run.")
    if len(text) > LONGEST_LINE and max(map(len, text.splitlines())) > LONGEST_LINE:
        raise InputError(f"{path} has a line longer than the limit of {LONGEST_LINE // 10**6} MB.")
    text = plain_text(text)
    if _SPACE_IN_NUMBER.search(text):
        text = _SPACED_THOUSANDS.sub(lambda cell: cell[0].replace(" ", ""), text)
    lines = [line for line in enumerate(text.splitlines(), 1) if line[1].strip(' \t;,|"\x1a')]
    # A sheet's table need not start in its first column.
    margins = [line[: len(line) - len(line.lstrip("\t;,"))] for _, line in lines[len(lines) // 2 :][:3]]
    margin = min(margins, key=len, default="")
    return [(at, line.removeprefix(margin)) for at, line in lines] if margin else lines


def plain_text(text: str) -> str:
    """Return the text with one standard form of each digit, dash, degree sign and unit."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _ODD_FORMS.sub(lambda x: _PLAIN_FORMS[x[0]], text))


def check_size(path: Path) -> int:
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
    if size > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB. Split the run.")
    return size


def read_text(path: Path) -> str:
    if not check_size(path):
        return ""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    text = _decoded(data)
    if text is None or _CONTROL.search(text, 0, 4096):
        raise not_text(path)
    return text


def _decoded(data: bytes) -> str | None:
    if data.isascii():  # as most files are, which then need not wait for the import
        return data.decode()
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup


def not_text(path: Path) -> InputError:
    hints = [hint for suffixes, hint in EXPORT_HINTS.items() if path.suffix.lower() in suffixes.split()]
    advice = hints[0] if hints else "In the program that wrote it, export it as CSV or as plain text."
    return InputError(f"{path} is not a text file. {advice}")
