"""The overview picture: data against fit, and n and k with their bands."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reflectornn.arrays import Array
from reflectornn.output.states import QUANTITY_LABELS, WAVELENGTH_LABEL, States
from reflectornn.retrieval.result import Result


def draw_overview(result: Result, figure: Figure) -> None:
    (spectra, n_axes), (change, k_axes) = figure.subplots(2, 2, sharex=True)
    states, wavelength = States(result), result.wavelength
    shown = states.shown
    for state in shown:
        trusted, line = result.trusted[state], states.line(state)
        spectra.plot(wavelength, result.spectra[state], ".", color=line["color"], markersize=2, alpha=0.35)
        spectra.plot(wavelength, result.fit[state], **line)
        for axes, value, std in ((n_axes, result.n, result.n_std), (k_axes, result.k, result.k_std)):
            axes.plot(wavelength, value[state], **line)
            if trusted:
                low, high = value[state] - 1.96 * std[state], value[state] + 1.96 * std[state]
                axes.fill_between(
                    wavelength,
                    low.clip(0),
                    high,
                    color=line["color"],
                    alpha=0.5 / (len(shown) + 1),
                    linewidth=0,
                )
    spectra.set(
        ylabel=QUANTITY_LABELS[result.settings["quantity"]], title="Measured (dots) and modelled (lines)"
    )
    n_axes.set(ylabel="n", title="Optical constants with 95% bands", xlim=wavelength[[0, -1]])
    k_axes.set(ylabel="k", xlabel=WAVELENGTH_LABEL)
    if not result.trusted[shown].all():
        n_axes.legend([Line2D([], [], color="grey", linestyle="--")], ["not trusted"], frameon=False)
    states.add_colour_bar([n_axes, k_axes])
    if len(result.n) > 1:
        _draw_change(figure, change, result, states.labels, states.name)
    else:
        change.plot(wavelength, (result.spectra - result.fit)[0], ".", markersize=2)
        change.set(ylabel="Measured - modelled", xlabel=WAVELENGTH_LABEL)
    figure.suptitle(_title(result), parse_math=False, fontsize=11)


def _draw_change(figure: Figure, axes: Axes, result: Result, labels: Array, name: str) -> None:
    steps = np.diff(labels)
    if not (np.all(steps > 0) or np.all(steps < 0)):  # a stimulus that turns back cannot be an axis
        labels, name = np.arange(len(labels)), "State"
    every = slice(None, None, len(labels) // 500 + 1)
    change = np.where(
        result.trusted[:, None], result.k - result.k[result.settings["baseline_state"]], np.nan
    )[every]
    limit = max(np.abs(np.nan_to_num(change)).max(), 1e-6)
    mesh = axes.pcolormesh(
        result.wavelength, labels[every], change, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True
    )
    axes.set(
        xlabel=WAVELENGTH_LABEL,
        title="Change of k from the starting state (grey: not trusted)",
        facecolor="0.75",
    )
    axes.set_ylabel(name, parse_math=False)
    figure.colorbar(mesh, ax=axes, label="Δk")


def _title(result: Result) -> str:
    note = f"{result.settings['note']}: " if result.settings.get("note") else ""
    title = (
        f"{note}film {result.thickness:.3g} ± {result.thickness_std:.2g} nm, method {result.method}, "
        f"{result.trusted.sum()} of {len(result.trusted)} states trusted"
    )
    doubt = next((reason for reason in result.reasons if reason), "")
    return "\n".join([title[0].upper() + title[1:], *textwrap.wrap(doubt, 150, max_lines=2)])
