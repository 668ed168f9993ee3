"""Finds the headings of a table's columns in the lines above its numbers."""

import re
from functools import reduce

from reflectornn.tables.cells import BLANKS, split
from reflectornn.tables.lines import Line
from reflectornn.tables.transposed import NAMES_AXIS

HEADER_ROWS = 3
_RULE = re.compile(r"[\s#%;!|+,]*[-=_*]{3}[-=_*\s|+;,]*")
_MARKS_A_COMMENT = re.compile(r"^ *(#+|%+(?= |[a-z]{2})|!|//|;(?!.*;)(?= ))? *", re.IGNORECASE)
# With spaces between the columns, "80 C", "wavelength (nm)" and "R %" are one head each.
_SPACED_HEAD = re.compile(r"(?:[-+.,\d]+ [^\s\d+-]+|\S+)(?: [(\[][^)\]]*[)\]]| %(?!\S))?")
_NAME_AND_UNIT = re.compile(
    r"(.+?)[ _/]*(?:[(\[]([^)\]]+)[)\]]"
    r"|[ _/]([mu\u03bcnk]?(?:[VKTAWs]|Oe)|\u00b0?C|degC?|[MG]Pa|min|[un]m|%))"
)


def find_heads(above: list[Line], width: int, separator: str) -> list[str]:
    """Return the headings of `width` columns, or empty strings if there are none."""
    lines = [line for _, line in above[-2 * HEADER_ROWS :] if not _RULE.fullmatch(line)]
    lines = [x if x[0] == separator != " " else _MARKS_A_COMMENT.sub("", x) for x in lines]
    heads = _joined([split(line, separator) for line in lines[-HEADER_ROWS:]], width, separator)
    if any(heads) and not (separator == " " and any(head.endswith(",") for head in heads)):
        return heads
    return next(filter(None, (_written_freely(line, width) for line in reversed(lines))), [""] * width)


def _joined(rows: list[list[str]], width: int, separator: str) -> list[str]:
    """Join the rows of names and of units just above the numbers, column by column."""
    header: list[list[str]] = []
    for cells in reversed(rows):
        if separator == " " and len(cells) != width:
            cells = _SPACED_HEAD.findall(" ".join(cells))
        elif len(cells) > width == sum(map(bool, cells)):  # lined up with extra tabs
            cells = [cell for cell in cells if cell]
        if len(cells) < width - (separator != " ") or any(cells[width:]) or not any(cells[1:]):
            break
        if cells[0].endswith(("=", ":")) or cells[1] == "=":  # a setting and its value
            break
        header.insert(0, [cell if cell.strip("()[]") not in BLANKS else "" for cell in [*cells, ""][:width]])
    return [
        reduce(lambda head, part: head if head.endswith(f" {part}") else f"{head} {part}", parts).strip()
        for parts in zip(*header, strict=True)
    ]


def _written_freely(line: str, width: int) -> list[str] | None:
    """Split a header that names the axis, even if it has another separator or a remark below it."""
    line = re.sub(r"(?i)^(columns?|fields|format)\s*[:=]", "", line).strip()
    for cells in (*(re.split(mark, line) for mark in ("\t+", ";", ",", " {2,}")), _SPACED_HEAD.findall(line)):
        first = cells[0] if len(cells) == width else ""
        if NAMES_AXIS.search(first) and not re.search(r"[:=]|(?<![-\w])\d", line if width == 2 else first):
            return [cell.strip(' ",') for cell in cells]
    return None


def name_and_unit(head: str) -> tuple[str, str]:
    """Split a heading such as "T (K)", "gate_V" or "B / mT" into a name and a unit, which may be empty."""
    found = _NAME_AND_UNIT.fullmatch(head.strip("# "))
    return (found[1], found[2] or found[3]) if found else (head.strip("# "), "")
