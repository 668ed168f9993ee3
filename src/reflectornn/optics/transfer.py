"""Computes reflection from coherent layers by the transfer matrix, as a recursion on the admittance.

The recursion only ever multiplies by a decaying exponential, so opaque layers cannot overflow it.
Permittivities and thicknesses have shape (..., wavelength) or broadcast to it. Admittances and
amplitudes have two more axes for the rays: (..., polarisation, angle, wavelength).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import Value, refractive_index


class Uniaxial(NamedTuple):
    """Holds the permittivities of a crystal whose axis is the normal. Derivatives are by `in_plane`."""

    in_plane: Value | complex
    axial: Value | complex


Medium = Value | complex | Uniaxial
Slab = tuple[Medium, Value]  # permittivity, thickness in nm


class Response(NamedTuple):
    """A small complex change x alters the reflectance by the real part of x times its derivative."""

    reflectance: Array
    by_eps: list[Array]  # of each slab
    by_nm: list[Array]
    by_below: Array  # by the admittance under the slabs, for each ray


class Crossing(NamedTuple):
    top: Array  # admittance
    under: Array  # admittance
    normal: Array
    own: Array  # admittance
    trip: Array  # what a round trip through the slab does to a wave
    echo: Array

    @property
    def passed(self) -> Array:
        """Return the square of the ratio of the tangential field under the slab to that at its top."""
        return (2 * self.own / (self.own + self.under + self.echo)) ** 2 * self.trip


@dataclass(frozen=True)
class Cone:
    """A cone holds the rays that an evenly filled objective sends to the sample."""

    wavelength: Array
    ambient: Array  # permittivity of the medium that the light comes through
    sideways: Array  # (n sin(angle))^2, of shape (..., 1, angle, 1)
    weights: Array  # of shape (..., 1, angle, 1), summing to 1; or for s and for p, summing to 2
    polarised: bool  # whether s and p differ

    @classmethod
    def of(cls, wavelength: Array, na: Value = 0.0, angles: int = 3, ambient: Value = 1.0) -> Cone:
        """Place Gauss-Legendre rays in cos(angle), in which reflectance is smooth even near grazing."""
        medium, aperture = _per_ray(ambient), _per_ray(na)
        if not aperture.any():
            return cls(wavelength, medium, np.zeros((1, 1, 1)), np.ones((1, 1, 1)), polarised=False)
        nodes, weights = _gauss_legendre(angles)
        least = medium.min()
        rim = np.sqrt(1 - aperture**2 / least)
        cosine = rim + (1 - rim) * nodes
        weights = weights * cosine / (weights * cosine).sum(-2, keepdims=True)
        return cls(wavelength, medium, least * (1 - cosine**2), weights, polarised=True)

    @classmethod
    def tilted(
        cls, wavelength: Array, aperture: Value, ambient: Value = 1.0, share_of_s: float = 0.5
    ) -> Cone:
        """Return a cone of one ray. `aperture` is n sin(angle)."""
        weights = 2 * np.array([share_of_s, 1 - share_of_s])[:, None, None]
        return cls(wavelength, _per_ray(ambient), _per_ray(aperture) ** 2, weights, polarised=True)

    @classmethod
    def oblique(
        cls, wavelength: Array, angle: float, na: float, angles: int, ambient: Value, share_of_s: float
    ) -> Cone:
        """Return a cone whose axis is `angle` degrees from the normal. Only the axis is purely s or p."""
        medium, tilt = _per_ray(ambient), np.radians(angle)
        if not na:
            return cls.tilted(wavelength, np.sqrt(ambient) * np.sin(tilt), ambient, share_of_s)
        nodes, weights = _gauss_legendre(angles)
        turn = np.pi * (np.arange(angles + 1) + 0.5) / (angles + 1)
        off, weights = np.arcsin(na * np.sqrt(nodes / medium.min())), weights + 0 * turn
        x, y, z = np.sin(off) * np.cos(turn), np.sin(off) * np.sin(turn), np.cos(off)
        along = x * np.cos(tilt) + z * np.sin(tilt)
        sine_squared = along**2 + y**2
        # A lens turns the field that lay along y with each ray. This is its part along that ray's own s.
        field_along = -x * y / (1 + z) * np.cos(tilt) - y * np.sin(tilt)
        kept = ((1 - y**2 / (1 + z)) * along - field_along * y) ** 2 / sine_squared
        share = share_of_s * kept + (1 - share_of_s) * (1 - kept)
        weights = 2 * np.array([share, 1 - share]) * weights / weights.sum()
        return cls(wavelength, medium, medium * sine_squared.reshape(-1, 1), weights.reshape(2, -1, 1), True)

    @cached_property
    def outside(self) -> Array:
        """Return the admittance of the medium that the light comes through."""
        return self._admittance(self.ambient)[1]

    def admittance(self, eps: Medium) -> tuple[Array, Array]:
        """Return a medium's normal wave number, in units of the vacuum's, and its admittance."""
        if not isinstance(eps, Uniaxial):
            return self._admittance(_per_ray(eps))
        in_plane = _per_ray(eps.in_plane)
        if not self.polarised:
            return self._admittance(in_plane)
        of_s = refractive_index(in_plane - self.sideways)
        of_p = refractive_index(in_plane * (1 - self.sideways / _per_ray(eps.axial)))
        return np.concatenate([of_s, of_p], -3), np.concatenate([of_s, in_plane / of_p], -3)

    def through(self, slabs: Sequence[Slab], below: Array) -> Array:
        """Return the admittance at the top of `slabs` (top first), given the admittance under them."""
        for crossing in self.upward(slabs, below):
            below = crossing.top
        return below

    def upward(self, slabs: Sequence[Slab], below: Array) -> Iterator[Crossing]:
        """Crosses the slabs from the bottom one up. Slabs that share one eps share its admittance."""
        known: dict[int, tuple[Array, Array]] = {}
        for eps, nm in reversed(slabs):
            if id(eps) not in known:
                known[id(eps)] = self.admittance(eps)
            yield (crossing := self.cross(known[id(eps)], nm, below))
            below = crossing.top

    def onto(self, slabs: Sequence[Slab], substrate: Value | complex) -> Array:
        """Return the admittance at the top of `slabs` on a thick substrate."""
        return self.through(slabs, self.admittance(substrate)[1])

    def amplitude(self, admittance: Array) -> Array:
        """Return each ray's reflection coefficient, from the admittance at the top of the sample."""
        return (self.outside - admittance) / (self.outside + admittance)

    def mean(self, values: Array) -> Array:
        """Return the weighted average over the rays."""
        if not self.polarised:
            return values[..., 0, 0, :]
        return (values * self.weights).sum((-3, -2)) / 2

    def reflectance(self, admittance: Array) -> Array:
        amplitude = self.amplitude(admittance)
        return self.mean(amplitude.real**2 + amplitude.imag**2)

    def response(self, slabs: Sequence[Slab], below: Array) -> Response:
        """Return the reflectance and its derivatives, by the chain rule down the stack."""
        crossings = list(self.upward(slabs, below))[::-1]
        amplitude = self.amplitude(crossings[0].top if crossings else below)
        pull = -amplitude.conj() * (1 + amplitude) ** 2 / self.outside
        reflectance = self.mean(amplitude.real**2 + amplitude.imag**2)
        return self.downward(Response(reflectance, [], [], pull), slabs, crossings)

    def downward(self, above: Response, slabs: Sequence[Slab], crossings: Sequence[Crossing]) -> Response:
        """Continue the chain rule from the response of the slabs `above` down through these slabs."""
        by_eps, by_nm, pull = list(above.by_eps), list(above.by_nm), above.by_below
        for (eps, nm), (top, under, normal, own, trip, echo) in zip(slabs, crossings, strict=True):
            scaled = pull * own / (own + under + echo) ** 2
            by_path = scaled * (own + under) * echo * (-8j * np.pi / self.wavelength)
            by_own = pull * top / own - 4 * scaled * under * trip
            if isinstance(eps, Uniaxial) and self.polarised:  # for s and for p, d normal = d eps / (2 own)
                by_eps.append(self.mean((by_own / normal + by_path * _per_ray(nm) / own) / 2))
            else:
                by_eps.append(
                    self.mean((by_own * (2 - own / normal) + by_path * _per_ray(nm)) / (2 * normal))
                )
            by_nm.append(self.mean((by_path * normal).real))
            pull = 4 * scaled * own * trip
        return Response(above.reflectance, by_eps, by_nm, pull)

    def amplitudes(self, slabs: Sequence[Slab], above: Array, below: Array) -> tuple[Array, Array]:
        """Return r and t^2 of the tangential field, for slabs between media of these admittances."""
        squared = np.ones(1)
        for crossing in self.upward(slabs, below):
            below, squared = crossing.top, squared * crossing.passed
        reflected = (above - below) / (above + below)
        return reflected, squared * (1 + reflected) ** 2

    def path(self, nm: Value) -> Array:
        """Return a thickness times the wave number in vacuum."""
        return 2 * np.pi * _per_ray(nm) / self.wavelength

    def cross(self, medium: tuple[Array, Array], nm: Value, under: Array) -> Crossing:
        """Crosses one slab upward. `medium` is what `admittance` gives for it."""
        normal, own = medium
        trip = round_trip(normal, self.path(nm))
        total, echo = own + under, (own - under) * trip
        return Crossing(own * (total - echo) / (total + echo), under, normal, own, trip, echo)

    def _admittance(self, eps: Array) -> tuple[Array, Array]:
        normal = refractive_index(eps - self.sideways)
        return normal, np.concatenate([normal, eps / normal], -3) if self.polarised else normal


def round_trip(normal: Array, path: Array) -> Array:
    """Return exp(2i normal path). It uses one tangent, since NumPy's complex exponential is slow."""
    tangent = np.tan(normal.real * path)
    squared = tangent * tangent
    size, trip = np.exp(normal.imag * (-2 * path)) / (1 + squared), np.empty(tangent.shape, complex)
    trip.real, trip.imag = size * (1 - squared), 2 * size * tangent
    return trip


def _per_ray(values: Value | complex) -> Array:
    return np.atleast_1d(values)[..., None, None, :]


@cache
def _gauss_legendre(count: int) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes[:, None] + 1) / 2, weights[:, None]
