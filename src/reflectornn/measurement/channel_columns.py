"""Sorts a file's columns by quantity, angle and polarisation: psi and delta, R and T, or s and p."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement import channel_heads as heads
from reflectornn.measurement.axis import onto
from reflectornn.measurement.columns import Chosen, Column, chosen_columns, gather, role_in, state_columns
from reflectornn.measurement.heads import IN_PERCENT, PERCENT, quantity_in, role_of
from reflectornn.measurement.long_tables import by_state
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.spectrum_files import as_spectra
from reflectornn.tables.table import Table
from reflectornn.tables.woollam import trigonometric

SAME_ANGLE = 0.05  # degrees
MOST_ANGLES = 100
USUAL_ANGLES = (20, 89)  # a bare number in this range, as in "Psi_70", is an angle
LOW_PSI = 2  # a psi that is mostly below this is a tangent or in radians, if delta is small too


class _Trace(NamedTuple):
    """Holds a column and what its heading says. The angle is removed from its heading and title."""

    column: Column
    given: Column
    wavelength: Array
    quantity: str | None
    angle: float | None
    polarisation: str | None
    is_deviation: bool


def channels_in(
    tables: list[Table], unit: str | None, quantity: str | None, columns: Chosen | None, oblique: bool
) -> list[Spectra]:
    """Return the spectra of each channel, or an empty list if the file is one plain series.

    s and p tell channels apart only if the light is `oblique`. `quantity` and `columns` choose among them.
    """
    path, words = tables[0].path, {x for table in tables for x in _words(table)}
    named, incidence = set(map(heads.direct_quantity, words)), any(map(heads.INCIDENCE.search, words))
    polarised = oblique and any(map(heads.polarisation_in, words))
    if any(map(heads.TRIGONOMETRIC.search, words)) and not any(map(_is_plain_delta, words)):
        raise trigonometric(path)
    if not (_are_channels(named, words) or incidence or polarised):
        return []
    every = _with_bare_angles([x for table in tables for x in _traces(table, unit)])
    measured = [x for x in every if _is_measured(x)]
    if not (_are_channels({x.quantity for x in measured}, words) or incidence or polarised):
        return []
    if columns is not None:
        chosen = {id(x) for x in chosen_columns(path, [x.given for x in every], columns)}
        measured = [x for x in every if id(x.given) in chosen]
    if quantity not in (None, "percent"):
        measured = [x for x in measured if x.quantity == IN_PERCENT.get(str(quantity), quantity)]
    elif columns is None:
        measured = _without_intensities(measured)
    if not measured or any(x.quantity is None for x in measured):
        return []
    groups = defaultdict[tuple, list[_Trace]](list)
    for trace in measured:
        groups[trace.quantity, trace.angle, trace.polarisation].append(trace)
    if columns is None:
        for group in groups.values():
            state_columns(path, [x.column for x in group], None)  # refuses heads that are no series
    read, errors = {id(x) for x in measured}, _deviations(every)
    read |= {id(errors[id(x)]) for x in measured if id(x) in errors}
    unread = [x.given.head for x in every if id(x) not in read] + tables[0].unread
    found = [_spectra(group, errors, quantity) for group in groups.values()]
    _check_degrees(path, found, measured)
    return [replace(x, unread=[head for head in dict.fromkeys(unread) if head]) for x in found]


def _words(table: Table) -> set[str]:
    return {*table.heads, *(table.titles or ()), *(x for column in table.words.values() for x in column)}


def _is_plain_delta(head: str) -> bool:
    return heads.direct_quantity(head) == "delta" and not heads.TRIGONOMETRIC.search(head)


def _are_channels(named: set[str | None], words: set[str]) -> bool:
    lone_delta = "delta" in named and "delta" in map(quantity_in, words)
    return "psi" in named or lone_delta or {"reflectance", "transmittance"} <= named


def _traces(table: Table, unit: str | None) -> list[_Trace]:
    found = []
    for angle, part in _by_angle(table):
        wavelength, columns = gather(by_state(part), unit)
        stated = heads.noted_angle(table.notes) if angle is None else angle
        for column in columns:
            (in_head, head), (in_title, title) = map(heads.split_angle, (column.head, column.title))
            quantity = heads.direct_quantity(head) or (None if quantity_in(head) else _in_title(title))
            found.append(
                _Trace(
                    column._replace(head=head, title=title),
                    column,
                    wavelength,
                    None if heads.TRIGONOMETRIC.search(head) else quantity,
                    next((x for x in (in_head, in_title, stated) if x is not None), None),
                    None if quantity in ELLIPSOMETRIC else heads.polarisation_in(f"{title}, {head}"),
                    heads.is_deviation(head),
                )
            )
    return found


def _in_title(title: str) -> str | None:
    """Return the quantity that a title names, if any. A title such as "T 300 K" is a temperature."""
    return heads.direct_quantity(title) if quantity_in(title) or len(title) <= 2 else None


def _by_angle(table: Table) -> list[tuple[float | None, Table]]:
    """Split a long table into a table for each angle, without the column of angles."""
    at = next((at for at, head in enumerate(table.heads) if heads.ANGLE_COLUMN.fullmatch(head)), None)
    if at is None:
        return [(None, table)]
    angles, kept = table.numbers[:, at], [x for x in range(len(table.heads)) if x != at]
    if not np.isfinite(angles).all():
        raise InputError(f"{table.path}: the column {table.heads[at]!r} has blanks. Give each row its angle.")
    order = np.argsort(angles, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(angles[order]) > SAME_ANGLE) + 1)
    if len(groups) > MOST_ANGLES or max(np.ptp(angles[rows]) for rows in groups) > 10 * SAME_ANGLE:
        raise InputError(
            f"{table.path} is a scan of the angle. It needs spectra, at up to {MOST_ANGLES} angles."
        )
    return [
        (
            round(float(np.median(angles[rows])), 3),
            replace(
                table,
                heads=[table.heads[x] for x in kept],
                numbers=table.numbers[rows][:, kept],
                titles=table.titles and [table.titles[x] for x in kept],
                places=[table.places[x] for x in kept] if table.places else kept,
                words={head: [column[row] for row in rows] for head, column in table.words.items()},
            ),
        )
        for rows in sorted(map(np.sort, groups), key=lambda rows: rows[0])
    ]


def _with_bare_angles(traces: list[_Trace]) -> list[_Trace]:
    """Read a heading's bare number as the angle if nothing else gives one, since psi needs an angle."""
    lacking = [x for x in traces if x.quantity in ELLIPSOMETRIC and x.angle is None]
    found = [
        re.fullmatch(r"\D*(?<!\.)(\d\d(?:[.,]\d+)?)\W*(?:_?(?:err|sig|std|deg)\w*\W*)*", x.column.head)
        for x in lacking
    ]
    angles = {id(x): float(y[1].replace(",", ".")) for x, y in zip(lacking, found, strict=True) if y}
    if len(angles) < len(lacking) or not all(
        USUAL_ANGLES[0] <= x <= USUAL_ANGLES[1] for x in angles.values()
    ):
        return traces
    return [
        x._replace(angle=angles[id(x)], column=x.column._replace(head=str(x.quantity)))
        if id(x) in angles
        else x
        for x in traces
    ]


