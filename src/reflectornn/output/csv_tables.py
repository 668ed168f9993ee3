"""Writes the CSV files of a result and of its analyses."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.output.channel_table import channel_columns
from reflectornn.retrieval.legs import directions, is_loop
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.varying import follows_thickness, thickness_varies


def cell(value: object) -> object:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.8g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value


def write_columns(columns: dict[str, Array], path: Path) -> None:
    rows = zip(*(map(cell, values.tolist()) for values in columns.values()), strict=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([list(columns), *rows])


def write_states(result: Result, path: Path) -> None:
    count = len(result.n)
    columns: dict[str, Any] = {
        **result.labels(np.arange(count)),
        "source": result.settings.get("state_names") or [""] * count,
        "trusted": result.trusted,
        "reasons": result.reasons,
    }
    if follows_thickness(result) or thickness_varies(result):
        columns |= {"thickness_nm": result.thicknesses, "thickness_std_nm": result.thicknesses_std}
    if result.time is not None:
        columns["time_s"] = result.time
    if result.rate is not None:
        columns |= {"rate": result.rate, "rate_std": result.rate_std, "rate_unit": [result.rate_unit] * count}
    if result.share is not None:
        columns |= {"share": result.share, "share_std": result.share_std}
    if is_loop(result.stimulus):
        columns["direction"] = np.where(directions(result.stimulus) > 0, "up", "down")
    write_columns({name: np.array(values) for name, values in columns.items()}, path)


def write_channels(result: Result, path: Path) -> None:
    write_columns(channel_columns(result), path)


def write_phases(result: Result, path: Path) -> None:
    columns = {
        "phase": np.repeat([x.name for x in result.phases], len(result.wavelength)),
        "wavelength_nm": np.tile(result.wavelength, len(result.phases)),
        **{
            name: np.ravel([getattr(x, name) for x in result.phases]) for name in ("n", "k", "n_std", "k_std")
        },
        "trusted": np.full(len(result.phases) * len(result.wavelength), result.trusted.any()),
    }
    write_columns(columns, path)


def write_nk(result: Result, path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write("state,wavelength_nm,n,k,n_std,k_std,trusted\n")
        for state, trusted in enumerate(result.trusted):
            columns = [
                result.wavelength,
                *(x[state] for x in (result.n, result.k, result.n_std, result.k_std)),
            ]
            np.savetxt(file, np.transpose(columns), f"{state},%.10g,%.8g,%.8g,%.6g,%.6g,{bool(trusted)}")
