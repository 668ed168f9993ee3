"""Reads the spectra of one sample from one file or many, and sorts them by channel."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from reflectornn.errors import InputError
from reflectornn.measurement.channel_columns import channels_in
from reflectornn.measurement.columns import Chosen
from reflectornn.measurement.quantities import ABSOLUTE, ELLIPSOMETRIC
from reflectornn.measurement.series import as_series, check_size, plain_options
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.spectrum_files import holds_tables, read_spectrum_file
from reflectornn.tables.formats import read_tables

NEAR_ANGLE = 0.5  # degrees: a stated angle chooses a file's own that is this near


def read_by_channel(
    files: list[Path],
    *,
    unit: str | None = None,
    quantity: str | None = None,
    layout: str | None = None,
    columns: Chosen | None = None,
    angle: float | None = None,
    polarisation: str | None = None,
) -> list[Spectra]:
    """Return a series for each quantity, angle and polarisation in the files. Most files hold one.

    `angle` and `polarisation` serve the spectra that do not say their own, and choose among those that do.
    """
    quantity, layout = plain_options(quantity, layout)
    read: list[tuple[Path, Spectra]] = []
    for file in files:
        tables = read_tables(file, layout) if holds_tables(file) else None
        parts = channels_in(tables, unit, quantity, columns, bool(angle)) if tables else []
        parts = _chosen(file, parts, angle, polarisation) or [
            replace(
                read_spectrum_file(file, unit, quantity, layout, columns, tables),
                angle=angle,
                polarisation=polarisation,
            )
        ]
        check_size(files, sum(x.values.size for x in parts))
        read += [(file, part) for part in parts]
    has_transmittance = any(part.quantity == "transmittance" for _, part in read)
    found = defaultdict[tuple, list[tuple[Path, Spectra]]](list)
    for file, part in read:
        if has_transmittance and part.names in (["R"], ["r"]):  # alone, "R" may also head counts or a ratio
            part = replace(part, quantity_known=True)
        direct = part.quantity_known and part.quantity in ABSOLUTE
        found[(direct and (part.quantity, part.angle, part.polarisation)) or ()].append((file, part))
    groups = [[pair for group in found.values() for pair in group]] if () in found else list(found.values())
    series = [as_series([file for file, _ in group], (part for _, part in group)) for group in groups]
    if len({len(x.values) for x in series}) > 1:
        raise InputError(
            f"{files[0]}{' and the files with it' * (len(files) > 1)}: the states do not pair up, with "
            f"{', '.join(f'{len(x.values)} of {x.channel_name}' for x in series[:6])}. Choose with the "
            "option quantity or columns, or give each its own [[channel]] in an experiment file."
        )
    return series


def _chosen(file: Path, parts: list[Spectra], angle: float | None, polarisation: str | None) -> list[Spectra]:
    def agrees(part: Spectra) -> bool:
        near = angle is None or part.angle is None or abs(part.angle - angle) <= NEAR_ANGLE
        return near and (polarisation is None or part.polarisation in (None, polarisation))

    if parts and not any(map(agrees, parts)):
        raise InputError(
            f"{file} holds {', '.join(x.channel_name for x in parts[:8])}, and none is at the angle and "
            "polarisation that were given. Leave those options out: the file says its own."
        )
    others = [x.channel_name for x in parts if not agrees(x)]
    return [
        replace(
            x,
            angle=angle if x.angle is None else x.angle,
            polarisation=None if x.quantity in ELLIPSOMETRIC else x.polarisation or polarisation,
            unread=x.unread + others,
        )
        for x in parts
        if agrees(x)
    ]
