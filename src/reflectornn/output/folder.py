"""Findings on disk: a result as tables, a netCDF file and pictures; an analysis as a picture and a table."""

import csv
import re
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import choose
from reflectornn.output.choices import PICTURE_FORMATS
from reflectornn.retrieval.result import Result

if TYPE_CHECKING:
    from reflectornn.output.pictures import Analysis

REPORT = "report.html"


def result_files(picture_format: str = "png", report: bool = False) -> list[str]:
    picture = f"overview.{choose(picture_format, PICTURE_FORMATS, 'format')}"
    return ["nk.csv", "states.csv", "result.nc", picture, *[REPORT] * report]


def analysis_files(name: str, picture_format: str = "png") -> list[str]:
    return [f"{name}.{choose(picture_format, PICTURE_FORMATS, 'format')}", f"{name}.csv"]


def save(
    result: "Result | Analysis",
    folder: str | Path,
    *,
    overwrite: bool = False,
    report: bool = False,
    format: str = "png",
    axis: str = "nm",
) -> Path:
    """Write a result, or an analysis of one, into `folder`. No file appears until all are complete.

    `report` adds `report.html` to a result. Pictures are "png", "svg" or "pdf", on an axis of "nm" or "eV".
    """
    from reflectornn.output.netcdf import write_netcdf
    from reflectornn.output.pictures import Analysis, write_picture
    from reflectornn.output.report import write_report

    writers: list[Callable[[Any, Path], None]]
    if isinstance(result, Result):
        names = result_files(format, report)
        writers = [
            _write_nk,
            _write_states,
            write_netcdf,
            *(partial(x, axis=axis) for x in (write_picture, write_report)),
        ]
    elif isinstance(result, Analysis):
        names = analysis_files("-".join(re.findall("[A-Z][a-z]+", type(result).__name__)).lower(), format)
        writers = [write_picture, lambda analysis, path: _write_columns(analysis.table(), path)]
    else:
        raise InputError(f"save takes a result or an analysis of one, not a {type(result).__name__}.")
    folder = Path(folder)
    check_free(folder, overwrite, names)
    # These would go on showing the result that is being replaced.
    stale = {REPORT, *(f"overview.{x}" for x in PICTURE_FORMATS)} - set(names)
    stale = stale if isinstance(result, Result) and (folder / "result.nc").exists() else set()
    # Not tempfile: on Windows its folders pass owner-only rights to the files made in them.
    staging = folder / f".partial-{uuid4().hex}"
    try:
        staging.mkdir(parents=True)
        for name, write in zip(names, writers, strict=False):
            write(result, staging / name)
        for name in names:
            (staging / name).replace(folder / name)
        for name in stale:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"The result cannot be written to {folder}: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return folder


def load(path: str | Path) -> Result:
    """Open a saved result, from its folder or its `result.nc`."""
    from reflectornn.output.netcdf import read_netcdf

    path = Path(path) / "result.nc" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no saved result at {path}.")
    return read_netcdf(path)


def check_free(folder: Path, overwrite: bool, names: Iterable[str] = ()) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, but results go into a folder. Choose another name.")
    if not overwrite and (taken := [name for name in names if (folder / name).exists()]):
        raise InputError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or ask to overwrite."
        )


def check_inputs_kept(folder: Path, names: Iterable[str], inputs: Iterable[str | Path]) -> None:
    targets = {(folder / name).resolve() for name in names}
    for source in inputs:
        if Path(source).resolve() in targets:
            raise InputError(f"This would replace the input {source}. Write somewhere else.")


def _write_columns(columns: dict[str, Array], path: Path) -> None:
    def cell(value: object) -> object:
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:.8g}"
        # A spreadsheet would run such text as a formula.
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value

    rows = zip(*(map(cell, values.tolist()) for values in columns.values()), strict=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([list(columns), *rows])


def _write_states(result: Result, path: Path) -> None:
    count = len(result.n)
    columns: dict[str, Any] = {
        **result.labels(np.arange(count)),
        "source": result.settings.get("state_names") or [""] * count,
        "trusted": result.trusted,
        "reasons": result.reasons,
    }
    if result.settings.get("vary_thickness"):
        columns |= {"thickness_nm": result.thicknesses, "thickness_std_nm": result.thicknesses_std}
    _write_columns({name: np.array(values) for name, values in columns.items()}, path)


def _write_nk(result: Result, path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write("state,wavelength_nm,n,k,n_std,k_std,trusted\n")
        for state, trusted in enumerate(result.trusted):
            columns = [
                result.wavelength,
                *(x[state] for x in (result.n, result.k, result.n_std, result.k_std)),
            ]
            np.savetxt(file, np.transpose(columns), f"{state},%.10g,%.8g,%.8g,%.6g,%.6g,{bool(trusted)}")
