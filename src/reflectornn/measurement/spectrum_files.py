"""Reads the spectra in one file, and what the file says about them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.cameras import CAMERA_READERS
from reflectornn.measurement.columns import Chosen, Column, chosen_columns, gather, role_in, state_columns
from reflectornn.measurement.file_sets import RECORDING_SUFFIX
from reflectornn.measurement.heads import (
    DARK_SUBTRACTED,
    IN_PERCENT,
    INTENSITY,
    PER_SECOND,
    PERCENT,
    quantity_in,
)
from reflectornn.measurement.long_tables import by_state
from reflectornn.measurement.notes import noted_exposure, noted_values
from reflectornn.measurement.recording import read_recording
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.stimulus import from_heads
from reflectornn.tables.formats import read_tables
from reflectornn.tables.table import Table

MOST_PERCENT = 200  # an "intensity" past this can only be counts
_LETTERS = {"s": "sample", "d": "dark", "r": "reference"}


def holds_tables(path: Path) -> bool:
    return path.suffix.lower() not in (RECORDING_SUFFIX, *CAMERA_READERS)


def read_spectrum_file(
    path: Path,
    unit: str | None,
    quantity: str | None,
    layout: str | None,
    columns: Chosen | None = None,
    tables: list[Table] | None = None,
) -> Spectra:
    """`quantity` overrides what the file says, but values that it marks as percent are still percent.

    `tables` are the file's, if they have been read already.
    """
    if path.suffix.lower() == RECORDING_SUFFIX:
        return read_recording(path, quantity)
    light = None
    if camera := CAMERA_READERS.get(path.suffix.lower()):
        wavelength, every = camera(path)
    else:
        tables = tables or read_tables(path, layout)
        wavelength, every = gather([x for table in tables for x in by_state(table)], unit)
    if columns is not None:
        states = chosen_columns(path, every, columns)
    elif (reduced := _with_its_references(path, every, quantity)) is not None:
        states, light = reduced
    else:
        states = state_columns(path, every, IN_PERCENT.get(quantity or "", quantity))
    spectra = as_spectra(wavelength, states, quantity, has_stimulus=camera is None)
    read = {(x.number, x.title) for x in states}
    unread = dict.fromkeys(x.head or x.title for x in every if (x.number, x.title) not in read)
    return replace(spectra, light=light, unread=[x for x in unread if x])


def stated_quantity(words: str, values: Array) -> str | None:
    """Return the quantity that headings or notes name. "ratio" is ignored, as its reference is unclear.

    A ratio may be to a mirror or to the bare sample.
    """
    stated = quantity_in(words)
    if stated is None and INTENSITY.search(words) and np.mean(values > MOST_PERCENT) > 0.1:
        return "counts"
    return None if stated == "ratio" else stated


def as_spectra(
    wavelength: Array, states: list[Column], quantity: str | None, has_stimulus: bool = True
) -> Spectra:
    values, noted = np.array([x.values for x in states]), noted_values(states[0].notes)
    heads = list(dict.fromkeys(x.head for x in states))
    in_percent = np.array([bool(PERCENT.search(f"{x.head} {noted}")) for x in states])
    stated = (
        stated_quantity(" ".join(heads), values)
        or stated_quantity(noted, values)
        or ("reflectance" if in_percent.any() else None)
    )
    by_title = len(heads) == 1 and all(x.title for x in states)
    names = [x.title if by_title else x.name for x in states]
    labels = names if by_title else [PERCENT.sub("", name).strip() for name in names]
    exposure, words = _exposures(states), f"{heads[0]} {noted}"
    ones, per_second = np.ones(len(values)), PER_SECOND.search(words)
    return Spectra(
        wavelength,
        values / np.where(in_percent | (quantity in IN_PERCENT), 100, 1)[:, None],
        IN_PERCENT.get(quantity or "", quantity) or stated or "reflectance",
        *(from_heads(labels) if has_stimulus else (None, "")),
        quantity_known=bool(quantity or stated),
        exposure=ones if per_second else exposure,
        names=names,
        dark_subtracted=bool(DARK_SUBTRACTED.search(words)),
        counted_for=(ones if exposure is None else exposure) if per_second else None,
    )


def _exposures(states: list[Column]) -> Array | None:
    by_notes = {id(x.notes): x.notes for x in states}  # the columns of a table share theirs
    seconds = {key: noted_exposure(notes) for key, notes in by_notes.items()}
    return None if None in seconds.values() else np.array([seconds[id(x.notes)] for x in states])


def _with_its_references(
    path: Path, columns: list[Column], quantity: str | None
) -> tuple[list[Column], Array] | None:
    """Read one spectrum that comes with its sample, dark and reference counts, as from Avantes and Ocean."""
    if len(columns) < len(_LETTERS):
        return None
    letters = [re.sub(r"[(\[].*", "", x.head).strip().lower() for x in columns]
    by_letter = set(_LETTERS) <= set(letters)
    roles = [_LETTERS.get(x) for x in letters] if by_letter else [role_in(x) for x in columns]
    if "sample" not in roles:
        roles = [
            role or ("sample" if x in ("counts", "intensity") else None)
            for role, x in zip(roles, letters, strict=True)
        ]
    if any(roles.count(role) != 1 for role in _LETTERS.values()):
        return None
    sample, dark, reference = (columns[roles.index(role)] for role in _LETTERS.values())
    light, signal = reference.values - dark.values, sample.values - dark.values
    if quantity == "counts":
        return [sample._replace(head="counts, dark-corrected", title="", values=signal)], light
    ratio = signal / np.where(light > 0, light, np.nan)
    if not (rest := [column for column, role in zip(columns, roles, strict=True) if role is None]):
        values = ratio * (100 if quantity in IN_PERCENT else 1)
        notes = [note for note in sample.notes if not noted_values([note])]  # those are of the counts
        return [sample._replace(head="reflectance", title="", values=values, notes=notes)], light
    # Its own counts show whether the processed column is in percent.
    first, *others = state_columns(path, rest, quantity)
    lit = light > np.nan_to_num(light).max() / 2
    agrees = abs(first.values[lit] - 100 * ratio[lit]) <= abs(ratio[lit]) + 1e-3
    in_percent = not others and agrees.sum() > 0.9 * lit.sum()
    return [first._replace(head=first.head + " (%)" * bool(in_percent)), *others], light
