"""This is a stack that the user states, under an objective. Its layers and its aperture are fitted."""

from dataclasses import replace
from functools import cache, reduce
from operator import add

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component, independent
from reflectornn.estimation.transforms import POSITIVE, SHARE
from reflectornn.model.sample.coatings import coatings_in
from reflectornn.model.sample.overlayers import OVERLAYERS, overlayers
from reflectornn.model.sample.sample import THICKNESS, Reflected, Responder
from reflectornn.model.sample.shares import StatedMixture, StatedShare
from reflectornn.model.sample.slopes import DeepDifferences, Derivatives, Differences, of_the_film
from reflectornn.model.sample.thickness import StatedThickness
from reflectornn.optics.mixtures import MixedMaterial
from reflectornn.optics.oscillators import Value
from reflectornn.optics.sampled import SampledStack
from reflectornn.optics.transfer import Cone
from reflectornn.optics.view import TRANSMITTANCE

EPS_FACTORS = "eps factors"  # on each coating and each other layer of known material, then on the substrate
WARMING = "warming"  # the shift, damping and growth of the substrate's spectrum
SUBSTRATE = "substrate"
APERTURE, POLARISATION = "NA", "share of s-polarised light"
ANGLE, BACK_SIDE = "angle error", "back side"
ANGLE_SPREAD, ELLIPSOMETER_ANGLE_SPREAD = 0.15, 0.03  # degrees
# The logit of the share of a back side's light that is collected. For ellipsometry, most roughen it.
COLLECTED, COLLECTED_SPREAD = 1.2, 1.5
EPS_SPREAD = 0.006
# An ellipsometer sees that the substrate's table is shifted or damped, as published ones are from each other.
TABLE_ERROR, TABLE_SPREAD = "substrate's table", np.array([0.002, 0.001, 0.0])
EPS_DRIFT, WARMING_DRIFT = 1e-4, 6e-4  # in a step
UNKNOWN_NA, UNKNOWN_NA_SPREAD = 0.35, 0.17  # as shares of the immersion's index
BEAM_NA = 0.08  # most transmittances are taken in a nearly parallel beam
STATED_NA_SPREAD = 0.04
TILT, TILT_SPREAD = 0.45, 0.15  # of the sine of an oblique ray's angle
POLARISATION_SPREAD = 2.5  # of its logit
LARGEST_EPS_ERROR, LARGEST_ANGLE_ERROR = 0.15, 2.0
NA_LEEWAY = 0.005  # R is far from linear in the NA, so a loose one would wander from state to state
CONE_TOLERANCE = 1e-4
LIGHT_NUDGE = 1e-4
TYPICAL_FILM = (3 + 0.5j) ** 2


