"""Reads the named arrays in a MATLAB or NumPy file, and makes a table of them."""

import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.tables.header import name_and_unit
from reflectornn.tables.lines import check_size
from reflectornn.tables.table import Table
from reflectornn.tables.transposed import NAMES_AXIS

MOST_NUMBERS = 50_000_000
_PLAIN_AXIS = re.compile(r"x|w|l|e|e_?ev|(x_?)?axis|.*_(nm|um|ev)", re.IGNORECASE)


def holds_variables(path: Path) -> bool:
    """Whether the file is MATLAB's or NumPy's. Woollam's and Sopra's text files also end in .mat."""
    if path.suffix.lower() != ".mat":
        return path.suffix.lower() in (".npz", ".npy")
    try:
        with path.open("rb") as file:
            start = file.read(20)
    except OSError:
        return False
    return start.startswith(b"MATLAB ") or b"\0\0\0" in start  # version 4 has no title


def read_variables(path: Path) -> dict[str, Array]:
    """Return the file's arrays of more than one number, without their dimensions of length one."""
    check_size(path)
    try:
        found = dict(_from_matlab(path) if path.suffix.lower() == ".mat" else _from_numpy(path))
    except Exception as error:  # the libraries' errors share no base class
        raise InputError(f"{path} cannot be read as a MATLAB or NumPy file: {error}.") from None
    return {name: x.squeeze() for name, x in found.items() if x.dtype.kind in "fiuc" and x.size > 1}


def axis_variable(path: Path, variables: dict[str, Array], lengths: set[int] | None = None) -> str:
    """Return the name of the variable that is the spectral axis."""
    vectors = [name for name, x in variables.items() if x.ndim == 1 and (not lengths or len(x) in lengths)]
    named = [name for name in vectors if NAMES_AXIS.search(name)]
    if not (named := named or [name for name in vectors if _PLAIN_AXIS.fullmatch(name) and not lengths]):
        raise InputError(f"{path} needs a vector named wavelength or energy. It has {_listed(variables)}.")
    if len({len(variables[name]) for name in named}) > 1:
        raise InputError(f"{path} has several axes: {', '.join(named)}. Save it with one.")
    return named[0]


def variables_table(path: Path, layout: str | None) -> Table:
    """Return the axis and a column for each spectrum. Vectors with a value per spectrum give the titles."""
    variables = read_variables(path)
    if len(variables) == 1 and (matrix := next(iter(variables.values()))).ndim == 2:
        return _from_matrix(path, matrix.real.astype(float), layout)
    axis = axis_variable(path, variables)
    pixels = len(variables[axis])
    heads, titles, columns = [axis], [""], [variables[axis].real[:, None]]
    for name, values in variables.items():
        if name == axis or pixels not in values.shape or values.ndim > 2:
            continue
        if values.shape == (pixels, pixels) and layout is None:
            raise InputError(f"{path}: {name} is square. Give the option layout: columns or rows.")
        in_rows = values.shape[0] != pixels or (values.shape == (pixels, pixels) and layout == "rows")
        values = values.T if in_rows else values.reshape(pixels, -1)
        parts = {name: values}
        if np.iscomplexobj(values):
            real, imaginary = ("eps1", "eps2") if name.lower().startswith("e") else ("n", "k")
            parts = {real: values.real, imaginary: values.imag}
        for head, part in parts.items():
            heads += [head] * part.shape[1]
            titles += _titles(variables, axis, part.shape[1])
            columns.append(part)
    if len(columns) == 1:
        raise InputError(f"{path} has no spectra as long as its axis, {axis}. It has {_listed(variables)}.")
    return Table(path, heads, np.hstack(columns, dtype=float), [], titles)


def _titles(variables: dict[str, Array], axis: str, count: int) -> list[str]:
    settings = [
        (*name_and_unit(x), v.real) for x, v in variables.items() if v.shape == (count,) and x != axis
    ]
    return [
        " ".join(f"{name} = {x[at]:.7g} {unit}" for name, unit, x in settings).strip() for at in range(count)
    ]


def _from_matrix(path: Path, matrix: Array, layout: str | None) -> Table:
    """Make a table of a matrix whose first column or first row is the axis."""
    if layout is None:
        down, along = (bool(np.all(x > 0) or np.all(x < 0)) for x in map(np.diff, (matrix[:, 0], matrix[0])))
        if down and along:  # an axis is larger than the values beside it, or the longer side
            down, along = len(matrix) > 4 * len(matrix.T), len(matrix.T) > 4 * len(matrix)
        if down == along:
            raise InputError(
                f"{path} holds one matrix, and no vector named wavelength. If its first column or row is the "
                "axis, give the option layout: columns or rows."
            )
        layout = "columns" if down else "rows"
    numbers = matrix if layout == "columns" else matrix.T
    return Table(path, [""] * numbers.shape[1], numbers, [])


def _from_numpy(path: Path) -> Iterator[tuple[str, Array]]:
    if path.suffix.lower() == ".npy":
        yield path.stem, np.array(np.load(path, mmap_mode="r", allow_pickle=False))
        return
    with zipfile.ZipFile(path) as archive:
        _check_count(sum(member.file_size for member in archive.infolist()) // 8)
    with np.load(path, allow_pickle=False) as arrays:
        for name in arrays:
            try:
                yield name, np.asarray(arrays[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):  # Python objects, which could run code, are passed over
                    raise


def _from_matlab(path: Path) -> Iterator[tuple[str, Array]]:
    from scipy.io import matlab

    if matlab.matfile_version(str(path))[0] == 2:
        yield from _from_hdf5(path)
        return
    _check_count(sum(math.prod(shape) for _, shape, _ in matlab.whosmat(str(path))))
    yield from _fields(matlab.loadmat(str(path), simplify_cells=True))


def _fields(struct: dict[str, Any], within: str = "") -> Iterator[tuple[str, Array]]:
    """Yield a struct's arrays. Each keeps its own name, with a prefix if several structs could share it."""
    several = sum(isinstance(value, dict) for value in struct.values()) > 1
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{within}{name}." if several or within else "")
        elif isinstance(value, np.ndarray):
            yield within + name, value


def _from_hdf5(path: Path) -> Iterator[tuple[str, Array]]:
    """Read a file of MATLAB's version 7.3, which stores each array transposed."""
    import h5py

    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        arrays = {x: file[x] for x in names if isinstance(file[x], h5py.Dataset) and not x.startswith("#")}
        _check_count(sum(array.size or 0 for array in arrays.values()))
        for name, array in arrays.items():
            if array.attrs.get("MATLAB_class") != b"char":
                yield name.replace("/", "."), np.asarray(array).T


def _check_count(numbers: int) -> None:
    if numbers > MOST_NUMBERS:
        raise ValueError(f"it holds over the limit of {MOST_NUMBERS:,} numbers")


def _listed(variables: dict[str, Array]) -> str:
    shown = [f"{name} ({' x '.join(map(str, x.shape))})" for name, x in variables.items()]
    return ", ".join(shown[:12]) or "no arrays of numbers"
