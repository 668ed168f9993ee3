"""Converts detector counts to a count rate, and that to a reflectance."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement import bad_pixels
from reflectornn.measurement.spectra import Spectra, regrid
from reflectornn.measurement.spikes import MEDIAN_PIXELS, find_spikes

DARK_SCALINGS = ("constant", "proportional")
HARMLESS_DARK = 0.003  # of the signal: below this, how the dark grows with exposure does not matter

LeftOut = dict[str, Array]  # by reason, a mask that broadcasts to (state, wavelength)


@dataclass(frozen=True)
class Detector:
    saturation: float | None = None
    dark_scaling: str | None = None
    despike: bool = True


@dataclass(frozen=True)
class Signal:
    """Holds counts per second above the dark, with NaN where they are not known."""

    rate: Array
    left_out: LeftOut

    def averaged(self, wavelength: Array, despike: bool) -> Signal:
        """Return the mean of repeated frames."""
        spikes = find_spikes(wavelength, self.rate) if despike else np.zeros(self.rate.shape, bool)
        if spikes.any():  # a pixel that dips is dead, and is named so later
            spikes &= self.rate > median_filter(np.nan_to_num(self.rate), (1, MEDIAN_PIXELS))
        mean = np.ma.masked_invalid(np.where(spikes, np.nan, self.rate)).mean(0, keepdims=True).filled(np.nan)
        left_out = {**self.left_out, bad_pixels.SPIKE: spikes}
        return Signal(mean, {name: mask.any(0) & np.isnan(mean) for name, mask in left_out.items()})


def signal_of(
    role: str, frames: Spectra, dark: Spectra | None, wavelength: Array, detector: Detector
) -> Signal:
    """Return the dark-corrected count rate. `frames` and `dark` must have their exposures."""
    assert frames.exposure is not None
    clipped = bad_pixels.saturated(frames.values, detector.saturation)
    counts = regrid(wavelength, frames.wavelength, np.where(clipped, np.nan, frames.values))
    left_out = {bad_pixels.SATURATED: regrid(wavelength, frames.wavelength, clipped) > 0}
    if dark is not None:
        assert dark.exposure is not None
        if np.ptp(dark.exposure) > 0 and not np.array_equal(dark.exposure, frames.exposure):
            raise InputError(f"The dark frames of the {role} have different exposures. Give those of one.")
        level = Signal(dark.on(wavelength, "The dark frame"), {})
        if np.ptp(dark.exposure) == 0:
            level = level.averaged(wavelength, detector.despike)
        left_out |= level.left_out
        longer = (frames.exposure / (dark.exposure if len(level.rate) > 1 else dark.exposure[0]))[:, None]
        if detector.dark_scaling is None:
            _check_dark_serves(role, counts, level.rate, longer)
        counts = counts - level.rate * (longer if detector.dark_scaling == "proportional" else 1)
    return Signal(counts / frames.exposure[:, None], left_out)


def divided(signal: Signal, reference: Signal) -> Signal:
    """Divide a signal by a reference, with NaN where the reference has no light."""
    unlit = bad_pixels.unlit(reference.rate)
    light = np.where(np.any(list(unlit.values()), 0), np.nan, reference.rate)
    return Signal(signal.rate / light, merged(signal.left_out, reference.left_out, unlit))


def merged(*parts: LeftOut) -> LeftOut:
    whole: LeftOut = {}
    for name, mask in (item for part in parts for item in part.items()):
        whole[name] = whole[name] | mask if name in whole else mask
    return whole


def _check_dark_serves(role: str, counts: Array, dark: Array, longer: Array) -> None:
    doubt, signal = (np.ma.median(np.ma.masked_invalid(abs(x))) for x in (dark, counts - dark))
    if doubt * abs(longer - 1).max() > HARMLESS_DARK * signal:
        own = "dark frames to match" if role == "sample" else f"its own as {role}_dark"
        raise InputError(
            f"The {role} was exposed {longer.flat[abs(longer - 1).argmax()]:.3g} times as long as the dark "
            f"frame. Give {own}, or say how the dark counts change with exposure, as dark_scaling: constant "
            "(a cooled camera's offset) or proportional (dark current)."
        )
