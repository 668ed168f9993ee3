"""One measured spectrum, with its noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from reflectornn.arrays import Array

FINEST = 4e-4  # of the signal: no model of a real sample is closer than this
MISFIT_FACTOR = 2.0  # a smooth misfit says less than as many independent points would


@dataclass(frozen=True)
class Spectrum:
    values: Array  # gaps are bridged, and have infinite noise
    noise: Array
    known: Array

    @classmethod
    def of(cls, values: Array) -> "Spectrum":
        known, pixels = np.isfinite(values), np.arange(len(values))
        if known.sum() < 8:
            return cls(np.zeros(len(values)), np.ones(len(values)), np.zeros(len(values), bool))
        noise = np.hypot(_white_noise(values[known]), FINEST * abs(values[known]).mean() + 1e-12)
        spread = np.full(len(values), np.inf)
        spread[known] = noise
        return cls(np.interp(pixels, pixels[known], values[known]), spread, known)

    @property
    def is_lit(self) -> bool:
        return bool(
            self.known.any() and self.values.mean() > max(np.median(self.noise[self.known]) / 2, 1e-9)
        )

    @cached_property
    def level(self) -> Array:
        """How an error of the amplitude scales. It is smooth, or a fit could cancel noise with it."""
        smooth = uniform_filter1d(abs(self.values), len(self.values) // 12 + 1)
        return np.sqrt(smooth.clip(0) * smooth.mean())

    def spread(self, residual: Array) -> Array:
        """The noise, raised by whatever of `residual` the noise does not explain."""
        return np.hypot(self.noise, MISFIT_FACTOR * self.misfit(residual))

    def gain_over(self, shape: Array) -> float:
        """The multiple of `shape` that lies nearest to the values."""
        return float((shape @ self.values) / (shape @ shape + 1e-30))

    def fits_as_well(self, modelled: Array, other: Array) -> bool:
        """Whether `modelled` is no farther from the values than `other`, within the noise."""
        own, others = (self.spread(self.values - one)[self.known].mean() for one in (modelled, other))
        return bool(own < 1.1 * others)

    def misfit(self, residual: Array) -> float:
        """The rms of what is left in `residual` beyond the noise."""
        if not self.known.any():
            return 0.0
        residual, noise = residual[self.known], self.noise[self.known]
        # Averaging over neighbours lowers the noise, so that a misfit shows from under it.
        smooth = uniform_filter1d(residual, 5)
        excess = max(
            np.mean(smooth**2) - 1.2 * np.mean(noise**2) / 5, np.mean(residual**2) - 1.5 * np.mean(noise**2)
        )
        return float(np.sqrt(max(excess, 0)))


def _white_noise(values: Array) -> Array:
    """Noise at each pixel, from fourth differences, which smooth features leave alone."""
    rough = abs(np.diff(values, 4)) / np.sqrt(70)
    window = max(5, min(len(rough) // 4, 120))
    local = 1.4826 * uniform_filter1d(median_filter(rough, window, mode="reflect"), window)
    # Values rounded coarsely when saved have a median difference of zero.
    return np.pad(np.maximum(local, 0.7 * np.quantile(rough, 0.8) / 1.28), 2, mode="edge")
