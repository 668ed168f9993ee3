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
from reflectornn.retrieval.bands import bands, eps_moments, evenly, in_quadrature
from reflectornn.retrieval.calibration import calibrate
from reflectornn.retrieval.model import Measurement
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.solver import cholesky
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.tracking import Belief, Transition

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


class Start:
    def __init__(self, setup: Setup, frame: Frame) -> None:
        self.setup, self.refusal = setup, setup.network_refusal()
        self.proposer = None if self.refusal else self._start_network(frame)
        if setup.method == "network" and self.refusal:
            raise InputError(f"The network cannot serve this run: {self.refusal}. Use the method 'hybrid'.")
        self.calibration = calibrate(setup, frame, self.proposer)
        self.model, fit = self.calibration.model, self.calibration.fit
        self.index = self.model.index(fit.unknowns)
        by_film = self.model.film.derivatives(fit.unknowns[self.model.sample])
        covariance, pinned = fit.root @ fit.root.T, self._pinned(by_film, fit.root)
        self.step = Step(self.calibration.measurement, Belief.at_rest(self.model, fit.unknowns, pinned))
        self._set_aside = eps_moments(by_film, (covariance - pinned)[self.model.sample, self.model.sample])
        self._thickness_set_aside = covariance[0, 0] - pinned[0, 0]
        bare = self.model.surroundings.see(fit.unknowns[self.model.stack], None).spectrum
        self.without_film = np.ones(len(bare)) if setup.relative else bare
        self.first = self.estimate(self.step)
        self.doubts = trust.calibration_doubts(setup, frame, self.calibration)
        deviation = self.first.deviation
        if setup.baseline is None:
            phase = 2 * np.pi * self.index * self.first.thickness / setup.wavelength
            self.doubts += trust.ambiguity_doubts(self.index, deviation, phase)
        else:
            self.doubts += trust.baseline_doubts(
                setup.baseline, self.index, deviation, self.model.film.offset
            )

    @property
    def method(self) -> str:
        return "physics" if self.setup.method == "hybrid" and self.proposer is None else self.setup.method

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
        change = np.sqrt(gaussian_filter1d(abs(index - self.index) ** 2, len(index) / 60))
        moments = eps_moments(by_film, belief.covariance[model.sample, model.sample]) + self._set_aside
        rivals = (self.calibration.rival_slope * change, self.calibration.rival_index, step.rival)
        free_form = trust.rms(self._free_form(belief, self.step.belief, index))
        deviation = in_quadrature(bands(moments, index, change, free_form), *map(evenly, rivals))
        doubts = trust.index_doubts(index, deviation)
        if step.transition is not None:
            doubts += trust.fit_doubts(step.measurement.spectrum, modelled)
            doubts += trust.leap_doubts(
                self._free_form(step.belief, step.transition.before, index), index, deviation
            )
        nm = model.thickness(unknowns)
        nm_std = nm * float(np.sqrt(abs(belief.covariance[0, 0] + self._thickness_set_aside)))
        return Estimate(index, deviation, modelled, nm, nm_std, doubts)

    def _free_form(self, belief: Belief, earlier: Belief, index: Array) -> Array:
        """The change of n + ik between two beliefs that moving the lines did not make."""
        basis, end = self.model.film.basis, self.model.size
        return basis @ (belief.mean - earlier.mean)[end - basis.shape[1] : end] / (2 * index)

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
        """The covariance as if the first state's n and k were known to PINNED, and the stack to its leeway.

        What the first spectrum leaves wide open, later ones cannot close: they see the same
        background. A filter that linearises anew at each state would only seem to, and would drift.
        So that part is held still, and is added to every state's bands instead.
        """
        scale = PINNED * trust.rms(self.index) * np.sqrt(len(self.index))
        by_index = by_film / (2 * scale * self.index[:, None])
        design = np.vstack([by_index.real, by_index.imag]) @ root[self.model.sample]
        design = np.vstack([design, root[self.model.stack] / self.model.surroundings.leeway[:, None]])
        kept = solve_triangular(
            cholesky(design.T @ design + np.eye(len(root))), root.T, lower=True, check_finite=False
        )
        return kept.T @ kept
