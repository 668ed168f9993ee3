"""Fits a hidden stack, the film's thickness and the instrument, with the film's n and k taken as known."""

from collections.abc import Iterable
from itertools import takewhile
from operator import itemgetter

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.solver import Fit
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.dispersion.film import Film
from reflectornn.model.instrument.chain import STRAY
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.sample.hidden import ECHOES, GREATEST_DEPTH, HiddenStack
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.networks.inference import Proposer
from reflectornn.retrieval.calibration.calibration import (
    first_prior,
    fit_from,
    needs_large_flaws,
    or_with_faded_ends,
)
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.reflections import THIN_NM, all_thicknesses, search_reflections
from reflectornn.retrieval.starts.thickness_scan import Unknowns
from reflectornn.retrieval.starts.wafers import search_wafers

FIRST_STARTS, BEST_STARTS, ALL_STARTS, FINALISTS = 6, 3, 7, 2
WINDOW_LIGHT = 0.06  # the stray light under which the stack is sought again
MISFIT_TO_SEARCH_ON = 0.25  # of the noise
OUT_OF_THE_RUNNING = 150  # in deviance, after a rough fit
SAME_REFLECTION, OTHER_FRINGE = 0.01, 0.3  # the second in the log of the thickness
STILL_ECHOES = -3.0  # the log weight of the deepest echoes, from which deeper ones are tried
DEEPER_GAINS = 10.0  # in deviance


def fit_hidden(setup: Setup, frame: Frame, proposer: Proposer | None) -> tuple[Measurement, list[Fit]]:
    """Return fits of the reflection and thickness, best first. More starts are tried if these fit badly."""
    assert setup.baseline is not None
    stack, film, index = (
        HiddenStack(setup.wavelength),
        Film(setup.energy, table=setup.baseline**2),
        setup.baseline,
    )
    measurement = setup.measurement(frame, stack, film)
    prior = first_prior(measurement.model)
    unweighed = prior.fixed(prior.centre)

    def scanned(trial_nm: Array, strays: Iterable[float]) -> list[Unknowns]:
        spectrum, bare = frame[SPECTRUM].values, frame[BARE].values
        found = [
            (misfit, start | {STRAY: np.array([stray])})
            for stray in strays
            for misfit, start in search_reflections(stack, index, spectrum - stray, bare - stray, trial_nm)
        ]
        return [start for _, start in sorted(found, key=itemgetter(0))]

    def roughly(starts: Iterable[Unknowns]) -> list[Fit]:
        return [fit_from(measurement, unweighed, start, 8) for start in starts]

    if proposer and proposer.stack:
        film_nm, reflection = proposer.stack
        rough = roughly([{THICKNESS: np.log([film_nm]), ECHOES: stack.amplitudes(reflection, 0.1)}])
    else:
        rough = roughly(scanned(THIN_NM, [0.0])[:FIRST_STARTS])

    def is_other_fringe(start: Unknowns) -> bool:
        return bool(abs(start[THICKNESS] - min(rough).point.raw(THICKNESS)) > OTHER_FRINGE)

    # A thin film on deep echoes can mimic a thick one, so even a good fit must beat the other fringes.
    trial_nm = all_thicknesses(stack, index)
    wafers = search_wafers(stack, index, frame[SPECTRUM].values, frame[BARE].values, trial_nm)
    rough += roughly(filter(is_other_fringe, wafers))
    if not wafers:
        rough += roughly(
            list(takewhile(is_other_fringe, scanned(trial_nm, min(rough).point[STRAY])))[:FINALISTS]
        )
    sharp, fits = _or_deeper(measurement, _finish(measurement, stack, rough))
    if sharp.misfit(fits[0].point) < MISFIT_TO_SEARCH_ON and not needs_large_flaws(fits[0]):
        return sharp, fits
    strays = [0.0, WINDOW_LIGHT] if min(x.values.min() for x in frame.values()) > WINDOW_LIGHT / 2 else [0.0]
    rough += roughly([*wafers, *_varied(scanned(trial_nm, strays))])
    focused = setup.measurement(frame, HiddenStack(setup.wavelength, focused=True), film)
    return min((sharp, fits), _or_deeper(focused, _finish(focused, stack, rough)), key=lambda x: x[1][0])


def _or_deeper(usual: Measurement, fits: list[Fit]) -> tuple[Measurement, list[Fit]]:
    """Refit with deeper echoes if the usual ones have not died away, as under a Bragg mirror."""
    stack = usual.model.sample
    assert isinstance(stack, HiddenStack)
    if fits[0].weights[stack.components()[-1].name] < STILL_ECHOES:
        return usual, fits
    deep = HiddenStack(stack.wavelength, stack.focused, GREATEST_DEPTH)
    deeper = Measurement(usual.model.with_sample(deep), usual.frame)
    starts = [x.point.named() | {ECHOES: deep.amplitudes(stack.reflection(x.point), 0.01)} for x in fits]
    refits = sorted(fit_from(deeper, first_prior(deeper.model), x, 15) for x in starts)
    # They can also take up a baseline's error, so they count only if they leave nothing odd.
    is_better = refits[0].deviance < fits[0].deviance - DEEPER_GAINS and not needs_large_flaws(refits[0])
    return (deeper, refits) if is_better else (usual, fits)


def _varied(starts: list[Unknowns]) -> list[Unknowns]:
    """Return the best few starts, and then the best at other thicknesses. Neighbours end at the same fit."""
    chosen = starts[:BEST_STARTS]
    for start in starts:
        if len(chosen) < ALL_STARTS and all(
            abs(start[THICKNESS] - x[THICKNESS]) > OTHER_FRINGE for x in chosen
        ):
            chosen.append(start)
    return chosen


def _finish(measurement: Measurement, stack: HiddenStack, rough: list[Fit]) -> list[Fit]:
    """Finish the best rough fits that differ from each other."""
    finalists = [min(rough)]
    for fit in sorted(rough):
        apart = [abs(stack.reflection(fit.point) - stack.reflection(x.point)).mean() for x in finalists]
        if (
            min(apart) > SAME_REFLECTION
            and len(finalists) < FINALISTS
            and fit.deviance < finalists[0].deviance + OUT_OF_THE_RUNNING
        ):
            finalists.append(fit)
    best, *others = sorted(
        fit_from(measurement, first_prior(measurement.model), fit.point.named(), 15) for fit in finalists
    )
    return [or_with_faded_ends(measurement, best), *others]
