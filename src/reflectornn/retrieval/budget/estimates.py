"""This module turns a posterior into n, k, an error budget and reasons for doubt."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.factors import conditioned
from reflectornn.estimation.filter import Belief, Pace
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Prior
from reflectornn.model.dispersion import free_form
from reflectornn.model.dispersion.film import applied, of_index
from reflectornn.model.instrument.exposure import GAIN
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.spot import OFF_FILM
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval.budget import bands, trust
from reflectornn.retrieval.budget.causes import Causes
from reflectornn.retrieval.budget.readouts import Readouts
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.mishaps import THINNEST_TO_SWELL, Mishap
from reflectornn.retrieval.tracking.steps import Step, Stride, Track, step_prior

PINNED = 0.002  # of n + ik
BESIDE_CARRIERS = 1 / 3  # the most of a leap that they may leave, if they are to explain it


@dataclass(frozen=True)
class Estimate:
    """This is the result for one state, on the detector's bins."""

    index: Array
    deviation: Array  # n_std + i k_std
    change_deviation: Array  # likewise, of the change from the first state
    budget: dict[str, float]  # its rms, by cause
    modelled: Array
    thickness: float
    thickness_std: float
    readings: Array
    readings_std: Array
    doubts: list[str]
    mishaps: tuple[Mishap, ...]  # that were allowed for
    others: dict[
        str, Array
    ]  # the modelled spectra of a joint fit's other channels, by their names in the frame
    oddness: float = 0.0  # the share of its change that no simple kind of change explains
    share: float = np.nan
    share_std: float = np.nan
    thickness_noise: float = np.nan  # the part of its deviation that the next state does not share


