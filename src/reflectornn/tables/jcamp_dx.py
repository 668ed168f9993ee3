"""Reads JCAMP-DX files, through the `jcamp` library."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.errors import InputError
from reflectornn.tables.lines import Line
from reflectornn.tables.table import LONGEST_PREAMBLE, Table

MOST_POINTS = 5_000_000
_DATA = re.compile(r"\s*##\s*(XY ?DATA|XY ?POINTS)\s*=\s*\(", re.IGNORECASE)
_REPEATED = re.compile(r"([@%A-Ra-r][\d.]*)([S-Zs])(\d*)")  # a packed value, and how often it occurs


def is_jcamp(lines: list[Line]) -> bool:
    starts = any(line.lstrip().startswith("##") for _, line in lines[:5])
    return starts and any(_DATA.match(line) for _, line in lines[: 10 * LONGEST_PREAMBLE])


def jcamp_tables(path: Path, lines: list[Line]) -> list[Table]:
    """Return a table for each spectrum in the file."""
    import jcamp

    try:
        with redirect_stdout(io.StringIO()) as complaints:
            spectra = [jcamp.read(block) for block in _blocks(lines)]
        if "Y-Check" in complaints.getvalue():
            raise ValueError("its check values do not match, so it is damaged")
        return [_table(path, spectrum, titled=len(spectra) > 1) for spectrum in spectra]
    except Exception as error:  # the library raises plain Exception
        cause = f"it lacks ##{error.args[0].upper()}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be read as JCAMP-DX: {cause}.") from None


def _blocks(lines: list[Line]) -> list[list[str]]:
    """Return the lines of each spectrum, rewritten in the forms that the library reads correctly."""
    blocks: list[list[str]] = []
    block: list[str] = []
    in_data, room = False, MOST_POINTS

    def unpacked(found: re.Match[str]) -> str:
        nonlocal room
        count = int(f"{'STUVWXYZs'.index(found[2]) + 1}{found[3]}")
        if (room := room - count) < 0:
            raise ValueError(f"it has over the limit of {MOST_POINTS:,} points")
        return found[1] * count

    for _, whole in lines:
        line = whole.partition("$$")[0].strip()
        if line.startswith("##"):
            label, _, value = line[2:].partition("=")
            label, in_data = re.sub(r"[\s_/-]", "", label).lower(), bool(_DATA.match(line))
            if label == "title":
                block = []
            if label == "npoints" and not 1 < float(value) <= MOST_POINTS:
                raise ValueError(f"##NPOINTS must be from 2 to {MOST_POINTS:,}")
            if label not in ("datatype", "end", "peaktable"):
                block.append(f"##{label}={''.join(value.split()).upper() if in_data else value}")
            blocks += [block] * in_data
        elif in_data:
            block.append(_REPEATED.sub(unpacked, line))
    return blocks


def _table(path: Path, spectrum: dict[str, Any], titled: bool) -> Table:
    axis, values = spectrum["x"], spectrum["y"]
    if not len(values) or not len(axis) == len(values) == spectrum.get("npoints", len(values)):
        raise ValueError(f"it holds {len(values)} values, but ##NPOINTS is {spectrum.get('npoints')}")
    heads = [str(spectrum.get(label, "")) for label in ("xunits", "yunits")]
    titles = [str(spectrum.get("title", ""))] * 2 if titled else None
    return Table(path, heads, np.c_[axis, values], [], titles)
