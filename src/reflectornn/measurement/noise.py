"""Estimates the noise of a spectrum at each pixel."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from reflectornn.arrays import Array

FINEST = 4e-4  # of the signal: no model of a real sample is closer than this
FEWEST_PIXELS = 8
STRETCH = 200  # pixels that share one floor


def pixel_noise(values: Array) -> Array:
    """Return each pixel's scatter, combined with the floor that a model's errors set."""
    return with_floor(scatter(values), values)


def with_floor(deviations: Array, values: Array) -> Array:
    return np.hypot(deviations, FINEST * abs(values).mean() + 1e-12)


def scatter(values: Array) -> Array:
    """Estimate the deviation of white noise from fourth differences, which smooth features hardly affect."""
    return _scatter(np.asarray(values, float).tobytes())


@lru_cache(maxsize=16)  # the search for spikes and the fit both ask
def _scatter(spectrum: bytes) -> Array:
    values = np.frombuffer(spectrum)
    rough = abs(np.diff(values, 4)) / np.sqrt(70)
    window = max(5, min(len(rough) // 4, 120))
    local = 1.4826 * uniform_filter1d(median_filter(rough, window, mode="reflect"), window)
    # A local median can be low by chance, and is zero for values that were rounded coarsely when saved.
    stretches = np.array_split(np.arange(len(rough)), max(len(rough) // STRETCH, 1))
    levels = [0.7 * np.sort(rough[pixels])[int(0.8 * len(pixels))] / 1.28 for pixels in stretches]
    floor = np.interp(np.arange(len(rough)), [pixels.mean() for pixels in stretches], levels)
    noise = np.pad(np.maximum(local, floor), 2, mode="edge")
    noise.flags.writeable = False
    return noise


def bridged(values: Array) -> Array:
    """Return the spectrum with its gaps filled by straight lines."""
    known, pixels = np.isfinite(values), np.arange(len(values))
    return np.interp(pixels, pixels[known], values[known]) if known.any() else np.zeros(len(values))
