"""Finds the files in a folder that a save makes out of date, and the inputs that it must keep."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.material_files import read_material
from reflectornn.optics.materials import Material
from reflectornn.output.choices import PICTURE_FORMATS
from reflectornn.retrieval.result import Result

RESULT, REPORT, CHANNELS, PHASES = "result.nc", "report.html", "channels.csv", "phases.csv"
# Their heads tell these tables from a user's own of the same name, even once a spreadsheet has saved them.
RESULT_HEADS = {
    "nk.csv": "state wavelength_nm n k n_std",
    "states.csv": "state stimulus unit source",
    CHANNELS: "channel sample instrument quantity angle_deg polarisation na stack stated_low_nm",
    PHASES: "phase wavelength_nm n k n_std",
}
ANALYSIS_HEADS = {
    "excitons.csv": "line state stimulus unit",
    "bose-einstein.csv": "parameter value std unit",
    "kramers-kronig.csv": "state stimulus unit wavelength_nm",
    "sensitivity.csv": "wavelength_nm mean_change_of_n",
    "correlation.csv": "spectrum_wavelength_nm",
    "scores.csv": "state stimulus unit",
}


def outdated_by(folder: Path, names: Collection[str]) -> list[str]:
    """Return the other files that become out of date when `names` are replaced."""
    is_result = RESULT in names and (folder / RESULT).exists()
    tables = [x for x in ANALYSIS_HEADS if (is_result or x in names) and _is_ours(folder / x)]
    stems = ["overview"] * is_result + [Path(table).stem for table in tables]
    optional = [REPORT, *(x for x in (CHANNELS, PHASES) if _is_ours(folder / x))] * is_result
    derived = [*optional, *tables, *(f"{x}.{end}" for x in stems for end in PICTURE_FORMATS)]
    return [name for name in derived if name not in names and (folder / name).is_file()]


def inputs_among(folder: Path, names: Collection[str], result: Result) -> list[Path]:
    """Return the named files that are inputs of `result`. It knows their names, but not their folders."""
    tables = _tables(result)
    named = {name for some in result.settings.get("files", {}).values() for name in np.atleast_1d(some)}
    named |= {table.name for table, _ in tables}
    return [
        path
        for path in (folder / name for name in names if name in named)
        if path.is_file() and (not _is_ours(path) or _is_one_of(path, tables))
    ]


def _is_ours(path: Path) -> bool:
    heads = (RESULT_HEADS | ANALYSIS_HEADS).get(path.name, "").encode().split()
    try:
        with path.open("rb") as file:
            return bool(heads) and re.findall(rb"\w+", file.readline(200))[: len(heads)] == heads
    except OSError:
        return False


def _tables(result: Result) -> list[tuple[Material, Array]]:
    """Return the result's materials, each with the wavelengths on which it is known."""
    tables: list[tuple[Material, Array]] = []

    def note(wavelength: Array, table: Material) -> Material:
        tables.append((table, wavelength))
        return table

    for stack, wavelength in [
        (result.stack, result.wavelength),
        *((x.stack, x.wavelength) for x in result.channels),
    ]:
        if stack is not None:
            stack.with_materials(partial(note, wavelength))
    if result.baseline is not None:
        note(result.wavelength, Material(result.wavelength, result.baseline, result.settings["baseline"]))
    return tables


def _is_one_of(path: Path, tables: list[tuple[Material, Array]]) -> bool:
    try:
        saved = read_material(path)
    except InputError:
        return False
    for table, wavelength in tables:
        with suppress(InputError):  # it may cover the wavelengths of only some channels
            if np.allclose(saved.nk(wavelength), table.nk(wavelength), 1e-12, 0):
                return True
    return False
