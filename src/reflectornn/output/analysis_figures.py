"""Draws the picture of each analysis."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reflectornn.analysis.bose_einstein import BoseEinstein
from reflectornn.analysis.causality import KramersKronig
from reflectornn.analysis.excitons import Excitons
from reflectornn.analysis.scores import PARTS, Scores
from reflectornn.analysis.sensitivity import Correlation, Sensitivity
from reflectornn.arrays import Array
from reflectornn.optics.oscillators import HC
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.output.drawing import add_legend, keys_of
from reflectornn.output.plotted import plotted_quantity, plotted_spectra, unfitted
from reflectornn.output.states import WAVELENGTH_LABEL, States
from reflectornn.output.trend_figures import draw_against, trend_keys

MOST_PANELS = 4


def draw_excitons(found: Excitons, figure: Figure) -> None:
    result, states = found.result, States(found.result, np.flatnonzero(found.result.trusted))
    most_seen = sorted(found, key=lambda name: -np.isfinite(found[name].energy).sum())[:MOST_PANELS]
    names = [name for name in found if name in most_seen]
    halves: Any = figure.subfigures(2, 1, height_ratios=(1, 1.9)) if names else (figure, None)
    above, below = halves
    axes = above.subplots()
    for state in states.shown:
        states.plot(axes, state, HC / result.wavelength, 2 * result.n[state] * result.k[state])
    for name, line in found.items():
        energy = line.energy[found.first_state(name)]
        axes.axvline(energy, color="0.6", linewidth=0.6)
        axes.text(energy, 1.02, name, transform=axes.get_xaxis_transform(), ha="center")
    axes.set(xlabel="Energy (eV)", ylabel="ε₂", xlim=HC / result.wavelength[[-1, 0]])
    states.add_legend(above)
    if below is None:
        return
    grid = below.subplots(3, len(names), sharex=True, squeeze=False)
    rows = (("shift", "Shift (meV)", 1e3), ("width", "Width (meV)", 1e3), ("strength", "Strength", 1))
    for column, name in zip(grid.T, names, strict=True):
        for axes, (field, label, factor) in zip(column, rows, strict=True):
            value, std = (factor * getattr(found[name], field + end) for end in ("", "_std"))
            draw_against(axes, states, states.labels, value, std)
            axes.set_ylabel(label if name == names[0] else "")
        line, first = found[name], found.first_state(name)
        column[0].set_title(
            f"{name}, from {line.energy[first]:.4f} ± {line.energy_std[first]:.4f} eV", fontsize=10
        )
        column[-1].set_xlabel(states.name)
    add_legend(below, trend_keys(states))


def draw_bose_einstein(fit: BoseEinstein, figure: Figure) -> None:
    axes, rest = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    kelvin = np.linspace(1 if fit.determined else fit.kelvin.min(), fit.kelvin.max(), 200)
    axes.errorbar(fit.kelvin, fit.energy, fit.energy_std, fmt="o", label="line energy, ± 1 deviation")
    label = "Bose-Einstein fit" if fit.determined else "one of many equally good fits"
    axes.plot(kelvin, fit.curve(kelvin), "-" if fit.determined else "--", label=label)
    axes.set(ylabel="Energy (eV)")
    figure.suptitle(_wrapped(str(fit).replace("+-", "±")), fontsize=10)
    add_legend(figure, keys_of(axes))
    rest.errorbar(fit.kelvin, 1e3 * (fit.energy - fit.curve(fit.kelvin)), 1e3 * fit.energy_std, fmt="o")
    rest.axhline(0, color="C1")
    rest.set(xlabel="Temperature (K)", ylabel="Residual (meV)")


def draw_kramers_kronig(check: KramersKronig, figure: Figure) -> None:
    states, (axes, rest) = States(check.result), figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    for state in states.shown:
        every = np.s_[:: len(check.wavelength) // 130 + 1]
        states.plot(axes, state, check.wavelength, check.k[state])
        states.dots(axes, state, check.wavelength[every], check.rebuilt[state, every], markersize=5)
        states.plot(rest, state, check.wavelength, check.rebuilt[state] - check.k[state])
    axes.set(ylabel="k (lines), and k rebuilt from n (dots)")
    figure.suptitle(_wrapped(str(check)), fontsize=10)
    rest.set(xlabel=WAVELENGTH_LABEL, ylabel="Rebuilt - k")
    states.add_legend(figure)


def draw_sensitivity(found: Sensitivity, figure: Figure) -> None:
    (response, spectrum), (importance, n) = figure.subplots(2, 2, sharex=True)
    limit = float(np.quantile(abs(found.response), 0.995))
    _matrix(figure, response, found.wavelength, found.response, limit, "Change of n")
    response.set(ylabel="Wavelength of n (nm)")
    response.set_title(f"State {found.state_name}: a 2% nudge at each wavelength")
    measured = plotted_spectra(found.spectrum, found.quantity, found.bare)
    curves = {importance: found.importance, spectrum: measured, n: found.n}
    for axes, values in curves.items():
        axes.plot(found.wavelength, values, color="0.25", linewidth=1)
        axes.plot(
            found.wavelength[found.top], values[found.top], "o", color="C3", markersize=3, label="top 10%"
        )
    importance.set(xlabel="Nudged wavelength (nm)", ylabel="Mean |change of n|")
    add_legend(figure, keys_of(importance))
    spectrum.set(ylabel=QUANTITY_LABELS[plotted_quantity(found.quantity)])
    n.set(xlabel=WAVELENGTH_LABEL, ylabel="n")


def draw_correlation(found: Correlation, figure: Figure) -> None:
    axes = figure.subplots()
    largest = float(abs(np.nan_to_num(found.matrix)).max())
    _matrix(figure, axes, found.wavelength, found.matrix, largest, "Pearson's r")
    axes.set(xlabel="Wavelength of the spectrum (nm)", ylabel="Wavelength of n (nm)", aspect="equal")
    axes.set_title(f"Over {found.samples:,} spectra")


def draw_scores(scores: Scores, figure: Figure) -> None:
    result = scores.result
    states = States(result, scores.states[~unfitted(result)[scores.states]])
    (n, ras), (k, pcc) = figure.subplots(2, 2, width_ratios=(2, 1))
    for axes, name, part in ((n, "n", np.real), (k, "k", np.imag)):
        for state, truth in zip(scores.states, scores.truth, strict=True):
            if state in states.shown:
                style = states.line(state)
                axes.plot(result.wavelength, part(truth), color=style["color"], linewidth=4, alpha=0.25)
                axes.plot(result.wavelength, getattr(result, name)[state], **style)
        axes.plot(result.wavelength, part(scores.unchanged), ":", color="0.3", label="control's n and k")
        axes.set(xlabel=WAVELENGTH_LABEL, ylabel=name)
    n.set_title("True (thick) and retrieved (thin)")
    for axes, name in ((ras, "ras"), (pcc, "pcc")):
        for values, label, marker in ((scores.ours, "retrieved", "o"), (scores.control, "control", "x")):
            axes.plot(list(PARTS), [values[name + end] for end in PARTS.values()], marker, label=label)
        axes.set(ylabel=name.upper(), xlim=(-0.5, 2.5))
    states.add_legend(figure, keys_of(n, ras))


def _matrix(figure: Figure, axes: Axes, wavelength: Array, values: Array, limit: float, label: str) -> None:
    limit = max(limit, 1e-12)
    mesh = axes.pcolormesh(
        wavelength, wavelength, values.T, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
    )
    figure.colorbar(mesh, ax=axes, label=label)


def _wrapped(text: str) -> str:
    return "\n".join(textwrap.fill(line, 105) for line in text.splitlines())
