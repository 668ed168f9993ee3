"""A hidden stack: all that lies under the film is one mirror, a causal sum of delayed echoes."""

from functools import lru_cache

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.blur import Blur, no_blur
from reflectornn.optics.transfer import Cone, Response
from reflectornn.retrieval.solver import Kind
from reflectornn.retrieval.surroundings import Responder, Seen

# Optical depths in nm, for a window centred like 400-800 nm. They scale with the window.
DEPTHS = np.arange(0, 9000, 20.0)
DEPTH_GROUPS = (150, 500, 1500, 4000)
TYPICAL_SURFACE = -0.3
MOST_MODES = 160
TYPICAL_NM, LOG_NM_SPREAD = 30.0, 1.3
# The rays of an objective see each echo at slightly different depths: by this share, at an NA near 0.5.
DEPTH_BLUR = 0.015
MIRROR = slice(2, None)


def window_scale(wavelength: Array) -> float:
    """The factor on lengths that are given for a window of 400-800 nm."""
    return float(np.sqrt(wavelength[0] * wavelength[-1] / (400 * 800)))


class HiddenStack:
    """The unknowns are the log of the film's thickness, the blur, and the amplitudes of the mirror's modes.

    The blur is the weight of two more rays, with echoes deeper and shallower by DEPTH_BLUR. It
    triples the work, so it is held at zero unless `focused`.
    """

    def __init__(self, wavelength: Array, focused: bool = False) -> None:
        self.wavelength, self._cone, self._focused = wavelength, Cone.of(wavelength), focused
        self.blur: Blur = no_blur
        self.scale = window_scale(wavelength)
        rays, self._groups = _echo_modes(wavelength.tobytes(), self.scale)
        self._rays, self.modes = rays[: 3 if focused else 1], rays[0]
        self._parts = np.concatenate([self._rays.real, self._rays.imag]).swapaxes(0, 1).copy()
        still = np.zeros(self.modes.shape[1])
        self.mean = np.r_[np.log(TYPICAL_NM * self.scale), 0.2 * focused, still]
        self.covariance = np.diag(np.r_[LOG_NM_SPREAD, 0.5, still] ** 2)
        self.leeway = np.full(len(self.mean), np.inf)
        self._mirror = slice(MIRROR.start, len(self.mean))

    def kinds(self) -> list[Kind]:
        return [
            Kind(f"echoes {at}", self._mirror, group, spread=3.0) for at, group in enumerate(self._groups)
        ]

    def drift(self) -> Kind:
        return Kind("drift", self._mirror, 5e-6 * np.eye(self.modes.shape[1]), spread=4.0)

    def unknowns(self, nm: float, amplitudes: Array) -> Array:
        return np.r_[np.log(nm), 0.0, amplitudes]

    def amplitudes(self, mirror: Array, precision: float) -> Array:
        """The modes' amplitudes for a mirror that is known to `precision` at each pixel."""
        sizes = (abs(self.modes) ** 2).sum(0)
        return ((mirror - TYPICAL_SURFACE) @ self.modes.conj()).real / (sizes + precision**2)

    def mirror(self, unknowns: Array) -> Array:
        return TYPICAL_SURFACE + self.modes @ unknowns[self._mirror]

    def settled(self, unknowns: Array) -> Responder:
        mirrors, weights = self._mirrors(unknowns)

        def respond(film: Array, nm: float) -> tuple[Array, Array, Array]:
            reflectance, (by_eps,), (by_nm,), _ = self._over(mirrors, film, nm)
            return weights @ reflectance, weights @ by_eps, weights @ by_nm

        return respond

    def see(self, unknowns: Array, film: Array | None) -> Seen:
        (mirrors, weights), nm = self._mirrors(unknowns), np.exp(min(unknowns[0], 12))
        if film is None:
            reflectance, by_mirror = abs(mirrors) ** 2, 2 * mirrors.conj()
            by_eps = by_nm = np.zeros(mirrors.shape)
        else:
            reflectance, (by_eps,), (by_nm,), by_below = self._over(mirrors, film, nm)
            by_mirror = -2 * by_below[:, 0, 0] / (1 + mirrors) ** 2

        def by_unknown() -> Array:
            columns, slopes = (
                np.empty((len(self.wavelength), len(unknowns))),
                (weights[:, None] * by_mirror).T,
            )
            columns[:, 0] = weights @ by_nm * nm
            columns[:, 1] = [-1, 0.5, 0.5] @ reflectance if self._focused else 0
            columns[:, self._mirror] = (np.hstack([slopes.real, -slopes.imag])[:, None] @ self._parts)[:, 0]
            return columns

        return Seen(weights @ reflectance, weights @ by_eps, by_unknown)

    def doubts(self, unknowns: Array) -> list[str]:
        return []

    def _mirrors(self, unknowns: Array) -> tuple[Array, Array]:
        """Each ray's mirror, and its weight."""
        weights = [1 - unknowns[1], unknowns[1] / 2, unknowns[1] / 2] if self._focused else [1.0]
        return TYPICAL_SURFACE + self._rays @ unknowns[self._mirror], np.array(weights)

    def _over(self, mirrors: Array, film: Array, nm: float) -> Response:
        return self._cone.response([(film, nm)], ((1 - mirrors) / (1 + mirrors))[:, None, None])


@lru_cache(maxsize=4)
def _echo_modes(grid: bytes, scale: float) -> tuple[Array, list[Array]]:
    """Each ray's modes, whose amplitudes have unit variance, and each group of depths' share of that."""
    wavelength = np.frombuffer(grid)
    size = 0.13 / (1 + (DEPTHS / 500) ** 1.6)
    size[0] = 0.25

    def echoes(stretch: float) -> Array:
        return size * np.exp(4j * np.pi * stretch * scale * DEPTHS / wavelength[:, None])

    straight = echoes(1)
    power, directions = np.linalg.eigh((straight.conj().T @ straight).real)
    directions = directions[:, power > 2e-9 * len(wavelength)][:, -MOST_MODES:]
    groups = np.digitize(DEPTHS, DEPTH_GROUPS)
    shares = [directions[groups == group].T @ directions[groups == group] for group in np.unique(groups)]
    return np.array(
        [ray @ directions for ray in (straight, echoes(1 + DEPTH_BLUR), echoes(1 - DEPTH_BLUR))]
    ), shares
