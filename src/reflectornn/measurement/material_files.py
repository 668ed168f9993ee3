"""Optical constants from a file."""

import re
import tempfile
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.axis import split_axis
from reflectornn.measurement.quantities import choose
from reflectornn.optics.library import PageMaterial
from reflectornn.optics.materials import Material
from reflectornn.tables.lines import read_lines, read_text
from reflectornn.tables.table import Table, parse_table

PAIRS = {"nk": ("n", "k"), "eps": ("eps1", "eps2")}
YAML_SUFFIXES, MOST_YAML_CHARACTERS = (".yml", ".yaml"), 5_000_000
_EPS = r"(?:e|eps|epsilon|\u03b5)"
_COLUMNS = {
    "n": r"n|(refractive )?index( of refraction)?( n)?",
    "k": r"k|kappa|extinction( coeff\w*)?( k)?",
    "eps1": rf"{_EPS} ?(1|\u2081|real)|re(al)? {_EPS}",
    "eps2": rf"{_EPS} ?(2|\u2082|imag)|im(ag)? {_EPS}",
}
_NOTED_PAIRS = {"nk": "nk", "e1e2": "eps"}  # the third line of a Woollam table
_SECOND_TABLE = re.compile(r"\W*wl\W+k\W*", re.IGNORECASE)  # refractiveindex.info's CSV lists k below n
_ONE_PAGE_CATALOGUE = "[{SHELF: own, content: [{BOOK: own, content: [{PAGE: own, data: own.yml}]}]}]"


def read_material(path: str | Path, *, unit: str | None = None, quantity: str | None = None) -> Material:
    """Read a table of n and k, or of eps1 and eps2; or a page of refractiveindex.info, as YAML.

    The keywords settle what a file leaves unsaid: the `unit` of its axis, and its `quantity`, "nk" or "eps".
    """
    path, quantity = Path(path), quantity and choose(quantity, list(PAIRS), "A material's quantity")
    if path.suffix.lower() in YAML_SUFFIXES:
        return _from_yaml(path)
    lines = read_lines(path)
    if cut := next((at for at, (_, line) in enumerate(lines) if _SECOND_TABLE.fullmatch(line)), 0):
        n, k = (split_axis(parse_table(path, part, "columns"), unit) for part in (lines[:cut], lines[cut:]))
        both = np.union1d(n[0], k[0])
        real, imaginary = (np.interp(both, axis, values[0], np.nan, np.nan) for axis, _, values in (n, k))
        return Material(both, real + 1j * imaginary, path.name)
    table = parse_table(path, lines, "columns")
    try:
        wavelength, heads, values = split_axis(table, unit)
    except InputError as error:
        unsaid = not (any(table.heads) or quantity or _noted_pair(table)) and "option unit" in str(error)
        raise InputError(f"{error}{' Nor does it say if it holds n, k or eps1, eps2.' * unsaid}") from None
    return Material(wavelength, _index(table, heads, values, quantity), path.name)


def holds_a_material(path: Path) -> bool:
    """Whether a file says that it holds optical constants."""
    if path.suffix.lower() in (*YAML_SUFFIXES, ".mat"):
        return True
    if not path.is_file() or path.suffix.lower() in (".sif", ".spe"):
        return False
    top = [
        re.split(r"\s*[\t;,|]\s*|\s+", line[:200].strip().replace('"', ""))
        for _, line in read_lines(path)[:12]
    ]
    return any(
        (len(x) > 1 and {"n", "eps1"} & set(map(_role, x))) or "".join(x).lower() in _NOTED_PAIRS for x in top
    )


def _index(table: Table, heads: list[str], values: Array, quantity: str | None) -> Array:
    columns = {
        name: [row for head, row in zip(heads, values, strict=True) if _role(head) == name]
        for name in _COLUMNS
    }
    if not any(columns.values()) and len(values) <= 2:
        # n is never negative, so a column that is must be eps1.
        pair = (
            _noted_pair(table)
            or quantity
            or ("eps" if len(values) == 2 and np.nanmin(values[0]) < 0 else None)
        )
        columns.update(zip(PAIRS.get(pair or "", ()), ([row] for row in values), strict=False))
    match columns:
        case {"n": [n], "k": [k]}:
            return n + 1j * k
        case {"eps1": [real], "eps2": [imaginary]}:
            return np.sqrt(real + 1j * imaginary)
        case {"n": [n]} if len(heads) == 1:
            return n + 0j
    raise InputError(
        f"{table.path} does not say which columns hold n and k, or eps1 and eps2. Give it a header such as "
        "wavelength_nm,n,k; or, if it has just these three columns, the option quantity: nk or eps."
    )


def _role(head: str) -> str | None:
    """CompleteEASE follows each name with the layer's, as in "n, Si" and "e1 Gen-Osc"."""
    head = re.sub(r"^(n|k|e1|e2) (?!std|err|unc|\+|\u00b1|\()", r"\1,", head, flags=re.IGNORECASE)
    plain = re.sub(r"[\W_]+", " ", head.partition(",")[0]).strip().lower()
    return next((name for name, pattern in _COLUMNS.items() if re.fullmatch(pattern, plain)), None)


def _noted_pair(table: Table) -> str | None:
    words = (re.sub(r"\W", "", note).lower() for note in table.notes)
    return next((_NOTED_PAIRS[word] for word in words if word in _NOTED_PAIRS), None)


def _from_yaml(path: Path) -> Material:
    """The library's package evaluates all of the site's formulas, but only as pages of a database."""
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
