"""Saves a result as tables, a netCDF file and pictures, and an analysis as a picture and a table."""

from __future__ import annotations  # so that inspect.signature(save) works before `Analysis` is imported

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reflectornn.errors import InputError
from reflectornn.files import PATIENCE, check_replaceable, holding, write_together
from reflectornn.measurement.quantities import choose
from reflectornn.output.choices import PICTURE_FORMATS
from reflectornn.output.csv_tables import write_channels, write_columns, write_nk, write_phases, write_states
from reflectornn.output.earlier_files import CHANNELS, PHASES, REPORT, RESULT, inputs_among, outdated_by
from reflectornn.retrieval.result import Result

if TYPE_CHECKING:
    from reflectornn.output.pictures import Analysis


def result_files(
    picture_format: str = "png", report: bool = False, joint: bool = False, phases: bool = False
) -> list[str]:
    picture = f"overview.{choose(picture_format, PICTURE_FORMATS, 'format')}"
    return [
        "nk.csv",
        "states.csv",
        *[CHANNELS] * joint,
        *[PHASES] * phases,
        RESULT,
        picture,
        *[REPORT] * report,
    ]


def files_of(result: Result, picture_format: str = "png", report: bool = False) -> list[str]:
    """Return the names of all files that `save` writes. Some are known only once there is a result."""
    return result_files(picture_format, report, bool(result.channels), bool(result.phases))


def analysis_files(name: str, picture_format: str = "png") -> list[str]:
    return [f"{name}.{choose(picture_format, PICTURE_FORMATS, 'format')}", f"{name}.csv"]


def save(
    result: Result | Analysis,
    folder: str | Path,
    *,
    overwrite: bool = False,
    report: bool = False,
    format: str = "png",
    axis: str = "nm",
) -> Path:
    """Write a result, or an analysis of one, into `folder`: all of its files, or none.

    A result that replaces another also removes that one's analyses.
    `report` adds `report.html` to a result. Pictures are "png", "svg" or "pdf", on an axis of "nm" or "eV".
    """
    folder = Path(folder)
    writers = _writers(result, report, format, axis)
    check_free(folder, overwrite, writers)
    with holding(folder / RESULT, PATIENCE):
        check_free(folder, overwrite, writers)  # another run may have finished in the meantime
        if isinstance(result, Result):
            check_inputs_kept(folder, writers, inputs_among(folder, writers, result))
        write_together(folder, writers, outdated_by(folder, writers))
    return folder


def _writers(
    result: Result | Analysis, report: bool, picture_format: str, axis: str
) -> dict[str, Callable[[Path], None]]:
    from reflectornn.output.pictures import Analysis, write_picture

    if isinstance(result, Result):
        return result_writers(result, report, picture_format, axis)
    if not isinstance(result, Analysis):
        raise InputError(f"save takes a result or an analysis of one, not a {type(result).__name__}.")
    name = "-".join(re.findall("[A-Z][a-z]+", type(result).__name__)).lower()
    picture, table = analysis_files(name, picture_format)
    return {picture: partial(write_picture, result), table: partial(write_columns, result.table())}


def result_writers(
    result: Result, report: bool = False, picture_format: str = "png", axis: str = "nm"
) -> dict[str, Callable[[Path], None]]:
    """Return each file's writer by name. `result.nc` is last, since it marks the set as complete."""
    from reflectornn.output.netcdf import write_netcdf
    from reflectornn.output.pictures import write_picture
    from reflectornn.output.report import write_report

    drawn = [partial(write, axis=axis) for write in (write_picture, write_report)]
    tables = [write_nk, write_states, *[write_channels] * bool(result.channels)]
    tables += [write_phases] * bool(result.phases)
    each: list[Callable[[Result, Path], None]] = [*tables, write_netcdf, *drawn]
    names = files_of(result, picture_format, report)
    writers: dict[str, Callable[[Path], None]] = {
        name: partial(write, result) for name, write in zip(names, each, strict=False)
    }
    writers[RESULT] = writers.pop(RESULT)
    return writers


def load(path: str | Path) -> Result:
    """Open a saved result, from its folder or its `result.nc`."""
    from reflectornn.output.netcdf import read_netcdf

    path = Path(path) / RESULT if Path(path).is_dir() else Path(path)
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
    """Refuse to replace an input, by whatever path, link or letter case. `names` may include folders."""
    targets = [folder / name for name in names if (folder / name).exists()]
    for source in map(Path, inputs if targets else ()):
        for target in targets if source.exists() else ():
            places = (source, *source.resolve().parents) if target.is_dir() else (source,)
            if any(map(target.samefile, places)):
                raise InputError(f"This would replace the input {source}. Write somewhere else.")


@contextmanager
def reserving(
    folder: Path,
    names: Sequence[str],
    overwrite: bool,
    inputs: Iterable[str | Path] = (),
    patience: float = 0.0,
) -> Iterator[None]:
    """Hold the folder during work that ends in a `save` of `names`. Refuse now what would fail then."""
    check_free(folder, overwrite=True)
    with holding(folder / RESULT, patience):
        check_free(folder, overwrite, names)
        leaving = [*names, *outdated_by(folder, names)]
        check_inputs_kept(folder, leaving, inputs)
        for name in leaving:
            check_replaceable(folder / name)
        yield
