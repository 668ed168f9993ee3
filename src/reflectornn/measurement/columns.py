"""Puts a file's columns on one axis, and decides which of them are states."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError, suggest
from reflectornn.measurement.axis import onto, split_axis
from reflectornn.measurement.channel_heads import direct_quantity
from reflectornn.measurement.heads import INTENSITY, PROCESSED, quantity_in, role_of
from reflectornn.measurement.spectra import MOST_VALUES
from reflectornn.measurement.stimulus import quantities_in
from reflectornn.tables.lines import plain_text
from reflectornn.tables.table import Table

Chosen = str | int | Sequence[str | int]
MOST_LISTED = 12
FEW, UNLIKE = 4, 20  # so few columns with no heads are no series, if their sizes differ by this factor
_LETTERS = {"r": "reflectance", "t": "transmittance", "a": "absorbance"}
_LETTER = re.compile(r"([rta])(?:[\s_.(\[]|$|(?:exp|meas)\b)", re.IGNORECASE)
_NOT_A_SERIES = re.compile(r"(r_?[sp]|[nk]|e(ps)?[12])(?![a-z\d=]| =)", re.IGNORECASE)
_PAIRED = {"e1", "e2", "eps1", "eps2"}
_UNKNOWN_SCRIPT = re.compile(r"[^\x00-\x7f]{2}")


class UnclearColumns(InputError):
    """The headings do not make clear which columns are states."""


class Column(NamedTuple):
    number: int  # in the file, from 1
    head: str
    title: str  # of its block or state
    values: Array
    notes: list[str]

    @property
    def name(self) -> str:
        return f"{self.title} {self.head}".strip()


def gather(tables: list[Table], unit: str | None) -> tuple[Array, list[Column]]:
    """Return the first table's wavelengths, and the columns of all tables interpolated onto them."""
    wavelength, columns = None, list[Column]()
    for table in tables:
        own, heads, values = split_axis(table, unit)
        wavelength = own if wavelength is None else wavelength
        if own[0] > wavelength[-1] or own[-1] < wavelength[0]:
            raise InputError(
                f"{table.path} holds tables for {wavelength[0]:g}-{wavelength[-1]:g} nm and for "
                f"{own[0]:g}-{own[-1]:g} nm. Save each in a file of its own."
            )
        if (len(columns) + len(heads)) * len(wavelength) > MOST_VALUES:
            raise InputError(f"{table.path} holds over {MOST_VALUES:,} values. Split the run.")
        for (at, head), row in zip(heads.items(), onto(wavelength, own, values), strict=True):
            place, title = table.places[at] if table.places else at, table.titles[at] if table.titles else ""
            columns.append(Column(place + 1, head, title, row, table.notes))
    assert wavelength is not None
    return wavelength, columns


def chosen_columns(path: Path, columns: list[Column], chosen: Chosen) -> list[Column]:
    """Return the columns that `chosen` names, in its order: by heading, pattern, number, range or "all"."""
    items = [chosen] if isinstance(chosen, str | int) or not isinstance(chosen, Sequence) else list(chosen)
    if isinstance(chosen, str) and not _matches(columns, chosen):
        items = [x.strip() for x in re.split(r"[,;]|(?<=\d) +(?=\d)", chosen) if x.strip()]
    found: dict[int, None] = {}
    for item in items or [""]:
        if not (matches := _matches(columns, item)):
            raise InputError(
                f"{path} has no column {item!r} of values."
                f"{suggest(str(item), (x.head for x in columns))} It has {_listed(columns)}."
            )
        found |= dict.fromkeys(matches)
    return [columns[at] for at in found]


def _matches(columns: list[Column], item: object) -> list[int]:
    """Return the indices of the columns that match. Text is tried as a heading first, then as a number."""
    word = plain_text(str(item)).strip().lower()
    texts = [{text.lower() for text in (x.head, x.title, x.name) if text} for x in columns]
    if isinstance(item, str) and (same := [at for at, some in enumerate(texts) if word in some]):
        return same
    if span := re.fullmatch(r"(\d{1,9})(?: ?- ?(\d{1,9}))?", word):
        return [at for at, x in enumerate(columns) if int(span[1]) <= x.number <= int(span[2] or span[1])]
    if word == "all":
        return list(range(len(columns)))
    pattern = word.replace("[", "[[]")  # brackets hold units
    return [at for at, some in enumerate(texts) if any(fnmatchcase(text, pattern) for text in some)]