class StatedStack:
    """`film` is a guess at the film's eps. If `loose`, the spectra alone decide the film's thickness.

    If it is `tilted`, the light is one oblique ray that may be polarised, and not an objective's cone.
    With `back_side`, it is fitted how much of that side's light is collected.
    """

    def __init__(
        self,
        stack: SampledStack,
        na: float | None,
        film: Array | None,
        loose: bool = False,
        tilted: bool = False,
        back_side: bool = False,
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
        self.coatings = coatings_in(stack, self.thicknesses)
        coated = {at: x for x in self.coatings for at in x.places}
        # By its name, the places that each eps factor is of
        self._media = {
            coated[at].name if at in coated else f"layer {at + 1}": coated[at].places
            if at in coated
            else [at]
            for at, eps in enumerate(stack.eps)
            if eps is not None
        } | {SUBSTRATE: [len(stack.eps)]}
        self._factor_of = {at: which for which, places in enumerate(self._media.values()) for at in places}
        self.mixtures = {
            at: StatedMixture(x, self.wavelength, f"layer {at + 1}" if at < len(stack.eps) else SUBSTRATE)
            for at, x in enumerate(stack.materials)
            if isinstance(x, MixedMaterial)
        }
        self.shares = [share for x in self.mixtures.values() for share in x.shares]
        slope = -np.gradient(stack.substrate, np.log(self.wavelength))
        self._warming = np.array([slope, 1j * slope, stack.substrate])
        medium = float(np.sqrt(stack.immersion.min()))
        self._widest = 0.98 * medium
        view, na = stack.view, (na or 0.0) if stack.view.angle else na
        usual = BEAM_NA if view.measured == TRANSMITTANCE else UNKNOWN_NA
        aperture, spread = (
            (usual * medium, UNKNOWN_NA_SPREAD * medium) if na is None else (na, STATED_NA_SPREAD * na)
        )
        collected = np.array([-COLLECTED if view.is_ellipsometric else COLLECTED])
        if tilted:
            aperture, spread = TILT * medium, TILT_SPREAD * medium
        typical = np.full(len(self.wavelength), TYPICAL_FILM) if film is None else film
        self._angles = (
            1 if tilted else stack.angles_for(aperture + spread * (na is None), typical, CONE_TOLERANCE)
        )
        self._focused = aperture > 0
        self.blocks = [
            *(x.block for x in self.stated),
            Block(EPS_FACTORS, np.zeros(len(self._media)), transform=POSITIVE),
            Block(WARMING, np.zeros(3), dynamics=Dynamics.DRIVEN),
            Block(
                APERTURE,
                np.array([aperture]),
                spread,
                Dynamics.SHARED if aperture else Dynamics.FIXED,
                leeway=NA_LEEWAY,
            ),
            *[Block(POLARISATION, np.zeros(1), POLARISATION_SPREAD, transform=SHARE)] * tilted,
            *[Block(ANGLE, np.zeros(1))] * bool(view.angle),
            *[Block(BACK_SIDE, collected, COLLECTED_SPREAD, transform=SHARE)] * back_side,
        ]

    @property
    def stated(self) -> list[StatedThickness | StatedShare]:
        return [*self.thicknesses, *self.shares]

    def but(self, tilted: bool = False, back_side: bool = False) -> StatedStack:
        """Return the same stack with oblique light, with light from its back side, or with neither."""
        return StatedStack(self.stack, *self._given, tilted, back_side)

    def components(self) -> list[Component]:
        of_eps = independent(EPS_FACTORS, EPS_FACTORS, np.full(len(self._media), EPS_SPREAD), 2.0)
        spread = ELLIPSOMETER_ANGLE_SPREAD if self.stack.view.is_ellipsometric else ANGLE_SPREAD
        of_angle = independent(ANGLE, ANGLE, spread, 1.5, least=-2.0)
        of_table = [independent(TABLE_ERROR, WARMING, TABLE_SPREAD, 2.0)] * self.stack.view.is_ellipsometric
        coated = {x.name for coating in self.coatings for x in coating.nominal.values()}
        parts = [*(x for x in self.stated if x.name not in coated), *self.coatings]
        return [*(one for x in parts for one in x.components()), of_eps, of_angle, *of_table]

    def drift(self) -> list[Component]:
        spread = np.r_[np.full(len(self._media), EPS_DRIFT), WARMING_DRIFT, WARMING_DRIFT, EPS_DRIFT]
        return [Component("stack drift", (EPS_FACTORS, WARMING), np.diag(spread**2), spread=4.0)]

    def responder(
        self, point: Point, pixels: Array | slice = slice(None), most_angles: int = 100
    ) -> Responder:
        refined, at = self.refined(point).at(pixels), self._at
        cone, fixed = self.cone(point, refined, most_angles), refined.fixed_from
        below = cone.onto(refined.slabs(None)[fixed:], refined.substrate)

        def respond(film: Array, nm: Value) -> tuple[Array, Array, Array]:
            stack = refined.with_film_nm(nm)
            if not stack.is_plain:
                return of_the_film(stack, cone, film)
            slabs = stack.slabs(film)
            response = cone.response(slabs[:fixed], below)
            return response.reflectance, stack.with_roughness(slabs, response.by_eps)[at], response.by_nm[at]

        return respond

    def reflect(
        self, point: Point, film: Array | None, film_nm: float | None = None, aside: float = 0.0
    ) -> Reflected:
        """`film_nm` replaces the film's thickness. The phases are computed `aside` pixels from each pixel."""

        def refined(at: Point) -> SampledStack:
            return self.refined(at, film_nm).aside(aside)

        stack, nudged = refined(point), [APERTURE, ANGLE, POLARISATION, BACK_SIDE]
        top, slabs, cone = overlayers(point), stack.slabs(film), self.cone(point, stack)
        found: Differences | Derivatives
        if stack.is_plain:
            found = Derivatives(stack, cone, film, point)
        else:
            found, nudged = DeepDifferences(stack, cone, film, top), [*nudged, *OVERLAYERS]

        @cache
        def by_block() -> dict[str, Array]:
            by_eps = {at: found.by_eps(at) for at in self._factor_of}
            factors, eps = self._factors(point), self.stack.media
            slopes = {x.name: found.by_nm(at) for at, x in enumerate(self.thicknesses) if slabs[at][1]}
            for at, mixture in self.mixtures.items():
                eps[at], by_shares = mixture.mixed(mixture.values(point))
                for share, slope in zip(mixture.shares, by_shares, strict=True):
                    slopes[share.name] = (by_eps[at] * factors[at] * slope).real
            by_substrate, of_substrate = by_eps[len(slabs)], factors[len(slabs)]
            eps[-1] = stack.substrate / of_substrate
            media = [reduce(add, (by_eps[at] * eps[at] for at in places)) for places in self._media.values()]
            slopes[EPS_FACTORS] = np.transpose(media).real
            slopes[WARMING] = (by_substrate * self._warming * of_substrate).real.T
            for name in filter(point.layout.__contains__, nudged):
                other = point.moved({name: point.raw(name) + LIGHT_NUDGE})
                its = refined(other)
                seen = its.seen_through(self.cone(other, its), film, overlayers(other))
                step = other.number(name) - point.number(name)
                slopes[name] = stack.view.apart(seen, found.seen) / (step + 1e-300)
            return slopes | found.of_overlayers

        by_film = np.zeros(len(found.seen)) if film is None else found.by_film
        return Reflected(stack.view.unwrapped(found.seen), by_film, by_block)

    def readouts(self) -> list[Readout]:
        materials = [*(f" ({x})" for x in self.stack.names), ""]
        names = [f"{name} eps factor{materials[places[0]]}" for name, places in self._media.items()]
        return [
            *(Readout(x.name, x.name, "nm") for x in self.thicknesses),
            *(x.readout for x in self.shares),
            *(
                Readout(name, EPS_FACTORS, "", pick)
                for name, pick in zip(names, np.eye(len(names)), strict=True)
            ),
            Readout("sine of the angle" if self._tilted else APERTURE, APERTURE),
            Readout(POLARISATION, POLARISATION),
            Readout(ANGLE, ANGLE, "degrees"),
            Readout(BACK_SIDE, BACK_SIDE),
        ]

    def doubts(self, point: Point) -> list[str]:
        doubts = [
            doubt
            for x in self.thicknesses
            for doubt in x.doubts(point.number(x.name), "the film" if x.name == THICKNESS else "a layer")
        ]
        for at, mixture in self.mixtures.items():
            error = self._factors(point)[at] - 1
            doubts += mixture.doubts(point, error - np.clip(error, -EPS_SPREAD, EPS_SPREAD))
        if ANGLE in point.layout and abs(error := point.number(ANGLE)) > LARGEST_ANGLE_ERROR:
            doubts.append(
                f"The spectra ask for {self.stack.view.angle + error:.1f} degrees. Check the angle."
            )
        names = [*self.stack.names, "the substrate"]
        return doubts + [
            f"The spectra ask for {factor:.2f} times the stated eps of {names[places[0]]}. Check the "
            "stack's materials, and that the light comes straight down."
            for factor, places in zip(point[EPS_FACTORS], self._media.values(), strict=True)
            if abs(np.log(factor)) > LARGEST_EPS_ERROR
        ]

    def refined(self, point: Point, film_nm: float | None = None) -> SampledStack:
        media = self.stack.media
        for at, mixture in self.mixtures.items():
            media[at] = mixture.mixed(mixture.values(point))[0]
        media[-1] = media[-1] + point[WARMING] @ self._warming
        for places, factor in zip(self._media.values(), point[EPS_FACTORS], strict=True):
            shared = media[places[0]] * factor  # one array, so that its admittance is worked out once
            for at in places:
                media[at] = media[at] * factor if at in self.mixtures else shared
        nm = [point.number(x.name) for x in self.thicknesses]
        backside = point.number(BACK_SIDE) if BACK_SIDE in point.layout.blocks else self.stack.backside
        stack = replace(self.stack, eps=media[:-1], nm=nm, substrate=media[-1], backside=backside)
        return stack if film_nm is None else stack.with_film_nm(film_nm)

    def _factors(self, point: Point) -> dict[int, float]:
        """Return the eps factor at each place that has one."""
        factors = point[EPS_FACTORS]
        return {at: factors[which] for at, which in self._factor_of.items()}

    def aperture(self, point: Point) -> float:
        return min(max(abs(point.number(APERTURE)), 1e-3), self._widest) * self._focused

    def cone(self, point: Point, stack: SampledStack, most_angles: int = 100) -> Cone:
        aperture = self.aperture(point)
        if self._tilted:
            return Cone.tilted(stack.wavelength, aperture, stack.immersion, point.number(POLARISATION))
        angle = stack.view.angle + point.number(ANGLE) if stack.view.angle else None
        return stack.cone(aperture, min(self._angles, most_angles), angle)
