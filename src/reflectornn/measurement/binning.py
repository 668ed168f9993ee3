"""Bins pixels down to the information that they hold, and brings results back to the pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_array

from reflectornn.arrays import Array
from reflectornn.measurement.noise import bridged, with_floor
from reflectornn.measurement.smoothing import Smoothing

ENOUGH_BINS, FEWEST_BINS = 400, 150  # for white noise; for noise that was smoothed
LEAST_DETAIL = 132  # bins
GAP = 3.0  # a step in wavelength this many times its neighbour's ends a bin
LOST_DETAIL = 5.0  # in deviations of the noise
LOST_INDEX = 6e-3  # of a baseline
TAPS = 4


@dataclass(frozen=True)
class Bins:
    pixels: Array  # their wavelengths, ascending
    starts: Array

    @classmethod
    def of(cls, wavelength: Array, size: int = 1) -> Bins:
        steps, numbers = np.diff(wavelength), np.arange(len(wavelength))
        neighbour = np.minimum(np.r_[steps[1:], np.inf], np.r_[np.inf, steps[:-1]])
        stretch = np.maximum.accumulate(numbers * np.r_[False, steps > GAP * neighbour])
        return cls(wavelength, np.flatnonzero((numbers - stretch) % size == 0))

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts, append=len(self.pixels))

    @cached_property
    def wavelength(self) -> Array:
        return self.mean(self.pixels)

    @cached_property
    def variance(self) -> float:
        """Return the variance that binning adds to a spectral line, in nm^2."""
        return float(np.median(self.mean((self.pixels - np.repeat(self.wavelength, self.sizes)) ** 2)))

    @property
    def are_pixels(self) -> bool:
        return len(self.starts) == len(self.pixels)

    def mean(self, values: Array) -> Array:
        return values if self.are_pixels else np.add.reduceat(values, self.starts) / self.sizes

    def on_pixels(self, values: Array) -> Array:
        """Interpolate binned values onto the pixels, by cubics through the four nearest bins."""
        return values if self.are_pixels else self._cubics @ values

    def bands_on_pixels(self, deviation: Array) -> Array:
        return deviation if self.are_pixels else np.interp(self.pixels, self.wavelength, deviation)

    @cached_property
    def _cubics(self) -> Any:
        return cubics(self.wavelength, self.pixels)


def cubics(known: Array, wanted: Array) -> Any:
    """Return the sparse matrix for cubic interpolation from the four nearest ascending `known` points."""
    taps = np.clip(np.searchsorted(known, wanted) - TAPS // 2, 0, len(known) - TAPS)[:, None] + np.arange(
        TAPS
    )
    nodes, weights = known[taps], np.ones(taps.shape)
    for other in (np.roll(nodes, turn, 1) for turn in range(1, TAPS)):
        weights *= (wanted[:, None] - other) / (nodes - other)
    places = np.arange(0, taps.size + 1, TAPS)
    return csr_array((weights.ravel(), taps.ravel(), places), (len(wanted), len(known)))


def choose_bins(
    wavelength: Array,
    spectra: Iterable[Array],
    smoothing: Smoothing,
    baseline: Array | None,
    enough: int = ENOUGH_BINS,
) -> Bins:
    """Return the widest bins that keep the spectra within their noise, and the baseline nearly intact."""
    pixels = len(wavelength)
    size = max(pixels // enough, min(int(smoothing.length / 2), pixels // FEWEST_BINS))
    rows = [bridged(row) for row in spectra] if size > 1 else []
    while size > 1:
        bins = Bins.of(wavelength, size)
        whole = baseline is None or abs(_lost(bins, baseline)).max() < LOST_INDEX * abs(baseline).mean()
        if whole and all(_is_noise(bins, row, size, smoothing) for row in rows):
            return bins
        size = size * 2 // 3
    return Bins.of(wavelength)


def detail(bins: Bins, spectra: Iterable[Array], smoothing: Smoothing) -> int:
    """Return the fewest bins that keep all detail of these spectra. With few pixels, return their count."""
    if len(bins.pixels) <= ENOUGH_BINS:
        return len(bins.pixels)
    return len(choose_bins(bins.pixels, spectra, smoothing, None, LEAST_DETAIL).starts)


def _lost(bins: Bins, values: Array) -> Array:
    return values - bins.on_pixels(np.interp(bins.wavelength, bins.pixels, values))


def _is_noise(bins: Bins, values: Array, size: int, smoothing: Smoothing) -> bool:
    half = max(size // 2, 1)
    lost = uniform_filter1d(values - bins.on_pixels(bins.mean(values)), half)
    noise = smoothing.excess * with_floor(smoothing.scatter(values), values)
    allowed = LOST_DETAIL * noise / np.sqrt(max(half, smoothing.length))
    return bool(np.all(abs(lost) < allowed))
