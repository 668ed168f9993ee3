"""Fits a state in one step from the first. Such a fit sees the whole change, but the filter sees parts."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.filter import AT_REST, Belief
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.solver import Fit, finished, infer
from reflectornn.estimation.tangent import Tangent
from reflectornn.model.dispersion.film import CHANGE
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.sample.stated import WARMING
from reflectornn.retrieval.budget.bands import moments_of_weights
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.calibration import scatter
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.tracking import mishaps
from reflectornn.retrieval.tracking.mishaps import Marks, Mishap, Suspicion
from reflectornn.retrieval.tracking.steps import Step, Stride, Track

ITERATIONS = 20
ALL_BEHIND = 20.0  # in deviance: more than a fit pays for the mishaps that it does not need
MANY_STEPS = 2.0  # the log weight from which a whole run's change is sought
SLACK = 3.0  # in deviance, by which rough fits of one explanation differ
SIMPLER = 0.7  # what a mishap must leave, at most, of the film's change or of its odd part
LIKELY = 0.15  # odds against the likeliest mishap, from which another is allowed for as well
RULED_OUT = 0.02  # odds
UNSURE_START = 8.0  # in deviance. Errors of a film that was found from one spectrum pass for mishaps too.
NOTABLE, RETRIED = 0.005, 1.45  # the least mark to test, of n + ik; how much it must grow to be tested again


class Explanations(NamedTuple):
    """Holds the fits of one state: first with no new mishap, and then with each mishap."""

    points: list[Point]
    odds: Array  # against the likeliest
    taken: tuple[Fit, tuple[Mishap, ...]] | None = None  # the fit and mishaps that replace the filter's


class DirectFits:
    def __init__(self, start: Start) -> None:
        self._start, self._first = start, start.step.track.belief.point
        self._priors: dict[frozenset[str], Prior] = {}  # of a first step, by the channels that it sees
        stack = start.setup.stack
        self._price = mishaps.DEVIANCE + UNSURE_START * (
            start.setup.baseline is None and not start.model.members
        )
        # Heat hardly changes a clear substrate.
        ruled_out = [THICKNESS] * start.is_sheet + [WARMING] * bool(stack and stack.has_clear_substrate)
        self._suspicion = Suspicion(start.step.measurement, self._first, ruled_out)

    def anchor(self, step: Step) -> Step:
        """Refit the state directly from the first, without the small biases that add up over many steps."""
        measurement, start = step.measurement, step.track.belief.point
        prior, weights = mishaps.over_a_run(self._prior(measurement), step.track.mishaps, start)
        weights = np.minimum(weights + MANY_STEPS * prior.members(CHANGE), [x.most for x in prior.components])
        fit = self._finished(measurement, infer(measurement, prior, start.vector, ITERATIONS, weights))
        return _afresh(step, fit, step.track.mishaps)

    def allowing_for_mishaps(self, step: Step, tested: float) -> tuple[Step, float]:
        """Return the step with the likely mishaps included, and with the possible ones as its rivals.

        `tested` is the largest signature that has proved not to be a mishap. Its new value is returned too.
        """
        measurement, point, known = step.measurement, step.track.belief.point, step.track.mishaps
        marks = self._suspicion.marks(measurement, point)
        if (mark := marks.largest) < max(NOTABLE, RETRIED * tested):
            return step, tested
        found = self._explanations(measurement, point, known, marks)
        points, odds, best = [*found.points], found.odds, int(found.odds.argmax())
        if found.taken is None:
            points[0], points[best] = point, point
        else:
            step, mark, points[best] = _afresh(step, *found.taken), 0.0, found.taken[0].point
        indices = np.array([measurement.model.film.index(x) for x in points])
        nm = np.array([x.number(THICKNESS) for x in points])
        return replace(
            step,
            rival=np.maximum(step.rival, scatter(indices - indices[best], odds)),
            rival_nm=float(scatter(nm - nm[best], odds)),
        ), mark

    def _explanations(
        self, measurement: Measurement, point: Point, known: tuple[Mishap, ...], marks: Marks
    ) -> Explanations:
        """Fit the state with and without each mishap.

        All share the model's tangent at the filter's state. That is quick, and it is fair: fits of the model
        itself end at different minima, which differ by more than most mishaps explain.
        """
        tangent, nothing = Tangent(measurement, point), Explanations([point], np.ones(1))

        def with_mishaps(amounts: dict[Mishap, float]) -> Fit:
            start = point.moved(
                {x.block: point.raw(x.block) + y * x.move(self._first) for x, y in amounts.items()}
            )
            prior, weights = mishaps.over_a_run(self._prior(measurement), _joined(known, amounts), start)
            return infer(tangent, prior, point.vector, ITERATIONS, weights)

        # What all mishaps together cannot explain, no single one can. That spares most runs the other fits.
        if not self._explains(with_all := with_mishaps(marks.together), point):
            return nothing
        fits = [plain := with_mishaps({})]
        if with_all.deviance > plain.deviance + ALL_BEHIND or not self._explains(
            with_all, point, plain.point
        ):
            return nothing
        for mishap, amount in marks.alone.items():
            fit, price = with_mishaps({mishap: amount}), self._price * (mishap not in known)
            fits.append(fit.handicapped(price if self._explains(fit, point, plain.point) else np.inf))
        odds = np.exp([(min(fits).deviance - fit.deviance) / SLACK for fit in fits])
        best, found = int(odds.argmax()), Explanations([fit.point for fit in fits], odds)
        if not (best and [*marks.alone][best - 1] not in known) and odds[0] >= RULED_OUT:
            return found
        rough = fits[best]
        fit = self._finished(
            measurement, infer(measurement, rough.prior, rough.unknowns, ITERATIONS, rough.log_weights)
        )
        modelled = (measurement.signal(x).values for x in (fit.point, point))
        if fit.factors is None or not measurement.spectrum.fits_as_well(*modelled):
            return nothing
        return found._replace(taken=(fit, _joined(known, compress(marks.alone, odds[1:] > LIKELY))))

    def _prior(self, measurement: Measurement) -> Prior:
        if (seen := frozenset(measurement.frame)) not in self._priors:
            self._priors[seen] = self._start.step_prior(self._start.step.track, Stride(), AT_REST, seen)
        return self._priors[seen]

    def _finished(self, measurement: Measurement, fit: Fit) -> Fit:
        return finished(measurement, with_new_line(self._start, measurement, fit))

    def _explains(self, fit: Fit, *without: Point) -> bool:
        """Whether the fit makes the film's change, or its unexplained part, clearly smaller.

        A mishap that does neither is only one more free parameter.
        """
        return bool(np.any(self._change(fit.point) < SIMPLER * np.min([self._change(x) for x in without], 0)))

    def _change(self, point: Point) -> Array:
        """Return the rms of the film's change, and of the part that no simple kind of change explains."""
        index = self._start.model.film.index(point)
        return np.array(
            [rms(index - self._start.index), rms(self._start.odd_change(point, self._first, index))]
        )


def with_new_line(start: Start, measurement: Measurement, fit: Fit) -> Fit:
    """Refit with a new line where the residual has a feature, and return the likelier of the two fits."""
    if start.free_form is None:
        return fit
    signal, spectrum = measurement.signal(fit.point), measurement.spectrum
    residual = spectrum.values - signal.values
    if (component := start.free_form.new_line(residual, spectrum.spread(residual), signal.by_eps)) is None:
        return fit
    prior = replace(fit.prior, components=[*fit.prior.components, component])
    return min(fit, infer(measurement, prior, fit.unknowns, ITERATIONS, np.r_[fit.log_weights, 0]))


def _joined(known: Iterable[Mishap], more: Iterable[Mishap]) -> tuple[Mishap, ...]:
    return tuple(dict.fromkeys([*known, *more]))


def _afresh(step: Step, fit: Fit, allowed: tuple[Mishap, ...]) -> Step:
    belief = Belief.at_rest(fit.point, fit.covariance)
    track = Track(belief, step.track.log_weights, step.track.stride, mishaps=allowed)
    of_weights = moments_of_weights(step.measurement.model, fit)
    return Step(step.measurement, track, of_weights=of_weights, converged=fit.converged)