def state_columns(path: Path, columns: list[Column], quantity: str | None) -> list[Column]:
    """Return the columns that their headings mark as measured spectra of one quantity."""
    if len(columns) == 1:
        return columns
    if len({x.title for x in columns}) > 1 and len({x.number for x in columns if not x.head}) > 1:
        states = list[Column]()  # each state has several columns, and nothing says what they are
    elif _are_unnamed_and_unlike(columns):
        states = []
    elif _differ_only_in_numbers(columns):
        return columns
    elif states := _without_asides(columns):
        states = _of_one_quantity(states, quantity)
    if not states or not _are_alike(states):
        ellipsometric = {"psi", "delta"} <= {direct_quantity(column.head) for column in columns}
        raise UnclearColumns(
            f"{path} does not make clear which columns are the spectra. It has {_listed(columns)}. Give the "
            "option columns: their headers, their numbers, or all."
            + " Psi and delta together are channels, for a joint retrieval with a stack."
            * ellipsometric
        )
    return states


def role_in(column: Column) -> str | None:
    role = role_of(column.title) if column.title else None
    return role_of(column.head) or (None if role == "setting" else role)


def _without_asides(columns: list[Column]) -> list[Column]:
    """Drop errors, fits, counters, darks and references. Return nothing if one of them may be a state."""
    roles = [role_in(column) for column in columns]
    wanted = next((role for role in (None, "sample") if role in roles), "mean")
    states = [x for x, role in zip(columns, roles, strict=True) if role == wanted]
    asides = [(x, role) for x, role in zip(columns, roles, strict=True) if role not in (wanted, "setting")]
    # "0 V (ref)" beside "1 V" is a state, and so is "R0" beside "R1".
    stimuli, forms = {found for x in states for found in quantities_in(x.name)}, set(map(_form, states))
    if any(_form(x) in forms or not set(quantities_in(x.name)) <= stimuli for x, _ in asides):
        return []
    if not any(role in ("dark", "reference", "sample") for _, role in asides):
        return states
    # So is "dark" beside "lit"; and raw counts are not to lose their dark unnoticed.
    finished = all(_quantity(x, True) not in (None, "counts") or re.search(r"\d", x.name) for x in states)
    return states if finished and wanted is None else []


def _form(column: Column) -> str:
    return re.sub(r"[-+]?[.,\d]*\d", "0", column.name)


def _of_one_quantity(columns: list[Column], asked: str | None) -> list[Column]:
    by_letter = any(_quantity(column, True) == "reflectance" for column in columns)
    quantities = [_quantity(column, by_letter) for column in columns]
    if len(kinds := set(quantities)) == 1:
        return columns
    if None in kinds:
        same_series = len(kinds) == 2 and all(quantities_in(column.name) for column in columns)
        return columns if same_series else []
    finished = kinds - {"counts"}
    wanted = next(
        (x for x in (asked, "reflectance") if x in kinds), finished.pop() if len(finished) == 1 else ""
    )
    return [column for column, quantity in zip(columns, quantities, strict=True) if quantity == wanted]


def _quantity(column: Column, by_letter: bool) -> str | None:
    letter = (_LETTER.match(column.head) or _LETTER.fullmatch(column.title)) if by_letter else None
    stated = quantity_in(column.head) or quantity_in(column.title) or (letter and _LETTERS[letter[1].lower()])
    return stated or ("counts" if INTENSITY.search(column.head) else None)


def _are_unnamed_and_unlike(columns: list[Column]) -> bool:
    """Whether a few unnamed columns differ greatly in size, as a spectrum and its error or counts do."""
    if len(columns) > FEW or any(column.name for column in columns):
        return False
    levels = [float(np.median(np.nan_to_num(column.values))) for column in columns]
    return 0 < UNLIKE * min(levels) < max(levels)


def _differ_only_in_numbers(columns: list[Column]) -> bool:
    return len(set(map(_form, columns))) == 1 and not any(column.name in _PAIRED for column in columns)


def _are_alike(columns: list[Column]) -> bool:
    """Whether the columns' headings could all belong to one series."""
    names = [column.name for column in columns]
    if _differ_only_in_numbers(columns):
        return True
    if len({x[0].lower() for column in columns if (x := _NOT_A_SERIES.match(column.head))}) > 1:
        return False
    if len({bool(PROCESSED.search(name)) for name in names}) > 1:
        return False
    stimulated = [bool(quantities_in(name) or re.fullmatch(r"[-+.,\de]*\d", name)) for name in names]
    unread = any(_UNKNOWN_SCRIPT.search(name) and not quantity_in(name) for name in names)
    return all(stimulated) or (not any(stimulated) and all(names) and not unread)


def _listed(columns: list[Column]) -> str:
    words = list(dict.fromkeys(f"{x.number} {x.head!r}" if x.head else str(x.number) for x in columns))
    words += dict.fromkeys(repr(x.title) for x in columns if x.title)
    return ", ".join(words[:MOST_LISTED] + ["..."] * (len(words) > MOST_LISTED))
