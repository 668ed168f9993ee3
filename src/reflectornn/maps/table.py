"""Reads a cube from a table.

It is wide, with x, y and a column for each wavelength, as LabSpec writes it; or long, with x, y, a
wavelength and a value, as Renishaw's WiRE does. Either may have one more column, for the state.
Or it has a column for each place, with (x/y) in its head, as WITec Project writes it.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.maps.recognition import LATERAL, PLACE_HEAD, lateral_header
from reflectornn.measurement.axis import in_nm, named_axes, split_axis
from reflectornn.measurement.columns import Chosen, Column, chosen_columns, state_columns
from reflectornn.measurement.heads import PERCENT, quantity_in, role_of
from reflectornn.measurement.long_tables import unnamed_axis
from reflectornn.measurement.notes import noted_values
from reflectornn.measurement.spectra import MOST_VALUES
from reflectornn.measurement.spectrum_files import stated_quantity
from reflectornn.tables.cells import find_separator
from reflectornn.tables.lines import Line, read_lines
from reflectornn.tables.table import Table, parse_tables
from reflectornn.tables.transposed import SHORTEST_AXIS

_NUMBER_HEAD = re.compile(r"(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)\s*([a-z\u03bc\u00e5]*|cm-1)", re.IGNORECASE)
_SCAN_SIZE = re.compile(r"\W*Scan(Width|Height|Unit)\s*=\s*([^\s;]+)", re.IGNORECASE)
SAME_PLACE = 0.2  # of the scan's step: a stage never returns to quite the same position


def cube_from_table(path: Path, unit: str | None, columns: Chosen | None) -> xarray.DataArray:
    lines = read_lines(path)
    separator = find_separator(lines)
    if header := lateral_header(lines, separator):
        at, heads = header
        # Wavelengths as heads would pass for a row of data.
        plain = (lines[at][0], separator.join(["column"] * len(heads)))
        table = _one_table(path, [plain, *lines[at + 1 :]])
        if not table.places and len(table.heads) != len(heads):
            raise InputError(f"{path} has {len(heads)} headers, but {len(table.heads)} columns of numbers.")
        heads = [heads[place] for place in table.places or range(len(heads)) if place < len(heads)]
        if len(heads) != len(table.heads):
            raise InputError(f"{path} has more columns of numbers than headers.")
        if "%" in lines[-1][1]:  # such cells were divided by 100 as they were read
            heads = [PERCENT.sub("", head) for head in heads]
        notes = [line for _, line in lines[:at]] + table.notes
        return _from_rows(replace(table, heads=heads, notes=notes), unit, columns)
    table = _one_table(path, lines)
    if len(table.heads) > 2 and sum(not PLACE_HEAD.search(head) for head in table.heads) == 1:
        return _from_columns(table, unit)
    if table.heads == [""] * 4 and unnamed_axis(table) == 2:
        return _from_rows(replace(table, heads=["x", "y", "wave", ""]), unit, columns)
    raise InputError(f"{path} has no header with the columns x and y.")


def _one_table(path: Path, lines: list[Line]) -> Table:
    first, *others = parse_tables(path, lines, "columns")
    if any(table.heads != first.heads for table in others):
        raise InputError(f"{path} holds several tables. Save the map in a file of its own.")
    return replace(first, numbers=np.concatenate([table.numbers for table in (first, *others)]))


def _from_rows(table: Table, unit: str | None, columns: Chosen | None) -> xarray.DataArray:
    path, heads, numbers = table.path, table.heads, table.numbers
    lateral = {x[1].lower(): (at, x[2]) for at, head in enumerate(heads) if (x := LATERAL.fullmatch(head))}
    if len(lateral) < 2:
        raise InputError(f"{path} needs numbers in its columns x and y.")
    rest = [at for at in range(len(heads)) if at not in (lateral["x"][0], lateral["y"][0])]
    wide = {at: x for at in rest if (x := _NUMBER_HEAD.fullmatch(heads[at]))}
    spectral = [] if wide else [at for at in named_axes(heads) if at in rest]
    rest = [at for at in rest if at not in wide and at not in spectral]
    values, others = (list(wide), rest) if wide else _long_values(table, rest, columns)
    others = [at for at in others if np.ptp(numbers[:, at]) != 0] if len(others) > 1 else others
    if len(others) > 1 or not values or not (wide or spectral):
        raise InputError(
            f"{path} needs the columns x and y, perhaps one for the state, and then either one for each "
            f"wavelength, or one of wavelengths and, last, one of values. It has {', '.join(heads[:8])}..."
        )
    keys = [lateral["y"][0], lateral["x"][0], *others, *spectral[:1]]
    if not np.isfinite(numbers[:, keys]).all():
        raise InputError(
            f"{path} has a row that lacks its {heads[keys[int(np.isnan(numbers[:, keys]).any(0).argmax())]]}."
        )
    axes = [_grid(numbers[:, at]) for at in keys[:2]]
    axes += [_as_they_come(numbers[:, others[0]] if others else np.zeros(len(numbers)))]
    axes += [_as_they_come(numbers[:, at]) for at in spectral[:1]]
    cube = _placed(path, axes, numbers[:, values])
    if wide:
        axis, head = np.array([float(x[1].replace(",", ".")) for x in wide.values()]), wide[values[0]][2]
    else:
        axis, head = axes[3][0], heads[spectral[0]]
    coordinates = {name: (name, axes[at][0], {"units": lateral[name][1]}) for at, name in enumerate("yx")}
    if others:
        coordinates["state"] = ("state", axes[2][0], {"long_name": heads[others[0]]})
    wavelength = in_nm(table, head, axis, unit, "its axis")
    return _labelled(table, cube, wavelength, coordinates, "" if wide else heads[values[0]])


def _long_values(table: Table, rest: list[int], chosen: Chosen | None) -> tuple[list[int], list[int]]:
    """Return the column of values, by its heading or else the last, and those that may count states."""
    every = [Column(at + 1, table.heads[at], "", table.numbers[:, at], []) for at in rest]
    keys = [
        x
        for x in every[:-1]
        if role_of(x.head) in (None, "setting")
        and (x.head.lower() == "t" or not quantity_in(x.head))
        and len(np.unique(x.values)) <= len(x.values) / SHORTEST_AXIS
    ]
    found = [x for x in every if x.number not in {key.number for key in keys}]
    if chosen is not None:
        found = chosen_columns(table.path, every, chosen)
    elif found:
        found = state_columns(table.path, found, None)
    values = [x.number - 1 for x in found]
    return values if len(values) == 1 else [], [x.number - 1 for x in keys if x.number - 1 not in values]


def _from_columns(table: Table, unit: str | None) -> xarray.DataArray:
    """Places are in pixels of the scan, unless the header gives its size."""
    order = np.argsort([bool(PLACE_HEAD.search(head)) for head in table.heads], kind="stable")
    table = replace(table, heads=[table.heads[at] for at in order], numbers=table.numbers[:, order])
    wavelength, heads, values = split_axis(table, unit)
    x, y = np.array([PLACE_HEAD.findall(head)[-1] for head in heads.values()], float).T
    axes = [np.unique(steps, return_inverse=True) for steps in (y, x, np.zeros(len(x)))]
    size = {found[1].lower(): found[2] for note in table.notes if (found := _SCAN_SIZE.match(note))}
    coordinates = {}
    for name, side, (steps, _) in zip("yx", ("height", "width"), axes, strict=False):
        sized = re.fullmatch(r"\d+[.,]?\d*", size.get(side, ""))
        step = float(size[side].replace(",", ".")) / (steps[-1] + 1) if sized else 0
        coordinates[name] = (name, steps * (step or 1), {"units": size.get("unit", "") if step else ""})
    return _labelled(table, _placed(table.path, axes, values), wavelength, coordinates, table.heads[-1])


def _placed(path: Path, axes: list[tuple[Array, Array]], rows: Array) -> Array:
    """Arrange the rows as (y, x, state, wavelength). Each axis has its labels, and each row's place."""
    shape, places = [len(labels) for labels, _ in axes], tuple(places for _, places in axes)
    if np.prod(shape, dtype=float) * rows.shape[1] > MOST_VALUES:
        raise InputError(f"The places in {path} do not lie on a grid, or the grid is too large for a table.")
    if len(np.unique(np.ravel_multi_index(places, shape))) < len(rows):
        raise InputError(
            f"{path} has several rows for one place and state. Add a column that counts the states."
        )
    cube = np.full([*shape, rows.shape[1]], np.nan)
    cube[places] = rows
    return cube.reshape(*shape[:3], -1)


def _labelled(table: Table, cube: Array, wavelength: Array, coordinates: dict, head: str) -> xarray.DataArray:
    words = f"{head} {noted_values(table.notes)}"
    about = {"units": "%"} if PERCENT.search(words) else {}
    name = stated_quantity(words, cube) or re.sub(r"\W.*", "", head) or None
    coordinates = {**coordinates, "wavelength": ("wavelength", wavelength, {"units": "nm"})}
    return xarray.DataArray(cube, coordinates, ("y", "x", "state", "wavelength"), name, about)


def _grid(positions: Array) -> tuple[Array, Array]:
    """Return the lines of the scan, and the line of each position."""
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
