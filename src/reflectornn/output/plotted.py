"""Decides what is plotted against what, for both figures and pages. It does not import Matplotlib."""

import numpy as np

from reflectornn.analysis.residuals import measured_and_modelled
from reflectornn.arrays import Array
from reflectornn.retrieval.legs import has_stimulus
from reflectornn.retrieval.result import Result
from reflectornn.retrieval.summary import followed
from reflectornn.retrieval.varying import index_varies

NO_ORIGIN = "The starting state is not trusted, so no change from it is shown."


def stimulus_label(stimulus: Array, unit: str) -> str:
    if not has_stimulus(stimulus, unit):
        return "State"
    return f"Stimulus ({unit})" if unit else "Stimulus"


def plotted_quantity(quantity: str) -> str:
    """Counts mostly show the lamp, so their contrast against the bare counts is plotted."""
    return "contrast" if quantity == "counts" else quantity


def plotted_spectra(values: Array, quantity: str, bare: Array | None) -> Array:
    """Convert measured or modelled spectra of `quantity` to the `plotted_quantity`."""
    if quantity != "counts":
        return values
    assert bare is not None
    return values / np.where(bare > 0, bare, np.nan) - 1


def plotted_fit(result: Result) -> tuple[Array, Array, Array]:
    """Return the wavelengths, the spectra that were used and their fit, as they are plotted."""
    (wavelength, used, fit), quantity = measured_and_modelled(result), result.settings["quantity"]
    bare = followed(result).bare if result.channels else result.bare
    return wavelength, plotted_spectra(used, quantity, bare), plotted_spectra(fit, quantity, bare)


def has_change(result: Result) -> bool:
    """Whether there is a change of n and k to show: it is measured from the retrieved starting state."""
    return len(result.n) > 1 and index_varies(result) and result.trusted[result.settings["baseline_state"]]


def unfitted(result: Result) -> Array:
    """Mark the states, such as a blocked frame, that only repeat another's n and k with very wide bands."""
    found = ~result.trusted & np.all(result.n_std > 0.5 * np.hypot(result.n, result.k), 1)
    return found & ~found.all()  # with no other to stand in, they are just vague fits


def thinned(trusted: Array, most: int) -> Array:
    """Pick at most `most` states, one from each equal stretch. Prefer an untrusted one, so that it shows."""
    stretches = np.array_split(np.arange(len(trusted)), min(most, len(trusted)))
    return np.array([some[trusted[some].argmin()] for some in stretches])
