"""Models the spectrometer's wavelength shift and resolution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component, independent
from reflectornn.estimation.transforms import Transform
from reflectornn.model.instrument.signal import BEST, FLAW, Signal
from reflectornn.optics.blur import FULL_WIDTH, Blur, gaussian_blur, no_blur

SHIFT = "wavelength shift"  # the true wavelength less the stated
BLUR = "resolution"  # the variance that it adds to a line, in nm^2
# In pixels of a spectrometer that spreads the window over 400, since both scale with its grating:
TYPICAL_SHIFT, TYPICAL_BLUR = 0.25, 0.8
RUNG = 1.6  # the ratio of the variances of successive kernels
WIDEST = 0.03  # of the window
REACH = 1.5  # pixels beyond the last parabola's middle


@dataclass(frozen=True)
class Resolution(Transform):
    """Maps the blur's variance to a Gaussian's full width, without the part that binning added."""

    binning: float

    def value(self, raw: Array) -> Array:
        return FULL_WIDTH * np.sqrt(np.maximum(raw - self.binning, 0))


class Spectrometer:
    """Shifts and blurs a spectrum, by interpolating with a parabola through three pixels.

    The output is y(w) = (K R)(w + shift) + (variance - variance of K) / 2 (K R)''.

    K is the nearest of a fixed series of Gaussian kernels, so that none is built again as the fit moves.
    `resolution` is the stated full width, and `smoothing` and `binning` are variances that are known.
    """

    def __init__(
        self,
        wavelength: Array,
        resolution: float = 0.0,
        smoothing: float = 0.0,
        binning: float = 0.0,
        shifts: bool = True,
    ) -> None:
        self._wavelength, self._binning, self._unit = wavelength, binning, np.ptp(wavelength) / 400
        stated = (resolution / FULL_WIDTH) ** 2
        self._pixel = float(np.median(np.diff(wavelength)))
        self._base = stated or self._pixel**2
        self._lowest = min(stated or np.inf, self._pixel**2)
        self._kernels: dict[int, Blur] = {}
        self._latest: tuple[Any, ...] = (None,)
        self._midpoints = (wavelength[1:-2] + wavelength[2:-1]) / 2
        self.blocks = [
            Block(SHIFT, np.zeros(1), dynamics=Dynamics.SHARED if shifts else Dynamics.FIXED),
            Block(BLUR, np.array([stated + smoothing + binning])),
        ]

    def components(self) -> list[Component]:
        """Return the variance components. The resolution depends on the slit, and not on the other flaws."""
        return [
            independent(SHIFT, SHIFT, TYPICAL_SHIFT * self._unit, 2.0, FLAW, BEST, most=4.0),
            independent(BLUR, BLUR, TYPICAL_BLUR * self._unit**2, 1.0, BLUR, -3.0, most=5.0),
        ]

    def readouts(self) -> list[Readout]:
        return [
            Readout(SHIFT, SHIFT, "nm"),
            Readout(BLUR, BLUR, "nm", transform=Resolution(self._binning)),
        ]

    def __call__(self, point: Point, signal: Signal) -> Signal:
        key = point.number(SHIFT), point.number(BLUR)
        if key != self._latest[0]:
            self._latest = key, *self._operators(*key)
        _, kernel, taps, weights, by_shift, by_blur = self._latest
        around = kernel(signal.values)[taps]

        def jacobian() -> Array:
            pixels = len(taps)
            spread = csr_array(
                (weights.ravel(), taps.ravel(), np.arange(0, 3 * pixels + 1, 3)), (pixels, pixels)
            )
            matrix = spread @ kernel(signal.jacobian())
            point.add_slopes(matrix, SHIFT, np.vecdot(around, by_shift))
            point.add_slopes(matrix, BLUR, np.vecdot(around, by_blur))
            return matrix

        return Signal(np.vecdot(around, weights), signal.by_eps, jacobian)

    def _operators(self, shift: float, variance: float) -> tuple[Blur, Array, Array, Array, Array]:
        """Return the kernel, three source pixels for each pixel, their weights, and the weights' slopes."""
        kernel, left = self._kernel(variance)
        axis, wanted = self._wavelength, self._wavelength + shift
        taps = np.searchsorted(self._midpoints, wanted)[:, None] + np.arange(3)
        nodes = axis[taps]
        reached = np.minimum(
            np.maximum(wanted, axis[0] - REACH * self._pixel), axis[-1] + REACH * self._pixel
        )
        one, other = nodes[:, [1, 0, 0]], nodes[:, [2, 2, 1]]
        half_bend = 1 / ((nodes - one) * (nodes - other))  # of Lagrange's polynomials
        one, other = reached[:, None] - one, reached[:, None] - other
        by_shift = (one + other) * half_bend * (reached == wanted)[:, None]
        return kernel, taps, (one * other + left) * half_bend, by_shift, half_bend

    def _kernel(self, variance: float) -> tuple[Blur, float]:
        """Return the kernel whose variance is nearest, and the variance that remains."""
        if not variance > 0.75 * self._lowest:
            return no_blur, variance
        rung = round(
            np.log(min(variance, (WIDEST * 400 * self._unit) ** 2 + self._base) / self._base) / np.log(RUNG)
        )
        own = self._base * RUNG**rung
        if rung not in self._kernels:
            self._kernels[rung] = gaussian_blur(self._wavelength, FULL_WIDTH * np.sqrt(own))
        return self._kernels[rung], variance - own
