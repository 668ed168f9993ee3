"""Between full fits, only a frame's amount, gain and stray light are fitted. The bands stay the same."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from reflectornn.arrays import Array
from reflectornn.model.dispersion.mixture import SHARE
from reflectornn.model.instrument.chain import MODEL_ERROR
from reflectornn.model.instrument.exposure import COLOUR_SHAPE, FLICKER, WOBBLE_SPREAD, WOBBLE_TERMS
from reflectornn.model.instrument.signal import Signal
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.processes.frame_fits import FrameFit
from reflectornn.retrieval.processes.process import FLICKERS, WOBBLES
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.tracking.fixed_gain import FEWEST_KNOWN, LARGEST_GAIN, is_noise

ITERATIONS = 4
STRAY_STEP = 5e-4
STRAIGHT = 0.02  # a step that changes the spectrum by less than this share needs no other
FARTHEST, FARTHEST_NM, FARTHEST_SHARE = 0.1, 2.0, 0.04  # from the full fit
NOISIER = 1.5  # than at the full fit: shot noise moves with the fringes
NUDGE = 1e-5


class QuickFits:
    """Fits frames quickly, starting from the `estimate` of one full fit."""

    def __init__(self, solution: Solution, fitted: FrameFit, estimate: Estimate) -> None:
        model, point, spectrum = solution.model, fitted.point, fitted.measurement.spectrum
        self._solution, self._process, self._point = solution, solution.process, point
        self._respond, self._divisor = model.sample.responder(point), model.main.divisor(point)
        self._ripples = spectrum.level * (model.instrument.ripples @ point[MODEL_ERROR])
        self._noise, self._eps = (
            spectrum.spread(spectrum.values - estimate.modelled),
            model.film.permittivity(point),
        )
        self.weights = fitted.weights
        self._shapes = np.vstack([np.ones(len(self._noise)), model.main.exposure.shapes[:, :WOBBLE_TERMS].T])
        flicker, wobble = (np.exp(fitted.weights.get(name, 0.0) / 2) for name in (FLICKERS, WOBBLES))
        spreads = np.r_[
            np.inf, STRAY_STEP, FLICKER * flicker, WOBBLE_SPREAD * wobble * COLOUR_SHAPE[:WOBBLE_TERMS]
        ]
        self._stiffness = np.diag(spreads**-2.0 / 2 + 1e-12)
        self.amount, self._by_amount = (
            self._process.amount(point),
            solution.readouts.weights @ self._process.direction,
        )
        design = self._linearised(self.amount)[1] / self._noise
        noise = np.sqrt(abs(np.linalg.inv(design @ design.T + self._stiffness)[0, 0]))
        by_amount = (
            abs(self._process.at(point, self.amount + NUDGE)[THICKNESS] - point[THICKNESS]).item() / NUDGE
        )
        self.estimate = replace(estimate, thickness_noise=float(noise * by_amount))

    def reaches(self, amount: float) -> bool:
        """Whether the bands of the full fit still hold at this amount."""
        farthest = FARTHEST_SHARE if self._process.mixture else max(FARTHEST * self.amount, FARTHEST_NM)
        return abs(amount - self.amount) < farthest

    def follow(self, spectrum: Spectrum, amount: float) -> tuple[float, Estimate] | None:
        """Return the amount, fitted from a guess, and the estimate; or None if a full fit is needed."""
        if self.estimate.doubts or spectrum.known.mean() < FEWEST_KNOWN:
            return None
        weights = spectrum.known / self._noise
        for _ in range(ITERATIONS):
            values, slopes = self._linearised(amount)
            design = slopes * weights
            step = lapack.dposv(
                design @ design.T + self._stiffness, design @ ((spectrum.values - values) * weights)
            )[1]
            amount += step[0]
            if abs(step[0]) * np.linalg.norm(slopes[0]) < STRAIGHT * np.linalg.norm(values):
                break
        modelled = values + step @ slopes
        if not (
            is_noise((spectrum.values - modelled) * weights / NOISIER)
            and abs(step[2]) < LARGEST_GAIN
            and self.reaches(amount)
        ):
            return None
        return amount, self._estimate(amount, modelled)

    def _estimate(self, amount: float, modelled: Array) -> Estimate:
        estimate, readings = self.estimate, self.estimate.readings + (amount - self.amount) * self._by_amount
        if self._process.mixture is None:
            return replace(estimate, modelled=modelled, readings=readings, thickness=max(amount, 0.0))
        point = self._process.at(self._point, amount)
        index, nm, share = (
            self._solution.model.film.index(point),
            point.number(THICKNESS),
            point.number(SHARE),
        )
        return replace(estimate, modelled=modelled, readings=readings, thickness=nm, index=index, share=share)

    def _linearised(self, amount: float) -> tuple[Array, Array]:
        """Return the spectrum, and rows of its derivatives by the amount, stray light, gain and wobble."""
        if self._process.mixture is None:
            reflectance, _, slope = self._respond(self._eps, amount)
        else:
            eps, nm = self._process.films(self._point, amount + np.array([0, NUDGE]))
            reflectance, by_eps, by_nm = self._respond(eps[0], nm[0])
            slope = ((by_eps * (eps[1] - eps[0])).real + by_nm * (nm[1] - nm[0])) / NUDGE
        # Each stage scales `by_eps` by its own slope, and so carries any derivative of the reflectance.
        values, slope, _ = self._solution.model.main.through(
            self._point, Signal(reflectance, slope, lambda: slope), self._divisor
        )
        by_stray = self._shapes[0] if self._divisor is None else (1 - values) / self._divisor.values
        return values + self._ripples, np.vstack([slope, by_stray, values * self._shapes])
