"""Fits a state in one step from the first. Such a fit sees the whole change, but the filter sees parts."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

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
FIRST_ITERATIONS, FAR_BEHIND = 8, 40.0  # the second in deviance
ALL_BEHIND = 20.0  # in deviance: more than a fit pays for the mishaps that it does not need
MANY_STEPS = 2.0  # the log weight from which a whole run's change is sought
SLACK = 3.0  # in deviance, by which rough fits of one explanation differ
SIMPLER = 0.7  # what a mishap must leave, at most, of the film's change or of its odd part
LIKELY = 0.15  # odds against the likeliest mishap, from which another is allowed for as well
RULED_OUT = 0.02  # odds
UNSURE_START = 8.0  # in deviance. Errors of a film that was found from one spectrum pass for mishaps too.
NOTABLE, RETRIED = 0.005, 1.45  # the least mark to test, of n + ik; how much it must grow to be tested again


class DirectFits:
    def __init__(self, start: Start) -> None:
        self._start, self._first = start, start.step.track.belief.point
        self._priors: dict[frozenset[str], Prior] = {}  # of a first step, by the channels that it sees
        # By the spectrum that showed a new mishap, how far its rivals lie. The run is then followed again.
        self._rivals: dict[bytes, tuple[Array | float, float]] = {}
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
        if (key := measurement.spectrum.values.tobytes()) in self._rivals:
            step = _with_rivals(step, *self._rivals[key])
        marks = self._suspicion.marks(measurement, point)
        if (mark := marks.largest) < max(NOTABLE, RETRIED * tested):
            return step, tested
        if not (fits := self._on_the_tangent(measurement, point, known, marks)):
            return step, mark
        best, points = int(_odds(fits).argmax()), [point, *(x.point for x in fits[1:])]
        is_new = best > 0 and [*marks.alone][best - 1] not in known
        if _calls_for(fits, best, is_new):
            # The tangent misleads after a large change, so the model itself must agree.
            plain = self._off_the_tangent(measurement, fits[0])
            fit = self._off_the_tangent(measurement, fits[best], plain.deviance)
            lead = plain.deviance - fit.deviance - self._price * is_new
            modelled = (measurement.signal(x).values for x in (fit.point, point))
            if not (np.isfinite(lead) and measurement.spectrum.fits_as_well(*modelled)):
                return step, mark
            fits[0] = min(fits[0], replace(fits[0], deviance=fits[best].deviance + lead))
            if _calls_for(fits, best, is_new):
                allowed = _joined(known, compress(marks.alone, _odds(fits)[1:] > LIKELY))
                points[best] = fit.point
                step = _among(_afresh(step, fit, allowed), points, _odds(fits))
                if allowed != known:
                    self._rivals[key] = step.rival, step.rival_nm
                return step, 0.0
        points[_odds(fits).argmax()] = point
        return _among(step, points, _odds(fits)), mark

    def _on_the_tangent(
        self, measurement: Measurement, point: Point, known: tuple[Mishap, ...], marks: Marks
    ) -> list[Fit]:
        """Fit the state with no new mishap, and then with each. Return nothing if none can explain it.

        All share the model's tangent at the filter's state. That is quick, and it is fair: fits of the model
        itself end at different minima, which can differ by more than a mishap explains.
        """
        tangent = Tangent(measurement, point)

        def with_mishaps(amounts: dict[Mishap, float]) -> Fit:
            start = point.moved(
                {x.block: point.raw(x.block) + y * x.move(self._first) for x, y in amounts.items()}
            )
            prior, weights = mishaps.over_a_run(self._prior(measurement), _joined(known, amounts), start)
            return infer(tangent, prior, point.vector, ITERATIONS, weights)

        # What all mishaps together cannot explain, no single one can. That spares most runs the other fits.
        if not self._explains(with_all := with_mishaps(marks.together), point):
            return []
        fits = [plain := with_mishaps({})]
        is_behind = with_all.deviance > plain.deviance + ALL_BEHIND
        if plain.factors is None or is_behind or not self._explains(with_all, point, plain.point):
            return []
        for mishap, amount in marks.alone.items():
            fit, price = with_mishaps({mishap: amount}), self._price * (mishap not in known)
            fits.append(fit.handicapped(price if self._explains(fit, point, plain.point) else np.inf))
        return fits

    def _off_the_tangent(self, measurement: Measurement, fit: Fit, rival: float = np.inf) -> Fit:
        """Repeat a fit with the model itself. Give up early if it is far behind the deviance of a `rival`."""
        fit = infer(measurement, fit.prior, fit.unknowns, FIRST_ITERATIONS, fit.log_weights)
        return self._finished(measurement, fit) if fit.deviance < rival + FAR_BEHIND else fit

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


def _calls_for(fits: list[Fit], best: int, is_new: bool) -> bool:
    """Whether the fit with a mishap, at `best`, should replace the first, which has none."""
    return (is_new and fits[best] < fits[0]) or _odds(fits)[0] < RULED_OUT


def _among(step: Step, points: list[Point], odds: Array) -> Step:
    """Return the step with its rms distance to these other explanations."""
    film, own = step.measurement.model.film, step.track.belief.point
    indices, nm = np.array([film.index(x) for x in points]), np.array([x.number(THICKNESS) for x in points])
    return _with_rivals(
        step, scatter(indices - film.index(own), odds), float(scatter(nm - own.number(THICKNESS), odds))
    )


def _with_rivals(step: Step, rival: Array | float, rival_nm: float) -> Step:
    return replace(step, rival=np.maximum(step.rival, rival), rival_nm=max(step.rival_nm, rival_nm))


def _odds(fits: list[Fit]) -> Array:
    """Return each fit's odds against the likeliest."""
    return np.exp([(min(fits).deviance - fit.deviance) / SLACK for fit in fits])


def _joined(known: Iterable[Mishap], more: Iterable[Mishap]) -> tuple[Mishap, ...]:
    return tuple(dict.fromkeys([*known, *more]))


def _afresh(step: Step, fit: Fit, allowed: tuple[Mishap, ...]) -> Step:
    belief = Belief.at_rest(fit.point, fit.covariance)
    track = Track(belief, step.track.log_weights, step.track.stride, mishaps=allowed)
    of_weights = moments_of_weights(step.measurement.model, fit)
    return Step(step.measurement, track, of_weights=of_weights, converged=fit.converged)
