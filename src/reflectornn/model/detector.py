"""Turns the values on the detector's pixels into the spectra that are fitted."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.binning import Bins
from reflectornn.measurement.noise import FEWEST_PIXELS, bridged
from reflectornn.measurement.smoothing import Smoothing
from reflectornn.model.spectrum import Spectrum

LEAST_BLUR = 0.5  # the variance, in pixels squared, of any spectrometer


@dataclass(frozen=True)
class Detector:
    bins: Bins
    smoothing: Smoothing = Smoothing()  # noqa: RUF009
    detail: int | None = None  # the fewest bins that would show the whole series, if that is known

    @property
    def smoothing_nm2(self) -> float:
        return self.smoothing.variance * float(np.median(np.diff(self.bins.pixels))) ** 2

    def spectrum(self, values: Array, noise: Array | None = None) -> Spectrum:
        """Return the binned spectrum. `noise` is each pixel's standard deviation, if the user gave it."""
        known, bins = np.isfinite(values), self.bins
        if known.sum() < FEWEST_PIXELS:
            nothing = np.zeros(len(bins.starts))
            return Spectrum(nothing, nothing > 0, lambda: nothing)

        filled = values if known.all() else bridged(values)

        def deviations() -> Array:
            variance = np.zeros(len(values))
            if noise is None:
                variance[known] = (self.smoothing.excess * self.smoothing.scatter(values[known])) ** 2
            else:
                variance[known] = self.smoothing.length * noise[known] ** 2
            variance += self._at_ends(filled) ** 2 * known
            return np.sqrt(bins.mean(variance) / bins.sizes) / np.maximum(bins.mean(known), 1e-9)

        return Spectrum(bins.mean(filled), bins.mean(known) > 0.5, deviations)

    def _at_ends(self, values: Array) -> Array:
        """Return the bias that a blur leaves in the end pixels of a sloping spectrum. It counts as noise."""
        width, steps = np.sqrt(self.smoothing.variance + LEAST_BLUR), np.arange(len(values))
        reach = min(max(round(3 * width), 5), len(values) - 1)
        fading = (
            np.sqrt(self.smoothing.length) * width / reach * np.exp(-(np.minimum(steps / width, 9) ** 2) / 2)
        )
        return abs(values[reach] - values[0]) * fading + abs(values[-1 - reach] - values[-1]) * fading[::-1]
