"""Findings on disk: a result as three files, and an analysis as a picture and a table."""

import csv
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np

from reflectornn.errors import InputError
from reflectornn.retrieval.result import Result

if TYPE_CHECKING:
    from reflectornn.output.pictures import Analysis

FILES = ("nk.csv", "result.nc", "overview.png")


def analysis_files(name: str) -> tuple[str, str]:
    return f"{name}.png", f"{name}.csv"


def save(result: "Result | Analysis", folder: str | Path, *, overwrite: bool = False) -> Path:
    """Write a result, or an analysis of one, into `folder`. No file appears until all are complete."""
    from reflectornn.output.netcdf import write_netcdf
    from reflectornn.output.pictures import Analysis, write_picture

    writers: dict[str, Callable[[Any, Path], None]]
    if isinstance(result, Result):
        writers = dict(zip(FILES, (_write_table, write_netcdf, write_picture), strict=True))
    elif isinstance(result, Analysis):
        name = "-".join(re.findall("[A-Z][a-z]+", type(result).__name__)).lower()
        writers = dict(zip(analysis_files(name), (write_picture, _write_columns), strict=True))
    else:
        raise InputError(f"save takes a result or an analysis of one, not a {type(result).__name__}.")
    folder = Path(folder)
    check_free(folder, overwrite, writers)
    # Not tempfile: on Windows its folders pass owner-only rights to the files made in them.
    staging = folder / f".partial-{uuid4().hex}"
    try:
        staging.mkdir(parents=True)
        for name, write in writers.items():
            write(result, staging / name)
        for name in writers:
            (staging / name).replace(folder / name)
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


def check_free(folder: Path, overwrite: bool, names: Iterable[str] = FILES) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, but results go into a folder. Choose another name.")
    if not overwrite and (taken := [name for name in names if (folder / name).exists()]):
        raise InputError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or ask to overwrite."
        )


def check_inputs_kept(folder: Path, names: Iterable[str], inputs: Iterable[str | Path | None]) -> None:
    targets = {(folder / name).resolve() for name in names}
    for source in inputs:
        if source is not None and Path(source).resolve() in targets:
            raise InputError(f"The results would replace the input {source}. Choose another folder.")


def _write_columns(analysis: "Analysis", path: Path) -> None:
    columns = analysis.table()
    cells = [
        ["" if np.isnan(x) else f"{x:.8g}" for x in values.tolist()] if values.dtype.kind == "f" else values
        for values in columns.values()
    ]
    with path.open("w", encoding="ascii", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([list(columns), *zip(*cells, strict=True)])


def _write_table(result: Result, path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write("state,wavelength_nm,n,k,n_std,k_std,trusted\n")
        for state, trusted in enumerate(result.trusted):
            columns = [
                result.wavelength,
                *(x[state] for x in (result.n, result.k, result.n_std, result.k_std)),
            ]
            np.savetxt(file, np.transpose(columns), f"{state},%.10g,%.8g,%.8g,%.6g,%.6g,{bool(trusted)}")
