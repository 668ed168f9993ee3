"""A result on disk: a folder with `nk.csv`, `result.nc` and `overview.png`."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import numpy as np

from reflectornn.errors import InputError
from reflectornn.retrieval.result import Result

FILES = ("nk.csv", "result.nc", "overview.png")


def save(result: Result, folder: str | Path, *, overwrite: bool = False) -> Path:
    """Write a result's three files into `folder`. No file appears until all three are complete."""
    from reflectornn.output.netcdf import write_netcdf
    from reflectornn.output.overview import write_overview

    folder = Path(folder)
    check_free(folder, overwrite)
    # Not tempfile: on Windows its folders pass owner-only rights to the files made in them.
    staging = folder / f".partial-{uuid4().hex}"
    try:
        staging.mkdir(parents=True)
        for name, write in zip(FILES, (_write_table, write_netcdf, write_overview), strict=True):
            write(result, staging / name)
        for name in FILES:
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


def _write_table(result: Result, path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write("state,wavelength_nm,n,k,n_std,k_std,trusted\n")
        for state, trusted in enumerate(result.trusted):
            columns = [
                result.wavelength,
                *(x[state] for x in (result.n, result.k, result.n_std, result.k_std)),
            ]
            np.savetxt(file, np.transpose(columns), f"{state},%.10g,%.8g,%.8g,%.6g,%.6g,{bool(trusted)}")
