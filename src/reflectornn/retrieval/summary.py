"""These functions describe a result in words, for the terminal, the report and notebooks."""

import re
from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.optics.stack import Film, Stack
from reflectornn.optics.view import TRANSMITTANCE
from reflectornn.retrieval.legs import has_stimulus, sweep_in_words
from reflectornn.retrieval.process_facts import material_facts, rate_facts, share_facts, thickness_in_words
from reflectornn.retrieval.rounding import with_deviation
from reflectornn.retrieval.varying import (
    good_states,
    has_moved,
    index_varies,
)

if TYPE_CHECKING:
    from reflectornn.retrieval.result import ChannelResult, Result

MOST_RUNS, MOST_DOUBTS, MOST_SAMPLES, MOST_DISAGREEMENTS = 12, 8, 8, 4
NEARLY_NORMAL = 15.0  # degrees; as much as a modest objective spans
NARROWED, NEGLIGIBLE = 0.8, 0.05  # shares: of the baseline's first deviation; of the largest cause of error
HEAD = re.compile(r"channel \d+|line \d+|layer \d+|stray light|colour|bare")  # of a parameter's name
OF_ANOTHER_CHANNEL = re.compile(r"channel (\d+) (.+)", re.DOTALL)
UNCHECKED = (
    "none: with no baseline and no bare reflectance, the film can take up a wrong layer. "
    "n and k hold only if the stack is right"
)
KINDS = {"clear": "clear", "gapped": "clear below a gap", "conductor": "conducting", "free": "free-form"}
PROCESSES = {
    "thickness": "thickness alone, of a film whose n and k are given",
    "growth": "growth or etching, with one n and k for all states",
    "swelling": "swelling, as a mixture of the film and a solvent",
    "transition": "a transition. The most changed state is taken as all second phase",
}


def tilt(of: Mapping[str, Any]) -> list[str]:
    """Describe any angle and polarisation that a result's settings or a channel's fields give."""
    angle, polarisation = of.get("angle"), of.get("polarisation")
    return [*([f"at {angle:g}°"] if angle else []), *([f"{polarisation}-polarised"] if polarisation else [])]


def light(of: Mapping[str, Any]) -> str:
    """Describe what was measured, such as "transmittance, at 45°, s-polarised"."""
    return ", ".join([of["quantity"], *tilt(of)])


def film_of(stack: Stack) -> Film:
    return next(layer for layer in stack.layers if isinstance(layer, Film))


def assumes_isotropy(result: Result) -> bool:
    """Return whether any light had an out-of-plane field while the film's index for it was not stated."""
    return any(
        (x.get("angle") or 0) > NEARLY_NORMAL
        and (x.get("polarisation") != "s" or x["quantity"] in ELLIPSOMETRIC)
        and film_of(x["stack"]).axial is None
        for x in [vars(x) for x in result.channels] or [result.settings | {"stack": result.stack}]
    )


def followed(result: Result) -> ChannelResult:
    """Return the channel whose spectra and fit are the result's own."""
    wanted = len(result.n), result.settings["quantity"]
    return next(x for x in result.channels if (len(x.spectra), x.quantity) == wanted)


def starting_thickness(result: Result, channel: ChannelResult) -> tuple[float, float]:
    """Return the film's thickness in a channel's starting state, and its standard deviation."""
    row = result.settings["baseline_state"] % len(channel.thicknesses)
    return float(channel.thicknesses[row]), float(channel.thicknesses_std[row])


def parameter_rows(result: Result) -> list[tuple[str, str, str]]:
    """List each parameter's name, its starting value and, if it changed significantly, its range."""
    rows = []
    for name, x in result.parameters.items():
        values = x.values[result.trusted]
        moved = len(values) > 1 and has_moved(values, x.value, x.std)
        rows.append(
            (
                name,
                with_deviation(x.value, x.std, x.unit),
                f"{values.min():.4g} to {values.max():.4g}" if moved else "",
            )
        )
    return rows


