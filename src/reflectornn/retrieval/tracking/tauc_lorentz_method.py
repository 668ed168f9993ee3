"""The method "tauc-lorentz" is the paper's conventional fit of five oscillators to each spectrum."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from reflectornn.arrays import Array
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.lines import LINES, Lines
from reflectornn.model.instrument.exposure import GAIN, GAIN_SPREAD
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.model import Model
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.bands import bands, eps_moments, in_quadrature
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.starts.line_fitting import fit_table
from reflectornn.retrieval.tracking.follower import Follower
from reflectornn.retrieval.tracking.steps import Step

OSCILLATORS = 5
EVALUATIONS = 60
# In the place of a conventional fit's bounds: the spread of log eps_inf, then of each line's parameters
LEASH = {LINES: np.array([0.5, *[0.5, 0.1, 0.5, 0.5] * OSCILLATORS]), GAIN: np.array([GAIN_SPREAD])}


class TaucLorentzFollower(Follower):
    """Every state starts from the oscillators of the first, so none depends on those between.

    The stack and the instrument stay as they were calibrated.
    """

    def __init__(self, start: Start) -> None:
        super().__init__(start)
        energy, model = self.model.film.energy, self.model
        baseline = start.index if start.setup.baseline is None else start.setup.baseline
        film = Film(energy, [Lines(energy, fit_table(energy, baseline**2, OSCILLATORS), known=True)])
        fixed = {name: x for name, x in start.calibration.fit.point.named().items() if name not in LEASH}
        self._own = Model(film, model.channels, fixed)
        self._first = self._own.layout.mean
        fitted, first = self._fit(self._spectrum)
        self.latest = replace(first, change_deviation=0 * first.deviation)
        self._first = self._own.layout.vector({LINES: self._own.layout.at(fitted)[LINES]})

    def _solve(self, frame: Frame, stimulus: float) -> tuple[Estimate, Step, Array | None]:
        return self._fit(frame[SPECTRUM])[1], self.step, None

    def _fit(self, spectrum: Spectrum) -> tuple[Array, Estimate]:
        """Fit one spectrum, and return the unknowns and the estimate."""
        model, first, start = self._own, self.start.first, self._first
        measurement, at, leash = (
            Measurement(model, {SPECTRUM: spectrum}),
            model.layout.at,
            model.layout.vector(LEASH),
        )

        def residual(unknowns: Array, noise: Array) -> Array:
            return np.r_[
                (measurement.signal(at(unknowns)).values - spectrum.values) / noise,
                (unknowns - start) / leash,
            ]

        def jacobian(unknowns: Array, noise: Array) -> Array:
            return np.vstack(
                [measurement.signal(at(unknowns)).jacobian() / noise[:, None], np.diag(1 / leash)]
            )

        unknowns = start
        for _ in range(2):  # what five oscillators cannot fit counts as noise, so it is weighed anew
            noise = spectrum.spread(spectrum.values - measurement.signal(at(unknowns)).values)
            unknowns = least_squares(
                residual, unknowns, jacobian, x_scale=leash, ftol=1e-4, max_nfev=EVALUATIONS, args=(noise,)
            ).x
        point = at(unknowns)
        modelled, index = measurement.signal(point).values, model.film.index(point)
        design = jacobian(unknowns, spectrum.spread(spectrum.values - modelled))
        covariance = np.linalg.inv(design.T @ design)[model.film_place, model.film_place]
        own = bands(eps_moments(model.film.derivatives(point), covariance), index)
        # How far five oscillators stray in the first state, which is known better, they may stray in any.
        terms = {
            "noise": own,
            "calibration": first.deviation,
            "model error": model.film.index(at(start)) - first.index,
        }
        deviation, gain = in_quadrature(*terms.values()), float(np.exp(point.number(GAIN)))
        doubts = trust.fit_doubts(spectrum, modelled) + trust.index_doubts(index, deviation)
        doubts += trust.gain_doubts(gain, "this spectrum")
        of_change = in_quadrature(own, terms["model error"], self.start.causes.misreading(index))
        budget = {name: trust.rms(x) for name, x in terms.items()}
        return unknowns, replace(
            first,
            index=index,
            deviation=deviation,
            change_deviation=of_change,
            budget=budget,
            modelled=modelled,
            doubts=doubts,
        )
