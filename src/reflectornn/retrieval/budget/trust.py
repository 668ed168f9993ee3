"""These checks give reasons to doubt a state, each in words that a user can act on."""

import math

import numpy as np
from scipy.ndimage import uniform_filter1d

from reflectornn.arrays import Array
from reflectornn.model.spectrum import Spectrum

LARGEST_MISFIT, OF_FILM = 0.015, 0.05  # beyond the noise: of the signal, and of what the film adds to it
GAINS = (0.8, 1.25)
DIMMEST = 0.15  # of the last good spectrum
LARGEST_LEAP = 0.035  # of n + ik, in one step and beyond what simple kinds of change explain
LARGEST_BAND = 0.4  # of the largest value, so that a clear line on a vague background still counts
LARGEST_BARE_SHARE = 0.15  # below this, a thin film may really have faded as a whole
SHEET_JUMP = 1.5  # of its contrast, in one frame
SHEET_GROWTH, MOST_OFF_FILM = (0.7, 1.3), 0.7
HIGHEST_INDEX, HIGHEST_EPS2 = 6.5, 50.0  # over half of a window
FAINTEST_FILM = 10.0  # what it adds to the shape of the spectrum, in deviations of the noise over all pixels
FEWEST_KNOWN = 0.5  # share of the pixels
MOSTLY_MISSING = "Most of this spectrum's pixels are missing."
UNCONVERGED = "The fit did not converge. Check this spectrum, or measure in smaller steps."


def rms(values: Array | float) -> float:
    return math.sqrt(np.vdot(values, values).real / np.size(values))


def frame_doubts(
    spectrum: Spectrum, last_good: Spectrum, bare_shape: Array, is_sheet: bool = False
) -> list[str]:
    """Check for faults that show without a fit. `bare_shape` is the spectrum without the film."""
    if spectrum.known.mean() < FEWEST_KNOWN:
        return [MOSTLY_MISSING]
    if doubts := brightness_doubts(spectrum.values, last_good.values):
        return doubts
    now, before = (unlike(one, bare_shape) for one in (spectrum, last_good))
    if is_sheet and before > 3 * np.median(last_good.noise) and now > SHEET_JUMP * before:
        return amount_doubts(now / before, 0.0)
    if now > (1 - LARGEST_BARE_SHARE / 2) * before:
        return []
    if now < 0.1 * before and before > 3 * np.median(last_good.noise) and now < 0.01 * spectrum.values.mean():
        return ["This spectrum is the bare substrate's. Did the beam slip off the film?"]
    if (share := _bare_share(spectrum, last_good, bare_shape)) > LARGEST_BARE_SHARE:
        return [
            f"This spectrum is the last good one with {share:.0%} of the bare one. Is the beam partly off "
            "the film?"
        ]
    return []


def brightness_doubts(values: Array, last_good: Array) -> list[str]:
    if DIMMEST < (brightness := values.mean() / last_good.mean()) < 1 / DIMMEST:
        return []
    return [
        f"This spectrum is {brightness:.2g} times as bright as the last good one. Was the beam blocked, "
        "or the exposure changed?"
    ]


def fit_doubts(
    spectrum: Spectrum,
    modelled: Array,
    what: str = "this spectrum",
    allowance: float = 0.0,
    without_film: Array | float = 0.0,
    given: str = "the stack",
) -> list[str]:
    """Check that the model fits the spectrum. `given` names what the user stated about the sample."""
    misfit, signal = spectrum.misfit(spectrum.values - modelled), rms(spectrum.values)
    largest = min(LARGEST_MISFIT * signal, OF_FILM * rms(spectrum.values - without_film))
    if misfit <= max(largest, np.median(spectrum.noise), allowance):
        return []
    return [
        f"The model misses {what} by {misfit / signal:.1%} beyond its noise. Check {given}, the focus and "
        "the reference, and that the spot is wholly on the film."
    ]


def gain_doubts(gain: float, what: str) -> list[str]:
    if GAINS[0] < gain < GAINS[1]:
        return []
    return [
        f"The level of {what} is {gain:.2g} times the model's. Check its reference, "
        "its exposure and the quantity."
    ]


def lamp_doubts(gain: float, brightening: float) -> list[str]:
    """Check a later state's gain. It may be large only if the whole spectrum has brightened as much."""
    if any(GAINS[0] < x < GAINS[1] for x in (gain, gain / brightening)):
        return []
    return [
        f"The fit needs a lamp {gain:.2g} times as bright as at the start, so it has probably lost the film. "
        "Measure in smaller steps."
    ]


