"""The heads of a table's columns, from the lines above its numbers."""

import re

from reflectornn.tables.cells import BLANKS, split
from reflectornn.tables.lines import Line

HEADER_ROWS = 3
_RULE = re.compile(r"[\s#%;!|+,]*[-=_*]{3}[-=_*\s|+;,]*")
_MARKS_A_COMMENT = re.compile(r"^ *(#+|%+(?= |[a-z]{2})|!|//|;(?!.*;)(?= ))? *", re.IGNORECASE)
# With spaces between the columns, "80 C", "wavelength (nm)" and "R %" are one head each.
_SPACED_HEAD = re.compile(r"(?:[-+.,\d]+ [^\s\d+-]+|\S+)(?: [(\[][^)\]]*[)\]]| %(?!\S))?")
_NAME_AND_UNIT = re.compile(
    r"(.+?)[ _/]*(?:[(\[]([^)\]]+)[)\]]"
    r"|[ _/]([mu\u03bcnk]?(?:[VKTAWs]|Oe)|\u00b0?C|degC?|[MG]Pa|min|[un]m|%))"
)


def header_rows(above: list[Line], separator: str) -> list[list[str]]:
    """The cells of the last lines, without ruled lines and the marks of comments."""
    lines = [line for _, line in above[-2 * HEADER_ROWS :] if not _RULE.fullmatch(line)][-HEADER_ROWS:]
    return [split(x if x[0] == separator != " " else _MARKS_A_COMMENT.sub("", x), separator) for x in lines]


def join_heads(rows: list[list[str]], width: int, separator: str) -> list[str]:
    """The rows of names and of units just above the numbers, joined column by column."""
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
    return [" ".join(parts).strip() for parts in zip(*header, strict=True)] or [""] * width


def name_and_unit(head: str) -> tuple[str, str]:
    """From a head such as "T (K)", "gate_V" or "B / mT". The unit may be empty."""
    found = _NAME_AND_UNIT.fullmatch(head.strip("# "))
    return (found[1], found[2] or found[3]) if found else (head.strip("# "), "")
