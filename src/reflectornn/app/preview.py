"""Builds the curves shown while a fit is set up: a file as it was read, or a stack over the spectra."""

from dataclasses import replace
from typing import Any

import numpy as np

from reflectornn.api.channel import Channel
from reflectornn.api.optics import sample_stack, view_of
from reflectornn.app.findings import Findings
from reflectornn.app.plots import Line, line, thinned
from reflectornn.arrays import Array
from reflectornn.live.panel import BLUE, FAINT, GREEN, INK, ORANGE
from reflectornn.measurement.quantities import ABSOLUTE, Conversion
from reflectornn.optics.materials import Material
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.stack import is_range
from reflectornn.optics.view import DEGREES, DELTA
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.retrieval.summary import light

MOST_OTHERS = 12
MODELS = (("stack", ORANGE, 2.5), ("bare stack", GREEN, 2.5))
WIDEST = (10, 1e6)  # nm, since a formula has no ends of its own
Preview = dict[str, Any]


def as_read(findings: Findings, role: str, part: int, state: int | None) -> Preview:
    if role == "baseline" and findings.baseline:
        return _constants(findings.baseline)
    if not (parts := findings.spectra.get(role)):
        return {"lines": []}
    own = parts[min(part, len(parts) - 1)]
    state = min(state or 0, len(own.values) - 1)
    return {
        "label": QUANTITY_LABELS.get(own.quantity, own.quantity) if own.quantity_known else "Value",
        "lines": _measured(own.wavelength, own.values, state),
        "parts": [x.channel_name for x in parts],
        "states": own.names,
        "state": state,
    }


def over_spectra(findings: Findings, part: int, state: int | None, film: Material | None) -> Preview:
    """Return the stack's curves over a measured spectrum, by default that of the baseline's state."""
    if not findings.channels:
        return as_read(findings, "series", part, state)
    channel = findings.channels[min(part, len(findings.channels) - 1)]
    axis, spectra = np.asarray(channel.wavelength), np.asarray(channel.spectra)
    bare = None if channel.bare is None else np.asarray(channel.bare)
    if channel.quantity == "counts":  # which show only the lamp
        spectra = Conversion("counts", relative=True).to_model(spectra, bare)
        channel = replace(channel, quantity="ratio")
    count = len(spectra)
    state = findings.experiment.baseline_state % count if state is None else min(state, count - 1)
    rows, lines = [spectra[state]], _measured(axis, spectra, state)
    if bare is not None and channel.quantity in ABSOLUTE:
        rows.append(bare[state % len(bare)])
        lines.append(line(axis, rows[1], "bare", BLUE))
    some = thinned(len(axis))
    models, note = _modelled(findings, channel, film, axis[some], np.array(rows)[:, some])
    return {
        "label": QUANTITY_LABELS[channel.quantity],
        "parts": [f"{x.sample or ''} {light(vars(x))}".strip() for x in findings.channels],
        "states": findings.state_names if count > 1 else [],
        "state": state,
        "lines": lines + models,
        "note": note,
    }


def _modelled(
    findings: Findings, channel: Channel, film: Material | None, axis: Array, measured: Array
) -> tuple[list[Line], str]:
    """Return a modelled line for each measured row (with the film, and perhaps bare), and a note on them."""
    eps = None
    with findings.blaming("baseline" if findings.baseline else "trial"):
        eps = None if film is None else film.nk(axis) ** 2
    with findings.blaming("stack", ("na", "angle")):
        if channel.stack is not None and film is not None and eps is not None:
            stack = sample_stack(
                channel.stack, axis, view_of(channel.quantity, channel.angle, channel.polarisation)
            )
            seen = np.array([stack.reflectance(x, channel.na or 0) for x in (eps, None)])
            is_scaled = bool(findings.experiment.free_scale) and channel.quantity not in DEGREES
            curves = _as_measured(seen, measured, channel.quantity, is_scaled)
            said = [
                f"the film as {film.name}",
                *_chosen_thicknesses(stack, bool(findings.experiment.thicknesses)),
                *["an NA of 0"] * (channel.na is None and not channel.angle),
                *["its scale matched"] * is_scaled,
            ]
            misfit = np.sqrt(np.nanmean((curves[0] - measured[0]) ** 2))
            note = f"Not yet fitted: {misfit:.2g} rms from the measured one. Drawn with {'; '.join(said)}."
            return [line(axis, x, *style) for x, style in zip(curves, MODELS, strict=False)], note
    return [], ""


def _as_measured(seen: Array, measured: Array, quantity: str, is_scaled: bool) -> Array:
    """Convert model curves to the measured quantity. `seen` has a row with the film, and one without."""
    conversion = Conversion(quantity, relative=quantity not in ABSOLUTE)
    curves = seen[:1] / seen[1] if conversion.relative else seen[: len(measured)]
    if is_scaled:
        curves = curves * (np.nanmean(conversion.as_ratio(measured), 1) / curves.mean(1))[:, None]
    curves = conversion.to_measured(curves, None)
    if quantity == DELTA:  # on the same turn as the measured one
        return curves + 360 * np.round(np.nan_to_num(measured - curves) / 360)
    return curves


def _chosen_thicknesses(stack: SampledStack, is_flake: bool) -> list[str]:
    """Describe the thicknesses that were chosen for the drawing, since the stack does not give them."""
    layers = zip(stack.names, stack.nm, stack.stated_nm, strict=True)
    return [
        f"{name} at {nm:.3g} nm" for name, nm, x in layers if is_range(x) or (is_flake and name == "film")
    ]


def _measured(axis: Array, rows: Array, state: int) -> list[Line]:
    others = np.setdiff1d(np.linspace(0, len(rows) - 1, MOST_OTHERS).round().astype(int), state)
    faint = [line(axis, rows[at], "others", FAINT, 0.6) for at in others]
    return [*faint, line(axis, rows[state], "measured", INK)]


def _constants(table: Material) -> Preview:
    low, high = np.clip(table.range, *WIDEST)
    index = table.nk(axis := np.geomspace(low, high, 600).clip(*table.range))
    lines = [line(axis, index.real, "n", BLUE), line(axis, index.imag, "k", ORANGE)]
    return {"label": "n and k", "lines": lines}
