"""A stack that the user states, under an objective. Its thicknesses, indices and aperture are fitted."""

from dataclasses import replace
from functools import cache

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component, independent
from reflectornn.estimation.transforms import POSITIVE, SHARE
from reflectornn.model.sample.overlayers import apart, overlayers
from reflectornn.model.sample.sample import THICKNESS, Reflected, Responder
from reflectornn.model.sample.thickness import StatedThickness
from reflectornn.optics.oscillators import Value
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.transfer import Cone

EPS_FACTORS = "eps factors"  # on each layer of known material, then on the substrate
WARMING = "warming"  # the shift, damping and growth of the substrate's spectrum
APERTURE, POLARISATION = "NA", "share of s-polarised light"
EPS_SPREAD = 0.006
EPS_DRIFT, WARMING_DRIFT = 1e-4, 6e-4  # in a step
UNKNOWN_NA, UNKNOWN_NA_SPREAD = 0.35, 0.17  # as shares of the immersion's index
STATED_NA_SPREAD = 0.04
TILT, TILT_SPREAD = 0.45, 0.15  # of the sine of an oblique ray's angle
POLARISATION_SPREAD = 2.5  # of its logit
LARGEST_EPS_ERROR = 0.15
NA_LEEWAY = 0.005  # R is far from linear in the NA, so a loose one would wander from state to state
CONE_TOLERANCE = 1e-4
NUDGE, LIGHT_NUDGE = 1e-6, 1e-4
TYPICAL_FILM = (3 + 0.5j) ** 2


