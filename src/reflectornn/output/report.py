"""A result as one self-contained page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.analysis.excitons import find_excitons
from reflectornn.analysis.residuals import difference, measured_and_modelled, rms
from reflectornn.api.planning import advice
from reflectornn.measurement.bad_pixels import in_words
from reflectornn.output import html
from reflectornn.output.channel_table import HEADS, channel_rows
from reflectornn.output.pictures import draw
from reflectornn.retrieval.result import Result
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

MOST_EXCITON_STATES, MOST_LISTED_STATES, MOST_OPEN_CHANNELS = 100, 500, 12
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
HOW_TO_READ = (
    "For a monolayer, only thickness x (eps - 1) is measured, so n and k depend on the thickness that was "
    "assumed, while the sheet conductivity does not.",
    "Bands are 95% intervals. Errors are correlated across wavelengths and states, so averaging does not "
    "shrink them. Do not use a state that is not trusted.",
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
    title = "Optical constants of the film" + (f" ({note.lower()})" if note else "")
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
    yield from (html.text("p", words) for words in (direction, *HOW_TO_READ))
    sections = {"fit": "Data against fit", "nk": "n and k, with 95% bands"}
    sections |= {"channels": "Each channel against its fit"} if result.channels else {}
    sections |= {"change": "The change against the stimulus"} if len(result.n) > 1 else {}
    for kind, title in (sections | {"eps": "Permittivity", "conductivity": "Sheet conductivity"}).items():
        yield html.text("h2", title) + html.picture(draw(result, kind, axis), title)
    yield html.text("h2", "Exciton tracks")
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
    if len(rows) > MOST_OPEN_CHANNELS:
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


def _excitons(result: Result) -> Iterator[str]:
    states = np.arange(len(result.n))
    some = (states - result.settings["baseline_state"]) % ((len(states) - 1) // MOST_EXCITON_STATES + 1) == 0
    if not (result.trusted & some).any():
        yield html.text("p", "There is no trusted state in which to look for lines.")
    elif not (lines := find_excitons(replace(result, trusted=result.trusted & some))):
        yield html.text("p", str(lines))
    else:
        yield html.picture(draw(replace(lines, result=result)), "The energy, width and strength of each line")
        sampled = "" if some.all() else f" They were sought in {some.sum()} states, evenly spaced."
        yield html.text("p", f"Lorentz lines on a smooth background, with bars of one deviation.{sampled}")


def _states(result: Result) -> str:
    names = result.settings.get("state_names") or [""] * len(result.n)
    residuals = rms(difference(*measured_and_modelled(result)[1:], result.settings["quantity"]), 1)
    rows = [
        (
            str(at),
            f"{result.stimulus[at]:g} {result.stimulus_unit}",
            names[at],
            f"{residuals[at]:.3g}",
            "yes" if trusted else "no",
        )
        for at, trusted in enumerate(result.trusted[:MOST_LISTED_STATES])
    ]
    rest = html.text("p", "The other states are in states.csv.") * (len(result.n) > len(rows))
    return html.table(("State", "Stimulus", "From", "Residual (rms)", "Trusted"), rows) + rest


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_plain(x)}" for name, x in value.items() if x is not None)
    return f"{value[0]} to {value[-1]} ({len(value)} files)" if isinstance(value, list) else str(value)
