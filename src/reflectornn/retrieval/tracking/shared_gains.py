"""The places of a map that are much alike share the Kalman gains of one that was fitted in full.

They go through the filter together, each from the prior and with its own spectra. Their optics are exact,
and their eps is linear in the unknowns about the fitted place's. A place is left for a full fit unless it
stays near the fitted one, so that the same bands hold, and is explained as well as that one is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation import filter
from reflectornn.estimation.factors import conditioned
from reflectornn.estimation.solver import Fit
from reflectornn.model.instrument.exposure import GAIN
from reflectornn.model.measurement import NEGATIVE_K, Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.spectrum import Spectrum
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval.budget import trust
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.tracking.direct_fits import NOTABLE
from reflectornn.retrieval.tracking.fixed_gain import FARTHEST, LARGEST_GAIN, distance, is_noise
from reflectornn.retrieval.tracking.steps import Step

ITERATIONS = 3
FEWEST_KNOWN = 0.98  # of the pixels, since a gap is fitted as if it were bridged
OTHER_SLOPES = 0.1  # the share by which the spectrum's slope by eps may differ, and so the bands
NOISIER = 1.3  # in chi-squared
UNLIKELIER = 20.0  # the deviance that the prior, or the penalty on negative k, may add
OTHER_CHANGE = 1.5  # in the deviations of the change


class _Fitted(NamedTuple):
    """This is one state of several places, with a row for each."""

    unknowns: Array
    pull: Array  # the prior's precision times their distance from its mean
    indices: Array
    modelled: Array
    is_good: Array


class _State:
    """One state of the fitted place serves as a quick model of the others."""

    def __init__(self, measurement: Measurement, fit: Fit) -> None:
        model, point, pixels = measurement.model, fit.point, len(measurement.spectrum.values)
        self._fit, self._layout, self._film = fit, model.layout, model.film_place
        self._gain_at, self._nm_at = (model.layout.places[name].start for name in (GAIN, THICKNESS))
        self._eps, self._by_film = model.film.permittivity(point), model.film.derivatives(point)
        self._respond, signal = model.sample.responder(point), measurement.signal(point)
        self._reflectance, self._by_eps, by_nm = self._respond(self._eps, point.number(THICKNESS))
        self._by_log_nm, self._values = by_nm * point.number(THICKNESS), signal.values
        self._by_reflectance = abs(signal.by_eps) / (abs(self._by_eps) + 1e-30)
        trial = measurement(point)
        (rows, jacobian), root = trial.jacobian(), fit.prior.root(fit.log_weights)
        self._noise, self._jacobian = measurement.noise(trial.residual)[rows], jacobian[:pixels]
        self._design, self._residual = jacobian / self._noise[:, None], trial.residual[rows] / self._noise
        self._gain = self._design @ conditioned(root, self._design @ root, 1e-14)
        self._chi_squared = float(np.sum(self._residual[:pixels] ** 2))
        self._prior_cost = float(np.sum(np.linalg.solve(root, fit.unknowns - fit.prior.mean) ** 2))

    def fitted(self, values: Array, means: Array) -> _Fitted:
        """Fit spectra whose priors have these means, by Gauss-Newton steps with fixed derivatives."""
        own, pixels = self._fit.unknowns, values.shape[1]
        foreseen = (own - means) @ self._design.T
        unknowns, modelled = np.broadcast_to(own, means.shape), self._values
        innovation = foreseen + self._residual
        for _ in range(ITERATIONS):
            misfit = values - modelled + (unknowns - own) @ self._jacobian.T
            innovation[:, :pixels] = foreseen[:, :pixels] + misfit / self._noise[:pixels]
            unknowns = means + innovation @ self._gain
            modelled, index, by_eps = self._at(unknowns - own)
        pull = (innovation - (unknowns - means) @ self._design.T) @ self._design
        misfit, own_index = (values - modelled) / self._noise[:pixels], refractive_index(self._eps)
        is_good = (
            (np.vecdot(misfit, misfit) < NOISIER * self._chi_squared)
            & (np.vecdot(pull, unknowns - means) < self._prior_cost + UNLIKELIER)
            & (_negative_k(index) < _negative_k(own_index) + UNLIKELIER)
            & (np.linalg.norm(by_eps - self._by_eps, axis=1) < OTHER_SLOPES * np.linalg.norm(self._by_eps))
            & (abs(unknowns - own)[:, self._gain_at] < LARGEST_GAIN)
        )
        for at in np.flatnonzero(is_good):
            is_good[at] = is_noise(misfit[at]) and distance(own_index, index[at]) < FARTHEST
        return _Fitted(unknowns, pull, index, modelled, is_good)

    def _at(self, moves: Array) -> tuple[Array, Array, Array]:
        """Return the spectra, n + ik and the slopes by eps, when the unknowns have moved so far."""
        real, imaginary = moves[:, self._film] @ self._by_film.mT
        change, log_nm, log_gain = real + 1j * imaginary, moves[:, [self._nm_at]], moves[:, [self._gain_at]]
        nm = self._fit.point.number(THICKNESS) * np.exp(log_nm)
        reflectance, by_eps, _ = self._respond(self._eps + change, nm)
        bend = reflectance - self._reflectance - (self._by_eps * change).real - self._by_log_nm * log_nm
        straight = self._values + moves @ self._jacobian.T - log_gain * self._jacobian[:, self._gain_at]
        modelled = np.exp(log_gain) * (straight + self._by_reflectance * bend)
        return modelled, refractive_index(self._eps + change), by_eps


def _negative_k(index: Array) -> Array:
    return np.sum((np.minimum(index.imag, 0) / NEGATIVE_K) ** 2, -1)


def is_whole(spectra: Sequence[Spectrum]) -> bool:
    """Whether a place has enough pixels, in every state, to share its gains or to use another's."""
    return all(x.known.mean() >= FEWEST_KNOWN for x in spectra)


