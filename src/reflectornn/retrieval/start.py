"""The calibrated first state, and how any later belief becomes n, k and bands."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.networks.inference import Proposer
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval import trust
from reflectornn.retrieval.calibration import calibrate
from reflectornn.retrieval.model import Measurement, see
from reflectornn.retrieval.bands import BlindSpots, eps_moments, in_quadrature, index_deviation
from reflectornn.retrieval.solver import cholesky
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.tracking import Belief, Transition

LOG = None
BLIND = 0.3
PINNED = 0.002
UNMODELLED = 0.03  # share of a change that errors of the model itself may add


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


class Start:
    def __init__(self, setup: Setup, frame: Frame) -> None:
        self.setup, self.refusal = setup, setup.network_refusal()
        self.proposer = None if self.refusal else self._start_network(frame)
        if setup.method == "network" and self.refusal:
            raise InputError(f"The network cannot serve this run: {self.refusal}. Use the method 'hybrid'.")
        self.calibration = calibrate(setup, frame, self.proposer)
        self.model, fit = self.calibration.model, self.calibration.fit
        self.doubts = trust.calibration_doubts(setup, frame, self.calibration)
        self.index = self.model.index(fit.unknowns)
        by_film = self.model.film.derivatives(fit.unknowns[self.model.sample])
        covariance, pinned = fit.root @ fit.root.T, self._pinned(by_film, fit.root)
        self.step = Step(self.calibration.measurement, Belief.at_rest(self.model, fit.unknowns, pinned))
        self._set_aside = eps_moments(by_film, (covariance - pinned)[self.model.sample, self.model.sample])
        self._thickness_set_aside = covariance[0, 0] - pinned[0, 0]
        self._blind_spots = BlindSpots(self.model.film)
        bare = self.model.surroundings.see(fit.unknowns[self.model.stack], None).spectrum
        self.without_film = np.ones(len(bare)) if setup.relative else bare

    @property
    def method(self) -> str:
        return "physics" if self.proposer is None else self.setup.method

    def propose(self, spectrum: Spectrum, memory: Array | None) -> tuple[Array, Array, Array]:
        """The network's n + ik and bands for a spectrum, and its new memory."""
        assert self.proposer is not None
        return self.proposer.propose(spectrum.values * self._to_reflectance, memory)

    def estimate(self, step: Step, hindsight: Belief | None = None) -> Estimate:
        model, belief = self.model, hindsight or step.belief
        unknowns, fitted = belief.mean[: model.size], step.belief.mean[model.sample]
        by_film = model.film.derivatives(fitted)
        # Hindsight is linear about the fitted state, so it is applied to eps, in which it stays so.
        eps = model.film.permittivity(fitted) + by_film @ (unknowns[model.sample] - fitted)
        index = refractive_index(eps)
        modelled = step.measurement.modelled(unknowns, eps)[0]
        spectrum = step.measurement.spectrum
        by_eps = see(model.surroundings, unknowns[model.stack], eps, model.relative).by_eps
        change, noise = trust.rms(index - self.index), spectrum.spread(spectrum.values - modelled)
        fitted_moments = eps_moments(by_film, belief.covariance[model.sample, model.sample]) + self._set_aside
        blind = self._blind_spots.moments(BLIND * change, index, by_eps, modelled, noise)
        local = gaussian_filter1d(abs(index - self.index) ** 2, len(index) / 60)
        misread = (UNMODELLED**2 + self.calibration.rival_slope**2) * local
        extra = np.sqrt((misread + self.calibration.rival_index**2 + step.rival**2) / 2)
        deviation = in_quadrature(index_deviation(fitted_moments + blind, index), extra * (1 + 1j))
        if LOG is not None:
            free = model.film.basis @ (unknowns - self.step.belief.mean[:model.size])[model.sample][len(model.film.first_lines):] / (2*index)
            LOG.append((spectrum, index, index_deviation(fitted_moments,index), index_deviation(blind,index), np.sqrt(local), np.sqrt(self.calibration.rival_index**2 + step.rival**2+self.calibration.rival_slope**2*local), trust.rms(free), np.median(noise)/(1e-12+trust.rms(by_eps*(eps-self.index**2))), index-self.index))
        doubts = [] if step.transition is None else trust.fit_doubts(step.measurement.spectrum, modelled)
        nm = model.thickness(unknowns)
        nm_std = nm * float(np.sqrt(abs(belief.covariance[0, 0] + self._thickness_set_aside)))
        return Estimate(index, deviation, modelled, nm, nm_std, doubts + trust.index_doubts(index, deviation))

    def _start_network(self, frame: Frame) -> Proposer:
        setup = self.setup
        assert setup.network is not None and setup.baseline is not None
        if frame.bare is not None:
            bare = frame.bare.values
        else:
            assert setup.stack is not None
            bare = setup.stack.reflectance(None, setup.na or 0)
        self._to_reflectance = bare if setup.relative else 1.0
        first = frame.spectrum.values * self._to_reflectance
        return Proposer(setup.network, setup.wavelength, setup.baseline, first, bare)

    def _pinned(self, by_film: Array, root: Array) -> Array:
        """The covariance as if the first state's n and k were known to PINNED.

        What the first spectrum leaves wide open, later ones cannot close: they see the same
        background. A filter that linearises anew at each state would only seem to, and would drift.
        So that part is held still, and is added to every state's bands instead.
        """
        scale = PINNED * trust.rms(self.index) * np.sqrt(len(self.index))
        by_index = by_film / (2 * scale * self.index[:, None])
        design = np.vstack([by_index.real, by_index.imag]) @ root[self.model.sample]
        kept = solve_triangular(cholesky(design.T @ design + np.eye(len(root))), root.T, lower=True, check_finite=False)
        return kept.T @ kept