class StatedStack:
    """`film` is a guess at its eps. `loose` is whether the spectra alone are to decide its thickness.

    If it is `tilted`, the light is one oblique ray that may be polarised, and not an objective's cone.
    """

    def __init__(
        self,
        stack: SampledStack,
        na: float | None,
        film: Array | None,
        loose: bool = False,
        tilted: bool = False,
    ) -> None:
        self.stack, self.wavelength, self._at = stack, stack.wavelength, stack.film_at or 0
        self._given, self._tilted = (na, film, loose), tilted
        self.is_in_air = bool(stack.immersion.max() == 1)
        self.thicknesses = [
            StatedThickness(THICKNESS, nm, Dynamics.DRIVEN, loose)
            if at == self._at
            else StatedThickness(f"layer {at + 1} thickness ({name})", nm)
            for at, (name, nm) in enumerate(zip(stack.names, stack.stated_nm, strict=True))
        ]
        self._known = [at for at, eps in enumerate(stack.eps) if eps is not None]
        slope = -np.gradient(stack.substrate, np.log(self.wavelength))
        self._warming = np.array([slope, 1j * slope, stack.substrate])
        medium = float(np.sqrt(stack.immersion.min()))
        self._widest = 0.98 * medium
        aperture, spread = (
            (UNKNOWN_NA * medium, UNKNOWN_NA_SPREAD * medium) if na is None else (na, STATED_NA_SPREAD * na)
        )
        if tilted:
            aperture, spread = TILT * medium, TILT_SPREAD * medium
        typical = np.full(len(self.wavelength), TYPICAL_FILM) if film is None else film
        self._angles = (
            1 if tilted else stack.angles_for(aperture + spread * (na is None), typical, CONE_TOLERANCE)
        )
        self._focused = aperture > 0
        self.blocks = [
            *(thickness.block for thickness in self.thicknesses),
            Block(EPS_FACTORS, np.zeros(len(self._known) + 1), transform=POSITIVE),
            Block(WARMING, np.zeros(3), dynamics=Dynamics.DRIVEN),
            Block(
                APERTURE,
                np.array([aperture]),
                spread,
                Dynamics.SHARED if aperture else Dynamics.FIXED,
                leeway=NA_LEEWAY,
            ),
            *[Block(POLARISATION, np.zeros(1), POLARISATION_SPREAD, transform=SHARE)] * tilted,
        ]

    def on(self, stack: SampledStack, tilted: bool = False) -> "StatedStack":
        """With another stack, or other light."""
        return StatedStack(stack, *self._given, tilted)

    def components(self) -> list[Component]:
        of_eps = independent(EPS_FACTORS, EPS_FACTORS, np.full(len(self._known) + 1, EPS_SPREAD), 2.0)
        return [*(one for thickness in self.thicknesses for one in thickness.components()), of_eps]

    def drift(self) -> list[Component]:
        spread = np.r_[np.full(len(self._known) + 1, EPS_DRIFT), WARMING_DRIFT, WARMING_DRIFT, EPS_DRIFT]
        return [Component("stack drift", (EPS_FACTORS, WARMING), np.diag(spread**2), spread=4.0)]

    def responder(
        self, point: Point, pixels: Array | slice = slice(None), most_angles: int = 100
    ) -> Responder:
        refined = self.refined(point).at(pixels)
        cone, fixed, at = (
            self._cone(point, refined, min(self._angles, most_angles)),
            refined.fixed_from,
            self._at,
        )
        below = cone.onto(refined.slabs(None)[fixed:], refined.substrate)

        def respond(film: Array, nm: Value) -> tuple[Array, Array, Array]:
            stack = refined.with_film_nm(nm)
            slabs, behind = stack.slabs(film), stack.from_behind(cone, film)
            response = cone.response(slabs[:fixed], below)
            by_eps, by_nm = stack.with_roughness(slabs, response.by_eps)[at], response.by_nm[at]
            if stack.tabulated.backside:
                by_eps = by_eps + _backside_slope(stack, cone, film, behind)
                by_nm = by_nm + (refined.with_film_nm(nm + NUDGE).from_behind(cone, film) - behind) / NUDGE
            return response.reflectance + behind, by_eps, by_nm

        return respond

    def reflect(self, point: Point, film: Array | None, film_nm: float | None = None) -> Reflected:
        """`film_nm` stands in for the film's own thickness."""
        stack = self.refined(point, film_nm)
        top, slabs, cone = overlayers(point), stack.slabs(film), self._cone(point, stack, self._angles)
        normal, below = cone.admittance(stack.substrate)
        (front, by_eps, by_nm, by_below), of_overlayers = apart(point, cone.response(top + slabs, below))
        behind = stack.from_behind(cone, film)
        by_eps = stack.with_roughness(
            slabs, [*by_eps, cone.mean(by_below * (2 - below / normal) / (2 * normal))]
        )

        @cache
        def by_block() -> dict[str, Array]:
            of_substrate = point[EPS_FACTORS][-1]
            media = [
                *(by_eps[at] * self.stack.eps[at] for at in self._known),
                by_eps[-1] * stack.substrate / of_substrate,
            ]
            slopes = {x.name: by_nm[at] for at, x in enumerate(self.thicknesses) if slabs[at][1]}
            slopes[EPS_FACTORS] = np.transpose(media).real
            slopes[WARMING] = (by_eps[-1] * self._warming * of_substrate).real.T
            if stack.tabulated.backside:
                slopes = {
                    name: x + self._behind_by(point, name, cone, film, behind).reshape(x.shape)
                    for name, x in slopes.items()
                    if name in point.layout
                }
            for name in filter(point.layout.__contains__, (APERTURE, POLARISATION)):
                nudged = point.moved({name: point.raw(name) + LIGHT_NUDGE})
                light = self._cone(nudged, stack, self._angles)
                seen = light.reflectance(light.onto(top + slabs, stack.substrate)) + stack.from_behind(
                    light, film
                )
                slopes[name] = (seen - front - behind) / (nudged.number(name) - point.number(name) + 1e-300)
            return slopes | of_overlayers

        if film is None:
            return Reflected(front + behind, np.zeros(len(front)), by_block)
        of_behind = _backside_slope(stack, cone, film, behind) if stack.tabulated.backside else 0
        return Reflected(front + behind, by_eps[self._at] + of_behind, by_block)

    def readouts(self) -> list[Readout]:
        names = [f"layer {at + 1} eps factor ({self.stack.names[at]})" for at in self._known] + [
            "substrate eps factor"
        ]
        return [
            *(Readout(x.name, x.name, "nm") for x in self.thicknesses),
            *(
                Readout(name, EPS_FACTORS, "", pick)
                for name, pick in zip(names, np.eye(len(names)), strict=True)
            ),
            Readout("sine of the angle" if self._tilted else APERTURE, APERTURE),
            Readout(POLARISATION, POLARISATION),
        ]

    def doubts(self, point: Point) -> list[str]:
        doubts = [
            doubt
            for x in self.thicknesses
            for doubt in x.doubts(point.number(x.name), "the film" if x.name == THICKNESS else "a layer")
        ]
        names = [*(self.stack.names[at] for at in self._known), "the substrate"]
        return doubts + [
            f"The spectra ask for {factor:.2f} times the stated eps of {name}. Check the stack's materials, "
            "and that the light comes straight down."
            for factor, name in zip(point[EPS_FACTORS], names, strict=True)
            if abs(np.log(factor)) > LARGEST_EPS_ERROR
        ]

    def refined(self, point: Point, film_nm: float | None = None) -> SampledStack:
        (*factors, of_substrate), eps = point[EPS_FACTORS], list(self.stack.eps)
        for at, factor in zip(self._known, factors, strict=True):
            eps[at] = eps[at] * factor
        substrate = (self.stack.substrate + point[WARMING] @ self._warming) * of_substrate
        nm = [point.number(x.name) for x in self.thicknesses]
        stack = replace(self.stack, eps=eps, nm=nm, substrate=substrate)
        return stack if film_nm is None else stack.with_film_nm(film_nm)

    def aperture(self, point: Point) -> float:
        return min(max(abs(point.number(APERTURE)), 1e-3), self._widest) * self._focused

    def _cone(self, point: Point, stack: SampledStack, angles: int) -> Cone:
        aperture = self.aperture(point)
        if self._tilted:
            return Cone.tilted(stack.wavelength, aperture, stack.immersion, point.number(POLARISATION))
        return stack.cone(aperture, angles)

    def _behind_by(self, point: Point, name: str, cone: Cone, film: Array | None, behind: Value) -> Array:
        """The derivatives of the back side's light by a block's values, from differences."""
        raw = point.raw(name)
        nudged = [self.refined(point.moved({name: raw + nudge})) for nudge in NUDGE * np.eye(len(raw))]
        by_raw = np.transpose([(stack.from_behind(cone, film) - behind) / NUDGE for stack in nudged])
        return by_raw / (point.layout.blocks[name].transform.slope(raw) + 1e-300)


def _backside_slope(stack: SampledStack, cone: Cone, film: Array, behind: Value) -> Array:
    """The derivative of the back side's light by the film's eps, from differences."""
    real, imaginary = (stack.from_behind(cone, film + NUDGE * way) - behind for way in (1, 1j))
    return np.asarray(real - 1j * imaginary) / NUDGE
