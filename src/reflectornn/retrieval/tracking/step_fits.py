"""Fits one step of the filter from the predicted state, and from other starts if that fit needs them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.solver import Fit, infer
from reflectornn.model.dispersion.film import CHANGE
from reflectornn.model.dispersion.lines import LINES
from reflectornn.model.instrument.exposure import FLICKER, GAIN
from reflectornn.model.measurement import Measurement
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.starts.moved_lines import moved_lines
from reflectornn.retrieval.starts.network import Proposal
from reflectornn.retrieval.tracking.direct_fits import ITERATIONS
from reflectornn.retrieval.tracking.steps import LEAD

NETWORK_AGREES = 1.5  # in its own deviations
LARGE_STEP, ODD_SHARE = 0.05, 0.04
OF_LINES = ("shift", "bleach", "broaden")
EXPLANATIONS = (("carriers", "background"), ("all grow", "all shift", "all damp"))
DECISIVE = 60.0  # in deviance
LAMP_JUMP, LAMP_JUMP_DEVIANCE = 0.1, 8.0


class StepFits:
    """`before` and `latest` are the last good state's unknowns and estimate."""

    def __init__(
        self, start: Start, measurement: Measurement, prior: Prior, before: Point, latest: Estimate
    ) -> None:
        self._start, self._measurement, self._prior = start, measurement, prior
        self._before, self._latest = before, latest

    def all(self, proposal: tuple[Array, float] | None) -> list[Fit]:
        """Return the fits, the likeliest first. `proposal` is the network's n + ik and its deviation."""
        prior = self._prior
        fits = [first := self._from(prior.mean)]
        if LINES in prior.layout and (not first.converged or self._is_unexplained(first)):
            start = moved_lines(self._measurement, prior.layout.at(prior.mean))
            fits.append(self._from(start.vector, self._led_by(OF_LINES)))
        if proposal is not None:
            fits += self._from_network(min(fits), *proposal)
        # The marginal likelihood has a peak for each kind of change, and lines can mimic another kind.
        if any(self._is_unexplained(x) for x in fits if x.deviance < min(fits).deviance + DECISIVE):
            fits += [self._from(prior.mean, self._led_by(names)) for names in EXPLANATIONS]
        return sorted(fits + self._after_lamp_jump())

    def _from(self, unknowns: Array, log_weights: Array | None = None) -> Fit:
        return infer(self._measurement, self._prior, unknowns, ITERATIONS, log_weights)

    def _is_unexplained(self, fit: Fit) -> bool:
        """Whether the step is large, and simple kinds of change leave a part of it unexplained."""
        index = self._start.model.film.index(fit.point)
        step = rms(index - self._latest.index)
        is_large = step > LARGE_STEP * rms(index)
        return is_large and rms(self._start.odd_change(fit.point, self._before, index)) > ODD_SHARE * step

    def _led_by(self, names: Collection[str]) -> Array:
        """Return log weights with which these components are tried before the film's other changes."""
        prior = self._prior
        return prior.centre + np.where(
            [x.name in names for x in prior.components], LEAD, -2 * prior.members(CHANGE)
        )

    def _from_network(self, best: Fit, proposed: Array, deviation: float) -> list[Fit]:
        """Return a fit that starts from the network's answer, unless the best one agrees with that."""
        model, prior = self._start.model, self._prior
        if not rms(model.film.index(best.point) - proposed) > NETWORK_AGREES * deviation:
            return []
        weights = np.maximum(best.log_weights, prior.centre)
        near = infer(Proposal(model, proposed, 2 * deviation), prior.fixed(weights), prior.mean, 5)
        return [self._from(near.unknowns, weights)]

    def _after_lamp_jump(self) -> list[Fit]:
        """Return a fit with a free gain, if the spectrum looks like the last one rescaled."""
        spectrum, prior = self._measurement.spectrum, self._prior
        before = self._latest.modelled / np.exp(self._before.number(GAIN))
        jump = spectrum.gain_over(before)
        is_rescaled = rms(spectrum.values - jump * before) < 0.4 * rms(spectrum.values - before)
        if not (jump > 0 and abs(jump - 1) > LAMP_JUMP and is_rescaled):
            return []
        start = prior.layout.at(prior.mean).moved({GAIN: np.log([jump])})
        expected = {**prior.expected, GAIN: 2 * np.log(abs(np.log(jump)) / FLICKER)}
        fit = infer(self._measurement, replace(prior, expected=expected), start.vector, ITERATIONS)
        return [fit.handicapped(LAMP_JUMP_DEVIANCE)]
