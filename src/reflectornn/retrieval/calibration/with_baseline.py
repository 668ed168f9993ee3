"""Fits the first state of a film with a baseline. The baseline is a prior that the spectrum may correct."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.solver import Fit, finished
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion import lines
from reflectornn.model.dispersion.clear import DENSITY
from reflectornn.model.dispersion.free_form import BACKGROUND, GROWS
from reflectornn.model.instrument.chain import MODEL_ERROR
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import StatedStack
from reflectornn.model.sample.thickness import ROUGH
from reflectornn.networks.inference import Proposer
from reflectornn.retrieval.calibration.calibration import (
    RIVAL_MARGIN,
    Calibration,
    errors_of_film,
    first_prior,
    fit_from,
    with_omission,
)
from reflectornn.retrieval.calibration.families import around_baseline
from reflectornn.retrieval.calibration.hidden_stack import fit_hidden
from reflectornn.retrieval.calibration.omissions import NOTHING, possible_omissions
from reflectornn.retrieval.calibration.skew import toward_the_mean
from reflectornn.retrieval.calibration.stacks import fit_stated
from reflectornn.retrieval.calibration.thickness_bars import nm_of_weights
from reflectornn.retrieval.setup import Setup

GOOD_BASELINE, BORROWED_BASELINE = -6.0, 3.0  # the log of its error's variance over that of a typical step
BASELINE_IN_DOUBT = 0.006  # a correction this large is reason to try the baseline as borrowed
STACK_SLACK = 5.0  # in deviance
OTHER_FRINGE = 0.1  # of the thickness, and of the slope
EXACT_BY_CHANCE = 12.0  # the deviance of another sample's baseline being this one's too
# Spectra that agree with a baseline in the ways that they can see do not vouch for it in the others.
# The least log weights on another sample's density and background, which leave its n about 4% uncertain
ANOTHER_SAMPLE = {GROWS: 2.2, BACKGROUND: 6.6, DENSITY: 4.6, THICKNESS: ROUGH}
TYPICAL_NA = 0.35
BLUR = 0.06  # of a line's energy


def calibrate_with_baseline(setup: Setup, frame: Frame, proposer: Proposer | None) -> Calibration:
    assert setup.baseline is not None
    if setup.stack is None:
        of_stack, fits = fit_hidden(setup, frame, proposer)
        stacks = [Calibration(of_stack, fit) for fit in fits]
    else:
        stacks = fit_stated(setup, frame)
    best, film = stacks[0], around_baseline(setup, setup.baseline**2)
    measurement = Measurement(best.model.with_film(film), frame)
    prior = baseline_prior(measurement.model, GOOD_BASELINE)
    fit = fit_from(measurement, prior, best.fit.point.named(), 12, best.fit.weights)
    calibration = Calibration(measurement, fit, omission=best.omission)
    if setup.is_borrowed or _departure(measurement, fit, setup.baseline) > BASELINE_IN_DOUBT:
        calibration = _as_borrowed(setup, calibration, best.fit)
    else:
        calibration = replace(calibration, fit=finished(measurement, fit))

    best = best.among(
        stacks[1:], np.exp([(best.deviance - x.deviance) / STACK_SLACK for x in stacks[1:]]).clip(0, 1)
    )
    nm = best.fit.point.number(THICKNESS)
    # A hidden stack is modelled with light along the normal, whose path in the film is longer.
    aperture = 0.0 if setup.stack is not None else TYPICAL_NA if setup.na is None else setup.na
    of_aperture = nm * aperture**2 / (4 * max(abs(setup.baseline**2).mean(), 1))
    correction = abs(calibration.index - setup.baseline)
    of_baseline = nm * np.linalg.norm(correction) / np.linalg.norm(setup.baseline) * (setup.stack is None)
    return replace(
        calibration,
        # Under a hidden stack, a layer on top of the film passes for an error of the baseline.
        rival_index=correction if setup.stack is None else calibration.rival_index,
        other_fringe_nm=best.rival_nm
        * (best.rival_slope > OTHER_FRINGE and best.rival_nm > max(OTHER_FRINGE * nm, 1)),
        rival_slope=float(np.hypot(best.rival_slope, calibration.rival_slope)),
        rival_nm=float(
            np.linalg.norm(
                [
                    best.rival_nm,
                    of_aperture,
                    of_baseline,
                    calibration.rival_nm,
                    nm_of_weights(calibration)[THICKNESS],
                ]
            )
        ),
    )


def baseline_prior(model: Model, error: float) -> Prior:
    # Where the film is free to move, it must do the explaining, and not an error of the optics.
    return first_prior(
        model,
        *errors_of_film(model.film, model.layout.point({}), error),
        1.5 if error == GOOD_BASELINE else 0.5,
    )


def _as_borrowed(setup: Setup, good: Calibration, stack: Fit) -> Calibration:
    """Return the best of `good` and the fits that assume that the baseline comes from another sample."""
    model, starts, borrowed = good.model, [stack.point.named()], good.measurement
    if setup.stack is not None:  # the spectra now say less of the thickness than the user does
        sample = good.omission.applied(StatedStack(setup.stack, setup.na, good.index**2))
        borrowed = replace(borrowed, model=model.with_sample(sample))
        starts.append(starts[0] | {THICKNESS: borrowed.model.layout.blocks[THICKNESS].mean})
        starts = starts[-1:] if abs(starts[0][THICKNESS] - starts[1][THICKNESS]) < 0.1 else starts
    if lines.LINES in model.layout:
        # A line that lies farther from its place than its own width finds the way there only if blurred.
        starts.append(starts[-1] | {lines.LINES: lines.blurred(model.layout.blocks[lines.LINES].mean, BLUR)})
    prior = baseline_prior(borrowed.model, BORROWED_BASELINE)
    weights = {name: x for name, x in stack.weights.items() if name != MODEL_ERROR}
    fit = min(fit_from(borrowed, prior, start, 20, weights) for start in starts)
    others = [replace(good, measurement=borrowed, fit=fit)]
    if setup.stack is not None and good.omission is NOTHING:
        others += [
            with_omission(others[0], x)
            for x in possible_omissions(setup, good.index, fit.point.number(THICKNESS))
            if not x.needs_known_film
        ]
    if BARE in borrowed.frame:
        # A film that is free to move can also hide an error of the stack, but not from the bare spectrum.
        worst = max(1, 1.1 * good.measurement.misfit(good.fit.point, BARE))
        others = [x for x in others if x.measurement.misfit(x.fit.point, BARE) <= worst]
    good = replace(good, fit=good.fit.handicapped(EXACT_BY_CHANCE * setup.is_borrowed))
    best, *rivals = sorted([good, *others], key=lambda x: x.deviance)
    best = replace(best, fit=toward_the_mean(best.measurement, finished(best.measurement, best.fit)))
    if setup.is_borrowed:
        best = best.no_surer_than(ANOTHER_SAMPLE)
    return best.among(rivals, np.exp([(best.deviance - x.deviance) / RIVAL_MARGIN for x in rivals]))


def _departure(measurement: Measurement, fit: Fit, baseline: Array) -> float:
    """Return the relative amount by which the fit had to change the baseline and the optical model."""
    model = measurement.model
    ripples = model.instrument.ripples @ fit.point[MODEL_ERROR]
    return float(
        np.linalg.norm(model.film.index(fit.point) - baseline) / np.linalg.norm(baseline) + ripples.std()
    )