def index_doubts(index: Array, deviation: Array) -> list[str]:
    doubts = []
    if index.real.min() < -0.05 or -index.imag.min() > 0.03 * abs(index).mean() + 3 * deviation.imag.mean():
        doubts.append(
            "The fit needs negative absorption, so something other than the film has changed, "
            "or the sample is not as stated."
        )
    if rms(deviation) > LARGEST_BAND * abs(index).max():
        doubts.append(
            "The spectra hardly constrain n and k. A thicker film, "
            "another substrate or a baseline would help."
        )
    return doubts


def over_highest_index(wavelength: Array, index: Array) -> float:
    """Return the median of n or of sqrt(eps2), whichever is larger relative to what materials reach."""
    infrared = np.maximum(wavelength / 1000, 1)  # where carriers raise both
    shares = (
        index.real / (HIGHEST_INDEX * infrared**0.5),
        np.sqrt(abs((index**2).imag) / (HIGHEST_EPS2 * infrared**1.5)),
    )
    return float(np.median(shares, 1).max())


def highest_index_doubts(wavelength: Array, index: Array) -> list[str]:
    if over_highest_index(wavelength, index) <= 1:
        return []
    return [
        f"The spectra ask for n = {np.median(index.real):.1f} and k = {np.median(index.imag):.1f}, which no "
        "known material has across such a range. Check the stack, the film's thickness and the quantity."
    ]


def visibility_doubts(spectrum: Spectrum, modelled: Array, without_film: Array) -> list[str]:
    seen, unseen = modelled / spectrum.noise, without_film / spectrum.noise
    if np.linalg.norm(seen - unseen * (seen @ unseen) / (unseen @ unseen + 1e-30)) > FAINTEST_FILM:
        return []
    return [
        "The film hardly shows in this spectrum: it is too thin, or too like what lies under it. "
        "Expose for longer, or use another substrate."
    ]


def leap_doubts(leap: Array, index: Array, deviation: Array) -> list[str]:
    if np.median(abs(leap)) < max(LARGEST_LEAP * rms(index), rms(deviation)):
        return []
    return [
        "The film has changed too much since the last good state to be followed. Measure in smaller steps."
    ]


def whole_growth(before: Array, after: Array) -> float:
    """Return the factor by which eps - 1 changed at nearly all wavelengths. One fading line gives 1."""
    return float(np.clip(1, *np.quantile(abs(after**2 - 1) / abs(before**2 - 1), [0.15, 0.85])))


def amount_doubts(growth: float, off_film: float) -> list[str]:
    """Check whether the amount of film in the beam has changed.

    `growth` is the factor on a thin film's whole response. By the sum rule, a stimulus hardly changes it.
    """
    if (amount := growth * (1 - off_film)) > SHEET_GROWTH[1]:
        return [
            f"This spectrum shows {amount:.1f} times as much film as before. Has the beam moved "
            "onto a thicker terrace? Bring it back, or retrieve these spectra on their own."
        ]
    if growth < SHEET_GROWTH[0] or off_film > MOST_OFF_FILM:
        return [
            f"This spectrum shows only {amount:.0%} as much film as the starting one. Has the beam crept "
            "off the film? Bring it back."
        ]
    return []


def _bare_share(spectrum: Spectrum, last_good: Spectrum, bare_shape: Array) -> float:
    """Return the fraction of light from the bare stack, if that explains nearly all the change; else 0."""
    shapes = uniform_filter1d(np.array([last_good.values, bare_shape]), 9)
    values = uniform_filter1d(spectrum.values, 9)
    amounts = np.linalg.lstsq(shapes.T, values)[0]
    alone = values - shapes[0] * (shapes[0] @ values) / (shapes[0] @ shapes[0] + 1e-30)
    explained = rms(values - amounts @ shapes) < 0.3 * rms(alone) and abs(amounts.sum() - 1) < 0.1
    return float(amounts[1]) * explained


def unlike(spectrum: Spectrum, shape: Array) -> float:
    """Return the misfit, beyond the noise, between a spectrum and the best multiple of `shape`."""
    return spectrum.misfit(spectrum.values - shape * spectrum.gain_over(shape))
