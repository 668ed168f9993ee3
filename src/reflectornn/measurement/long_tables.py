"""Splits a table with a row for each state and wavelength into a table for each state."""

import re
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.axis import named_axes
from reflectornn.measurement.heads import COUNTER, SETTING, quantity_in, role_of
from reflectornn.tables.header import name_and_unit
from reflectornn.tables.table import Table
from reflectornn.tables.transposed import MOST_LABELS

SHORTEST_SWEEP = 3
_EXPOSURE = re.compile(r"exposure|integration", re.IGNORECASE)
_CLOCK = re.compile(r"\W*(time|elapsed|date)", re.IGNORECASE)
_PART_OF_SENSOR = re.compile(r"roi|region|row", re.IGNORECASE)


def by_state(table: Table) -> list[Table]:
    """Return a table for each state. Columns that only label states, like a gate voltage, become titles."""
    named = named_axes(table.heads)
    if named and named[-1] - named[0] >= len(named):  # each spectrum has its own axis
        return [table]
    axis = named[0] if named else unnamed_axis(table)
    others = [at for at in range(len(table.heads)) if at != axis and at not in named]
    states = _by_keys(table, axis, others) or _sweeps(table.numbers[:, axis])
    if states is None and (len(others) < 2 or not any(_names_a_setting(table.heads[at]) for at in others)):
        return [table]
    states = states or [np.arange(len(table.numbers))]
    settings = [at for at in others if _is_setting(table, at, states)]
    if settings and len(settings) == len(others) and not _names_a_setting(table.heads[settings[-1]]):
        settings.pop()  # a flat spectrum
    levels = {at: np.array([np.median(table.numbers[rows, at]) for rows in states]) for at in settings}
    timed = [at for at in settings if _EXPOSURE.match(table.heads[at])]
    titles = _titles(table, {at: x for at, x in levels.items() if at not in timed}, states)
    kept = [axis, *(at for at in others if at not in settings)]
    numbers, places = table.numbers[:, kept], table.places or range(len(table.heads))
    return [
        replace(
            table,
            heads=[table.heads[at] for at in kept],
            numbers=numbers[rows],
            notes=[f"{table.heads[at]}: {levels[at][state]:.9g}" for at in timed] + table.notes,
            titles=[f"{table.titles[at] if table.titles else ''} {titles[state]}".strip() for at in kept],
            places=[places[at] for at in kept],
            words={},
        )
        for state, rows in enumerate(states)
    ]


def _sweeps(axis: Array) -> list[Array] | None:
    """Return the rows of each sweep, if the axis runs through its range and then jumps back to its start."""
    steps = np.diff(axis)
    if len(axis) <= SHORTEST_SWEEP or not np.isfinite(axis).all():
        return None
    steps = steps if np.sum(steps > 0) >= np.sum(steps < 0) else -steps
    leaps = np.flatnonzero(steps < -np.ptp(axis) / 2)
    if not len(leaps) or np.sum(steps < 0) - len(leaps) > len(steps) / 16:
        return None
    found = np.split(np.arange(len(axis)), leaps + 1)
    # The last may have been stopped early, but a stray row is not a sweep.
    whole = min(map(len, found[:-1])) >= SHORTEST_SWEEP and len(found[-1]) > 1
    overlap = min(axis[rows].max() for rows in found[:-1]) - axis[found[-1]].min()
    return found if whole and overlap > 0 and axis[found[-1]].max() > axis[found[0]].min() else None


def unnamed_axis(table: Table) -> int:
    """Return the axis's column. It is the first, unless leading columns are constant during each sweep."""
    numbers = table.numbers
    at = int(np.argmax(numbers[0] != numbers[:2][-1]))
    found = _sweeps(numbers[:, at]) if 0 < at <= min(MOST_LABELS, numbers.shape[1] - 2) else None
    return at if found and all(np.all(numbers[rows, :at] == numbers[rows[0], :at]) for rows in found) else 0


def _by_keys(table: Table, axis: int, others: list[int]) -> list[Array] | None:
    """Return each state's rows, in any order, if columns with few values tell repeated wavelengths apart."""
    wavelength = table.numbers[:, axis]
    if np.all(np.diff(wavelength) > 0) or np.all(np.diff(wavelength) < 0):
        return None
    _, pixel, repeats = np.unique(wavelength, return_inverse=True, return_counts=True)
    if np.median(repeats) < 2:
        return None
    columns = [table.numbers[:, at] for at in others if not _names_values(table.heads[at])]
    codes = [np.unique(x, return_inverse=True)[1] for x in (*columns, *map(np.array, table.words.values()))]
    if not (keys := [code for code in codes if 0 < code.max() < repeats.max()]):
        return None
    state = np.zeros(len(pixel), int)
    for key in keys:
        _, first, state = np.unique(state * (key.max() + 1) + key, return_index=True, return_inverse=True)
    in_part = np.sum(np.bincount(state) < 0.9 * len(repeats))  # only one may have been stopped early
    if in_part > 1 or not np.diff(np.sort(state * len(repeats) + pixel)).all():
        return None
    rows = np.split(np.argsort(state, kind="stable"), np.cumsum(np.bincount(state))[:-1])
    return [rows[at] for at in np.argsort(first)]


def _names_values(head: str) -> bool:
    """Whether a heading names values and not a setting. A plain "T" may be a temperature, so it does not."""
    return role_of(head) not in (None, "setting") or (bool(quantity_in(head)) and head.lower() != "t")


def _names_a_setting(head: str) -> bool:
    name, unit = name_and_unit(head)
    return role_of(head) == "setting" or (unit not in ("", "%") and not re.search(r"\d", name))


def _is_setting(table: Table, at: int, states: list[Array]) -> bool:
    head, column = table.heads[at], table.numbers[:, at]
    if _names_values(head):
        return False
    steady = all(np.all(column[rows] == column[rows[0]]) for rows in states)
    return bool(SETTING.fullmatch(head)) or (steady and (len(states) > 1 or _names_a_setting(head)))


def _titles(table: Table, levels: dict[int, Array], states: list[Array]) -> list[str]:
    """Name each state by what varies. Prefer a physical setting, then a label, the clock, and a counter."""
    varying = {at: x for at, x in levels.items() if np.ptp(x) > 0 or len(states) == 1}
    heads = {at: table.heads[at] for at in varying}
    parts = [head for head in heads.values() if _PART_OF_SENSOR.fullmatch(head) and len(states) > 1]
    if parts and "frame" in map(str.lower, table.heads):
        raise InputError(
            f"{table.path} holds several parts of the sensor (its {parts[0]} varies). Export one, binned "
            "into one row."
        )
    counters = [at for at, head in heads.items() if COUNTER.fullmatch(head)]
    clocks = [at for at, head in heads.items() if _CLOCK.match(head)]
    physical = [at for at in heads if at not in counters + clocks]
    labels = [[column[rows[0]] for rows in states] for column in table.words.values()]
    labels = [column for column in labels if len(set(column)) > 1]
    if labels and not physical:
        return labels[0]
    shown = [(*name_and_unit(heads[at]), varying[at]) for at in physical or clocks or counters]
    if len(states) == 1:
        shown = [(name, unit, x) for name, unit, x in shown if unit]
    return [
        " ".join(f"{name} = {x[state]:.12g} {unit}".strip("= ") for name, unit, x in shown)
        for state in range(len(states))
    ]
