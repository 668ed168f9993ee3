"""Draws the spectra and materials that were read."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from reflectornn.measurement.spectra import Spectra
from reflectornn.optics.materials import Material
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.output.drawing import add_legend, broken, keys_of
from reflectornn.output.states import COLOURS, MOST_CURVES, WAVELENGTH_LABEL

POINTS, WIDEST_LINEAR = 1500, 10  # a range of over this ratio gets a log axis


def draw_spectra(spectra: Spectra, figure: Figure) -> None:
    axes, count = figure.subplots(), len(spectra.values)
    for state in np.unique(np.linspace(0, count - 1, MOST_CURVES).round().astype(int)):
        label = f"state {state}"
        if spectra.stimulus is not None:
            label = " ".join(f"{spectra.stimulus[state]:g} {spectra.stimulus_unit} ({label})".split())
        colour = COLOURS(state / max(count - 1, 1))
        curve = broken(spectra.wavelength, spectra.values[state], spectra.quantity)
        axes.plot(*curve, color=colour, linewidth=0.8, label=label)
    name = (
        QUANTITY_LABELS.get(spectra.quantity, spectra.quantity.capitalize())
        if spectra.quantity_known
        else "Values, of a kind that the file does not say"
    )
    axes.set(xlabel=WAVELENGTH_LABEL, ylabel=name)
    add_legend(figure, keys_of(axes), f"{MOST_CURVES} of {count:,} states" if count > MOST_CURVES else None)


def draw_materials(materials: Sequence[Material], figure: Figure) -> None:
    n, k = figure.subplots(2, 1, sharex=True)
    for material in materials:
        wavelength = np.geomspace(*material.range, POINTS)
        index = material.nk(wavelength)
        n.plot(wavelength, index.real, label=material.name)
        k.plot(wavelength, index.imag)
    low, high = min(x.range[0] for x in materials), max(x.range[1] for x in materials)
    n.set(ylabel="n", xscale="log" if high > WIDEST_LINEAR * low else "linear")
    k.set(xlabel=WAVELENGTH_LABEL, ylabel="k")
    add_legend(figure, keys_of(n))
