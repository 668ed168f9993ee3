"""Draws the channels that were read from a file."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from reflectornn.measurement.spectra import Spectra
from reflectornn.output.choices import QUANTITY_LABELS
from reflectornn.output.states import WAVELENGTH_LABEL


def draw_channel_spectra(channels: Sequence[Spectra], figure: Figure) -> None:
    """Draw a panel for each quantity, with the first state of each of its channels."""
    quantities = list(dict.fromkeys(x.quantity for x in channels))
    panels = dict(
        zip(quantities, figure.subplots(len(quantities), squeeze=False, sharex=True)[:, 0], strict=True)
    )
    for spectra in channels:
        label = spectra.channel_name + ", first state" * (len(spectra.values) > 1)
        panels[spectra.quantity].plot(spectra.wavelength, spectra.values[0], linewidth=0.8, label=label)
    for quantity, axes in panels.items():
        axes.set(ylabel=QUANTITY_LABELS[quantity])
        axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(xlabel=WAVELENGTH_LABEL)
