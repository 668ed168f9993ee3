"""The error budget gives the uncertainty of n + ik by cause, and that of its change from the first state."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.estimation.filter import Belief
from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion.film import applied
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget import bands
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.steps import Step

# The one calibrated factor, `widening`, is 1.35 at the usual oddness, and goes as its fourth root.
WIDENING, USUAL_ODDNESS, ODDNESS_RANGE = 1.35, 0.04, (0.002, 0.3)
LEAST_NEW = 0.25  # the share of a state's variance that it does not have in common with the first, at least
OF_CHANGE, LARGEST_UNSEEN, HIDING_NOISE = 0.1, 0.003, 0.002  # of the film's change; of n + ik; of the signal
DRAWS = 4


class Budget(NamedTuple):
    of_index: dict[str, Array]
    of_change: Array


class Causes:
    """This computes the error budget of each state in a run.

    `pinned` is the covariance from which the filter starts. `set_aside` is the rest of the first fit's
    covariance.
    """

    def __init__(self, setup: Setup, calibration: Calibration, pinned: Array, set_aside: Array) -> None:
        self._calibration, self._model, self._index = calibration, calibration.model, calibration.index
        self._is_hidden, place = setup.stack is None, self._model.film_place
        by_film = self._model.film.derivatives(calibration.fit.point)
        self._pinned, self._left_open = (
            bands.eps_moments(by_film, x[place, place]) for x in (pinned, set_aside)
        )
        self._misread = float(np.hypot(self._scatter_of_sensitivity(by_film), calibration.rival_slope))

    def misreading(self, index: Array) -> Array:
        """Return the error that the calibration causes in a change, which is proportional to the change."""
        return bands.evenly(self._misread * _smoothed(index - self._index))

    def budget(self, step: Step, belief: Belief, index: Array, by_film: Array, odd: Array) -> Budget:
        """Return a state's budget. `odd` is the part of its change that no simple kind of change explains."""
        place, is_first = self._model.film_place, step.measurement is self._calibration.measurement
        noise = bands.bands(bands.eps_moments(by_film, belief.covariance[place, place]), index)
        # A change that looks simple may hide an odd part as large as what the spectra leave open.
        seen, hidden = (rms(x) / (rms(index - self._index) + 1e-12) for x in (odd, noise))
        factor = widening(USUAL_ODDNESS if is_first else max(seen, min(hidden, USUAL_ODDNESS)))
        misreading, rival = self.misreading(index), bands.evenly(step.rival)
        of_steps = {
            "kind of change": factor * bands.bands(step.of_weights + np.zeros(self._pinned.shape), index),
            "drift of the stack": bands.evenly(0.0 if is_first else self._drift(step, belief.point, index)),
        }
        of_index = {
            "noise": factor * noise,
            "calibration": bands.in_quadrature(bands.bands(self._left_open, index), misreading),
            "rival solutions": bands.in_quadrature(rival, bands.evenly(self._calibration.rival_index)),
            **of_steps,
        }
        fresh = factor * bands.beyond(noise, bands.bands(self._pinned, index), LEAST_NEW)
        return Budget(
            of_index, bands.in_quadrature(fresh, misreading, rival, *of_steps.values()) * (not is_first)
        )

    def _drift(self, step: Step, point: Point, index: Array) -> float:
        """Return the change of n + ik that a hidden stack's drift could be mistaken for.

        The variance is doubled, because the fitted gain hides about as much drift as is seen.
        """
        if BARE not in step.measurement.frame:
            return _unseen_drift(step.measurement.spectrum, index, rms(index - self._index))
        if not self._is_hidden:
            return 0.0
        reflect = self._model.sample.reflect
        drift = reflect(point, None).reflectance - reflect(self._calibration.fit.point, None).reflectance
        return np.sqrt(2) * rms(drift) / (rms(2 * index * reflect(point, index**2).by_eps) + 1e-9)

    def _scatter_of_sensitivity(self, by_film: Array) -> float:
        """Return the relative scatter of d(spectrum) / d(n + ik) over draws from the first posterior."""
        calibration, model = self._calibration, self._model
        fit, size = calibration.fit, model.layout.size
        moves = np.random.default_rng(0).standard_normal((DRAWS, size)) @ fit.root.T
        slopes = []
        for move in np.vstack([np.zeros(size), moves]):
            eps = self._index**2 + applied(by_film, move[model.film_place])
            slopes.append(calibration.sensitivity(model.layout.at(fit.unknowns + move), eps))
        return float(np.fmin(rms(np.array(slopes[1:]) - slopes[0]) / (rms(slopes[0]) + 1e-30), 1.0))


def widening(oddness: float) -> float:
    """Return the empirical factor that widens the bands, since no real film follows the prior exactly.

    It grows with `oddness`, the fraction of the change that no simple kind of change explains.
    """
    least, most = ODDNESS_RANGE
    return WIDENING * (min(oddness + least, most) / USUAL_ODDNESS) ** 0.25


def _unseen_drift(spectrum: Spectrum, index: Array, change: float) -> float:
    """Return the error from a drift too small to detect. It grows with the film's change and the noise."""
    noise = float(np.median(spectrum.noise)) / (rms(spectrum.values) + 1e-12)
    return min(OF_CHANGE * change, LARGEST_UNSEEN * rms(index)) * min(noise / HIDING_NOISE, 1) ** 2


def _smoothed(error: Array) -> Array:
    return np.sqrt(gaussian_filter1d(abs(error) ** 2, len(error) / 60))
