"""A stack that the user states: its thicknesses, indices and aperture are refined a little."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.stack import SampledStack
from reflectornn.optics.transfer import Cone
from reflectornn.retrieval.solver import Kind
from reflectornn.retrieval.surroundings import Seen

THICKNESS_SPREAD, THICKNESS_SPREAD_NM = 0.025, 0.3
EPS_SPREAD = 0.006
UNKNOWN_NA, UNKNOWN_NA_SPREAD = 0.35, 0.17  # as shares of the immersion's index
STATED_NA_SPREAD, NA_LEEWAY = 0.04, 0.005
CONE_TOLERANCE = 1e-4
LARGEST_CORRECTION, LARGEST_CORRECTION_NM = 0.2, 1.0
TYPICAL_FILM = (3 + 0.5j) ** 2


class StatedStack:
    """The unknowns are the log thicknesses, the film's first; the log factors on eps; and the NA."""

    def __init__(self, stack: SampledStack, na: float | None, film: Array | None) -> None:
        self.stack, self.wavelength, self._above = stack, stack.wavelength, stack.film_at or 0
        medium = float(np.sqrt(stack.immersion.min()))
        self._widest = 0.98 * medium
        aperture = UNKNOWN_NA * medium if na is None else na
        aperture_spread = UNKNOWN_NA_SPREAD * medium if na is None else STATED_NA_SPREAD * na + 1e-6
        typical = np.full(len(self.wavelength), TYPICAL_FILM) if film is None else film
        widest_likely = aperture + aperture_spread if na is None else na
        self._angles, self._focused = stack.angles_for(widest_likely, typical, CONE_TOLERANCE), aperture > 0
        self._nominal = np.maximum([stack.film_nm, *stack.nm], 1e-6)
        self._count = count = len(self._nominal)
        self.mean = np.r_[np.log(self._nominal), np.zeros(count), aperture]
        # R is far from linear in the NA, so a loose one would wander from state to state.
        self.leeway = np.r_[np.full(2 * count, np.inf), NA_LEEWAY]
        self.covariance = np.diag(np.r_[np.zeros(2 * count), aperture_spread**2])

    def kinds(self) -> list[Kind]:
        spread = np.hypot(THICKNESS_SPREAD, np.minimum(THICKNESS_SPREAD_NM / self._nominal, 0.1))
        count = self._count
        return [
            Kind("film thickness", slice(0, 1), np.diag(spread[:1] ** 2), spread=1.0, least=-0.5),
            Kind("thicknesses", slice(1, count), np.diag(spread[1:] ** 2), spread=1.5, least=-0.5),
            Kind("indices", slice(count, 2 * count), EPS_SPREAD**2 * np.eye(count), spread=2.0),
        ]

    def drift(self) -> Kind:
        return Kind("drift", slice(self._count, 2 * self._count), 1e-8 * np.eye(self._count), spread=4.0)

    def film_response(self, unknowns: Array, pixels: Array) -> Callable[[Array], tuple[Array, Array]]:
        """A quick function from the film's eps at `pixels` to R and its derivative, with all else fixed."""
        nm, layers, substrate = self._unpack(unknowns)
        slabs, at = (
            [(eps[pixels], thickness) for eps, thickness in zip(layers, nm[1:], strict=True)],
            self._above,
        )
        cone = self._cone(unknowns[-1])
        cone = replace(cone, wavelength=self.wavelength[pixels], ambient=cone.ambient[..., pixels])
        below = cone.onto(slabs[at:], substrate[pixels])

        def respond(film: Array) -> tuple[Array, Array]:
            response = cone.response([*slabs[:at], (film, nm[0])], below)
            return response.reflectance, response.by_eps[-1]

        return respond

    def see(self, unknowns: Array, film: Array | None) -> Seen:
        nm, layers, substrate = self._unpack(unknowns)
        slabs, at, cone = list(zip(layers, nm[1:], strict=True)), self._above, self._cone(unknowns[-1])
        if film is not None:
            slabs.insert(at, (film, nm[0]))
        normal, below = cone.admittance(substrate)
        reflectance, by_eps, by_nm, by_below = cone.response(slabs, below)
        nothing = np.zeros(len(reflectance))
        by_film, by_film_nm = (nothing, nothing) if film is None else (by_eps.pop(at), by_nm.pop(at))
        by_aperture = nothing
        if self._focused:
            wider = self._cone(unknowns[-1] + 1e-4)
            by_aperture = (wider.reflectance(wider.onto(slabs, substrate)) - reflectance) / 1e-4
        by_eps.append(cone.mean(by_below * (2 - below / normal) / (2 * normal)))
        by_factor = [(slope * eps).real for slope, eps in zip(by_eps, [*layers, substrate], strict=True)]
        columns = np.vstack([np.array([by_film_nm, *by_nm]) * nm[:, None], *by_factor, by_aperture])
        return Seen(reflectance, by_film, columns.T)

    def doubts(self, unknowns: Array) -> list[str]:
        fitted = self._unpack(unknowns)[0]
        allowed = np.maximum(LARGEST_CORRECTION * self._nominal, LARGEST_CORRECTION_NM)
        return [
            f"The spectra ask for {fitted[at]:.3g} nm where the stack states {self._nominal[at]:g} nm "
            f"({'a layer' if at else 'the film'}). Check the stack."
            for at in np.flatnonzero(abs(fitted - self._nominal) > allowed)
        ]

    def _unpack(self, unknowns: Array) -> tuple[Array, list[Array], Array]:
        """The thicknesses, the layers' permittivities and the substrate's."""
        factors = np.exp(unknowns[self._count : -1].clip(-2, 2))
        layers = [eps * factor for eps, factor in zip(self.stack.eps, factors, strict=False)]
        return np.exp(unknowns[: self._count].clip(-15, 15)), layers, self.stack.substrate * factors[-1]

    def _cone(self, na: float) -> Cone:
        return self.stack.cone(np.clip(abs(na), 1e-3, self._widest) * self._focused, self._angles)
