"""Presents a finished run on the page: in words, as files, and compared with another run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.app.draft import Draft, filled, tables_of
from reflectornn.app.fields import FOR_ALL
from reflectornn.app.plots import band, line
from reflectornn.arrays import Array
from reflectornn.live.panel import BLUE, ORANGE
from reflectornn.measurement.bad_pixels import in_words
from reflectornn.retrieval.result import Z_95, Result
from reflectornn.retrieval.summary import doubts, facts, parameter_rows


@dataclass(frozen=True)
class Run:
    folder: Path
    typed: Draft
    result: Result
    advice: str = ""

    @property
    def state_names(self) -> list[str]:
        result = self.result
        return [result.name_of(at) + ", not trusted" * (not x) for at, x in enumerate(result.trusted)]


def summary(run: Run) -> dict[str, Any]:
    result = run.result
    left_out = [f"Left out as {x}." for x in in_words(result.left_out, result.wavelength)]
    return {
        "trusted": int(result.trusted.sum()),
        "states": run.state_names,
        "doubts": doubts(result),
        "facts": facts(result),
        "parameters": parameter_rows(result),
        "notes": [*result.settings["preparation"], *left_out],
        "advice": run.advice,
        "typed": run.typed,
    }


def comparison(run: Run, other: Run, state: int) -> dict[str, Any]:
    """Compare two runs. Each table's rows hold a name, the other run's value and this run's value."""
    pairs = (other, _same_state(run.result, other.result, state)), (run, state)
    plots: dict[str, Any] = {part: {"label": part, "lines": [], "bands": []} for part in "nk"}
    for (own, at), colour, width in zip(pairs, (BLUE, ORANGE), (3.5, 1.5), strict=True):
        for part, plot in plots.items():
            axis, (values, reach) = own.result.wavelength, _with_band(own.result, part, at)
            plot["lines"].append(
                line(axis, values, f"{own.folder.name}, state {own.state_names[at]}", colour, width)
            )
            plot["bands"].append(band(axis, (values - reach).clip(0), values + reach, colour))
    settings = _side_by_side(*(_settings(filled(x.typed)) for x in (other, run)))
    return {
        "plots": plots,
        "states": run.state_names,
        "state": state,
        "words": _difference(other.result, pairs[0][1], run.result, state),
        "settings": [row for row in settings if row[1] != row[2]],
        "findings": _side_by_side(*(_findings(x.result) for x in (other, run))),
    }


def _same_state(ours: Result, theirs: Result, state: int) -> int:
    """Return the other run's state with the nearest stimulus. In a loop, take the nearest in order."""
    places = abs(np.arange(len(theirs.n)) - state)
    apart = abs(theirs.stimulus - ours.stimulus[state]) * (theirs.stimulus_unit == ours.stimulus_unit)
    return int(np.lexsort((places, np.nan_to_num(apart)))[0])


def _with_band(result: Result, part: str, state: int) -> Array:
    return np.array([getattr(result, part)[state], Z_95 * getattr(result, f"{part}_std")[state]])


def _difference(before: Result, then: int, after: Result, now: int) -> str:
    shared = (before.wavelength[0] <= after.wavelength) & (after.wavelength <= before.wavelength[-1])
    if not shared.any():
        return "The two runs share no wavelength."
    words = []
    for part in "nk":
        old, reach = (
            np.interp(after.wavelength[shared], before.wavelength, x) for x in _with_band(before, part, then)
        )
        new, own_reach = _with_band(after, part, now)[:, shared]
        overlap = np.mean(abs(new - old) <= reach + own_reach)
        words.append(
            f"{part} differs by up to {abs(new - old).max():.2g}, and its 95% bands overlap "
            f"at {overlap:.0%} of the wavelengths."
        )
    return " ".join(words)


def _settings(draft: Draft) -> dict[str, str]:
    def shown(value: Any) -> str:
        if not isinstance(value, list):
            return str(value).lower() if isinstance(value, bool) else str(value)
        return ", ".join(map(str, value))

    return {
        key + f" of channel {at + 1}" * (at > 0 and key not in FOR_ALL): shown(value)
        for at, table in enumerate(tables_of(draft))
        for key, value in table.items()
    }


def _findings(result: Result) -> dict[str, str]:
    misfit = np.sqrt(np.nanmean((result.used_spectra - result.fit) ** 2))
    fitted = {name: value for name, value, _ in parameter_rows(result)}
    return {**dict(facts(result)), "Residual, rms": f"{misfit:.2g}", **fitted}


def _side_by_side(old: dict[str, str], new: dict[str, str]) -> list[tuple[str, str, str]]:
    return [(name, old.get(name, ""), new.get(name, "")) for name in new | old]
