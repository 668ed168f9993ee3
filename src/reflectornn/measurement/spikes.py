"""Finds cosmic spikes, and tells them from lines that are as narrow.

A spike is a few pixels high above flanks that know nothing of it, in one frame. A line has wings,
and shows in the neighbouring frames too, even if it moves.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from reflectornn.arrays import Array
from reflectornn.measurement.noise import FEWEST_PIXELS, bridged, pixel_noise
from reflectornn.optics.oscillators import HC

WIDEST, FLANK, MEDIAN_PIXELS = 4, 3, 9  # pixels
LOWEST, SHOULDER, QUIET_FLANKS, ECHO = 6.0, 3.0, 7.0, 4.0  # in deviations of the noise
WINGLESS, NEARLY_WINGLESS = 40.0, 4.0  # height over the bend of the flanks; a line a pixel wide gives 15
WINGLESS_ALONE = 12.0  # with no other frame to ask: a faint line hides its wings in the noise
LINE_TRAVEL_EV = 0.015  # how far a line is sought in the neighbouring frames


def find_spikes(wavelength: Array, spectra: Array, roughness: float = 1.0) -> Array:
    """Return a mask of the spikes in each spectrum. `roughness` scales the noise of smoothed spectra."""
    nearest = [
        np.argsort(abs(np.arange(max(at - 2, 0), min(at + 3, len(spectra))) - at), kind="stable")[1:3]
        + max(at - 2, 0)
        for at in range(len(spectra))
    ]
    return np.array(
        [
            spikes_in(wavelength, row, spectra[near], roughness)
            for row, near in zip(spectra, nearest, strict=True)
        ]
    )


def spikes_in(
    wavelength: Array, values: Array, neighbours: Sequence[Array] | Array = (), roughness: float = 1.0
) -> Array:
    """Return a mask of the spikes in one spectrum, given the frames nearest to it."""
    spikes, known = np.zeros(len(values), bool), np.isfinite(values)
    if known.sum() < 2 * FEWEST_PIXELS:
        return spikes
    energy, own = HC / wavelength[known], values[known]
    noise, excess = roughness * pixel_noise(own), _excess(own)
    peaks = np.flatnonzero(abs(excess) > LOWEST * noise)
    others = [abs(_excess(bridged(row)))[known] for row in neighbours] if len(peaks) else []
    found = np.zeros(len(own), bool)
    for peak in peaks.tolist():
        if not found[peak] and (core := _core(excess * np.sign(excess[peak]) / noise, peak)):
            found[core] = _is_spike(own, core, noise[peak], energy, others)
    spikes[known] = found
    return spikes


def _excess(values: Array) -> Array:
    return values - median_filter(values, MEDIAN_PIXELS, mode="mirror")


def _core(excess: Array, peak: int) -> slice | None:
    """Return the pixels around a peak that stand out with it, or None if they are too many for a spike."""
    start, stop, least = peak, peak + 1, max(SHOULDER, excess[peak] / WINGLESS)
    while start > 0 and excess[start - 1] > least and stop - start <= WIDEST:
        start -= 1
    while stop < len(excess) and excess[stop] > least and stop - start <= WIDEST:
        stop += 1
    return slice(start, stop) if stop - start <= WIDEST else None


def _is_spike(values: Array, core: slice, noise: float, energy: Array, others: list[Array]) -> bool:
    left, right = values[max(core.start - FLANK, 0) : core.start], values[core.stop : core.stop + FLANK]
    # At an end of the spectrum, the other flank is carried on. That is less sure, the more so if it slopes.
    if min(len(left), len(right)) < FLANK:
        noise = 3 * noise + np.ptp(max(left, right, key=len))
    onward = np.arange(FLANK) + core.stop - core.start + 1
    if len(right) < FLANK:
        right = left[-1] + onward * (left[-1] - left[0]) / (FLANK - 1)
    elif len(left) < FLANK:
        left = right[0] + onward[::-1] * (right[0] - right[-1]) / (FLANK - 1)
    inner = np.r_[left[-1], values[core], right[0]]
    above = inner - np.linspace(inner[0], inner[-1], len(inner))
    height = abs(above).max()
    across = (inner[-1] - inner[0]) / (len(inner) - 1)
    bend = abs(np.diff([*np.diff(left), across, *np.diff(right)])).max()
    bend = max(bend, abs(left[-1] - left[-2] - right[1] + right[0]))
    if height > WINGLESS * max(bend, 2 * noise):  # so too is a dead or hot pixel, in every frame
        return True
    if above.max() < max(height, LOWEST * noise) or bend > max(
        QUIET_FLANKS * noise, height / NEARLY_WINGLESS
    ):
        return False
    if not others:
        return bool(height > WINGLESS_ALONE * max(bend, 2 * noise))
    echo, near = max(ECHO * noise, height / 5), abs(energy - energy[core.start]) < LINE_TRAVEL_EV
    in_place = any(other[max(core.start - 2, 0) : core.stop + 2].max() > echo for other in others)
    return not in_place and not all(other[near].max() > echo for other in others)
