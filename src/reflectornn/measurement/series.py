"""Reads a series of spectra from one file or from many."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from reflectornn.errors import InputError
from reflectornn.measurement.columns import Chosen
from reflectornn.measurement.file_sets import Source, find_files
from reflectornn.measurement.heads import FILE_QUANTITIES
from reflectornn.measurement.quantities import choose
from reflectornn.measurement.spectra import MOST_VALUES, Spectra, regrid, shared_range
from reflectornn.measurement.spectrum_files import read_spectrum_file
from reflectornn.measurement.stimulus import from_names


def read_spectra(
    path: Source,
    *,
    unit: str | None = None,
    quantity: str | None = None,
    layout: str | None = None,
    columns: Chosen | None = None,
    leave_out: Iterable[Path] = (),
) -> Spectra:
    """Read a file of spectra; or a folder, a pattern or a list of files, in natural order.

    The keywords give what a file does not say. `unit` is "nm", "um", "angstrom", "m", "eV", "meV",
    "cm-1" or "THz".
    `quantity` is one of a `Channel`'s; or "percent" or "percent-transmittance", for a reflectance or a
    transmittance that must be divided by 100.
    `layout` is "columns" or "rows". `columns` chooses the states among a table's columns: by head, by a
    pattern such as "R_*", by number from 1, by a range such as "2-6", or "all".
    `leave_out` names files of a folder that are not in the series.
    """
    quantity, layout = plain_options(quantity, layout)
    files = find_files(path, leave_out)
    return as_series(files, (read_spectrum_file(x, unit, quantity, layout, columns) for x in files))


def plain_options(quantity: str | None, layout: str | None) -> tuple[str | None, str | None]:
    return (
        choose(quantity, FILE_QUANTITIES, "quantity") if quantity else None,
        choose(layout, ("columns", "rows"), "layout") if layout else None,
    )


def check_size(files: list[Path], values_in_one: int) -> None:
    if values_in_one * len(files) > MOST_VALUES:
        raise InputError(f"{files[0]} and the files with it hold over {MOST_VALUES:,} values. Split the run.")


def as_series(files: list[Path], read: Iterable[Spectra]) -> Spectra:
    """Join the spectra that were `read` from the files into one series, in order."""
    parts = []
    for file, part in zip(files, read, strict=True):
        parts.append(part)
        check_size(files, parts[0].values.size)
        if (part.quantity, part.quantity_known) != (parts[0].quantity, parts[0].quantity_known):
            said = [x.quantity if x.quantity_known else "nothing" for x in (parts[0], part)]
            raise InputError(
                f"Of its values, {files[0]} says {said[0]}, but {file} says {said[1]}. Give the option "
                "quantity."
            )
        if _treatment(part) != _treatment(parts[0]):
            raise InputError(
                f"{files[0]} holds {_treatment(parts[0])}, but {file} holds {_treatment(part)}. Save all in "
                "the same way."
            )
    return parts[0] if len(parts) == 1 else _joined(files, parts)


def _treatment(part: Spectra) -> str:
    per_second = " a second" * (part.counted_for is not None)
    return f"{'dark-corrected' if part.dark_subtracted else 'raw'} counts{per_second}"


def _joined(files: list[Path], parts: list[Spectra]) -> Spectra:
    first = parts[0]
    others = {
        str(x): part
        for x, part in zip(files, parts, strict=True)
        if not np.array_equal(part.wavelength, first.wavelength)
    }
    wavelength = shared_range(first.wavelength, others)
    values = [part.resampled(wavelength) if others else part.values for part in parts]
    counts = [len(rows) for rows in values]
    names = [file.name for file, count in zip(files, counts, strict=True) for _ in range(count)]
    stimulus, unit = from_names([file.stem for file in files])
    if stimulus is not None and max(counts) > 1 and first.stimulus_unit:
        stimulus, unit = None, ""  # the heads vary one thing, and the names another
    elif stimulus is not None:
        stimulus = np.repeat(stimulus, counts)
    if (
        stimulus is None
        and first.stimulus_unit
        and all(x.stimulus_unit == first.stimulus_unit for x in parts)
    ):
        stimulus, unit = (
            np.concatenate([x.stimulus for x in parts if x.stimulus is not None]),
            first.stimulus_unit,
        )
    exposures = [part.exposure for part in parts if part.exposure is not None]
    if 0 < len(exposures) < len(parts) and np.ptp(np.concatenate(exposures)) > 0:
        silent = next(file for file, part in zip(files, parts, strict=True) if part.exposure is None)
        raise InputError(f"The files' exposure times differ, and {silent} does not give its own.")
    counted = [part.counted_for for part in parts if part.counted_for is not None]
    noise = [own for part in parts if (own := part.noise_on(wavelength)) is not None]
    return Spectra(
        wavelength,
        np.concatenate(values),
        first.quantity,
        stimulus,
        unit,
        first.quantity_known,
        exposure=np.resize(np.concatenate(exposures), sum(counts)) if exposures else None,
        light=None if first.light is None else regrid(wavelength, first.wavelength, first.light[None])[0],
        names=names,
        dark_subtracted=first.dark_subtracted,
        counted_for=np.concatenate(counted) if counted else None,
        unread=first.unread,
        angle=first.angle,
        polarisation=first.polarisation,
        noise=np.concatenate(noise) if len(noise) == len(parts) else None,
    )
