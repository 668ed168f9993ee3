"""These checks of the calibration give reasons for doubt that apply to every state."""

import math

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.instrument.chain import MODEL_ERROR
from reflectornn.model.instrument.spectrometer import SHIFT
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import (
    UNCONVERGED,
    fit_doubts,
    gain_doubts,
    highest_index_doubts,
    rms,
    unlike,
)
from reflectornn.retrieval.calibration.calibration import Calibration
from reflectornn.retrieval.calibration.omissions import has_fine_fringes
from reflectornn.retrieval.setup import Setup

NAMES = {SPECTRUM: "the starting spectrum", BARE: "the bare spectrum"}
VAGUEST_THICKNESS = 0.4  # its deviation, as a share of it
NOISIEST = 0.25  # of the signal
LARGEST_MODEL_ERROR, LARGEST_COLOUR_ERROR = 0.03, 0.08
LARGEST_UNCHECKED_COLOUR = 0.035  # under a hidden stack, where a wrong baseline passes for a colour error
STRAY_LIGHT = (-0.12, 0.15)
LARGEST_SHIFT = 0.01  # of the window
SMALL_CORRECTION, LARGEST_BASELINE_ERROR = 0.03, 0.17
THICK_PHASE, LARGEST_THICK_BAND = 0.5, 0.1  # for a film with no baseline
AIRIEST, MOSS = 1.2, 260.0  # eV. Rutile and gallium phosphide, the highest, have under 250.
AMBIGUOUS = (
    "Very different films this thick could give these spectra. Add a channel, such as another thickness or "
    "the transmittance, or give a baseline, even a rough one."
)


def first_doubts(setup: Setup, calibration: Calibration, first: Estimate) -> list[str]:
    deviation = first.deviation
    measurement, point, index = calibration.measurement, calibration.fit.point, calibration.index
    model, frame, nm = measurement.model, measurement.frame, point.number(THICKNESS)
    doubts = model.sample.doubts(point) + [UNCONVERGED] * (not calibration.fit.converged)
    for channel, measured in ((name, x) for name, x in frame.items() if name in model.channels):
        without_film = model.without_film(point) if channel == SPECTRUM else 0.0
        doubts += fit_doubts(
            measured,
            measurement.signal(point, channel=channel).values,
            NAMES[channel],
            without_film=without_film,
            given=setup.given,
        )
        if not setup.free_scale:
            doubts += gain_doubts(model.channels[channel].exposure.scale(point), NAMES[channel])
    if np.median(measurement.spectrum.noise) > NOISIEST * measurement.spectrum.values.mean():
        doubts.append("The starting spectrum is mostly noise. Expose for longer.")
    if setup.stack is None and BARE in frame and unlike(measurement.spectrum, frame[BARE].values) == 0:
        doubts.append(
            "The starting spectrum is the same as the bare one. Is it the right file, and on the film?"
        )
    if calibration.other_fringe_nm:
        doubts.append(
            f"A film {calibration.other_fringe_nm:.3g} nm thicker or thinner fits as well. State the stack, "
            "with the thickness as closely as you know it."
        )
    if setup.stack is None and first.thickness_std > VAGUEST_THICKNESS * nm:
        doubts.append(
            "The spectra hardly fix the film's thickness, and so the size of its change. State the stack."
        )
    phase = 2 * np.pi * index * nm / setup.wavelength
    if (
        setup.stack is None
        and setup.baseline is not None
        and rms(phase) > 2 * np.pi
        and rms(index / setup.baseline - 1) > SMALL_CORRECTION
    ):
        doubts.append(
            "The baseline had to be corrected, so this thick film may lie at another fringe. State the stack."
        )
    if (
        setup.baseline is not None
        and rms(index / setup.baseline - 1) > SMALL_CORRECTION
        and has_fine_fringes(setup, index)
    ):
        doubts.append(
            "The baseline had to be corrected, but that may only make up for fringes of the stack that are "
            "finer than a pixel. Measure with finer pixels, or give this film's own baseline."
        )
    doubts += instrument_doubts(model, point, setup)
    if setup.baseline is None:
        is_usual = model.film.kind == "clear" and _is_usual_when_clear(setup.energy, index)
        if len(frame) == 1 and not is_usual and calibration.is_strained:
            doubts.append(
                "No simple film and instrument explain the spectra, and nothing checks the stack. "
                "Check the stack and the quantity, or give the bare spectrum as a reflectance."
            )
        doubts += highest_index_doubts(setup.wavelength, index)
        # Interference in a film lets quite different films give one spectrum.
        is_vague = calibration.may_mimic or rms(deviation) > LARGEST_THICK_BAND * rms(index)
        return doubts + [AMBIGUOUS] * (is_vague and rms(phase) > THICK_PHASE)
    # Several channels check for themselves that the film is causal.
    return doubts + baseline_doubts(
        setup.baseline, index, deviation, 0.0 if model.members else model.film.table
    )


def _is_usual_when_clear(energy: Array, index: Array) -> bool:
    """By Moss's rule, n^4 times the gap is about the same for all materials."""
    n = float(np.median(index.real))
    return n > AIRIEST and n**4 * energy.max() < MOSS


def instrument_doubts(model: Model, point: Point, setup: Setup) -> list[str]:
    """Check for implausibly large instrument errors, which are a sign of a wrong stack or baseline."""
    exposure, stray = model.main.exposure, float(np.median(model.instrument.stray_light(point)[0]))
    ripples, colour = (
        rms(model.instrument.ripples @ point[MODEL_ERROR]),
        rms(np.log(exposure.factor(point) / exposure.scale(point))),
    )
    shift, largest_colour = (
        point.number(SHIFT),
        LARGEST_COLOUR_ERROR if setup.stack else LARGEST_UNCHECKED_COLOUR,
    )
    needs = {
        f"an error of the optics of {ripples:.0%}": ripples > LARGEST_MODEL_ERROR,
        f"a colour error of {colour:.0%}": colour > largest_colour,
        f"stray light of {stray:.2f}": not STRAY_LIGHT[0] < stray < STRAY_LIGHT[1],
        f"a wavelength shift of {shift:.1f} nm": abs(shift) > LARGEST_SHIFT * np.ptp(model.sample.wavelength),
    }
    if not any(needs.values()):
        return []
    return [
        "The starting spectra need "
        f"{' and '.join(words for words, holds in needs.items() if holds)}. Check {setup.given}, "
        "the dark and the reference, and that the sample and bare files are not swapped."
    ]


def baseline_doubts(
    baseline: Array, corrected: Array, deviation: Array, lineless: Array | float
) -> list[str]:
    """Check whether the baseline needed too large a correction.

    `lineless` is the part of its eps that no set of oscillators, and so no causal film, explains.
    """
    error = rms(corrected - baseline) / rms(baseline)
    if error > SMALL_CORRECTION:
        error = math.hypot(error, rms(deviation) / rms(baseline), rms(lineless) / rms(baseline**2))
    if error < LARGEST_BASELINE_ERROR:
        return []
    return [f"The baseline may have to be {error:.0%} off to explain its spectrum. Is it this film's?"]
