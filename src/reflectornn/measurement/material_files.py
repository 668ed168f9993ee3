"""Reads optical constants from a file."""

import re
import tempfile
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.axis import split_axis
from reflectornn.measurement.columns import Column, gather
from reflectornn.measurement.constant_heads import PAIRS, constant_in, in_plane, noted_pair
from reflectornn.measurement.quantities import choose
from reflectornn.measurement.spectrum_files import holds_tables
from reflectornn.optics.library import PageMaterial
from reflectornn.optics.materials import Material
from reflectornn.tables.formats import read_tables
from reflectornn.tables.lines import Line, read_lines, read_text
from reflectornn.tables.table import parse_tables
from reflectornn.tables.variables import holds_variables

YAML_SUFFIXES, MOST_YAML_CHARACTERS = (".yml", ".yaml"), 5_000_000
_SECOND_TABLE = re.compile(r"\W*wl\W+k\W*", re.IGNORECASE)  # refractiveindex.info's CSV lists k below n
_MODEL = re.compile(
    r"\W*(gen-?osc|cauchy|sellmeier|lorentz|tauc.lorentz|b-?spline|ema|user)\W*", re.IGNORECASE
)
_ONE_PAGE_CATALOGUE = "[{SHELF: own, content: [{BOOK: own, content: [{PAGE: own, data: own.yml}]}]}]"


def read_material(path: str | Path, *, unit: str | None = None, quantity: str | None = None) -> Material:
    """Read a table of n and k, or of eps1 and eps2; or a page of refractiveindex.info, as YAML.

    The keywords give what a file does not say: the `unit` of its axis, and its `quantity`, "nk" or "eps".
    Of ordinary and extraordinary constants, it takes the ordinary ones, which act in the film's plane.
    """
    path, quantity = Path(path), quantity and choose(quantity, list(PAIRS), "A material's quantity")
    if path.suffix.lower() in YAML_SUFFIXES:
        return _from_yaml(path)
    lines = [] if holds_variables(path) else read_lines(path)
    top = [line for _, line in lines[:3]]
    if path.suffix.lower() == ".mat" and any(map(_MODEL.fullmatch, top)) and not noted_pair(top):
        raise InputError(
            f"{path} holds a model's parameters, not a table. In CompleteEASE or WVASE, export the layer's "
            "optical constants as a table of n and k."
        )
    if cut := next((at for at, (_, line) in enumerate(lines) if at and _SECOND_TABLE.fullmatch(line)), 0):
        return _from_two_tables(path, lines[:cut], lines[cut:], unit)
    tables = read_tables(path, None if holds_variables(path) else "columns")
    pair = noted_pair(tables[0].notes) or quantity
    try:
        wavelength, columns = gather(tables, unit)
    except InputError as error:
        unsaid = not (any(tables[0].heads) or pair) and "option unit" in str(error)
        raise InputError(f"{error}{' Nor does it say if it holds n, k or eps1, eps2.' * unsaid}") from None
    return Material(wavelength, _index(path, columns, pair), path.name)


def holds_a_material(path: Path) -> bool:
    """Whether a file says that it holds optical constants."""
    suffix = path.suffix.lower()
    if suffix in (*YAML_SUFFIXES, ".nk") or (suffix == ".mat" and not holds_variables(path)):
        return True
    if not path.is_file() or not holds_tables(path):
        return False
    try:
        table = read_tables(path, None if holds_variables(path) else "columns")[0]
    except InputError:  # it is for the reader of spectra to say why
        return False
    named = {constant_in(head) for head in table.heads[1:]}
    return bool(noted_pair(table.notes) or {"n", "eps1"} & named)


def _from_two_tables(path: Path, upper: list[Line], lower: list[Line], unit: str | None) -> Material:
    n, k = (split_axis(parse_tables(path, part, "columns")[0], unit) for part in (upper, lower))
    both = np.union1d(n[0], k[0])
    real, imaginary = (np.interp(both, axis, values[0], np.nan, np.nan) for axis, _, values in (n, k))
    return Material(both, real + 1j * imaginary, path.name)


def _index(path: Path, columns: list[Column], pair: str | None) -> Array:
    columns = [columns[at] for at in in_plane([column.name for column in columns])]
    found: dict[str, list[Array]] = {}
    for column in columns:
        if name := constant_in(column.head):
            found.setdefault(name, []).append(column.values)
    if not found and len(columns) <= 2:
        # n is never negative, so a column that is must be eps1.
        pair = pair or ("eps" if len(columns) == 2 and np.any(columns[0].values < 0) else None)
        found = {name: [x.values] for name, x in zip(PAIRS.get(pair or "", ()), columns, strict=False)}
    # The two directions in the plane of a uniaxial film are the same.
    found = {
        name: x[:1] if np.array_equal(x[:-1], x[1:], equal_nan=True) or len(x) == 1 else x
        for name, x in found.items()
    }
    match found:
        case {"n": [n], "k": [k]}:
            return n + 1j * k
        case {"eps1": [real], "eps2": [imaginary]}:
            return np.sqrt(real + 1j * imaginary)
        case {"n": [n]} if len(columns) == 1:
            return n + 0j
    if any(len(some) > 1 for some in found.values()):
        raise InputError(
            f"{path} holds several sets of optical constants, and does not say that one alone is ordinary, "
            "or in the plane. Keep the pair for the polarisation of your light."
        )
    raise InputError(
        f"{path} does not say which columns hold n and k, or eps1 and eps2. Give it a header such as "
        "wavelength_nm,n,k; or, if it has just these three columns, the option quantity: nk or eps."
    )


def _from_yaml(path: Path) -> Material:
    """Read a page of refractiveindex.info through a temporary database.

    The library's package evaluates all of the site's formulas, but only as pages of a database.
    """
    import refractiveindex

    if len(text := read_text(path)) > MOST_YAML_CHARACTERS:
        raise InputError(f"{path} is larger than the limit for YAML, {MOST_YAML_CHARACTERS // 10**6} MB.")
    with tempfile.TemporaryDirectory() as database:
        Path(database, "data").mkdir()
        Path(database, "data", "own.yml").write_text(text, encoding="utf-8")
        Path(database, "catalog-nk.yml").write_text(_ONE_PAGE_CATALOGUE, encoding="utf-8")
        return PageMaterial(
            path.name, lambda: refractiveindex.RefractiveIndexMaterial("own", "own", "own", db_path=database)
        )
