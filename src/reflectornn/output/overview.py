"""The overview picture: data against fit, and n and k with their bands."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reflectornn.arrays import Array
from reflectornn.retrieval.result import Result

SIZE = (12.5, 8)
MOST_CURVES = 7
COLOURS = ListedColormap(colormaps["plasma"](np.linspace(0, 0.85, 256)))
QUANTITY_LABELS = {
    "reflectance": "Reflectance",
    "ratio": "R / R₀",
    "contrast": "Contrast (R - R₀) / R₀",
    "counts": "Counts",
}


def plot(result: Result) -> Figure:
    """Draw the overview in a new Matplotlib figure, and return it."""
    from matplotlib import pyplot

    return _draw(result, pyplot.figure(figsize=SIZE, layout="constrained"))


def write_overview(result: Result, path: Path) -> None:
    _draw(result, Figure(SIZE, layout="constrained")).savefig(path, dpi=110)


def _draw(result: Result, figure: Figure) -> Figure:
    (spectra, n_axes), (change, k_axes) = figure.subplots(2, 2, sharex=True)
    labels = result.stimulus if np.isfinite(result.stimulus).all() else np.arange(len(result.n))
    shades = ScalarMappable(Normalize(labels.min(), labels.max()), COLOURS)
    name = f"Stimulus ({result.stimulus_unit})" if result.stimulus_unit else "State"
    first, wavelength = result.settings["baseline_state"], result.wavelength
    shown = np.union1d(np.linspace(0, len(labels) - 1, MOST_CURVES).round().astype(int), [first])
    for state in shown:
        trusted = result.trusted[state]
        line = {
            "color": shades.to_rgba(labels[state]),
            "linewidth": 1.2,
            "linestyle": "-" if trusted else "--",
        }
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
    k_axes.set(ylabel="k", xlabel="Wavelength (nm)")
    if not result.trusted[shown].all():
        n_axes.legend([Line2D([], [], color="grey", linestyle="--")], ["not trusted"], frameon=False)
    if len(labels) > 1:
        figure.colorbar(shades, ax=[n_axes, k_axes], aspect=40).set_label(name, parse_math=False)
        _draw_change(figure, change, result, labels, name)
    else:
        change.plot(wavelength, (result.spectra - result.fit)[0], ".", markersize=2)
        change.set(ylabel="Measured - modelled", xlabel="Wavelength (nm)")
    figure.suptitle(_title(result), parse_math=False, fontsize=11)
    return figure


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
        xlabel="Wavelength (nm)",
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
