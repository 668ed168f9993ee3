"""The calibrated first state, and how any later belief becomes n, k and bands."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.networks.inference import Proposer
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval import trust
from reflectornn.retrieval.calibration import calibrate
from reflectornn.retrieval.model import Measurement
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.tracking import Belief, Transition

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
        belief = Belief.at_rest(self.model, fit.unknowns, fit.root @ fit.root.T)
        self.step = Step(self.calibration.measurement, belief)
        bare = self.model.surroundings.see(fit.unknowns[self.model.stack], None).spectrum
        self.without_film = np.ones(len(bare)) if setup.relative else bare
        # With no baseline, what the first spectrum leaves open stays open: later states see the same
        # background, and a filter that linearises anew at each would only seem to pin it down.
        self._least = np.zeros(len(bare), complex)
        if setup.baseline is None:
            self._least = self._deviation(
                self.model.film.derivatives(fit.unknowns[self.model.sample]), self.index, belief
            )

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
        change = gaussian_filter1d(abs(index - self.index) ** 2, len(index) / 60)
        misread = (UNMODELLED**2 + self.calibration.rival_slope**2) * change
        extra = np.sqrt((misread + self.calibration.rival_index**2 + step.rival**2) / 2)
        own = self._deviation(by_film, index, belief).view(float)
        deviation = in_quadrature(np.maximum(own, self._least.view(float)).view(complex), extra * (1 + 1j))
        modelled = step.measurement.modelled(unknowns, eps)[0]
        doubts = [] if step.transition is None else trust.fit_doubts(step.measurement.spectrum, modelled)
        nm = model.thickness(unknowns)
        nm_std = nm * float(np.sqrt(abs(belief.covariance[0, 0])))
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

    def _deviation(self, by_film: Array, index: Array, belief: Belief) -> Array:
        covariance, by_film = (
            belief.covariance[self.model.sample, self.model.sample],
            by_film / (2 * index[:, None]),
        )
        n_std, k_std = (
            np.sqrt(np.einsum("ij,ij->i", part @ covariance, part).clip(0))
            for part in (by_film.real.copy(), by_film.imag.copy())
        )
        return n_std + 1j * k_std


def in_quadrature(first: Array, second: Array) -> Array:
    """Adds two independent pairs of deviations, each n_std + i k_std."""
    return np.hypot(first.real, second.real) + 1j * np.hypot(first.imag, second.imag)
