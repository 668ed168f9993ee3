"""In a hidden stack, all that lies under the film is one effective reflection, a causal sum of echoes."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack, toeplitz

from reflectornn.arrays import Array, Memo
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.sample.overlayers import apart, overlayers
from reflectornn.model.sample.sample import ALL, THICKNESS, Reflected, Responder
from reflectornn.optics.oscillators import Value
from reflectornn.optics.transfer import Cone, Response, Slab

ECHOES, FOCUS = "echoes", "oblique rays"
BRIGHTENING = "substrate brightening"  # the share by which the echo from under an oxide grows, as with heat
OXIDE_SURFACE = -0.19
# Optical depths in nm, for a window centred like 400-800 nm. They scale with the window.
DEPTH_STEP, USUAL_DEPTH, GREATEST_DEPTH = 20.0, 9000, 20_000
DEPTH_GROUPS = (150, 500, 1500, 4000, USUAL_DEPTH)
TYPICAL_SURFACE = -0.3
MOST_MODES, FAINTEST_MODE = 160, 2e-9  # the second is a power at each pixel
TYPICAL_NM, LOG_NM_SPREAD = 30.0, 1.3
# The rays of an objective see each echo at slightly different depths: by this share, at an NA near 0.5.
DEPTH_BLUR = 0.015


def window_scale(wavelength: Array) -> float:
    """Return the factor that scales lengths from a window of 400-800 nm to this window."""
    return float(np.sqrt(wavelength[0] * wavelength[-1] / (400 * 800)))


class HiddenStack:
    """If the stack is `focused`, two more rays are added, with echoes deeper and shallower by DEPTH_BLUR.

    That triples the work, so it is tried only when one ray will not do. So too is a greater `depth`.
    """

    is_in_air = True

    def __init__(self, wavelength: Array, focused: bool = False, depth: int = USUAL_DEPTH) -> None:
        self.wavelength, self._cone, self.focused = wavelength, Cone.of(wavelength), focused
        self.scale = window_scale(wavelength)
        self._rays, self._groups = _echo_modes(wavelength.tobytes(), self.scale, focused, depth)
        self.modes = self._rays[0]
        self._parts = np.concatenate([self._rays.real, self._rays.imag]).swapaxes(0, 1).copy()
        self._cold = Memo()
        self.blocks = [
            Block(THICKNESS, np.log([TYPICAL_NM * self.scale]), LOG_NM_SPREAD, Dynamics.DRIVEN, POSITIVE),
            Block(FOCUS, np.array([0.2 * focused]), 0.5, Dynamics.SHARED if focused else Dynamics.FIXED),
            Block(BRIGHTENING, np.zeros(1), dynamics=Dynamics.DRIVEN),
            Block(ECHOES, np.zeros(self.modes.shape[1])),
        ]

    def components(self) -> list[Component]:
        return [
            Component(f"echoes {at}", (ECHOES,), group, spread=3.0) for at, group in enumerate(self._groups)
        ]

    def drift(self) -> list[Component]:
        return [Component("stack drift", (ECHOES,), 5e-6 * np.eye(self.modes.shape[1]), spread=4.0)]

    def amplitudes(self, reflection: Array, precision: float) -> Array:
        """Return the modes' amplitudes for a reflection that is known to `precision` at each pixel."""
        sizes = (abs(self.modes) ** 2).sum(0)
        return ((reflection - TYPICAL_SURFACE) @ self.modes.conj()).real / (sizes + precision**2)

    def reflection(self, point: Point) -> Array:
        return TYPICAL_SURFACE + self.modes @ point[ECHOES]

    def responder(self, point: Point, pixels: Array | slice = ALL, most_angles: int = 100) -> Responder:
        (reflections, weights), cone = self._reflections(point), Cone.of(self.wavelength[pixels])

        def respond(film: Array, nm: Value) -> tuple[Array, Array, Array]:
            reflectance, (by_eps,), (by_nm,), _ = _over(
                cone, reflections[:, pixels], [(film[..., None, :], np.atleast_1d(nm)[..., None, :])]
            )
            return weights @ reflectance, weights @ by_eps, weights @ by_nm

        return respond

    def reflect(self, point: Point, film: Array | None) -> Reflected:
        reflections, weights = self._reflections(point)
        slabs = overlayers(point) + ([] if film is None else [(film, point.number(THICKNESS))])
        (reflectance, *of_film, by_below), of_overlayers = apart(point, _over(self._cone, reflections, slabs))
        by_eps, by_nm = (x[0] if x else np.zeros(reflections.shape) for x in of_film)
        by_reflection = -2 * by_below[:, 0, 0] / (1 + reflections) ** 2

        def by_block() -> dict[str, Array]:
            cold = self._before_heating(point)
            by_cold = 1 + point[BRIGHTENING] * (1 - 2 * OXIDE_SURFACE * cold + OXIDE_SURFACE**2) / (
                1 - OXIDE_SURFACE**2
            )
            slopes = (weights[:, None] * by_reflection * by_cold).T
            found = {
                **{name: weights @ x for name, x in {THICKNESS: by_nm, **of_overlayers}.items()},
                BRIGHTENING: weights @ (by_reflection * _under_oxide(cold)).real,
                ECHOES: np.vecmat(np.hstack([slopes.real, -slopes.imag]), self._parts),
            }
            return found | ({FOCUS: [-1, 0.5, 0.5] @ reflectance} if self.focused else {})

        return Reflected(weights @ reflectance, weights @ by_eps, by_block)

    def readouts(self) -> list[Readout]:
        return [Readout(THICKNESS, THICKNESS, "nm")]

    def doubts(self, point: Point) -> list[str]:
        return []

    def _reflections(self, point: Point) -> tuple[Array, Array]:
        """Return the stack's complex reflection for each ray, and the rays' weights."""
        oblique = point.number(FOCUS)
        weights = [1 - oblique, oblique / 2, oblique / 2] if self.focused else [1.0]
        cold = self._before_heating(point)
        return cold + point[BRIGHTENING] * _under_oxide(cold), np.array(weights)

    def _before_heating(self, point: Point) -> Array:
        def reflections(amplitudes: Array) -> Array:
            parts = (self._parts.reshape(-1, len(amplitudes)) @ amplitudes).reshape(-1, 2, len(self._rays)).T
            return TYPICAL_SURFACE + parts[:, 0] + 1j * parts[:, 1]

        return self._cold(reflections, point[ECHOES])


