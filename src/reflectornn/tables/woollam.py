"""Woollam's exports from WVASE and CompleteEASE: no heads, and a tag that says what each row holds."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from reflectornn.errors import InputError
from reflectornn.tables.lines import Line
from reflectornn.tables.table import Table, parse_tables

HEADER_LINES = 12
MOST_ANGLES = 50
_METHOD = re.compile(r'[\s"]*VASEmethod\[', re.IGNORECASE)
_UNIT = re.compile(r"\W*(nm|ev|angstroms?|[u\u03bc]m|microns?|1/cm|cm-1)(\W+trig)?\W*", re.IGNORECASE)
_DYNAMIC = re.compile(r"\W*dynamic\W*", re.IGNORECASE)
_TAGGED = re.compile(r'\s*"?([a-z]\w*)"?\s*[\s;,|]\s*("?[\d.].*)', re.IGNORECASE)
_UNTAGGED = re.compile(r'[\s"]*[\d.]')
# A b marks the light of the back side. An r, for light that came from behind, is not read.
_INTENSITY = re.compile(r"([spu])([rt])b?")
_ELLIPSOMETRIC = ("", "e", "eb")


def woollam_tables(path: Path, lines: list[Line]) -> list[Table] | None:
    """A long table for each kind of row, with heads. None if the file is not Woollam's."""
    top = [line for _, line in lines[:HEADER_LINES]]
    marks = [
        at for at, x in enumerate(top) if _METHOD.match(x) or _UNIT.fullmatch(x) or _DYNAMIC.fullmatch(x)
    ]
    if not marks:
        return None
    header, rows = top[: marks[-1] + 1], lines[marks[-1] + 1 :]
    unit, signed = next(filter(None, map(_UNIT.fullmatch, header)), None), any(map(_METHOD.match, header))
    if not signed and not (unit and rows and (_UNTAGGED.match(rows[0][1]) or _is_known(_tag(rows[0][1])[0]))):
        return None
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
    found = [parse_tables(path, by_tag[tag], "columns") for tag in known]
    if not signed and known == [""] and not (len(found[0]) == 1 and _has_angles(found[0][0])):
        return None  # a plain table under a line that names its unit
    axis, timed = f"wavelength ({unit[1]})" if unit else "", any(map(_DYNAMIC.fullmatch, header))
    return [
        replace(_headed(table, tag.lower(), axis, timed), notes=header, unread=unread)
        for tag, tables in zip(known, found, strict=True)
        for table in tables
    ]


def trigonometric(path: Path) -> InputError:
    return InputError(
        f"{path} holds tan(psi) and cos(delta), which leave the sign of delta open. Export psi and delta, in "
        "degrees."
    )


def _tag(line: str) -> tuple[str | None, str]:
    """WVASE leaves the rows of psi and delta untagged. None if the line is not a row."""
    if _UNTAGGED.match(line):
        return "", line
    return (found[1], found[2]) if (found := _TAGGED.fullmatch(line)) else (None, line)


def _is_known(tag: str | None) -> bool:
    return tag is not None and (tag.lower() in _ELLIPSOMETRIC or bool(_INTENSITY.fullmatch(tag.lower())))


def _has_angles(table: Table) -> bool:
    if table.numbers.shape[1] not in (4, 6) or len(angles := table.numbers[:, 1]) < 2:
        return False
    steady = len(np.unique(angles)) <= min(MOST_ANGLES, len(angles) / 16 + 1)
    return steady and bool(np.all((angles >= 15) & (angles < 90)))


def _headed(table: Table, tag: str, axis: str, timed: bool) -> Table:
    """Its columns: the axis, the angle, the values, perhaps their errors, and a dynamic run's time."""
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
