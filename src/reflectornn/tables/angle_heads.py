"""Reads ellipsometers' tables whose header lists the angles instead of naming each column."""

import re
from dataclasses import replace
from pathlib import Path

from reflectornn.tables.lines import Line
from reflectornn.tables.table import Table, parse_tables
from reflectornn.tables.woollam import HEADER_LINES

_NUMBER = re.compile(r"\d+(?:\.\d+|,\d+(?![.\d]))?")
_SENTECH = re.compile(r'[\s"]*;[\s;,"]*(wavelength|energy|ev)((?:[\s;,|"]+\d+(?:\.\d+)?)+)\W*', re.IGNORECASE)
_LISTED = re.compile(r"(psi|delta) ?\(((?:\d+\.\d+, )+\d+\.\d+) ?\u00b0\)", re.IGNORECASE)


def tables_by_angle(path: Path, lines: list[Line]) -> list[Table] | None:
    """Return the tables if the header lists the angles, and otherwise None.

    Sentech's SpectraRay writes each angle twice, over its psi and its delta. A graph that is copied from
    CompleteEASE has one heading, such as "Psi (65.00, 70.00°)", for all of its columns.
    """
    for at, (_, line) in enumerate(lines[:HEADER_LINES]):
        if heads := _of_sentech(line) or _of_a_graph(line):
            tables = parse_tables(path, lines[at + 1 :], "columns")
            if all(len(table.heads) == len(heads) for table in tables):
                return [replace(table, heads=heads) for table in tables]
    return None


def _of_sentech(line: str) -> list[str]:
    found = _SENTECH.fullmatch(line)
    angles = [float(x.replace(",", ".")) for x in _NUMBER.findall(found[2])] if found else []
    if not found or angles[::2] != angles[1::2] or not all(0 < x < 90 for x in angles):
        return []
    return [found[1], *(f"{name} AOI {x:g}" for x in angles[::2] for name in ("psi", "delta"))]


def _of_a_graph(line: str) -> list[str]:
    listed = list(_LISTED.finditer(line))
    heads = [f"{found[1]} AOI {x}" for found in listed for x in found[2].split(", ")]
    return [line[: listed[0].start()].strip(' \t;,"'), *heads] if listed else []
