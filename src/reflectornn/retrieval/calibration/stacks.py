"""Quickly fits a stated stack and the instrument, with the film taken as known."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from operator import mul

from reflectornn.estimation.parameters import Point
from reflectornn.model.channel import BARE
from reflectornn.model.dispersion.clear import Clear
from reflectornn.model.dispersion.film import Film
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import StatedStack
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
from reflectornn.retrieval.starts.thickness_scan import ThicknessScan, Unknowns

FRINGES = 3  # of a stated stack, that are fitted
MORE_NOISE = (10.0, 3.0)
NOT_CLEAR = 3.0  # a misfit at which a clear film would lead the layers astray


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
