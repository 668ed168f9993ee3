"""A result in words, for the terminal, the report and a notebook alike."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from reflectornn.retrieval.result import Result

MOST_RUNS, MOST_DOUBTS = 12, 8


def facts(result: "Result") -> list[tuple[str, str]]:
    settings, stimulus = result.settings, result.stimulus
    unused = settings["network_unused_because"] if settings["method"] != result.method else None
    rows = [("Method", result.method + (f" (the network cannot serve: {unused})" if unused else ""))]
    rows += [(name.capitalize(), settings[name]) for name in ("stack", "baseline") if settings[name]]
    if result.stimulus_unit:
        first = f"; the starting state is at {stimulus[settings['baseline_state']]:g}"
        rows.append(("Stimulus", f"{stimulus[0]:g} to {stimulus[-1]:g} {result.stimulus_unit}{first}"))
    thickness = f"{result.thickness:.4g} +- {result.thickness_std:.2g} nm"
    if settings.get("vary_thickness") and result.thicknesses is not None:
        thickness += (
            f" at the start; {result.thicknesses.min():.4g}-{result.thicknesses.max():.4g} nm in the run"
        )
    return [
        *rows,
        ("Film thickness", thickness),
        ("Trusted", f"{result.trusted.sum()} of {len(result.trusted)} states"),
    ]


def doubts(result: "Result") -> list[tuple[str, str]]:
    """Each reason, after the states to which it applies."""
    reasons, rows = np.array(result.reasons, object), []
    for reason in filter(None, dict.fromkeys(result.reasons)):
        states = np.flatnonzero(reasons == reason)
        runs = np.split(states, 1 + np.flatnonzero(np.diff(states) > 1))
        spans = ["-".join(dict.fromkeys(map(str, run[[0, -1]]))) for run in runs[:MOST_RUNS]]
        named = (
            result.name_of(states[0])
            if len(states) == 1
            else ", ".join(spans) + "..." * (len(runs) > MOST_RUNS)
        )
        rows.append(("All states" if len(states) == len(reasons) else f"State {named}", reason))
    return rows


def as_html(result: "Result") -> str:
    axis = result.wavelength
    rows = [
        ("Spectra", f"{len(result.n):,} of {len(axis):,} pixels, {axis[0]:g}-{axis[-1]:g} nm"),
        *facts(result),
        ("Median deviation", f"{np.median(result.n_std):.2g} in n, {np.median(result.k_std):.2g} in k"),
        *doubts(result)[:MOST_DOUBTS],
    ]
    cell = '<{0} style="text-align:left">{1}</{0}>'.format
    lines = "".join(f"<tr>{cell('th', escape(name))}{cell('td', escape(words))}</tr>" for name, words in rows)
    return f"<table>{lines}</table><small>Draw it with <code>rr.plot(result)</code>.</small>"