class FittedPlace(NamedTuple):
    """`steps` and `estimates` are by state, in the order in which the states were fitted."""

    start: Start
    first: int
    steps: Mapping[int, Step]
    estimates: Mapping[int, Estimate]

    @property
    def is_plain(self) -> bool:
        """Whether each state is trusted, and came from the one before by one step of the filter."""
        return not any(x.doubts or x.mishaps for x in self.estimates.values()) and all(
            step.transition is not None
            and step.transition.before is self.steps[self._before(at)].track.belief
            for at, step in self.steps.items()
            if at != self.first
        )

    def follow(self, values: Array, nm: Array) -> dict[int, dict[int, Estimate]]:
        """Return the states of the places that can share these gains, keyed by the place's number.

        `values` has shape (place, state, pixel), and `nm` is a guess at each one's thickness.
        """
        layout, places = self.start.model.layout, np.arange(len(values))
        found: list[dict[int, Estimate]] = [{} for _ in places]
        beliefs: dict[int, Array] = {}  # by state, the filter's mean in a row for each place
        for at in (self.first, *(x for x in self.steps if x != self.first)):
            step, beliefs[at] = self.steps[at], np.zeros((len(values), layout.size + len(layout.moving)))
            if (transition := step.transition) is None:
                fit = self.start.calibration.fit
                means = np.tile(fit.prior.mean, (len(places), 1))
                means[:, layout.places[THICKNESS]] = np.log(nm)[:, None]
            else:
                fit, before = transition.fit, beliefs[self._before(at)][places]
                apart = filter.advance(layout, (before - transition.before.mean).T, transition.pace)
                means = fit.prior.mean + apart.T
            fitted = _State(step.measurement, fit).fitted(values[places, at], means)
            beliefs[at][places, : layout.size] = fitted.unknowns
            if transition is not None:
                cross = filter.advance(
                    layout, transition.before.covariance[:, layout.moving], transition.pace
                )
                revised = before[:, layout.moving] + fitted.pull @ cross
                beliefs[at][places, layout.size :] = fitted.unknowns[:, layout.moving] - revised
            for row in np.flatnonzero(fitted.is_good).tolist():
                states = found[places[row]]
                states[at] = self._estimate(at, fitted, row)
                fitted.is_good[row] = self._is_alike(at, states)
            if not len(places := places[fitted.is_good]):
                break
        return {place: found[place] for place in places.tolist()}

    def _before(self, at: int) -> int:
        return at - 1 if at > self.first else at + 1

    def _estimate(self, at: int, fitted: _Fitted, row: int) -> Estimate:
        own, unknowns = self.estimates[at], fitted.unknowns[row]
        nm = self.start.model.layout.at(unknowns).number(THICKNESS)
        return replace(
            own,
            index=fitted.indices[row],
            modelled=fitted.modelled[row],
            thickness=nm,
            thickness_std=own.thickness_std * max(nm / own.thickness, 1),
            readings=self.start.readouts.weights @ unknowns,
        )

    def _is_alike(self, at: int, states: Mapping[int, Estimate]) -> bool:
        """No mishap is sought here, so the film must change as the fitted one does, within its bands."""
        own, its = self.estimates[at], states[at]
        apart = its.index - states[self.first].index - (own.index - self.estimates[self.first].index)
        allowed = max(NOTABLE * rms(own.index), OTHER_CHANGE * rms(own.change_deviation))
        return rms(apart) < allowed and not trust.index_doubts(its.index, its.deviation)
