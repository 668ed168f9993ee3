"""Each place of a map is matched against a table of one film's spectra at every thickness."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.instrument.exposure import GAIN_SPREAD
from reflectornn.model.model import Model
from reflectornn.model.sample.hidden import window_scale
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.setup import Setup

TRIAL_NM = np.r_[0, np.geomspace(0.08, 6, 24), np.arange(7, 400)]  # for a window centred at 566 nm
THICK_STEP, THICKEST_NM = 3.0, 3000.0
CLOSE_SECOND = 1.5  # a thickness whose misfit is within this factor of the best's is fitted too


def thickest(setup: Setup) -> float:
    """Return twice the stated thickness of a film that may swell, since such a film is often thick."""
    if setup.stack is None or not setup.vary_thickness:
        return 0.0
    return 2 * float(np.max(setup.stack.stated_nm[setup.stack.film_at or 0]))


class ThicknessTable:
    """Tabulates a film's spectra up to at least `most` nm.

    In `model`, the stack is fixed but the film is not.
    """

    def __init__(self, model: Model, point: Point, eps: Array, most: float = 0.0) -> None:
        usual = TRIAL_NM * window_scale(model.sample.wavelength)
        self.nm = np.r_[usual, np.arange(usual[-1] + THICK_STEP, min(most, THICKEST_NM), THICK_STEP)]
        self.bare = model.without_film(point)
        with_film = [
            model.signal(SPECTRUM, point.moved({THICKNESS: np.log([nm])}), eps).values for nm in self.nm[1:]
        ]
        self._spectra = np.array([self.bare, *with_film])

    def likeliest(self, spectrum: Spectrum) -> list[float]:
        """Return one or two thicknesses, the best first."""
        weights = spectrum.noise**-2.0
        own = spectrum.values**2 @ weights
        overlap, size = self._spectra @ (weights * spectrum.values), self._spectra**2 @ weights
        # Where the film is not quite this one, the misfit is no noise, and a gain must cost more to match.
        unfitted = max((own - overlap**2 / size).min() / spectrum.known.sum(), 1)
        stiffness = unfitted / GAIN_SPREAD**2
        misfit = own + stiffness - (overlap + stiffness) ** 2 / (size + stiffness)
        padded = np.r_[np.inf, misfit, np.inf]
        dips = np.flatnonzero(
            (misfit <= padded[:-2]) & (misfit < padded[2:]) & (misfit <= CLOSE_SECOND * misfit.min())
        )
        return self.nm[dips[np.argsort(misfit[dips])[:2]]].tolist() or [0.0]
