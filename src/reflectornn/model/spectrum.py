"""Holds one measured spectrum and its noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from reflectornn.arrays import Array
from reflectornn.measurement.noise import with_floor

MISFIT_FACTOR = 2.0  # a smooth misfit says less than as many independent points would
NOISIEST_IN_FULL = 2.0  # over the median


@dataclass(frozen=True)
class Spectrum:
    values: Array  # gaps are bridged
    known: Array
    deviations: Callable[[], Array]  # worked out only if asked for

    @cached_property
    def noise(self) -> Array:
        """Return the deviation of white noise that would hide a smooth curve as much. It is inf in gaps."""
        if not self.known.any():
            return np.ones(len(self.values))
        return np.where(self.known, with_floor(self.deviations(), self.values), np.inf)

    @property
    def is_lit(self) -> bool:
        return bool(
            self.known.any() and self.values.mean() > max(np.median(self.noise[self.known]) / 2, 1e-9)
        )

    @cached_property
    def level(self) -> Array:
        """Return the scale of an amplitude error at each pixel. It is smooth, so that it cannot fit noise."""
        smooth = uniform_filter1d(abs(self.values), len(self.values) // 12 + 1)
        return np.sqrt(smooth.clip(0) * smooth.mean())

    def spread(self, residual: Array) -> Array:
        """Return the noise, increased by the part of `residual` that the noise does not explain."""
        return np.hypot(self.noise, MISFIT_FACTOR * self.misfit(residual))

    def gain_over(self, shape: Array) -> float:
        """Return the factor on `shape` that best fits the values, by least squares."""
        return float((shape @ self.values) / (shape @ shape + 1e-30))

    def fits_as_well(self, modelled: Array, other: Array) -> bool:
        """Whether `modelled` is no farther from the values than `other`, within the noise."""
        own, others = (self.spread(self.values - one)[self.known].mean() for one in (modelled, other))
        return bool(own < 1.1 * others)

    def misfit(self, residual: Array) -> float:
        """Return the rms of the part of `residual` that the noise does not explain."""
        residual = residual[self.known] * self._counts
        if not len(residual):
            return 0.0
        # Averaging over neighbours lowers the noise, so that a misfit shows from under it.
        smooth, noise = uniform_filter1d(residual, 5), self._noise_power
        excess = max(smooth @ smooth - 1.2 * noise / 5, residual @ residual - 1.5 * noise, 0)
        return float(np.sqrt(excess / len(residual)))

    @cached_property
    def _noise_power(self) -> float:
        return float(((self.noise[self.known] * self._counts) ** 2).sum())

    @cached_property
    def _counts(self) -> Array:
        """Return each known pixel's weight. The noisiest pixels must not hide a misfit in the others."""
        noise = self.noise[self.known]
        return np.minimum(NOISIEST_IN_FULL * np.median(noise) / noise, 1) if len(noise) else noise