class Estimator:
    """This makes each state's estimate. `step`, `index` and `first` belong to the calibrated first state."""

    def __init__(self, setup: Setup, calibration: Calibration) -> None:
        self.setup, self.calibration, self.index = setup, calibration, calibration.index
        self.model = model = calibration.model
        self.free_form = next((x for x in model.film.terms if isinstance(x, free_form.FreeForm)), None)
        self.readouts = Readouts(model.layout, model.readouts(calibration.measurement.frame))
        fit, by_film = calibration.fit, model.film.derivatives(calibration.fit.point)
        pinned = self._pinned(by_film, fit.root)
        self.step = Step(calibration.measurement, Track.at_rest(fit, pinned))
        self._set_aside = fit.covariance + fit.covariance_of_weights - pinned
        self._readings_set_aside = self.readouts.variances(self._set_aside)
        self.causes = Causes(setup, calibration, pinned, self._set_aside)
        self.without_film = model.without_film(fit.point)
        self.is_sheet = fit.point.number(THICKNESS) < THINNEST_TO_SWELL
        self.first = self.estimate(self.step)

    def step_prior(self, track: Track, stride: Stride, pace: Pace, seen: Collection[str]) -> Prior:
        return step_prior(self.model, track, stride, pace, seen, self.setup.vary_thickness)

    def estimate(self, step: Step, smoothed: Belief | None = None) -> Estimate:
        model, fitted = self.model, step.track.belief.point
        belief, by_film = smoothed or step.track.belief, model.film.derivatives(fitted)
        point = belief.point
        # The smoother is linear about the fitted state, so it is applied to eps, in which it stays so.
        eps = model.film.permittivity(fitted) + applied(
            by_film, (point.vector - fitted.vector)[model.film_place]
        )
        index, modelled = refractive_index(eps), step.measurement.signal(point, eps).values
        odd = self.odd_change(point, self.step.track.belief.point, index)
        terms, of_change = self.causes.budget(step, belief, index, by_film, odd)
        deviation, absorbs = (
            bands.in_quadrature(*terms.values()),
            model.film.absorbs | (self.setup.dispersion == "auto"),
        )
        deviation.imag *= absorbs
        of_change.imag *= absorbs
        seen = filter(model.others.__contains__, step.measurement.frame)
        others = {name: step.measurement.signal(fitted, channel=name).values for name in seen}
        variances = self.readouts.variances(belief.covariance) + self._readings_set_aside
        return Estimate(
            index,
            deviation,
            of_change,
            {name: rms(x) for name, x in terms.items()},
            modelled,
            point.number(THICKNESS),
            float(np.hypot(self._thickness_std(belief), step.rival_nm)),
            self.readouts.weights @ point.vector,
            np.sqrt(abs(variances)),
            self._doubts(step, point, index, deviation, modelled) + self._doubts_of_others(step, others),
            step.track.mishaps,
            others,
            rms(odd) / (rms(index - self.index) + 1e-12),
        )

    def prior_deviation(self) -> float:
        """Return the relative standard deviation of the first state's n + ik under the prior alone."""
        fit, place = self.calibration.fit, self.model.film_place
        moments = bands.eps_moments(
            self.model.film.derivatives(fit.point), fit.roots[0][place] @ fit.roots[0][place].T
        )
        return rms(bands.bands(moments, self.index)) / rms(self.index)

    def _doubts(self, step: Step, point: Point, index: Array, deviation: Array, modelled: Array) -> list[str]:
        spectrum, fitted = step.measurement.spectrum, step.track.belief.point
        doubts = trust.index_doubts(index, deviation) + [trust.UNCONVERGED] * (not step.converged)
        doubts += trust.visibility_doubts(spectrum, modelled, self.without_film)
        if step.measurement is self.step.measurement:
            return doubts
        # With no baseline, a sheet's background may be nothing but the tails of lines that do fade.
        growth = trust.whole_growth(self.index, index) if self.is_sheet else 1.0
        growth = max(growth, 1.0) if self.setup.baseline is None else growth
        doubts += trust.amount_doubts(growth, point.number(OFF_FILM))
        doubts += trust.fit_doubts(spectrum, modelled, without_film=self.without_film, given=self.setup.given)
        brightening = spectrum.gain_over(self.step.measurement.spectrum.values)
        doubts += trust.lamp_doubts(float(np.exp(point.number(GAIN))), brightening)
        if step.transition is None:
            return doubts
        return doubts + self._leap_doubts(fitted, step.transition.before.point, index)

    def _leap_doubts(self, after: Point, before: Point, index: Array) -> list[str]:
        """Only what was uncertain before may excuse a leap, and not the bands that the leap itself brings."""
        leap, deviation = self.odd_change(after, before, index), self.first.deviation
        if not (doubts := trust.leap_doubts(leap, index, deviation)):
            return []
        # Carriers that appear, as in a transition to a metal, are a simple change too.
        no_carriers = after.moved({name: before[name] for name in (free_form.BACKGROUND, free_form.CARRIERS)})
        rest = self.odd_change(no_carriers, before, index)
        return (
            doubts if rms(rest) > BESIDE_CARRIERS * rms(leap) else trust.leap_doubts(rest, index, deviation)
        )

    def _doubts_of_others(self, step: Step, modelled: dict[str, Array]) -> list[str]:
        """Check the other channels in a later state. In the first state, the joint fit compares them."""
        if step.measurement is self.step.measurement:
            return []
        frame = step.measurement.frame
        return [
            doubt for name, x in modelled.items() for doubt in trust.fit_doubts(frame[name], x, f"the {name}")
        ]

    def odd_change(self, after: Point, before: Point, index: Array) -> Array:
        """Return the unexplained part of a change of n + ik.

        That is what remains after the parametric terms, and a shift, damping or scaling of the whole curve.
        """
        if self.free_form is None:
            return np.zeros(len(index))
        free = (self.free_form.permittivity(after) - self.free_form.permittivity(before)) / (2 * index)
        slope = self.model.film.slope(index**2 + self.index**2) / index
        whole = np.array([slope, 1j * slope, index - 1 / index])
        overlap = (whole.conj() @ whole.T).real + 1e-9 * np.eye(len(whole))
        return free - np.linalg.solve(overlap, (whole.conj() @ free).real) @ whole

    def _thickness_std(self, belief: Belief) -> float:
        if (place := self.model.layout.places.get(THICKNESS)) is None:
            return 0.0
        spread = np.sqrt(abs(belief.covariance[place, place] + self._set_aside[place, place])).item()
        low, high = self.model.layout.blocks[THICKNESS].transform.value(
            belief.mean[place] + [-spread, spread]
        )
        return float(np.hypot((high - low) / 2, self.calibration.rival_nm))

    def _pinned(self, by_film: Array, root: Array) -> Array:
        """Return the covariance given that the first n and k are known to PINNED, and the rest to its leeway.

        Later spectra cannot reduce what the first one leaves uncertain, since they see the same background.
        A filter that linearises again at each state would appear to reduce it, and would drift.
        So that part is held fixed, and is added to every state's bands instead.
        """
        scale, leeway = PINNED * rms(self.index) * np.sqrt(len(self.index)), self.model.layout.leeway
        by_index = of_index(by_film, self.index) / scale
        held = np.isfinite(leeway)
        return conditioned(
            root, np.vstack([by_index @ root[self.model.film_place], root[held] / leeway[held, None]])
        )
