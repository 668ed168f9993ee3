"""Tells a map from other files, without the libraries that open one."""

import re
from pathlib import Path

from reflectornn.measurement.spectrum_files import holds_tables
from reflectornn.tables.cells import NUMBER, find_separator, split
from reflectornn.tables.lines import Line, read_lines
from reflectornn.tables.table import LONGEST_PREAMBLE
from reflectornn.tables.transposed import SHORTEST_AXIS
from reflectornn.tables.variables import holds_variables, read_variables

NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".h5", ".hdf5")
ENVI_SUFFIXES = ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".cube")
LATERAL = re.compile(
    r"\W*(?:(?:stage|pos(?:ition)?)[ _]?)?([xy])(?![a-z]|\W?(?:axis|unit))\W*(?:_?pos[a-z]*)?[\W_]*(.*?)\W*",
    re.IGNORECASE,
)
PLACE_HEAD = re.compile(r"\((\d+) ?/ ?(\d+)\)")


def holds_a_cube(path: Path) -> bool:
    """Whether a file or folder says that it holds a map."""
    if not path.is_file():
        return any((path / name).exists() for name in ("zarr.json", ".zgroup"))
    if path.suffix.lower() in NETCDF_SUFFIXES or envi_header(path):
        return True
    if not holds_tables(path):
        return False
    if holds_variables(path):
        return any(values.ndim > 2 for values in read_variables(path).values())
    lines = read_lines(path)
    places = any(len(PLACE_HEAD.findall(line[:2000])) > 1 for _, line in lines[:LONGEST_PREAMBLE])
    return places or lateral_header(lines, find_separator(lines)) is not None


def envi_header(path: Path) -> Path | None:
    """The header, if `path` is either file of the pair."""
    if path.suffix.lower() == ".hdr":
        return path
    if path.suffix.lower() not in ENVI_SUFFIXES or not path.is_file():
        return None
    names = (f"{name}{suffix}" for name in (path.name, path.stem) for suffix in (".hdr", ".HDR"))
    return next((header for name in names if (header := path.with_name(name)).is_file()), None)


def lateral_header(lines: list[Line], separator: str) -> tuple[int, list[str]] | None:
    """The line that heads the columns x and y, and its heads. LabSpec leaves those two blank."""
    for at, (_, line) in enumerate(lines[: min(LONGEST_PREAMBLE, len(lines) - 1)]):
        heads, below = (_filled(x, separator) for x in (line.lstrip("# "), lines[at + 1][1]))
        if separator == " " and len(heads) > len(below):  # "x (um)" is one head
            heads = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(heads))
        lateral = sorted(x[1].lower() for head in heads if (x := LATERAL.fullmatch(head)))
        if lateral == ["x", "y"] and len(heads) > 2 and not any(map(NUMBER.fullmatch, heads[:2])):
            return at, heads
        if len(heads) >= SHORTEST_AXIS and all(map(NUMBER.fullmatch, heads)):
            return (at, ["x", "y", *heads]) if len(below) == len(heads) + 2 else None
    return None


def _filled(line: str, separator: str) -> list[str]:
    return [cell for cell in split(line, separator) if cell]