def _is_measured(trace: _Trace) -> bool:
    """Whether the column is a measured spectrum. A constant T is a temperature, or has seen no light."""
    known = trace.column.values[np.isfinite(trace.column.values)]
    empty = not known.size or (trace.quantity == "transmittance" and not np.ptp(known))
    return bool(trace.quantity) and not (empty or trace.is_deviation or role_in(trace.column))


def _without_intensities(traces: list[_Trace]) -> list[_Trace]:
    """Drop the R that an ellipsometer records with each scan, since it may not be calibrated."""
    scans = {("reflectance", x.angle, None) for x in traces if x.quantity == "psi"}
    return [x for x in traces if (x.quantity, x.angle, x.polarisation) not in scans]


def _deviations(traces: list[_Trace]) -> dict[int, _Trace]:
    """Return the columns of errors, keyed by the id of the spectrum that each belongs to.

    That is the first spectrum of the same kind that has no errors yet, or else the one on its left.
    """
    found, waiting = dict[int, _Trace](), defaultdict[tuple, list[_Trace]](list)
    for before, trace in zip([None, *traces], traces, strict=False):
        key = (id(trace.wavelength), trace.given.title, trace.quantity, trace.angle, trace.polarisation)
        if not trace.is_deviation:
            waiting[key] += [trace] * (role_of(trace.column.head) is None)
        elif trace.quantity and waiting[key]:
            found[id(waiting[key].pop(0))] = trace
        elif before is not None and not before.is_deviation and trace.quantity in (None, before.quantity):
            found[id(before)] = trace
    return found


def _spectra(group: list[_Trace], errors: dict[int, _Trace], asked: str | None) -> Spectra:
    first = group[0]
    angular = first.quantity in ELLIPSOMETRIC

    def on_axis(traces: list[_Trace]) -> Array:
        rows = np.concatenate([onto(first.wavelength, x.wavelength, x.column.values[None]) for x in traces])
        return np.where(
            [[angular and bool(heads.RADIANS.search(x.given.head))] for x in traces], np.degrees(rows), rows
        )

    values = on_axis(group)
    lit = np.flatnonzero(np.isfinite(values).any(0))  # a longer spectrum beside it leaves blank ends
    span = slice(lit[0], lit[-1] + 1) if len(lit) else slice(None)
    states = [x.column._replace(values=row[span]) for x, row in zip(group, values, strict=True)]
    in_percent = asked in IN_PERCENT and not angular
    spectra = as_spectra(first.wavelength[span], states, "percent" if in_percent else first.quantity)
    noise = None
    if all(id(x) in errors for x in group):
        own = [errors[id(x)] for x in group]
        scaled = [in_percent or bool(PERCENT.search(x.column.head)) for x in group]
        if all(is_scaled or "%" not in x.column.head for is_scaled, x in zip(scaled, own, strict=True)):
            noise = _usable(on_axis(own)[:, span] / np.where(scaled, 100, 1)[:, None])
    return replace(
        spectra, quantity=str(first.quantity), angle=first.angle, polarisation=first.polarisation, noise=noise
    )


def _usable(errors: Array) -> Array | None:
    """Replace zeros, which mean unknown errors, by the largest error. Return None if there are many."""
    known = errors > 0
    return np.where(known, errors, errors[known].max()) if known.mean() > 0.9 else None


def _check_degrees(path: Path, found: list[Spectra], traces: list[_Trace]) -> None:
    psi, delta = (
        np.concatenate([[], *(x.values[np.isfinite(x.values)] for x in found if x.quantity == name)])
        for name in ELLIPSOMETRIC
    )
    words = " ".join(x.column.head for x in traces if x.quantity in ELLIPSOMETRIC)
    small = psi.size and delta.size and np.median(psi) < LOW_PSI and abs(delta).max() < 2.01 * np.pi
    if small and not (heads.DEGREES.search(words) or heads.RADIANS.search(words)):
        raise InputError(
            f"In {path}, psi and delta are too small for degrees. If they are in radians, add (rad) to their "
            "headers. If they are tan(psi) and cos(delta), which leave the sign of delta open, export those."
        )
