"""Reads Woollam's exports from WVASE and CompleteEASE. They have no headings, but a tag on each row."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from reflectornn.errors import InputError
from reflectornn.tables.cells import find_separator, split
from reflectornn.tables.lines import Line
from reflectornn.tables.table import Table, parse_tables
from reflectornn.tables.transposed import SHORTEST_AXIS

HEADER_LINES = 12
_METHOD = re.compile(r'[\s"]*VASEmethod\[', re.IGNORECASE)
_UNIT = re.compile(r"\W*(nm|ev|angstroms?|[u\u03bc]m|microns?|1/cm|cm-1)(\W+trig)?\W*", re.IGNORECASE)
_DYNAMIC = re.compile(r"\W*dynamic\W*", re.IGNORECASE)
_TAGGED = re.compile(r'\s*"?([a-z]\w*)"?\s*[\s;,|]\s*("?[\d.].*)', re.IGNORECASE)
_UNTAGGED = re.compile(r'[\s"]*[\d.]')
# A b marks the light of the back side. An r, for light that came from behind, is not read.
_INTENSITY = re.compile(r"([spu])([rt])b?")
_ELLIPSOMETRIC = ("", "e", "eb")


def woollam_tables(path: Path, lines: list[Line]) -> list[Table] | None:
    """Return a long table with headings for each kind of row, or None if the file is not Woollam's."""
    top = [line for _, line in lines[:HEADER_LINES]]
    marks = [
        at for at, x in enumerate(top) if _METHOD.match(x) or _UNIT.fullmatch(x) or _DYNAMIC.fullmatch(x)
    ]
    if not marks:
        return None
    header, rows = top[: marks[-1] + 1], lines[marks[-1] + 1 :]
    unit, signed = next(filter(None, map(_UNIT.fullmatch, header)), None), any(map(_METHOD.match, header))
    if not signed and not (unit and _start_with_an_angle(rows)):
        return None  # a plain table may have a line that names its unit too
    if unit and unit[2]:
        raise trigonometric(path)
    if re.search(r"TransmissionMeas=1", "".join(header), re.IGNORECASE):
        rows = [(at, f"Et {x}" if _tag(x)[0] == "" else re.sub(r"(?i)^\W*e\b", "Et", x)) for at, x in rows]
    by_tag = defaultdict[str, list[Line]](list)
    for at, line in rows:
        tag, numbers = _tag(line)
        if tag is not None:
            by_tag[tag].append((at, numbers))
    unread = [f"{tag} rows" for tag in by_tag if not _is_known(tag)]
    if not (known := [tag for tag in by_tag if _is_known(tag)]):
        raise InputError(
            f"{path} holds no reflected psi and delta, reflectance or transmittance"
            f"{', but only ' * bool(unread)}{', '.join(unread[:5])}."
        )
    axis, timed = f"wavelength ({unit[1]})" if unit else "", any(map(_DYNAMIC.fullmatch, header))
    return [
        replace(_headed(table, tag.lower(), axis, timed), notes=header, unread=unread)
        for tag in known
        for table in parse_tables(path, by_tag[tag], "columns")
    ]


def trigonometric(path: Path) -> InputError:
    return InputError(
        f"{path} holds tan(psi) and cos(delta), which leave the sign of delta open. Export psi and delta, in "
        "degrees."
    )


def _tag(line: str) -> tuple[str | None, str]:
    """Split off a row's tag. It is empty for WVASE's psi and delta, and None if the line is not a row."""
    if _UNTAGGED.match(line):
        return "", line
    return (found[1], found[2]) if (found := _TAGGED.fullmatch(line)) else (None, line)


def _is_known(tag: str | None) -> bool:
    return tag is not None and (tag.lower() in _ELLIPSOMETRIC or bool(_INTENSITY.fullmatch(tag.lower())))


def _start_with_an_angle(rows: list[Line]) -> bool:
    """Whether the rows have a known tag, or are as wide as psi and delta with one angle in column two."""
    tagged = [_tag(line) for _, line in rows[:SHORTEST_AXIS]]
    if not tagged or tagged[0][0] != "":
        return bool(tagged) and _is_known(tagged[0][0])
    separator = find_separator(rows[:SHORTEST_AXIS])
    cells = [list(filter(None, split(line, separator))) for _, line in tagged]
    angles = {row[1] if len(row) in (4, 6) else "" for row in cells}
    return len(cells) > 1 and len(angles) == 1 and bool(re.fullmatch(r"[2-8]\d([.,]\d*)?", angles.pop()))


def _headed(table: Table, tag: str, axis: str, timed: bool) -> Table:
    """Name the columns: the axis, the angle, the values, perhaps their errors, and a dynamic run's time."""
    intensity = _INTENSITY.fullmatch(tag)
    values = [intensity[2].upper() + intensity[1].strip("u")] if intensity else ["psi (deg)", "delta (deg)"]
    heads, clock = [axis, "AOI (deg)", *values], ["time (min)"] * timed
    width = table.numbers.shape[1]
    if width == len(heads) + len(values) + timed:
        heads += [f"{head} error" for head in values]
    if width != len(heads) + timed:
        raise InputError(
            f"{table.path}: its rows of {' and '.join(values)} have {width} numbers. Woollam's have the "
            f"wavelength, the angle, the values and perhaps their errors{', then the time' * timed}."
        )
    return replace(table, heads=heads + clock)
