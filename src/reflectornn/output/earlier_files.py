"""What a folder already holds: files that a save puts out of date, and inputs that it must keep."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from reflectornn.errors import InputError
from reflectornn.measurement.material_files import read_material
from reflectornn.optics.materials import Material
from reflectornn.output.choices import PICTURE_FORMATS
from reflectornn.retrieval.result import Result

RESULT, REPORT = "result.nc", "report.html"
# Their heads tell these tables from a user's own of the same name, even once a spreadsheet has saved them.
RESULT_HEADS = {"nk.csv": "state wavelength_nm n k n_std", "states.csv": "state stimulus unit source"}
ANALYSIS_HEADS = {
    "excitons.csv": "line state stimulus unit",
    "bose-einstein.csv": "parameter value std unit",
    "kramers-kronig.csv": "state stimulus unit wavelength_nm",
    "sensitivity.csv": "wavelength_nm mean_change_of_n",
    "correlation.csv": "spectrum_wavelength_nm",
    "scores.csv": "state stimulus unit",
}


def outdated_by(folder: Path, names: Collection[str]) -> list[str]:
    """The other files that would go on showing what `names` replace."""
    is_result = RESULT in names and (folder / RESULT).exists()
    tables = [x for x in ANALYSIS_HEADS if (is_result or x in names) and _is_ours(folder / x)]
    stems = ["overview"] * is_result + [Path(table).stem for table in tables]
    derived = [*[REPORT] * is_result, *tables, *(f"{x}.{end}" for x in stems for end in PICTURE_FORMATS)]
    return [name for name in derived if name not in names and (folder / name).is_file()]


def inputs_among(folder: Path, names: Collection[str], result: Result) -> list[Path]:
    """Those of the files that `result` was made from. It knows its inputs' names, but not their folders."""
    tables = _tables(result)
    named = {name for some in result.settings.get("files", {}).values() for name in np.atleast_1d(some)}
    named |= {table.name for table in tables}
    return [
        path
        for path in (folder / name for name in names if name in named)
        if path.is_file() and (not _is_ours(path) or _is_one_of(path, tables, result))
    ]


def _is_ours(path: Path) -> bool:
    heads = (RESULT_HEADS | ANALYSIS_HEADS).get(path.name, "").encode().split()
    try:
        with path.open("rb") as file:
            return bool(heads) and re.findall(rb"\w+", file.readline(200))[: len(heads)] == heads
    except OSError:
        return False


def _tables(result: Result) -> list[Material]:
    tables: list[Material] = []

    def note(table: Material) -> Material:
        tables.append(table)
        return table

    if result.stack is not None:
        result.stack.with_materials(note)
    if result.baseline is not None:
        note(Material(result.wavelength, result.baseline, result.settings["baseline"]))
    return tables


def _is_one_of(path: Path, tables: list[Material], result: Result) -> bool:
    try:
        index = read_material(path).nk(result.wavelength)
    except InputError:
        return False
    return any(np.allclose(index, table.nk(result.wavelength), 1e-12, 0) for table in tables)
