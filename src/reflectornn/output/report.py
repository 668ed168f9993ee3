"""Writes a result as one self-contained HTML page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.analysis.excitons import Excitons, find_excitons
from reflectornn.analysis.residuals import difference, rms
from reflectornn.api.planning import advice
from reflectornn.arrays import Array
from reflectornn.measurement.bad_pixels import in_words
from reflectornn.output import html
from reflectornn.output.channel_table import HEADS, channel_rows
from reflectornn.output.pictures import draw
from reflectornn.output.plotted import NO_ORIGIN, has_change, plotted_fit, plotted_quantity, thinned, unfitted
from reflectornn.output.states import ARROWS
from reflectornn.output.trends import trends
from reflectornn.retrieval.legs import directions, has_stimulus, is_loop, turns
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.rounding import with_deviation
from reflectornn.retrieval.summary import (
    OF_ANOTHER_CHANNEL,
    assumes_isotropy,
    budget_rows,
    doubts,
    facts,
    film_of,
    followed,
    parameter_rows,
)
from reflectornn.retrieval.varying import index_varies

MOST_EXCITON_STATES, MOST_LISTED_STATES, MOST_TURNS, MOST_OPEN_ROWS = 100, 500, 12, 12
IN_PLANE = (
    "n and k are in-plane: light near normal incidence hardly sees the index along a layered crystal's axis."
)
UNIAXIAL = "n and k are in-plane, for the index along the normal that the stack states."
ISOTROPIC = (
    "n and k are those of an isotropic film. At an angle, p-polarised light also sees the index along the "
    "normal, so for a layered crystal state that in the stack, as in 'film 25 uniaxial 2.6'."
)
OF_CHANNELS = (
    "All channels share one n and k. Thicknesses are the film's, in the starting state, with one deviation. "
    "Residuals are in each channel's own units, without the spikes that the fit leaves out. n and k are "
    "shown on the first channel's wavelengths, and the sheet conductivity is for its thickness."
)
OUTVOTED = "No state is doubted: some channels disagree, but the rest outweigh them."
OF_MONOLAYERS = (
    "For a monolayer, only thickness x (eps - 1) is measured, so n and k depend on the thickness that was "
    "assumed, while the sheet conductivity does not."
)
OF_MIXTURES = (
    "Each state's n and k are those of an effective medium of two phases, and its share is the part of its "
    "volume that the second fills."
)
OF_PROCESSES = {
    "thickness": "The thickness rests on the n and k that were given: a spectrum mostly fixes n times it.",
    "growth": "All states share one n and k. A rate is positive in growth, and negative in etching.",
    "swelling": OF_MIXTURES,
    "transition": f"{OF_MIXTURES} If the transition did not finish, the second phase is less well known than "
    "the states themselves.",
}
OF_BANDS = (
    "Bands are 95% intervals. Errors are correlated across wavelengths and states, so averaging does not "
    "shrink them. Do not use a state that is not trusted."
)
OF_PARAMETERS = (
    "Check these against what you know of the sample and the instrument. Bars are one deviation. Stray "
    "light is in units of reflectance, or of transmittance. A tilt and a bow are the amounts of the first "
    "two Legendre polynomials over the window. The film's own terms are a means of fitting: a free-form "
    "part may add to them."
)
OF_BUDGET = "Each is one deviation, as a share of n + ik. They add in quadrature to the bands."
CAUSES = {
    "noise": "Noise, and what each spectrum leaves open of the change. Longer exposures help.",
    "calibration": "What the starting spectra leave open of the baseline, the stack and the instrument.",
    "rival solutions": "Other films, stacks or explanations that fit nearly as well.",
    "kind of change": "The spectra do not fix which ways the film changes in, nor how much in each.",
    "model error": "What the model of the film cannot describe.",
    "drift of the stack": "The stack may change too. A bare spectrum of each state helps.",
    "network": "The network's own estimate of its error.",
}


def write_report(result: Result, path: Path, axis: str = "nm") -> None:
    note = result.settings.get("note")
    what = "Thickness" if result.settings.get("process") == "thickness" else "Optical constants"
    title = f"{what} of the film" + (f" ({note.lower()})" if note else "")
    path.write_text(html.page(title, _pieces(result, axis)), encoding="utf-8")


def _pieces(result: Result, axis: str) -> Iterator[str]:
    yield html.table(("", ""), facts(result))
    yield html.text("h2", "Doubts")
    found = doubts(result)
    yield (
        html.table(("States", "Why they are not trusted"), found)
        if found
        else html.text(
            "p", OUTVOTED if any(x.disagreement for x in result.channels) else "No check raised a doubt."
        )
    )
    if result.channels:
        yield from _channels(result)
    if causes := budget_rows(result):
        yield html.text("h2", "The largest causes of error") + html.text("p", OF_BUDGET)
        yield html.table(
            ("Cause", "In the starting state", "At most", "What it holds"),
            [(*row, CAUSES.get(row[0], "")) for row in causes],
        )
    if words := advice(result):
        yield html.text("h2", "What to measure next") + html.text("p", words)
    if result.parameters:
        yield from _parameters(result)
    yield html.text("h2", "How to read this")
    direction = ISOTROPIC if assumes_isotropy(result) else UNIAXIAL if _is_uniaxial(result) else IN_PLANE
    about = OF_PROCESSES.get(process := result.settings.get("process") or "", OF_MONOLAYERS)
    yield from (html.text("p", words) for words in (direction, about, OF_BANDS))
    if len(result.n) > 1 and index_varies(result) and not has_change(result):
        yield html.text("p", NO_ORIGIN)
    for kind, title in _pictures(result).items():
        yield html.text("h2", title) + html.picture(draw(result, kind, axis), title)
    if index_varies(result) and process != "swelling":
        yield from _excitons(result)
    yield html.text("h2", "What was done to the data")
    left_out = [f"Left out as {line}." for line in in_words(result.left_out, result.wavelength)]
    for words in (
        *result.settings.get("preparation", ()),
        *(left_out or ["No pixel was left out of the fit."]),
    ):
        yield html.text("p", words)
    yield html.text("h2", "States")
    yield _states(result)
    yield html.text("h2", "Inputs and settings")
    shown = {name: x for name, x in result.settings.items() if name not in ("preparation", "state_names")}
    yield html.table(
        ("", ""), [(name.replace("_", " "), _plain(x)) for name, x in shown.items() if x is not None]
    )


def _is_uniaxial(result: Result) -> bool:
    return result.stack is not None and film_of(result.stack).axial is not None


def _channels(result: Result) -> Iterator[str]:
    yield html.text("h2", "Channels") + html.text("p", OF_CHANNELS)
    rows = channel_rows(result)
    notes = [x.disagreement and f"Disagrees. {x.disagreement}" for x in result.channels]
    whole = html.table(HEADS, rows, notes)
    if len(rows) > MOST_OPEN_ROWS:
        whole = html.folded(f"All {len(rows)} channels", whole)
        if any(notes):
            yield html.table(HEADS, compress(rows, notes), filter(None, notes))
    yield whole


def _parameters(result: Result) -> Iterator[str]:
    yield html.text("h2", "What was fitted") + html.text("p", OF_PARAMETERS)
    heads, rows = ("Quantity", "In the starting state", "Over the run"), parameter_rows(result)
    if others := [row for row in rows if OF_ANOTHER_CHANNEL.match(row[0])]:
        yield html.text("p", f"These are of the film, and of channel {followed(result).name}.")
    yield html.table(heads, [row for row in rows if not OF_ANOTHER_CHANNEL.match(row[0])])
    if others:
        title = f"What the other channels do not share with it ({len(others)})"
        yield html.folded(title, html.table(heads, others))


def _pictures(result: Result) -> dict[str, str]:
    """Return the title of each kind of picture that this result has."""
    has = {
        "trends": (trends(result), "Through the run"),
        "fit": (True, "Data against fit"),
        "nk": (True, "n and k, with 95% bands"),
        "phases": (result.phases, "n and k of each phase, with 95% bands"),
        "channels": (result.channels, "Each channel against its fit"),
        "change": (has_change(result), "The change from the starting state"),
        "eps": (result.settings.get("process") != "thickness", "Permittivity"),
        "conductivity": (
            index_varies(result) and result.settings.get("process") != "swelling",
            "Sheet conductivity",
        ),
    }
    return {kind: title for kind, (is_shown, title) in has.items() if is_shown}


def _excitons(result: Result) -> Iterator[str]:
    yield html.text("h2", "Exciton tracks")
    states = np.arange(len(result.n))
    some = (states - result.settings["baseline_state"]) % ((len(states) - 1) // MOST_EXCITON_STATES + 1) == 0
    some[turns(result.stimulus)[:MOST_TURNS]] = True
    if not (result.trusted & some).any():
        yield html.text("p", "There is no trusted state in which to look for lines.")
    elif not (lines := find_excitons(replace(result, trusted=result.trusted & some))):
        yield html.text("p", str(lines))
    else:
        sampled = "" if some.all() else f" They were sought in {some.sum()} of the {len(some):,} states."
        yield html.text("p", f"Lorentz lines on a smooth background, with bars of one deviation.{sampled}")
        yield from _exciton_tables(lines := replace(lines, result=result), np.flatnonzero(some))
        yield html.picture(draw(lines), "The energy, width and strength of each line")


def _exciton_tables(lines: Excitons, states: Array) -> Iterator[str]:
    result, rows = lines.result, []
    for name, line in lines.items():
        first, farthest = lines.first_state(name), lines.farthest_state(name)
        shift = _with_bar(1e3 * line.shift, 1e3 * line.shift_std, farthest)
        rows.append(
            (
                name,
                result.name_of(first),
                _with_bar(line.energy, line.energy_std, first),
                _with_bar(1e3 * line.width, 1e3 * line.width_std, first),
                f"{shift}, in state {result.name_of(farthest)}" * (farthest != first),
            )
        )
    yield html.table(
        ("Line", "In state", "Energy (eV)", "Width (meV)", "Largest shift from there (meV)"), rows
    )
    if len(states) > 1:
        shifts = [
            (
                result.name_of(at),
                *(
                    _with_bar(1e3 * x.shift, 1e3 * x.shift_std, at) if result.trusted[at] else "not trusted"
                    for x in lines.values()
                ),
            )
            for at in states
        ]
        table = html.table(("State", *(f"Shift of {name} (meV)" for name in lines)), shifts)
        yield html.folded("The shift in each state", table) if len(states) > MOST_OPEN_ROWS else table


def _states(result: Result) -> str:
    count, quantity = len(result.n), plotted_quantity(result.settings["quantity"])
    listed = thinned(result.trusted, MOST_LISTED_STATES)
    names = result.settings.get("state_names") or [""] * count
    residuals = rms(difference(*plotted_fit(result)[1:], quantity), 1)
    is_fitted, ways = ~unfitted(result), directions(result.stimulus) * is_loop(result.stimulus)
    columns = {"State": [str(at) for at in listed]}
    if has_stimulus(result.stimulus, unit := result.stimulus_unit):
        columns["Stimulus"] = [f"{result.stimulus[at]:g} {unit}{ARROWS[ways[at]]}" for at in listed]
    if result.time is not None and unit != "s":
        columns["Time (s)"] = [f"{result.time[at]:.6g}" for at in listed]
    columns["From"] = [names[at] for at in listed]
    for x in trends(result):
        columns[x.label] = [_with_bar(x.values, x.std, at) * int(is_fitted[at]) for at in listed]
    columns["Residual (rms)"] = [f"{residuals[at]:.3g}" if is_fitted[at] else "not fitted" for at in listed]
    columns["Trusted"] = ["yes" if result.trusted[at] else "no" for at in listed]
    columns = {head: cells for head, cells in columns.items() if any(cells)}
    table = html.table(list(columns), zip(*columns.values(), strict=True), marked=~result.trusted[listed])
    some = f"These are {len(listed)} of the {count:,} states. All are in states.csv."
    bars = html.text("p", "Bars are one deviation.") * bool(trends(result))
    return html.text("p", some) * (len(listed) < count) + bars + table


def _with_bar(values: Array, std: Array, at: int) -> str:
    return with_deviation(values[at], std[at]).replace("+-", "±") if np.isfinite(values[at]) else ""


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_plain(x)}" for name, x in value.items() if x is not None)
    return f"{value[0]} to {value[-1]} ({len(value)} files)" if isinstance(value, list) else str(value)
