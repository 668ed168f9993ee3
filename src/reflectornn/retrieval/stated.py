"""A stack that the user states: its thicknesses, indices and aperture are refined a little."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.transfer import Cone
from reflectornn.retrieval.solver import Kind
from reflectornn.retrieval.surroundings import Responder, Seen

THICKNESS_SPREAD, THICKNESS_SPREAD_NM = 0.025, 0.3
EPS_SPREAD = 0.006
INDEX_DRIFT, WARMING = 1e-4, 6e-4  # in a step
UNKNOWN_NA, UNKNOWN_NA_SPREAD = 0.35, 0.17  # as shares of the immersion's index
STATED_NA_SPREAD, NA_LEEWAY = 0.04, 0.005
CONE_TOLERANCE = 1e-4
LARGEST_CORRECTION, LARGEST_CORRECTION_NM = 0.2, 1.0
NUDGE, APERTURE_NUDGE = 1e-6, 1e-4
TYPICAL_FILM = (3 + 0.5j) ** 2


class StatedStack:
    """The unknowns are the log thicknesses, the film's first; the log factors on eps; the shift and
    damping of the substrate's spectrum, as when it is heated; and the NA.
    """

    def __init__(self, stack: SampledStack, na: float | None, film: Array | None) -> None:
        self.stack, self.wavelength, self.blur, self._at = (
            stack,
            stack.wavelength,
            stack.blur,
            stack.film_at or 0,
        )
        self._others = [place for place in range(len(stack.nm)) if place != self._at]
        medium = float(np.sqrt(stack.immersion.min()))
        self._widest = 0.98 * medium
        aperture = UNKNOWN_NA * medium if na is None else na
        aperture_spread = UNKNOWN_NA_SPREAD * medium if na is None else STATED_NA_SPREAD * na + 1e-6
        typical = np.full(len(self.wavelength), TYPICAL_FILM) if film is None else film
        widest_likely = aperture + aperture_spread if na is None else na
        self._angles, self._focused = stack.angles_for(widest_likely, typical, CONE_TOLERANCE), aperture > 0
        self._nominal = np.maximum([stack.film_nm, *(stack.nm[place] for place in self._others)], 1e-6)
        self._count = count = len(self._nominal)
        self.mean = np.r_[np.log(self._nominal), np.zeros(count + 2), aperture]
        self._warming = np.gradient(stack.substrate, np.log(self.wavelength)) * -np.array([[1], [1j]])
        # R is far from linear in the NA, so a loose one would wander from state to state.
        self.leeway = np.r_[np.full(2 * count + 2, np.inf), NA_LEEWAY]
        self.covariance = np.diag(np.r_[np.zeros(2 * count + 2), aperture_spread**2])

    def kinds(self) -> list[Kind]:
        spread = np.hypot(THICKNESS_SPREAD, np.minimum(THICKNESS_SPREAD_NM / self._nominal, 0.1))
        count = self._count
        return [
            Kind("film thickness", slice(0, 1), np.diag(spread[:1] ** 2), spread=1.0, least=-0.5),
            Kind("thicknesses", slice(1, count), np.diag(spread[1:] ** 2), spread=1.5, least=-0.5),
            Kind("indices", slice(count, 2 * count), EPS_SPREAD**2 * np.eye(count), spread=2.0),
        ]

    def drift(self) -> Kind:
        spread = np.r_[np.full(self._count, INDEX_DRIFT), WARMING, WARMING]
        return Kind("drift", slice(self._count, 2 * self._count + 2), np.diag(spread**2), spread=4.0)

    def settled(self, unknowns: Array, pixels: Array | slice = slice(None)) -> Responder:
        refined = self._refined(unknowns).at(pixels)
        cone, fixed, at = self._cone(refined, unknowns[-1]), refined.fixed_from, self._at
        below = cone.onto(refined.slabs(None)[fixed:], refined.substrate)

        def respond(film: Array, nm: float) -> tuple[Array, Array, Array]:
            stack = refined.with_film_nm(nm)
            slabs, behind = stack.slabs(film), stack.from_behind(cone, film)
            response = cone.response(slabs[:fixed], below)
            slope = stack.with_roughness(slabs, response.by_eps)[at]
            return (
                response.reflectance + behind,
                slope + _backside_slope(stack, cone, film, behind),
                response.by_nm[at],
            )

        return respond

    def see(self, unknowns: Array, film: Array | None) -> Seen:
        stack = self._refined(unknowns)
        slabs, cone = stack.slabs(film), self._cone(stack, unknowns[-1])
        normal, below = cone.admittance(stack.substrate)
        front, by_eps, by_nm, by_below = cone.response(slabs, below)
        behind, nothing = stack.from_behind(cone, film), np.zeros(len(front))
        by_eps = stack.with_roughness(
            slabs, [*by_eps, cone.mean(by_below * (2 - below / normal) / (2 * normal))]
        )

        def by_unknown() -> Array:
            columns = np.array(
                [
                    *(by_nm[at] * slabs[at][1] for at in (self._at, *self._others)),
                    *(
                        nothing if (eps := stack.eps[at]) is None else (by_eps[at] * eps).real
                        for at in self._others
                    ),
                    (by_eps[-1] * stack.substrate).real,
                    *(by_eps[-1] * self._warming * np.exp(unknowns[-4])).real,
                    nothing,
                ]
            )
            if self._focused:
                wider = stack.seen_through(self._cone(stack, unknowns[-1] + APERTURE_NUDGE), film)
                columns[-1] = (wider - front - behind) / APERTURE_NUDGE
            if stack.tabulated.backside:
                for at, nudge in enumerate(NUDGE * np.eye(len(unknowns))[:-1]):
                    columns[at] += (self._refined(unknowns + nudge).from_behind(cone, film) - behind) / NUDGE
            return self.blur(columns.T)

        by_film = nothing if film is None else by_eps[self._at] + _backside_slope(stack, cone, film, behind)
        return Seen(self.blur(front + behind), by_film, by_unknown)

    def doubts(self, unknowns: Array) -> list[str]:
        fitted = self._thicknesses(unknowns)
        allowed = np.maximum(LARGEST_CORRECTION * self._nominal, LARGEST_CORRECTION_NM)
        return [
            f"The spectra ask for {fitted[at]:.3g} nm where the stack states {self._nominal[at]:g} nm "
            f"({'a layer' if at else 'the film'}). Check the stack."
            for at in np.flatnonzero(abs(fitted - self._nominal) > allowed)
        ]

    def _thicknesses(self, unknowns: Array) -> Array:
        return np.exp(unknowns[: self._count].clip(-15, 15))

    def _refined(self, unknowns: Array) -> SampledStack:
        (film_nm, *nm), factors = self._thicknesses(unknowns), np.exp(unknowns[self._count : -3].clip(-2, 2))
        nm.insert(self._at, film_nm)
        of_layers = [*factors[: self._at], 1, *factors[self._at : -1]]
        eps = [None if x is None else x * factor for x, factor in zip(self.stack.eps, of_layers, strict=True)]
        substrate = (self.stack.substrate + unknowns[-3:-1] @ self._warming) * factors[-1]
        return replace(self.stack, eps=eps, nm=nm, substrate=substrate)

    def _cone(self, stack: SampledStack, na: float) -> Cone:
        return stack.cone(np.clip(abs(na), 1e-3, self._widest) * self._focused, self._angles)


def _backside_slope(stack: SampledStack, cone: Cone, film: Array, behind: Array | float) -> Array | complex:
    """The derivative of the back side's light by the film's eps, from differences."""
    if not stack.tabulated.backside:
        return 0j
    real, imaginary = (stack.from_behind(cone, film + NUDGE * way) - behind for way in (1, 1j))
    return (real - 1j * imaginary) / NUDGE
