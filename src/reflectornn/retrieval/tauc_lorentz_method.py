"""The method "tauc-lorentz": the paper's conventional fit, of five oscillators to each spectrum."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval import lines, trust
from reflectornn.retrieval.bands import USUAL_ODDNESS, bands, eps_moments, in_quadrature, widening
from reflectornn.retrieval.estimates import Estimate, Step
from reflectornn.retrieval.follower import Follower
from reflectornn.retrieval.line_fitting import fit_table
from reflectornn.retrieval.model import GAIN_SPREAD
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.start import Start

OSCILLATORS = 5
EVALUATIONS = 60
# In the place of a conventional fit's bounds: the spread of log eps_inf, then of each line's parameters
LEASH = np.array([0.5, *[0.5, 0.1, 0.5, 0.5] * OSCILLATORS, GAIN_SPREAD])


class TaucLorentzFollower(Follower):
    """Every state starts from the oscillators of the first, so none depends on those between."""

    def __init__(self, start: Start) -> None:
        super().__init__(start)
        baseline = start.index if start.setup.baseline is None else start.setup.baseline
        self._first = fit_table(self.model.film.energy, baseline**2, OSCILLATORS)
        self._first, self.latest = self._fit(self._spectrum)

    def _solve(self, frame: Frame) -> tuple[Estimate, Step, Array | None]:
        return self._fit(frame.spectrum)[1], self.step, None

    def _fit(self, spectrum: Spectrum) -> tuple[Array, Estimate]:
        """The oscillators and the state. The last unknown is the log of the spectrum's gain."""
        model, energy, first = self.model, self.model.film.energy, self.start.first
        start = np.r_[self._first, 0]

        def respond(point: Array) -> tuple[Array, Array]:
            seen = model.see(self.step.belief.mean, lines.permittivity(point[:-1], energy))
            return np.exp(point[-1]) * seen.spectrum, np.exp(point[-1]) * seen.by_eps

        def residual(point: Array, noise: Array) -> Array:
            return np.r_[(respond(point)[0] - spectrum.values) / noise, (point - start) / LEASH]

        def jacobian(point: Array, noise: Array) -> Array:
            modelled, by_eps = respond(point)
            by_line = model.surroundings.blur((by_eps[:, None] * lines.derivatives(point[:-1], energy)).real)
            return np.vstack([np.c_[by_line, modelled] / noise[:, None], np.diag(1 / LEASH)])

        point = start
        for _ in range(2):  # what five oscillators cannot fit counts as noise, so it is weighed anew
            noise = spectrum.spread(spectrum.values - respond(point)[0])
            point = least_squares(
                residual, point, jacobian, x_scale=LEASH, ftol=1e-4, max_nfev=EVALUATIONS, args=(noise,)
            ).x
        modelled, index = respond(point)[0], refractive_index(lines.permittivity(point[:-1], energy))
        design = jacobian(point, spectrum.spread(spectrum.values - modelled))
        covariance = np.linalg.inv(design.T @ design)[:-1, :-1]
        by_line = lines.derivatives(point[:-1], energy)
        own = widening(USUAL_ODDNESS) * bands(
            eps_moments(np.array([by_line.real, by_line.imag]), covariance), index
        )
        # How far five oscillators stray in the first state, which is known better, they may stray in any.
        straying = refractive_index(lines.permittivity(self._first, energy)) - first.index
        deviation = in_quadrature(own, first.deviation, straying)
        doubts = trust.fit_doubts(spectrum, modelled) + trust.index_doubts(index, deviation)
        doubts += trust.gain_doubts(float(np.exp(point[-1])), "this spectrum")
        return point[:-1], replace(first, index=index, deviation=deviation, modelled=modelled, doubts=doubts)