def parameter_lines(result: Result) -> list[str]:
    """List the parameters for a terminal. Those whose names start alike, as a line's do, share a row."""
    rows: dict[str, list[str]] = {}
    others = [found for name in result.parameters if (found := OF_ANOTHER_CHANNEL.match(name))]
    are_many = len({x[1] for x in others}) > MOST_SAMPLES
    for name, value, _ in parameter_rows(result):
        if not (are_many and OF_ANOTHER_CHANNEL.match(name)):
            head = found[0] if (found := HEAD.match(name)) else name
            rows.setdefault(head, []).append(f"{name.removeprefix(head)} {value}".strip())
    for what in dict.fromkeys(x[2] for x in others if are_many):
        each = [result.parameters[x[0]] for x in others if x[2] == what]
        low, high = min(x.value for x in each), max(x.value for x in each)
        rows[f"{what}, in {len(each)} more"] = [f"{low:.4g} to {high:.4g} {each[0].unit}".strip()]
    whose = [f"  (of channel {followed(result).name}, unless another is named)"] if others else []
    return whose + [f"  {head}: {'; '.join(values)}" for head, values in rows.items()]


def facts(result: Result) -> list[tuple[str, str]]:
    settings, stimulus = result.settings, result.stimulus
    process = settings.get("process") or ""
    unused = (
        settings["network_unused_because"] if settings["method"] != result.method and not process else None
    )
    rows = [("Method", result.method + (f" (the network cannot serve: {unused})" if unused else ""))]
    if process:
        rows.append(("Process", PROCESSES[process]))
    if len(result.channels) > 1:
        rows.append(("Channels", _channels(result)))
    elif tilt(settings) or settings["quantity"] == TRANSMITTANCE:
        rows.append(("Measured", light(settings)))
    is_one_sample = len(_samples(result)) < 2
    named = ["stack"] * is_one_sample + ["baseline", "solvent"]
    rows += [(name.capitalize(), settings[name]) for name in named if settings.get(name)]
    if settings.get("stack_checked") is False:
        rows.append(("Check of the stack", UNCHECKED))
    if settings.get("baseline_prior") is not None:
        rows.append(("Added to the baseline", _added_to_baseline(result)))
    if settings.get("unstated"):
        rows.append(("Found and allowed for", settings["unstated"]))
    if process != "thickness" and (kind := KINDS.get(settings.get("film", ""))):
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
    if has_stimulus(stimulus, result.stimulus_unit):
        first = f"; the starting state is at {stimulus[settings['baseline_state']]:g}"
        is_origin = index_varies(result) and len(stimulus) > 1
        rows.append(("Stimulus", sweep_in_words(stimulus, result.stimulus_unit) + first * is_origin))
    elif result.time is not None:
        rows.append(("Time", sweep_in_words(result.time, "s")))
    if (pixels := settings.get("correlated_pixels", 1)) > 1:
        rows.append(("Noise", f"smoothed over about {pixels:.0f} pixels, which the bands allow for"))
    return [
        *rows,
        *material_facts(result),
        ("Film thickness", thickness_in_words(result))
        if is_one_sample
        else ("Film thicknesses", _thicknesses(result)),
        *([("Also fits", settings["rival"])] if settings.get("rival") else []),
        *rate_facts(result),
        *share_facts(result),
        *_disagreements(result),
        ("Trusted", f"{result.trusted.sum()} of {len(result.trusted)} states"),
    ]


def _samples(result: Result) -> list[ChannelResult]:
    """Return the first channel of each sample."""
    first: dict[object, ChannelResult] = {}
    for at, channel in enumerate(result.channels):
        first.setdefault(at if channel.sample is None else channel.sample, channel)
    return list(first.values())


