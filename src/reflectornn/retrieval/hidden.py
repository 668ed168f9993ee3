"""A hidden stack: all that lies under the film is one mirror, a causal sum of delayed echoes."""

from functools import lru_cache

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.transfer import Cone
from reflectornn.retrieval.solver import Kind
from reflectornn.retrieval.surroundings import Seen

# Optical depths in nm, for a window centred like 400-800 nm. They scale with the window.
DEPTHS = np.arange(0, 9000, 20.0)
DEPTH_GROUPS = (0, 150, 500, 1500, 4000, np.inf)
TYPICAL_SURFACE = -0.3
MOST_MODES = 160
TYPICAL_NM, LOG_NM_SPREAD = 30.0, 1.3


class HiddenStack:
    """The unknowns are the log of the film's thickness, then the amplitudes of the mirror's modes."""

    def __init__(self, wavelength: Array) -> None:
        self.wavelength, self._cone = wavelength, Cone.of(wavelength)
        self.scale = float(np.sqrt(wavelength[0] * wavelength[-1] / (400 * 800)))
        self.modes, self._groups = _echo_modes(wavelength.tobytes(), self.scale)
        self.mean = np.r_[np.log(TYPICAL_NM * self.scale), np.zeros(self.modes.shape[1])]
        self.covariance = np.diag(np.r_[LOG_NM_SPREAD**2, np.zeros(self.modes.shape[1])])
        self._mirror = slice(1, len(self.mean))

    def kinds(self) -> list[Kind]:
        return [
            Kind(f"echoes {at}", self._mirror, group, spread=3.0) for at, group in enumerate(self._groups)
        ]

    def drift(self) -> Kind:
        return Kind("drift", self._mirror, 1e-7 * np.eye(self.modes.shape[1]), spread=4.0)

    def amplitudes(self, mirror: Array, precision: float) -> Array:
        """The modes' amplitudes for mirrors of shape (..., wavelength), each known to `precision`."""
        sizes = (abs(self.modes) ** 2).sum(0)
        return ((mirror - TYPICAL_SURFACE) @ self.modes.conj()).real / (sizes + precision**2)

    def mirror(self, amplitudes: Array) -> Array:
        return TYPICAL_SURFACE + amplitudes @ self.modes.T

    def see(self, unknowns: Array, film: Array | None) -> Seen:
        mirror, nm = self.mirror(unknowns[1:]), np.exp(min(unknowns[0], 12))
        below = ((1 - mirror) / (1 + mirror))[None, None]
        reflectance, by_eps, by_nm, by_below = self._cone.response(
            [] if film is None else [(film, nm)], below
        )
        by_unknown = np.zeros((len(mirror), len(unknowns)))
        by_unknown[:, 1:] = ((-2 * by_below[0, 0] / (1 + mirror) ** 2)[:, None] * self.modes).real
        if film is None:
            return Seen(reflectance, np.zeros(len(mirror)), by_unknown)
        by_unknown[:, 0] = by_nm[0] * nm
        return Seen(reflectance, by_eps[0], by_unknown)

    def doubts(self, unknowns: Array) -> list[str]:
        return []


@lru_cache(maxsize=4)
def _echo_modes(grid: bytes, scale: float) -> tuple[Array, list[Array]]:
    """Orthogonal modes with amplitudes of unit variance, and each group of depths' share of it."""
    wavelength = np.frombuffer(grid)
    size = 0.13 / (1 + (DEPTHS / 500) ** 1.6)
    size[0] = 0.25
    echoes = size * np.exp(4j * np.pi * scale * DEPTHS / wavelength[:, None])
    power, directions = np.linalg.eigh((echoes.conj().T @ echoes).real)
    directions = directions[:, power > 2e-9 * len(wavelength)][:, -MOST_MODES:]
    groups = np.digitize(DEPTHS, DEPTH_GROUPS[1:])
    shares = [directions[groups == group].T @ directions[groups == group] for group in np.unique(groups)]
    return echoes @ directions, shares
