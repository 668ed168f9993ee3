"""The curves that are drawn while a fit is set up: a file as it was read, or a stack over the spectra."""

from dataclasses import replace
from typing import Any

import numpy as np

from reflectornn.api.channel import Channel
from reflectornn.api.optics import sample_stack, view_of
from reflectornn.app.checks import Findings
from reflectornn.app.plots import Line, line, thinned
from reflectornn.arrays import Array
from reflectornn.live.panel import BLUE, FAINT, GREEN, INK, ORANGE
from reflectornn.measurement.quantities import ABSOLUTE, Conversion
from reflectornn.measurement.spectra import Spectra
from reflectornn.optics.materials import Material
from reflectornn.optics.stack import is_range
from reflectornn.optics.view import DEGREES, DELTA
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.retrieval.summary import light

MOST_OTHERS = 12
Preview = dict[str, Any]


def as_read(findings: Findings, role: str, part: int, state: int | None) -> Preview:
    if role == "baseline" and findings.baseline:
        return _constants(findings.baseline, findings.spectra.get("series"))
    if not (parts := findings.spectra.get(role)):
        return {"lines": []}
    own = parts[min(part, len(parts) - 1)]
    state = min(state or 0, len(own.values) - 1)
    return {
        "label": QUANTITY_LABELS.get(own.quantity, own.quantity) if own.quantity_known else "Value",
        "lines": _measured(own.wavelength, own.values, state, "measured"),
        "parts": [x.channel_name for x in parts],
        "states": own.names,
        "state": state,
    }


def over_spectra(findings: Findings, part: int, state: int | None, film: Material | None) -> Preview:
    """By default, over the spectrum to which the baseline belongs."""
    if not findings.channels:
        return as_read(findings, "series", part, state)
    channel = findings.channels[min(part, len(findings.channels) - 1)]
    axis, spectra = np.asarray(channel.wavelength), np.asarray(channel.spectra)
    bare = None if channel.bare is None else np.asarray(channel.bare)
    if channel.quantity == "counts":  # which show only the lamp
        spectra, bare = Conversion("counts", relative=True).to_model(spectra, bare), None
        channel = replace(channel, quantity="ratio")
    assert findings.experiment is not None
    state = (
        findings.experiment.baseline_state % len(spectra) if state is None else min(state, len(spectra) - 1)
    )
    own_bare = bare[state % len(bare)] if bare is not None and channel.quantity in ABSOLUTE else None
    lines = _measured(axis, spectra, state, "measured")
    lines += [] if own_bare is None else [line(axis, own_bare, "bare", BLUE)]
    preview: Preview = {
        "label": QUANTITY_LABELS[channel.quantity],
        "parts": [f"{x.sample or ''} {light(vars(x))}".strip() for x in findings.channels],
        "states": findings.state_names if len(spectra) > 1 else [],
        "state": state,
        "lines": lines,
    }
    if channel.stack is not None and film is not None:
        some = thinned(len(axis))
        measured = [x[some] for x in (spectra[state], own_bare) if x is not None]
        models, preview["note"] = _modelled(findings, channel, axis[some], measured, film)
        lines += models
    return preview


def _modelled(
    findings: Findings, channel: Channel, axis: Array, measured: list[Array], film: Material
) -> tuple[list[Line], str]:
    assert findings.experiment is not None and channel.stack is not None
    stack = eps = None
    with findings.blaming("stack", {"angle": None}):
        stack = sample_stack(
            channel.stack, axis, view_of(channel.quantity, channel.angle, channel.polarisation)
        )
    with findings.blaming("baseline" if findings.baseline else "trial"):
        eps = film.nk(axis) ** 2
    if stack is None or eps is None:
        return [], ""
    with findings.blaming("na"):
        whole, without = (stack.reflectance(x, channel.na or 0) for x in (eps, None))
        conversion = Conversion(channel.quantity, relative=channel.quantity not in ABSOLUTE)
        curves = [whole / without] if conversion.relative else [whole, without]
        if is_scaled := bool(findings.experiment.free_scale and channel.quantity not in DEGREES):
            curves = [
                x * np.nanmean(conversion.as_ratio(y)) / x.mean()
                for x, y in zip(curves, measured, strict=False)
            ]
        curves = [conversion.to_measured(x, None) for x in curves]
        if channel.quantity == DELTA:  # on the same turn as the measured one
            curves = [
                x + 360 * np.round(np.nan_to_num(y - x) / 360) for x, y in zip(curves, measured, strict=False)
            ]
        ranged = [
            f"{name} at {nm:.3g} nm"
            for name, nm, x in zip(stack.names, stack.nm, stack.stated_nm, strict=True)
            if is_range(x) or (name == "film" and findings.experiment.thicknesses)
        ]
        said = [
            f"the film as {film.name}",
            *ranged,
            *["an NA of 0"] * (channel.na is None and not channel.angle),
            *["its scale matched"] * is_scaled,
        ]
        styles = [("stack", ORANGE), ("bare stack", GREEN)]
        misfit = np.sqrt(np.nanmean((curves[0] - measured[0]) ** 2))
        return (
            [line(axis, x, *style, width=2.5) for x, style, _ in zip(curves, styles, measured, strict=False)],
            f"Not yet fitted: {misfit:.2g} rms from the measured one. Drawn with {'; '.join(said)}.",
        )
    return [], ""


def _measured(axis: Array, rows: Array, state: int, name: str) -> list[Line]:
    others = np.setdiff1d(np.linspace(0, len(rows) - 1, MOST_OTHERS).round().astype(int), state)
    return [
        *(line(axis, rows[at], "others", FAINT, 0.6) for at in others),
        line(axis, rows[state], name, INK),
    ]


def _constants(table: Material, series: list[Spectra] | None) -> Preview:
    """A formula has no ends of its own."""
    own = series[0].wavelength[[0, -1]] if series else (400, 800)
    low, high = table.range if 0 < table.range[0] < table.range[1] < np.inf else own
    axis = np.geomspace(low, high, 600)
    index = table.nk(axis.clip(*table.range))
    return {
        "label": "n and k",
        "lines": [line(axis, index.real, "n", BLUE), line(axis, index.imag, "k", ORANGE)],
    }
