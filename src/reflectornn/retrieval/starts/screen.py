"""Gives an approximate likelihood that is fast enough to rank thousands of candidates on a stated stack."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import BARE, SPECTRUM, Observable
from reflectornn.model.instrument.exposure import COLOUR_SPREAD, GAIN_SPREAD
from reflectornn.model.measurement import Measurement
from reflectornn.optics.oscillators import Value

CALIBRATED = 0.2  # the share of the stray light that a fitted bare spectrum leaves in doubt
OF_BARE, DRIFT_OF_BARE = 0.02, 0.03
DRIFT_COLOUR = np.array([0.5, 0.25, 0.15])  # over its level


class Screen:
    """It compares reflectances with one channel's spectrum, in bins of odd length at each of `starts`.

    The instrument is held at `point`, but for its gain, colour and stray light, which are taken to first
    order. A bin with no pixel counts for nothing. `roughness` is the share of the signal by which a right
    candidate may still miss.

    In a ratio, stray light scales the contrast. To first order it could stand in for the whole of it, and
    so for `any_film` that is flexible, it is held to a small share of R0. `drift` is how far it may have
    moved since `point`.
    """

    def __init__(
        self,
        measurement: Measurement,
        point: Point,
        starts: Array,
        roughness: float,
        channel: str = SPECTRUM,
        any_film: bool = False,
        drift: float = 0.0,
        scale_known: bool = False,
    ) -> None:
        model, spectrum, seen = (
            measurement.model,
            measurement.frame[channel],
            measurement.model.channels[channel],
        )
        sizes, self._view = np.diff(starts, append=len(spectrum.values)), seen.view
        lengths, starts = (
            np.maximum((sizes - 1) // 2 * 2 + 1, 1),
            np.minimum(starts, len(spectrum.values) - 1),
        )
        self.pixels = pixels = starts + lengths // 2
        total = np.r_[0, np.cumsum(spectrum.values / seen.exposure.factor(point))]
        self._values = (total[starts + lengths] - total[starts]) / lengths
        self._stray, self._free_scale = (
            model.instrument.stray_light(point)[0][pixels],
            seen.exposure.free_scale and not scale_known,
        )
        self.is_ratio = seen.observable is Observable.RATIO
        self._bare = model.sample.reflect(point, None).reflectance[pixels] if self.is_ratio else 0.0
        self._weight = (sizes > 0) / np.hypot(
            spectrum.noise[pixels] / np.sqrt(lengths), roughness * abs(self._values).mean()
        )
        by_stray = (1 - self._values) * self._factor(self._bare) if self.is_ratio else np.ones(len(pixels))
        stray = model.instrument.stray_spread
        if channel == SPECTRUM and BARE in measurement.frame:
            stray = CALIBRATED * abs(self._stray).mean()
        if self.is_ratio and any_film:
            stray = min(stray, OF_BARE * float(np.mean(self._bare)))
        if self.is_ratio:
            drift = min(drift, DRIFT_OF_BARE * float(np.mean(self._bare)))
        stray = float(np.hypot(stray, drift))
        self.by_stray, self.by_gain = stray * by_stray * self._weight, self._values * self._weight
        ways = [self._values * (1.0 if self._free_scale else GAIN_SPREAD), stray * by_stray]
        if BARE not in measurement.frame:
            ways += list(COLOUR_SPREAD * self._values * seen.exposure.shapes[pixels, :2].T)
        if drift:
            ways += list(
                drift * DRIFT_COLOUR[:, None] * by_stray * seen.exposure.shapes[pixels, : len(DRIFT_COLOUR)].T
            )
        if seen.exposure.exact:
            ways = [stray * by_stray]
        self._ways, sizes, _ = np.linalg.svd(np.transpose(ways * self._weight), full_matrices=False)
        self._forgiven = (1 - 1 / np.hypot(1, sizes))[:, None] * self._ways.T

    def residual(self, reflectance: Array, bare: Array | None = None) -> tuple[Array, Array]:
        """Return the residual in units of the noise, and the factor from `reflectance` to those units."""
        factor = self._weight * self._factor(self._bare if bare is None else bare)
        if self._view.is_ellipsometric:
            return factor * self._view.apart(self._values, reflectance + self._stray), factor
        values, modelled = self._weight * self._values, factor * (reflectance + self._stray)
        if self._free_scale:
            scale = (modelled @ values / (np.vecdot(modelled, modelled) + 1e-30))[..., None]
            return values - scale * modelled, scale * factor
        return values - modelled, factor

    def nuisance(self, rows: Array) -> Array:
        """Remove what the gain and the stray light can explain from `rows`, of shape (pixel, ...)."""
        return rows - self._ways @ (self._forgiven @ rows)

    def misfit(self, reflectance: Array, bare: Array | None = None) -> Array:
        """Return chi-squared for each row of `reflectance`."""
        return (self.nuisance(self.residual(reflectance, bare)[0].T) ** 2).sum(0)

    def _factor(self, bare: Value) -> Value:
        return 1 / np.maximum(bare + self._stray, 1e-6) if self.is_ratio else 1.0