def _channels(result: Result) -> str:
    quantities, samples = dict.fromkeys(x.quantity for x in result.channels), len(_samples(result))
    return f"{len(result.channels)}, on {samples} sample{'s' * (samples > 1)} ({', '.join(quantities)})"


def _thicknesses(result: Result) -> str:
    samples = _samples(result)
    each = {x.sample or f"channel {x.name}": starting_thickness(result, x) for x in samples}
    words = "; ".join(f"{name}: {with_deviation(*own, 'nm')}" for name, own in each.items())
    if len(samples) > MOST_SAMPLES:
        nm, std = np.transpose(list(each.values()))
        words = f"{nm.min():.4g} to {nm.max():.4g} nm, typically +- {np.median(std):.2g}; see channels.csv"
    if result.settings.get("vary_thickness"):
        own = followed(result)
        words += (
            f". In the run, channel {own.name} has {own.thicknesses.min():.4g}-{own.thicknesses.max():.4g} nm"
        )
    return words


def _disagreements(result: Result) -> list[tuple[str, str]]:
    odd = [x for x in result.channels if x.disagreement]
    rows = [(f"Channel {x.name} disagrees", x.disagreement) for x in odd[:MOST_DISAGREEMENTS]]
    if rest := [x.name for x in odd[MOST_DISAGREEMENTS:]]:
        more = f", and {len(rest) - MOST_RUNS} more in channels.csv" * (len(rest) > MOST_RUNS)
        rows.append(("Also disagreeing", ", ".join(rest[:MOST_RUNS]) + more))
    return rows


def _added_to_baseline(result: Result) -> str:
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


def budget_rows(result: Result) -> list[tuple[str, str, str]]:
    """List the largest causes of error, relative to n + ik, in the starting state and in the worst state."""
    states = good_states(result)
    size, first = np.sqrt((result.n**2 + result.k**2).mean(1)), result.settings["baseline_state"]
    shares = {name: np.nan_to_num(x / size) for name, x in result.budget.items()}
    largest = sorted(shares, key=lambda name: -shares[name][states].max())
    return [
        (name, f"{shares[name][first]:.2%}", f"{shares[name][states].max():.2%}")
        for name in largest
        if shares[name][states].max() > NEGLIGIBLE * shares[largest[0]][states].max()
    ]


def state_spans(states: Array, most: int = MOST_RUNS) -> str:
    """Write state numbers as ranges, such as "3, 17-19"."""
    runs = np.split(states, 1 + np.flatnonzero(np.diff(states) > 1))
    spans = ["-".join(dict.fromkeys(map(str, run[[0, -1]]))) for run in runs[:most]]
    return ", ".join(spans) + "..." * (len(runs) > most)


def doubts(result: Result) -> list[tuple[str, str]]:
    """List each reason for doubt as a pair: the states to which it applies, and the reason."""
    reasons, rows = np.array(result.reasons, object), []
    for reason in filter(None, dict.fromkeys(result.reasons)):
        states = np.flatnonzero(reasons == reason)
        named = result.name_of(states[0]) if len(states) == 1 else state_spans(states)
        rows.append(("All states" if len(states) == len(reasons) else f"State {named}", reason))
    return rows


def as_html(result: Result) -> str:
    axis, good = result.wavelength, good_states(result)
    rows = [
        ("Spectra", f"{len(result.n):,} of {len(axis):,} pixels, {axis[0]:g}-{axis[-1]:g} nm"),
        *facts(result),
        (
            "Median deviation",
            f"{np.median(result.n_std[good]):.2g} in n, {np.median(result.k_std[good]):.2g} in k",
        ),
        *doubts(result)[:MOST_DOUBTS],
    ]
    cell = '<{0} style="text-align:left">{1}</{0}>'.format
    lines = "".join(f"<tr>{cell('th', escape(name))}{cell('td', escape(words))}</tr>" for name, words in rows)
    return f"<table>{lines}</table><small>Draw it with <code>rr.plot(result)</code>.</small>"
