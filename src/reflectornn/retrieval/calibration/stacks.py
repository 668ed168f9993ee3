"""Quickly fits the stack and the instrument, with the film taken as known."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
from operator import itemgetter, mul

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.solver import Fit
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.instrument.chain import STRAY
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.sample.hidden import ECHOES, GREATEST_DEPTH, HiddenStack
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import StatedStack
from reflectornn.networks.inference import Proposer
from reflectornn.optics.stack import is_range
from reflectornn.retrieval.calibration.calibration import (
    MISSES,
    Calibration,
    first_prior,
    fit_from,
    needs_large_flaws,
    or_with_faded_ends,
    with_omission,
)
from reflectornn.retrieval.calibration.omissions import NOTHING, UNRESOLVED, possible_omissions
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.reflections import THIN_NM, all_thicknesses, search_reflections
from reflectornn.retrieval.starts.thickness_scan import ThicknessScan, Unknowns
from reflectornn.retrieval.starts.wafers import search_wafers

FRINGES = 3  # of a stated stack, that are fitted
MORE_NOISE = (10.0, 3.0)
FIRST_STARTS, BEST_STARTS, ALL_STARTS, FINALISTS = 6, 3, 7, 2
STILL_ECHOES, DEEPER_GAINS = (
    -3.0,
    10.0,
)  # the log weight of the deepest echoes, from which more are tried; deviance
NOT_CLEAR = 3.0  # a misfit at which a clear film would lead the layers astray
WINDOW_LIGHT = 0.06  # the stray light under which a hidden stack is sought again
MISFIT_TO_SEARCH_ON = 0.25  # of the noise
OUT_OF_THE_RUNNING = 150  # in deviance, after a rough fit
SAME_REFLECTION, OTHER_FRINGE = 0.01, 0.3  # the second in the log of the thickness


def fit_bare(measurement: Measurement) -> tuple[Point, dict[str, float]]:
    """Fit a stated stack and the instrument to the bare spectrum, if any. Return the point and weights."""
    layout = measurement.model.layout
    if BARE not in measurement.frame:
        return layout.at(layout.mean), {}
    alone = replace(measurement, frame={BARE: measurement.frame[BARE]})
    starts = ThicknessScan(measurement, layout.at(layout.mean), BARE).starts(None, FRINGES)
    fit = or_with_faded_ends(
        alone, min(fit_from(alone, first_prior(measurement.model), start, 10) for start in starts)
    )
    return fit.point, fit.weights


def fit_mixtures(setup: Setup, as_clear: Measurement) -> Unknowns:
    """Return a start for the shares and layers with no bare spectrum, under the baseline or a clear film."""
    model, sample = as_clear.model, as_clear.model.sample
    assert isinstance(sample, StatedStack)
    scan, term = ThicknessScan(as_clear, model.layout.at(model.layout.mean)), Clear(setup.energy)
    if setup.baseline is None:
        measurement, starts = as_clear, scan.clear_starts(term, FRINGES)
    else:
        measurement = replace(as_clear, model=model.with_film(Film(setup.energy, table=setup.baseline**2)))
        starts = scan.starts(setup.baseline**2, FRINGES)
    best = min(fit_from(measurement, first_prior(measurement.model), x, 12) for x in starts)
    if setup.baseline is None and measurement.misfit(best.point) > NOT_CLEAR:
        return {}
    return {x.name: best.point.raw(x.name) for x in sample.stated if x.name != THICKNESS}


def fit_stated(setup: Setup, frame: Frame) -> list[Calibration]:
    """Return fits at the likeliest fringes, and refits of the best with each possible omission."""
    assert setup.stack is not None and setup.baseline is not None
    eps = setup.baseline**2
    sample = StatedStack(setup.stack, setup.na, eps, loose=True)
    measurement = setup.measurement(frame, sample, Film(setup.energy, table=eps))
    point, weights = fit_bare(measurement)
    starts = ThicknessScan(measurement, point).starts(eps, FRINGES)
    if sample.coatings:
        starts.append(_by_broad_features(measurement, starts[0], weights))
    best, *others = sorted(
        fit_from(measurement, first_prior(measurement.model), x, 12, weights) for x in starts
    )
    found = [Calibration(measurement, fit) for fit in (or_with_faded_ends(measurement, best), *others)]
    # Such layers had to be scanned for, so their prior's mean is no start.
    is_scanned = sample.coatings or any(is_range(x.nm) for x in sample.thicknesses if x.name != THICKNESS)
    for omission in possible_omissions(setup, setup.baseline, best.point.number(THICKNESS)):
        other = with_omission(
            found[0], omission, None if is_scanned else {THICKNESS: best.point.raw(THICKNESS)}
        )
        # Any further unknown takes up some of a baseline's error. It counts only if it leaves nothing odd.
        if other.measurement.misfit(other.fit.point) < MISSES and not needs_large_flaws(other.fit):
            found.append(other)
        if omission is UNRESOLVED and other.deviance < found[0].deviance:
            # The mean over a pixel may only have freed the fit from a sharp fringe.
            found.append(with_omission(found[0], NOTHING, other.fit.point.named()))
    return sorted(found, key=lambda x: x.deviance)


def _by_broad_features(measurement: Measurement, start: Unknowns, weights: Mapping[str, float]) -> Unknowns:
    """Return a start from fits with more noise, which the sharp fringes of a mirror cannot trap."""
    for factor in MORE_NOISE:
        frame = {
            name: replace(x, deviations=partial(mul, factor, x.noise))
            for name, x in measurement.frame.items()
        }
        start = fit_from(
            replace(measurement, frame=frame), first_prior(measurement.model), start, 6, weights
        ).point.named()
    return start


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

    def finished(focused: bool) -> tuple[Measurement, list[Fit]]:
        usual = setup.measurement(frame, HiddenStack(setup.wavelength, focused), film)
        fits = _finish(usual, stack, rough)
        if fits[0].weights[stack.components()[-1].name] < STILL_ECHOES:
            return usual, fits
        deep = HiddenStack(setup.wavelength, focused, GREATEST_DEPTH)
        starts = [x.point.named() | {ECHOES: deep.amplitudes(stack.reflection(x.point), 0.01)} for x in fits]
        deeper = setup.measurement(frame, deep, film)
        refits = sorted(fit_from(deeper, first_prior(deeper.model), x, 15) for x in starts)
        # They can also take up a baseline's error, so they count only if they leave nothing odd.
        is_better = refits[0].deviance < fits[0].deviance - DEEPER_GAINS and not needs_large_flaws(refits[0])
        return (deeper, refits) if is_better else (usual, fits)

    sharp, fits = finished(focused=False)
    if sharp.misfit(fits[0].point) < MISFIT_TO_SEARCH_ON and not needs_large_flaws(fits[0]):
        return sharp, fits
    strays = [0.0, WINDOW_LIGHT] if min(x.values.min() for x in frame.values()) > WINDOW_LIGHT / 2 else [0.0]
    rough += roughly([*wafers, *_varied(scanned(trial_nm, strays))])
    return min((sharp, fits), finished(focused=True), key=lambda x: x[1][0])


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
    """Finishes the best rough fits that differ from each other."""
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