def _over(cone: Cone, reflections: Array, slabs: list[Slab]) -> Response:
    return cone.response(slabs, ((1 - reflections) / (1 + reflections))[:, None, None])


def _under_oxide(reflection: Array) -> Array:
    """Return the derivative of a reflection by the log of the echo from under an oxide layer."""
    return (reflection - OXIDE_SURFACE) * (1 - OXIDE_SURFACE * reflection) / (1 - OXIDE_SURFACE**2)


@lru_cache(maxsize=4)
def _echo_modes(grid: bytes, scale: float, focused: bool, depth: int) -> tuple[Array, list[Array]]:
    """Return each ray's modes, whose amplitudes have unit variance, and each depth group's share of that."""
    wavelength, depths = np.frombuffer(grid), np.arange(0, depth, DEPTH_STEP)
    size = 0.13 / (1 + (depths / 500) ** 1.6)
    size[0] = 0.25
    stretches = 1 + DEPTH_BLUR * np.array([0, 1, -1] if focused else [0])[:, None]
    phases = np.ones((len(depths), len(stretches), len(wavelength)), complex)
    phases[1:] = np.exp(4j * np.pi * scale * DEPTH_STEP * stretches / wavelength)
    np.cumprod(phases, 0, out=phases)
    # Far fewer modes show than there are depths, so a factor of low rank is found first.
    least, overlaps = (
        FAINTEST_MODE * len(wavelength),
        size[:, None] * size * toeplitz(phases[:, 0].real.sum(1)),
    )
    factor, order, rank, _ = lapack.dpstrf(overlaps, tol=1e-5 * least, lower=1)
    factor = np.tril(factor[:, :rank])[np.argsort(order)]
    power, turns = np.linalg.eigh(factor.T @ factor)
    directions = (factor @ (turns[:, power > least] / np.sqrt(power[power > least])))[:, -MOST_MODES:]
    groups = np.digitize(depths, DEPTH_GROUPS)
    shares = [directions[groups == group].T @ directions[groups == group] for group in np.unique(groups)]
    modes = (size * directions.T) @ phases.reshape(len(depths), -1).view(float)
    return modes.view(complex).reshape(-1, *phases.shape[1:]).transpose(1, 2, 0).copy(), shares
