"""Finds how a spectrometer smoothed its spectra, from the power spectrum of their noise.

Smoothing correlates neighbouring pixels. Their scatter then looks small, but a smooth curve is known
no better than before. What counts is the noise's power at low frequency, which the signal hides. So
each usual kernel is fitted to the periodogram, beside a steeply falling signal, by Whittle's likelihood.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander

from reflectornn.arrays import Array
from reflectornn.measurement.noise import FEWEST_PIXELS, FINEST, bridged, scatter

SEGMENT = (48, 512)  # pixels: the shortest and the longest
MOST_SEGMENTS, TREND_TERMS, LOWEST_HARMONIC = 64, 4, 2
SIGNAL_POWERS = (3.5, 6.0, 10.0)  # a table's corners give 4
ROUNDS = 40
CLEARLY_BETTER = 6.0  # than white noise, in log likelihood
STILL_FLAT = 0.75
SAMPLED_PIXELS, CORRELATED = 2000, 2.5  # the second is the least length for which those serve better
NOISIEST = 0.1  # of the signal


class Smoothing(NamedTuple):
    length: float = 1.0  # pixels to each independent value
    excess: float = 1.0  # the noise of a smooth curve, over that which the pixels' scatter suggests
    variance: float = 0.0  # of the kernel, in pixels squared
    stride: int = 1  # the scatter shows only among pixels this far apart

    def scatter(self, values: Array) -> Array:
        """Return the scatter at each pixel. Multiplied by `excess`, it gives the noise of a smooth curve."""
        stride = self.stride if len(values) >= FEWEST_PIXELS * self.stride else 1
        return np.repeat(scatter(values[::stride]), stride)[: len(values)]


def find_smoothing(spectra: Array) -> Smoothing:
    """Find the smoothing from one instrument's spectra, of shape (row, pixel).

    Software may have interpolated them onto far more pixels than were measured. The kernel is then too
    long for a segment, and is sought among a sample of the pixels.
    """
    found, stride = _fit_kernels(spectra), spectra.shape[1] // SAMPLED_PIXELS
    if stride > 1 and (sampled := _fit_kernels(spectra[:, ::stride])).length > CORRELATED:
        return Smoothing(
            sampled.length * stride, sampled.excess * stride**0.5, sampled.variance * stride**2, stride
        )
    return found


def _fit_kernels(spectra: Array) -> Smoothing:
    rows = [bridged(row) for row in spectra if np.isfinite(row).mean() > 0.9 and np.nanstd(row) > 0]
    if not rows or spectra.shape[1] < 2 * SEGMENT[0]:
        return Smoothing()
    size = int(np.clip(spectra.shape[1] // 4, *SEGMENT))
    scatters = [scatter(row) + 1e-9 * abs(row).mean() for row in rows]
    power = _periodogram(rows, scatters, size)
    _, middle, top = np.array_split(power, 3)
    if top.mean() > STILL_FLAT * middle.mean():  # any smoothing would have taken more from the top
        return Smoothing()
    kernels, shapes = _kernels(size)
    frequency = np.arange(LOWEST_HARMONIC, size // 2 + 1) / size
    signals = (frequency / frequency[0]) ** -np.array(SIGNAL_POWERS)[:, None]
    # Each kernel's three parts: smoothed noise, white noise such as rounding, and the signal
    parts = np.concatenate(
        [
            shapes[:, None],
            np.broadcast_to(np.r_[shapes[:1], signals], (len(shapes), 1 + len(signals), len(power))),
        ],
        1,
    )
    amounts = np.median(power / parts, -1)[:, None] / 2
    amounts[..., 2:] = (power / signals).min(-1)
    for _ in range(ROUNDS):  # the multiplicative update for the Itakura-Saito divergence
        total = amounts @ parts
        amounts *= ((power / total**2) @ parts.mT) / ((1 / total) @ parts.mT)
    total = (amounts @ parts)[:, 0]
    misfit = (np.log(total) + power / total).sum(1)
    best = int(misfit.argmin())
    smoothed, white, *_ = amounts[best, 0]
    kernel, excess = kernels[best], float(np.sqrt(smoothed + white))
    level = excess * np.median(
        [np.median(own) / abs(row).mean() for own, row in zip(scatters, rows, strict=True)]
    )
    # A boxcar's notches give it away. Any other kernel could be signal, unless its plateau shows.
    shows = not np.ptp(kernel) or np.any((shapes[best] > 0.5) & (smoothed * shapes[best] > 0.6 * total[best]))
    if misfit[0] - misfit[best] < CLEARLY_BETTER or not (
        shows and excess > 1.2 and FINEST / 2 < level < NOISIEST
    ):
        return Smoothing()
    offsets = np.arange(len(kernel)) - (len(kernel) - 1) / 2
    return Smoothing(
        float((smoothed + white) / (smoothed * kernel @ kernel + white)),
        excess,
        max(float(kernel @ offsets**2), 0.0),
    )


def _periodogram(rows: list[Array], scatters: list[Array], size: int) -> Array:
    """Return the periodogram in units of the scatter.

    It is the median over overlapping segments, since lines and spikes lie in only a few.
    """
    segments, levels = (
        np.concatenate([sliding_window_view(x, size)[:: size // 3] for x in some])
        for some in (rows, scatters)
    )
    every = -(-len(segments) // MOST_SEGMENTS)
    segments = segments[::every] / levels[::every].mean(1, keepdims=True)
    trends = np.linalg.qr(legvander(np.linspace(-1, 1, size), TREND_TERMS - 1))[0]
    power = abs(np.fft.rfft((segments - segments @ trends @ trends.T) * _taper(size))) ** 2
    return np.median(power, 0)[LOWEST_HARMONIC:] / np.log(2) + 1e-12


def _taper(size: int) -> Array:
    hann = np.hanning(size + 2)[1:-1]
    return hann / np.linalg.norm(hann)


@lru_cache(maxsize=4)
def _kernels(size: int) -> tuple[list[Array], Array]:
    """Return the kernels, starting with the identity, and the periodogram of white noise after each."""
    kernels = [kernel / kernel.sum() for kernel in _usual_kernels(size // 7)]
    padded = 4 * size
    of_taper = np.fft.irfft(abs(np.fft.rfft(_taper(size), padded)) ** 2)
    correlations = np.array([np.fft.irfft(abs(np.fft.rfft(kernel, padded)) ** 2) for kernel in kernels])
    return kernels, np.fft.rfft(correlations * of_taper).real[:, ::4][:, LOWEST_HARMONIC:].clip(1e-12)


def _usual_kernels(longest: int) -> Iterator[Array]:
    """Yield boxcars, triangles (as from interpolation), Gaussians and Savitzky-Golay parabolas."""
    for width in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, *range(11, 33, 2), 41, 51, 61):
        offsets = np.arange(-width, width + 1)
        if width <= longest:
            yield np.ones(width)
        if 1 < width <= min(0.7 * longest, 21):
            yield width - abs(offsets[1:-1]) + 0.0
        if width <= 0.7 * longest and width in (2, 3, 4, 5, 6, 8, 10, 13, 17, 21):
            yield 3 * width**2 + 3 * width - 1 - 5.0 * offsets**2
    for deviation in 2 ** np.arange(-1, np.log2(longest / 4), 1 / 6):
        reach = round(4 * deviation)
        yield np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
