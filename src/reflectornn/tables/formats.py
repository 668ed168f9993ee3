"""Reads the tables in a file, whatever its format."""

from pathlib import Path

from reflectornn.tables.angle_heads import tables_by_angle
from reflectornn.tables.jcamp_dx import is_jcamp, jcamp_tables
from reflectornn.tables.lines import read_lines
from reflectornn.tables.sopra import sopra_table
from reflectornn.tables.table import Table, parse_tables
from reflectornn.tables.variables import holds_variables, variables_table
from reflectornn.tables.woollam import woollam_tables


def read_tables(path: Path, layout: str | None = None) -> list[Table]:
    """`layout` says whether spectra lie in "columns" or "rows", if a table could be read both ways."""
    if holds_variables(path):
        return [variables_table(path, layout)]
    lines = read_lines(path)
    if is_jcamp(lines):
        return jcamp_tables(path, lines)
    if table := sopra_table(path, lines):
        return [table]
    return woollam_tables(path, lines) or tables_by_angle(path, lines) or parse_tables(path, lines, layout)
