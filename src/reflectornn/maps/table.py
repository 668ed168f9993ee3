"""A cube from a table with x and y columns.

It is wide, with a column for each wavelength, or long, with a wavelength column and one of values.
Either may have one more column, for the state.
"""

import re
from pathlib import Path

import numpy as np
import xarray

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.spectra import MOST_VALUES
from reflectornn.tables.cells import find_separator, split
from reflectornn.tables.lines import read_lines
from reflectornn.tables.table import LONGEST_PREAMBLE, parse_table

_LATERAL = re.compile(r"\W*([xy])(?![a-z])\W*(?:_?pos\w*)?[\W_]*(.*?)\W*", re.IGNORECASE)
_SPECTRAL = re.compile(r"wave|lambda|λ|energy|^nm$|^ev$", re.IGNORECASE)
_NUMBER_HEAD = re.compile(r"(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)\s*([a-zµμ]*)", re.IGNORECASE)
SAME_PLACE = 0.2  # of the scan's step: a stage never returns to quite the same position


def cube_from_table(path: Path) -> xarray.DataArray:
    heads, numbers = _columns(path)
    lateral = {x[1].lower(): (at, x[2]) for at, head in enumerate(heads) if (x := _LATERAL.fullmatch(head))}
    rest = [at for at in range(len(heads)) if at not in (lateral["x"][0], lateral["y"][0])]
    wide = {at: x for at in rest if (x := _NUMBER_HEAD.fullmatch(heads[at]))}
    spectral = [at for at in rest if _SPECTRAL.search(heads[at])]
    values = list(wide) or rest[-1:]
    others = [at for at in rest if at not in values + spectral]
    if len(others) > 1 or len(spectral) != (not wide) or set(values) & set(spectral):
        raise InputError(
            f"{path} needs the columns x and y, perhaps one for the state, and then either one for each "
            f"wavelength, or one of wavelengths and, last, one of values. It has {', '.join(heads[:8])}..."
        )
    keys = [lateral["y"][0], lateral["x"][0], *others, *spectral]
    if not np.isfinite(numbers[:, keys]).all():
        raise InputError(
            f"{path} has a row that lacks its {heads[keys[int(np.isnan(numbers[:, keys]).any(0).argmax())]]}."
        )
    axes = [_grid(numbers[:, at]) for at in keys[:2]]
    axes += [_as_they_come(numbers[:, others[0]] if others else np.zeros(len(numbers)))]
    axes += [_as_they_come(numbers[:, at]) for at in spectral]
    shape, places = [len(labels) for labels, _ in axes], tuple(places for _, places in axes)
    if np.prod(shape, dtype=float) * len(values) > MOST_VALUES:
        raise InputError(f"The places in {path} do not lie on a grid, or the grid is too large for a table.")
    if len(np.unique(np.ravel_multi_index(places, shape))) < len(numbers):
        raise InputError(
            f"{path} has several rows for one place and state. Add a column that counts the states."
        )
    cube = np.full([*shape, len(values)], np.nan)
    cube[places] = numbers[:, values]
    if wide:
        wavelength, unit = (
            np.array([float(x[1].replace(",", ".")) for x in wide.values()]),
            wide[values[0]][2],
        )
    else:
        wavelength, unit = axes[3][0], heads[spectral[0]]
    coordinates = {name: (name, axes[at][0], {"units": lateral[name][1]}) for at, name in enumerate("yx")}
    coordinates["wavelength"] = ("wavelength", wavelength, {"units": unit})
    if others:
        coordinates["state"] = ("state", axes[2][0], {"long_name": heads[others[0]]})
    about = {"units": "%"} if not wide and "%" in heads[values[0]] else {}
    name = None if wide else re.sub(r"\W.*", "", heads[values[0]])
    return xarray.DataArray(
        cube.reshape(*shape[:3], -1), coordinates, ("y", "x", "state", "wavelength"), name, about
    )


def _columns(path: Path) -> tuple[list[str], Array]:
    lines = read_lines(path)
    separator = find_separator(lines)
    for at, (number, line) in enumerate(lines[:LONGEST_PREAMBLE]):
        heads = split(line.lstrip("# "), separator)
        heads = heads[: max((place + 1 for place, head in enumerate(heads) if head), default=0)]
        if sorted(x[1].lower() for head in heads if (x := _LATERAL.fullmatch(head))) == ["x", "y"]:
            # Wavelengths as heads would pass for a row of data.
            plain = (number, separator.join(["column"] * len(heads)))
            numbers = parse_table(path, [plain, *lines[at + 1 :]], "columns").numbers
            if numbers.shape[1] != len(heads):
                raise InputError(f"{path} has {len(heads)} heads, but {numbers.shape[1]} columns of numbers.")
            return heads, numbers
    raise InputError(f"{path} has no header with the columns x and y.")


def _grid(positions: Array) -> tuple[Array, Array]:
    """The lines of the scan, and the line of each position."""
    distinct = np.unique(positions)
    gaps = np.diff(distinct)
    ordered = np.sort(gaps)
    # Jitter shows as a group of gaps far smaller than the rest, between positions that each occur rarely.
    jumps = np.flatnonzero(ordered[:-1] < SAME_PLACE * ordered[1:])
    jitter = ordered[jumps[-1]] if len(jumps) and len(distinct) > len(positions) ** 0.5 * 2 else 0
    lines = np.r_[0, np.cumsum(gaps > jitter)][np.searchsorted(distinct, positions)]
    return np.bincount(lines, positions) / np.bincount(lines), lines


def _as_they_come(labels: Array) -> tuple[Array, Array]:
    distinct, first, places = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[places]
