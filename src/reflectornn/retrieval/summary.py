"""A result in words, for the terminal, the report and a notebook alike."""

import re
from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from reflectornn.retrieval.result import Result

MOST_RUNS, MOST_DOUBTS = 12, 8
NARROWED, NEGLIGIBLE = 0.8, 0.05  # shares: of the baseline's first deviation; of the largest cause of error
UNCHECKED = (
    "none: with no baseline and no bare reflectance, the film can take up a wrong layer. "
    "n and k hold only if the stack is right"
)
KINDS = {"clear": "clear", "gapped": "clear below a gap", "conductor": "conducting", "free": "free-form"}


def with_deviation(value: float, std: float, unit: str = "") -> str:
    """Such as "287.3 +- 1.2 nm": to two digits of the deviation."""
    if not 0 < std < np.inf:
        return f"{value:.4g} {unit}".strip()
    decimals = int(np.clip(1 - np.floor(np.log10(std)), 0, 8))
    return f"{value:z.{decimals}f} +- {std:.{decimals}f} {unit}".strip()


def parameter_rows(result: "Result") -> list[tuple[str, str, str]]:
    """Each one's name, its value in the starting state and, if it moved by over that deviation, its range."""
    rows = []
    for name, x in result.parameters.items():
        values = x.values[result.trusted]
        moved = len(values) > 1 and np.ptp(values) > 2 * x.std and np.ptp(values) > 1e-4 * abs(x.value)
        rows.append(
            (
                name,
                with_deviation(x.value, x.std, x.unit),
                f"{values.min():.4g} to {values.max():.4g}" if moved else "",
            )
        )
    return rows


def parameter_lines(result: "Result") -> list[str]:
    """For a terminal: those that share their first words, such as one line's, share a row."""
    rows: dict[str, list[str]] = {}
    for name, value, _ in parameter_rows(result):
        head = found[0] if (found := re.match(r"line \d+|layer \d+|stray light|colour|bare", name)) else name
        rows.setdefault(head, []).append(f"{name.removeprefix(head)} {value}".strip())
    return [f"  {head}: {'; '.join(values)}" for head, values in rows.items()]


def facts(result: "Result") -> list[tuple[str, str]]:
    settings, stimulus = result.settings, result.stimulus
    unused = settings["network_unused_because"] if settings["method"] != result.method else None
    rows = [("Method", result.method + (f" (the network cannot serve: {unused})" if unused else ""))]
    rows += [(name.capitalize(), settings[name]) for name in ("stack", "baseline") if settings[name]]
    if settings.get("stack_checked") is False:
        rows.append(("Check of the stack", UNCHECKED))
    if settings.get("baseline_prior") is not None:
        rows.append(("Added to the baseline", _added_to_baseline(result)))
    if settings.get("unstated"):
        rows.append(("Found and allowed for", settings["unstated"]))
    if kind := KINDS.get(settings.get("film", "")):
        rows.append(
            (
                "Kind of film",
                kind
                + (
                    " (the simplest that fits)"
                    if settings["dispersion"] == "auto" and kind != KINDS["free"]
                    else ""
                ),
            )
        )
    if result.stimulus_unit:
        first = f"; the starting state is at {stimulus[settings['baseline_state']]:g}"
        rows.append(("Stimulus", f"{stimulus[0]:g} to {stimulus[-1]:g} {result.stimulus_unit}{first}"))
    if (pixels := settings.get("correlated_pixels", 1)) > 1:
        rows.append(("Noise", f"smoothed over about {pixels:.0f} pixels, which the bands allow for"))
    if settings.get("rival"):
        rows.append(("Also fits", settings["rival"]))
    thickness = f"{result.thickness:.4g} +- {result.thickness_std:.2g} nm"
    if not result.thickness_std:
        thickness = f"{result.thickness:.4g} nm, as stated"
    if settings.get("vary_thickness") and result.thicknesses is not None:
        thickness += (
            f" at the start; {result.thicknesses.min():.4g}-{result.thicknesses.max():.4g} nm in the run"
        )
    return [
        *rows,
        ("Film thickness", thickness),
        ("Trusted", f"{result.trusted.sum()} of {len(result.trusted)} states"),
    ]


def _added_to_baseline(result: "Result") -> str:
    assert result.baseline is not None
    first, size = result.settings["baseline_state"], np.linalg.norm(result.baseline)
    moved = np.linalg.norm(result.n[first] + 1j * result.k[first] - result.baseline) / size
    before = result.settings["baseline_prior"]
    after = np.linalg.norm([result.n_std[first], result.k_std[first]]) / size
    words = f"the spectra moved it by {moved:.1%}"
    if after < NARROWED * before:
        return f"{words}, and narrowed its deviation from {before:.1%} to {after:.1%}"
    return (
        f"{words}, and did not narrow its deviation ({after:.1%}): the starting n and k rest on the baseline"
    )


def budget_rows(result: "Result") -> list[tuple[str, str, str]]:
    """The largest causes of error, each as a share of n + ik in the starting state and in the worst one."""
    states = np.flatnonzero(result.trusted) if result.trusted.any() else np.arange(len(result.n))
    size, first = np.sqrt((result.n**2 + result.k**2).mean(1)), result.settings["baseline_state"]
    shares = {name: np.nan_to_num(x / size) for name, x in result.budget.items()}
    largest = sorted(shares, key=lambda name: -shares[name][states].max())
    return [
        (name, f"{shares[name][first]:.2%}", f"{shares[name][states].max():.2%}")
        for name in largest
        if shares[name][states].max() > NEGLIGIBLE * shares[largest[0]][states].max()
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
