"""This module adds the errors of a microscope and a spectrometer to ideal spectra.

The retrieval has its own model of an instrument. This one shares no code with it, and draws its
curves in another way, so that it is an independent test.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from reflectornn.arrays import Array
from reflectornn.optics.blur import FULL_WIDTH

Range = tuple[float, float]


@dataclass(frozen=True)
class Flaws:
    """These are the ranges of an instrument's errors. The defaults describe a microscope."""

    stray_light: Range = (-0.005, 0.015)  # in reflectance; negative after a wrong dark
    window_light: Range = (0.03, 0.10)  # in its place, under a cryostat's window
    window_share: float = 0.5
    stray_colour: float = 0.25  # rms, as a share of the stray light
    stray_drift: float = 0.03  # over the run, likewise
    faded_share: float = 0.15  # of instruments whose light fades at one end, so that stray light soars there
    colour: float = 0.012  # rms; the bare spectrum shares it
    focus_drift: float = 0.006  # rms of the colour's change over the run
    wobble: float = 0.0015  # rms of each spectrum's own colour
    shift_nm: float = 0.7
    resolution_nm: Range = (0.5, 2.0)
    non_linearity: float = 0.015
    boxcar: int = 5  # pixels
    boxcar_share: float = 0.33


MICROSCOPE = Flaws()
SPECTROPHOTOMETER = Flaws(
    stray_light=(0.0, 0.005),
    window_share=0.0,
    faded_share=0.0,
    colour=0.004,
    focus_drift=0.002,
    wobble=0.0005,
    shift_nm=0.25,
    non_linearity=0.005,
)


def measure(clean: Array, rng: np.random.Generator, gain: float = 0.02, noise: float = 0.002) -> Array:
    """Multiply each spectrum by its own random gain, within `gain` of 1, and add white noise."""
    return clean * rng.uniform(1 - gain, 1 + gain, (len(clean), 1)) + rng.normal(0, noise, clean.shape)


def measure_flawed(
    clean: Array,
    wavelength: Array,
    progress: Array,
    rng: np.random.Generator,
    flaws: Flaws = MICROSCOPE,
    gain: float = 0.02,
    noise: float = 0.002,
) -> Array:
    """Pass rows of ideal spectra through one random instrument. `progress` is each row's time, from 0 to 1.

    `noise` is the shot noise where the lamp is brightest, at a reflectance of 0.3.
    """
    across, progress = np.linspace(0, 1, len(wavelength)), progress[:, None]

    def curve(rms: float, rows: int = 1) -> Array:
        """Return a smooth random curve, which is a spline through three to five random points."""
        knots = np.linspace(0, 1, rng.integers(3, 6))
        values = CubicSpline(knots, rng.standard_normal((rows, len(knots))), axis=1)(across)
        return rms * values

    shifted = clean + rng.uniform(-1, 1) * flaws.shift_nm * np.gradient(clean, wavelength, axis=1)
    pixels = rng.uniform(*flaws.resolution_nm) / FULL_WIDTH / np.diff(wavelength).mean()
    light = gaussian_filter1d(shifted, pixels, mode="nearest")
    level = rng.uniform(*(flaws.window_light if rng.random() < flaws.window_share else flaws.stray_light))
    drift = 1 + flaws.stray_drift * rng.uniform(-1, 1) * progress
    faded = (
        1
        + (rng.random() < flaws.faded_share)
        * rng.uniform(1, 5)
        / (1 + (abs(across - rng.integers(2)) / 0.08) ** 2) ** 2
    )
    light = light + level * (1 + curve(flaws.stray_colour)) * faded * drift
    light *= 1 + curve(flaws.colour) + progress * curve(flaws.focus_drift) + curve(flaws.wobble, len(clean))
    light *= rng.uniform(1 - gain, 1 + gain, (len(clean), 1))
    light *= 1 + rng.uniform(-1, 1) * flaws.non_linearity * (1 - light)
    lamp = 1 - rng.uniform(0.3, 0.9) * np.exp(-across / rng.uniform(0.15, 0.4))  # a halogen lamp lacks blue
    light += noise * np.sqrt((abs(light) + 0.03) / (0.33 * lamp)) * rng.standard_normal(light.shape)
    return (
        uniform_filter1d(light, flaws.boxcar, mode="nearest") if rng.random() < flaws.boxcar_share else light
    )
