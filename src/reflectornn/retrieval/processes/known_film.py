"""Fits the thickness of a known film, in one frame or in many."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.prior import Component
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import StatedStack
from reflectornn.retrieval.budget.trust import unlike
from reflectornn.retrieval.calibration.calibration import MISSES, Calibration, needs_large_flaws
from reflectornn.retrieval.calibration.omissions import BACK_SIDE, NOTHING, back_side_is_unknown
from reflectornn.retrieval.calibration.stacks import FRINGES, fit_bare
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.calibration.with_baseline import calibrate_with_baseline
from reflectornn.retrieval.processes import films
from reflectornn.retrieval.processes.amounts import AmountTable
from reflectornn.retrieval.processes.key_frames import Key, KeyFrames, thinned
from reflectornn.retrieval.processes.process import GROWTH, THICKNESS_ALONE, Process
from reflectornn.retrieval.processes.series_fit import SeriesFit
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.processes.stated_film import MATERIAL, stated_film
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.starts.thickness_scan import ThicknessScan

MOST_KEYS = 6
FAR_OFF = 3.0  # the log weight of an error that is better fitted with lines and splines
SLACK, CORRECTED = 3.0, 10.0  # in deviance. The second is of a table that its own spectrum has corrected.


def solve_known_film(setup: Setup, frames: KeyFrames) -> Solution:
    """Solve for the thicknesses. If the film is not nearly as stated, also calibrate it on one frame."""
    assert setup.baseline is not None
    seed = frames.first
    if setup.vary_thickness:  # a frame with next to no film would say nothing of it
        setup, bare = films.searching(setup), setup.without_film()
        seed = max(
            frames.kept,
            key=lambda x: unlike(x.spectrum, bare) / (x.spectrum.values.mean() + 1e-12) * x.spectrum.is_lit,
        )
    keys = thinned(frames.kept, MOST_KEYS, [seed.place])
    found = _as_stated(setup, keys, seed)
    best, inherited = min(found, key=_deviance), np.zeros(1)
    if (
        np.median(best.misfits) > MISSES
        or needs_large_flaws(best.fit)
        or best.fit.weights[MATERIAL] > FAR_OFF
    ):
        calibration = calibrate_with_baseline(setup, seed.frame, None)
        other = _as_calibrated(setup, calibration, keys, seed)
        found.append(replace(other, fit=other.fit.handicapped(CORRECTED + calibration.omission.deviance)))
        if (best := min(found, key=_deviance)) is found[-1]:
            inherited = inherited + calibration.rival_index
    rivals = [x for x in found if x is not best]
    odds = [np.exp((_deviance(best) - _deviance(x)) / SLACK) for x in rivals]
    return Solution(setup, best.finished(), rivals, odds, inherited)


def solve_calibrated_film(start: Start, frames: KeyFrames) -> Solution:
    """Solve for the thicknesses with no baseline. The film's n and k come from the starting spectrum."""
    keys = thinned(frames.kept, MOST_KEYS, [frames.starting])
    best = _as_calibrated(start.setup, start.calibration, keys, frames.first).finished()
    return Solution(start.setup, best, inherited=start.calibration.rival_index, inherited_doubts=start.doubts)


def _as_calibrated(setup: Setup, calibration: Calibration, keys: Sequence[Key], seed: Key) -> SeriesFit:
    model = films.without_spot(calibration.model).with_film(films.as_calibrated(calibration))
    start, nm = films.around_the_film(calibration), calibration.fit.point.number(THICKNESS)
    return _fit(
        setup, model, keys, seed, start, calibration.fit.weights, nm, unstated=calibration.omission.name
    )


def _deviance(fit: SeriesFit) -> float:
    return fit.fit.deviance


def _as_stated(setup: Setup, keys: Sequence[Key], seed: Key) -> list[SeriesFit]:
    """Fit the film as it is stated, once at each possible fringe."""
    assert setup.stack is not None and setup.baseline is not None
    eps, (film, components, least, shares) = setup.baseline**2, stated_film(setup)
    measurement = setup.measurement(seed.frame, StatedStack(setup.stack, setup.na, eps, loose=True), film)
    point, weights = fit_bare(measurement)
    found = []
    scans = ((x, ThicknessScan(measurement, x)) for x in map(point.moved, shares))
    for start in (
        x
        for at, scan in scans
        for x in scan.fine_starts(film.permittivity(at), max(FRINGES // len(shares), 1))
    ):
        nm = measurement.model.layout.point(start).number(THICKNESS)
        for omission in [NOTHING, *[BACK_SIDE] * back_side_is_unknown(setup)]:
            # A thicker film needs more of an objective's rays.
            sample = omission.applied(StatedStack(setup.stack.with_film_nm(nm), setup.na, eps, loose=True))
            model = measurement.model.with_sample(sample)
            found.append(_fit(setup, model, keys, seed, start, weights, nm, components, least, omission.name))
    return found


def _fit(
    setup: Setup,
    model: Model,
    keys: Sequence[Key],
    seed: Key,
    start: Mapping[str, Array],
    weights: Mapping[str, float],
    nm: float,
    components: Sequence[Component] = (),
    least: Mapping[str, float] | None = None,
    unstated: str = "",
) -> SeriesFit:
    """Fit the key frames, starting from the thickness `nm` in the `seed` frame."""
    model, grid, at = (
        films.of_any_thickness(model),
        films.thicknesses(setup, model.film.permittivity(model.layout.point(start))),
        keys.index(seed),
    )
    name = GROWTH if setup.vary_thickness else THICKNESS_ALONE
    process = Process(
        name, model, (THICKNESS,), grid, grid[-1], components, least=least or {}, unstated=unstated
    )
    amounts = np.full(len(keys), nm)
    if len(keys) > 1:
        table = AmountTable(process, process.at(model.layout.point(start), nm), seed.frame, is_fitted=False)
        amounts = np.where(np.arange(len(keys)) == at, nm, table.along([x.frame for x in keys], False))
    return SeriesFit.of(process, keys, amounts, start, weights, at)
