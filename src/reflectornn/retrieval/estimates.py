"""How a belief becomes n, k, bands and doubts."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval import bands, trust
from reflectornn.retrieval.calibration import Calibration
from reflectornn.retrieval.film import EXTRA_TERMS, applied, real_product
from reflectornn.retrieval.model import Measurement
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.solver import conditioned
from reflectornn.retrieval.tracking import Belief, Transition

DISSENT, OF_DRIFT = 0.5, 1.5  # how much of each goes into the bands
PINNED = 0.002  # of n + ik


@dataclass(frozen=True)
class Estimate:
    """One state, in the tracker's terms."""

    index: Array
    deviation: Array  # n_std + i k_std
    modelled: Array
    thickness: float
    thickness_std: float
    doubts: list[str]


@dataclass(frozen=True)
class Step:
    """A state that the filter took in, with what is needed to revise it in hindsight."""

    measurement: Measurement
    belief: Belief
    transition: Transition | None = None  # None for the start
    rival: Array | float = 0.0  # how far another solution, nearly as likely, lies from this one
    dissent: Array | None = None  # the network's n + ik, if that lies beyond its own bands from the fit


class Estimator:
    """`step`, `index` and `first` are those of the calibrated first state."""

    def __init__(self, setup: Setup, calibration: Calibration) -> None:
        self.setup, self.calibration = setup, calibration
        self.model, fit = self.calibration.model, self.calibration.fit
        self.index = self.model.index(fit.unknowns)
        by_film = self.model.film.derivatives(fit.unknowns[self.model.sample])
        covariance, pinned = fit.root @ fit.root.T, self._pinned(by_film, fit.root)
        self.step = Step(self.calibration.measurement, Belief.at_rest(self.model, fit.unknowns, pinned))
        left_open = bands.eps_moments(by_film, (covariance - pinned)[self.model.sample, self.model.sample])
        lines = len(self.model.film.first_lines) // 4
        correction = None if setup.baseline is None else trust.rms(self.index / setup.baseline - 1)
        self._set_aside = left_open * bands.first_widening(correction, lines) ** 2
        self._thickness_set_aside = covariance[0, 0] - pinned[0, 0]
        bare = self.model.surroundings.see(fit.unknowns[self.model.stack], None).spectrum
        self.without_film = np.ones(len(bare)) if setup.relative else bare
        self.first = self.estimate(self.step)

    def estimate(self, step: Step, hindsight: Belief | None = None) -> Estimate:
        model, belief = self.model, hindsight or step.belief
        unknowns, fitted = belief.mean[: model.size], step.belief.mean[model.sample]
        by_film = model.film.derivatives(fitted)
        # Hindsight is linear about the fitted state, so it is applied to eps, in which it stays so.
        eps = model.film.permittivity(fitted) + applied(by_film, unknowns[model.sample] - fitted)
        index = refractive_index(eps)
        modelled = step.measurement.modelled(unknowns, eps)[0]
        deviation = self._deviation(step, belief, index, by_film)
        doubts = trust.index_doubts(index, deviation)
        doubts += trust.visibility_doubts(step.measurement.spectrum, modelled, self.without_film)
        if step.transition is not None:
            doubts += trust.fit_doubts(step.measurement.spectrum, modelled)
            after, before = step.belief.mean[: model.size], step.transition.before.mean[: model.size]
            if leapt := trust.leap_doubts(self.odd_change(after, before, index), index, deviation):
                # Carriers that appear, as in a transition to a metal, are a simple change too.
                no_carriers = np.r_[after[:-EXTRA_TERMS], before[-EXTRA_TERMS:]]
                leapt = trust.leap_doubts(self.odd_change(no_carriers, before, index), index, deviation)
            doubts += leapt
        nm = model.thickness(unknowns)
        nm_std = nm * float(np.sqrt(abs(belief.covariance[0, 0] + self._thickness_set_aside)))
        return Estimate(index, deviation, modelled, nm, nm_std, doubts)

    def _deviation(self, step: Step, belief: Belief, index: Array, by_film: Array) -> Array:
        sample, calibration = self.model.sample, self.calibration
        change, odd = (
            abs(index - self.index),
            trust.rms(self.odd_change(belief.mean, self.step.belief.mean, index)),
        )
        oddness = (
            odd / (trust.rms(change) + 1e-12) if step.belief is not self.step.belief else bands.USUAL_ODDNESS
        )
        moments = bands.eps_moments(by_film, belief.covariance[sample, sample]) * bands.widening(oddness) ** 2
        rivals = [
            calibration.rival_index,
            step.rival,
            bands.OF_ODD_CHANGE * min(odd, bands.LARGEST_ODD_CHANGE * trust.rms(index)),
        ]
        if step.measurement.bare is None:
            spectrum, size = step.measurement.spectrum, trust.rms(index)
            noise = float(np.median(spectrum.noise)) / (trust.rms(spectrum.values) + 1e-12)
            rivals.append(size * bands.unseen_drift(trust.rms(change) / size, noise))
        elif self.setup.stack is None and step is not self.step:
            rivals.append(OF_DRIFT * self._as_change_of_film(belief.mean, index))
        if calibration.rival_slope:
            rivals.append(calibration.rival_slope * _smoothed(change))
        if step.dissent is not None:  # the network is not heard against a change that lines explain
            rivals.append(DISSENT * min(oddness / bands.USUAL_ODDNESS, 1) * _smoothed(step.dissent - index))
        return bands.in_quadrature(bands.bands(moments + self._set_aside, index), *map(bands.evenly, rivals))

    def _as_change_of_film(self, unknowns: Array, index: Array) -> float:
        """The change of n + ik that a hidden stack's drift looks like. A gain hides about as much again."""
        surroundings, stack = self.model.surroundings, unknowns[self.model.stack]
        drift = surroundings.see(stack, None).spectrum - self.without_film
        return trust.rms(drift) / (trust.rms(2 * index * surroundings.see(stack, index**2).by_eps) + 1e-9)

    def odd_change(self, after: Array, before: Array, index: Array) -> Array:
        """What of a change of n + ik neither the lines nor a move of the whole spectrum made."""
        film, end = self.model.film, self.model.size
        free = applied(film.basis, (after[:end] - before[:end])[-film.basis.shape[-1] :]) / (2 * index)
        slope = film.slope(index**2 + self.index**2) / index
        whole = np.array([slope, 1j * slope, index - 1 / index])
        overlap = (whole.conj() @ whole.T).real + 1e-9 * np.eye(len(whole))
        return free - np.linalg.solve(overlap, (whole.conj() @ free).real) @ whole

    def _pinned(self, by_film: Array, root: Array) -> Array:
        """The covariance as if the first state's n and k were known to PINNED, and the stack to its leeway.

        What the first spectrum leaves wide open, later ones cannot close: they see the same
        background. A filter that linearises anew at each state would only seem to, and would drift.
        So that part is held still, and is added to every state's bands instead.
        """
        scale = PINNED * trust.rms(self.index) * np.sqrt(len(self.index))
        by_index = [real_product(way / (2 * scale * self.index), by_film) for way in (1, -1j)]
        design = np.vstack(by_index) @ root[self.model.sample]
        design = np.vstack([design, root[self.model.stack] / self.model.surroundings.leeway[:, None]])
        return conditioned(root, design)


def _smoothed(error: Array) -> Array:
    return np.sqrt(gaussian_filter1d(abs(error) ** 2, len(error) / 60))
