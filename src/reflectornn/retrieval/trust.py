"""Reasons to doubt a state, each in words that a user can act on."""

import math

import numpy as np
from scipy.ndimage import uniform_filter1d

from reflectornn.arrays import Array
from reflectornn.retrieval.calibration import Calibration
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.spectrum import Spectrum

LARGEST_MISFIT = 0.015  # of the signal, beyond the noise
GAINS = (0.8, 1.25)
DIMMEST = 0.15  # of the last good spectrum
NOISIEST = 0.25  # of the signal
LARGEST_FLAW = 0.03
SMALL_CORRECTION, LARGEST_BASELINE_ERROR = 0.03, 0.17
LARGEST_LEAP = 0.035  # of n + ik, in one step and beyond what simple kinds of change explain
LARGEST_BAND = 0.4  # of the largest value, so that a clear line on a vague background still counts
THICK_PHASE, LARGEST_THICK_BAND = 0.5, 0.1  # for a film with no baseline
LARGEST_BARE_SHARE = 0.15  # below this, a thin film may really have faded as a whole
FAINTEST_FILM = 10.0  # what it adds to the shape of the spectrum, in deviations of the noise over all pixels
FEWEST_KNOWN = 0.5  # share of the pixels


def rms(values: Array | float) -> float:
    return math.sqrt(np.vdot(values, values).real / np.size(values))


def frame_doubts(spectrum: Spectrum, last_good: Spectrum, bare_shape: Array) -> list[str]:
    """Faults that show without a fit. `bare_shape` is what the spectrum would be without the film."""
    if spectrum.known.mean() < FEWEST_KNOWN:
        return ["Most of this spectrum's pixels are missing."]
    brightness = spectrum.values.mean() / last_good.values.mean()
    if not DIMMEST < brightness < 1 / DIMMEST:
        return [
            f"This spectrum is {brightness:.2g} times as bright as the last good one. Was the beam blocked, "
            "or the exposure changed?"
        ]
    now, before = (_unlike(one, bare_shape) for one in (spectrum, last_good))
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


def fit_doubts(
    spectrum: Spectrum, modelled: Array, what: str = "this spectrum", allowance: float = 0.0
) -> list[str]:
    misfit, signal = spectrum.misfit(spectrum.values - modelled), rms(spectrum.values)
    if misfit <= max(LARGEST_MISFIT * signal, np.median(spectrum.noise), allowance):
        return []
    return [
        f"The model misses {what} by {misfit / signal:.1%} beyond its noise. Check the stack, "
        "the focus and the reference."
    ]


def gain_doubts(gain: float, what: str) -> list[str]:
    if GAINS[0] < gain < GAINS[1]:
        return []
    return [
        f"The level of {what} is {gain:.2g} times the model's. Check its reference, "
        "its exposure and the quantity."
    ]


def index_doubts(index: Array, deviation: Array) -> list[str]:
    doubts = []
    if index.real.min() < -0.05 or -index.imag.min() > 0.03 * abs(index).mean() + 3 * deviation.imag.mean():
        doubts.append(
            "The fit needs negative absorption, so something other than the film has changed, "
            "or the stack is wrong."
        )
    if rms(deviation) > LARGEST_BAND * abs(index).max():
        doubts.append(
            "The spectra hardly constrain n and k. A thicker film, "
            "another substrate or a baseline would help."
        )
    return doubts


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


def calibration_doubts(setup: Setup, frame: Frame, calibration: Calibration) -> list[str]:
    """Doubts that every state inherits."""
    model, unknowns = calibration.model, calibration.fit.unknowns
    doubts = model.surroundings.doubts(unknowns[model.stack])
    names = ("the starting spectrum", "the bare spectrum")
    modelled = calibration.measurement.modelled(unknowns, model.index(unknowns) ** 2)
    for name, measured, fitted, gain in zip(names, frame, modelled, model.gain(unknowns), strict=False):
        assert measured is not None
        doubts += fit_doubts(measured, fitted, name) + gain_doubts(gain, name)
    if np.median(frame.spectrum.noise) > NOISIEST * frame.spectrum.values.mean():
        doubts.append("The starting spectrum is mostly noise. Expose for longer.")
    if setup.stack is None and frame.bare is not None and _unlike(frame.spectrum, frame.bare.values) == 0:
        doubts.append(
            "The starting spectrum is the same as the bare one. Is it the right file, and on the film?"
        )
    flaw = rms(model.flaws @ unknowns[model.flaw] + model.colours[:, 1:] @ unknowns[model.colour][1:])
    if flaw > LARGEST_FLAW:
        doubts.append(
            f"The starting spectra depart from any such sample by {flaw:.0%}. "
            "Check the stack and the baseline, and that the sample and bare files are not swapped."
        )
    return doubts


def baseline_doubts(baseline: Array, corrected: Array, deviation: Array, lineless: Array) -> list[str]:
    """`lineless` is the part of the baseline's eps that no set of lines, and so no causal film, explains."""
    error = rms(corrected - baseline) / rms(baseline)
    if error > SMALL_CORRECTION:
        error = math.hypot(error, rms(deviation) / rms(baseline), rms(lineless) / rms(baseline**2))
    if error < LARGEST_BASELINE_ERROR:
        return []
    return [f"The baseline may have to be {error:.0%} off to explain its spectrum. Is it this film's?"]


def ambiguity_doubts(index: Array, deviation: Array, phase: Array) -> list[str]:
    """With no baseline, interference in a film lets quite different films give one spectrum."""
    if rms(phase) < THICK_PHASE or rms(deviation) < LARGEST_THICK_BAND * rms(index):
        return []
    return ["Very different films this thick could give these spectra. Give a baseline, even a rough one."]


def _bare_share(spectrum: Spectrum, last_good: Spectrum, bare_shape: Array) -> float:
    """The share of the light that comes from the bare stack, if that explains nearly all that is new."""
    shapes = uniform_filter1d(np.array([last_good.values, bare_shape]), 9)
    values = uniform_filter1d(spectrum.values, 9)
    amounts = np.linalg.lstsq(shapes.T, values)[0]
    alone = values - shapes[0] * (shapes[0] @ values) / (shapes[0] @ shapes[0] + 1e-30)
    explained = rms(values - amounts @ shapes) < 0.3 * rms(alone) and abs(amounts.sum() - 1) < 0.1
    return float(amounts[1]) * explained


def _unlike(spectrum: Spectrum, shape: Array) -> float:
    """How far a spectrum lies, beyond its noise, from a multiple of `shape`."""
    return spectrum.misfit(spectrum.values - shape * spectrum.gain_over(shape))
