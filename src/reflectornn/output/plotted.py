"""What is plotted, and against what: the same in a figure and on a page. It imports no Matplotlib."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval.legs import has_stimulus


def stimulus_label(stimulus: Array, unit: str) -> str:
    if not has_stimulus(stimulus, unit):
        return "State"
    return f"Stimulus ({unit})" if unit else "Stimulus"


def plotted_quantity(quantity: str) -> str:
    """Counts mostly show the lamp, so their contrast against the bare counts is plotted."""
    return "contrast" if quantity == "counts" else quantity


def plotted_spectra(values: Array, quantity: str, bare: Array | None) -> Array:
    """Measured or modelled spectra of `quantity`, as `plotted_quantity`."""
    if quantity != "counts":
        return values
    assert bare is not None
    return values / np.where(bare > 0, bare, np.nan) - 1


def thinned(trusted: Array, most: int) -> Array:
    """At most `most` states, one from each even stretch: a doubted one if it has any, so that it shows."""
    stretches = np.array_split(np.arange(len(trusted)), min(most, len(trusted)))
    return np.array([some[trusted[some].argmin()] for some in stretches])
