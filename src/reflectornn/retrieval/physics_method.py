"""The methods "physics" and "hybrid", which differ in whether the network proposes."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval import tracking
from reflectornn.retrieval.changes import EXPLANATIONS, new_line
from reflectornn.retrieval.coasting import Coast, is_slow
from reflectornn.retrieval.estimates import Estimate, Step
from reflectornn.retrieval.follower import Follower
from reflectornn.retrieval.model import Measurement, Proposal
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.solver import Fit, Prior, infer
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.start import Start
from reflectornn.retrieval.tracking import Belief, Transition
from reflectornn.retrieval.trust import rms

ITERATIONS = 20
FITS_BEFORE_COASTING, STRIDE_GROWTH, LONGEST_STRIDE = 3, 3, 96
NETWORK_AGREES = 1.5  # in its own deviations
LARGE_STEP, ODD_SHARE = 0.05, 0.04
SUSPECT_CREEP = 0.004
RIVAL_SLACK, RIVALS_FADE = 5.0, 0.85  # in surprise; in a step
LAMP_JUMP, LAMP_JUMP_SURPRISE = 0.1, 8.0
ANCHOR_EVERY, COASTING_ANCHOR_EVERY = 10, 2  # full fits, to each that is also made from the first state
SURER = 0.8  # bands this much narrower
PARTED = 0.5  # in the stated deviations of such a fit
PACE_CHANGED, FASTEST = 0.4, 3


class PhysicsFollower(Follower):
    """Fits each spectrum from the expected state, then tries what else its result calls for."""

    def __init__(self, start: Start, longest_stride: int) -> None:
        super().__init__(start)
        self._longest_stride, self._fitted = longest_stride, 0
        self._stride = self._last_stride = 1  # frames from one full fit to the next
        self._coast: Coast | None = None

    def coast(self, spectrum: Spectrum) -> Estimate | None:
        if self._coast is None or self._stride >= min(
            STRIDE_GROWTH * self._last_stride, self._longest_stride
        ):
            return None
        self._coast, estimate = self._coast.follow(spectrum)
        self._stride += estimate is not None
        return estimate

    def update(self, frame: Frame) -> Estimate:
        before, earlier = self.step, self.latest
        estimate = super().update(frame)
        if self.step is not before:
            self._fitted += 1
            may_coast = self._fitted >= FITS_BEFORE_COASTING and self._longest_stride > 1
            slow = is_slow(earlier.index, estimate.index, self._stride)
            self._coast = Coast.of(self.start, self.step, estimate) if may_coast and slow else None
            self._stride, self._last_stride = 1, self._stride
        return estimate

    def _solve(self, frame: Frame) -> tuple[Estimate, Step, Array | None]:
        measurement = Measurement(self.model, *frame)
        step, memory = self._next_step(measurement)
        estimate = self.start.estimate(step)
        every = ANCHOR_EVERY if self._stride == 1 else COASTING_ANCHOR_EVERY
        if (self._fitted + 1) % every or estimate.doubts:
            return estimate, step, memory
        # Over many steps, small biases add up in what the spectra hardly show. A fit straight from
        # the first state has no such drift, and takes over when the two have parted.
        direct = self._from_the_start(measurement, step.belief)
        anchored = self.start.estimate(direct)
        ours, its = rms(estimate.deviation), rms(anchored.deviation)
        parted = rms(anchored.index - estimate.index) > PARTED * its
        # Drift leads away from the first state. A direct fit that strays farther has lost its way.
        nearer = rms(anchored.index - self.start.index) < 1.1 * rms(estimate.index - self.start.index)
        is_better = (parted and nearer and its < 2 * ours) or (self._stride > 1 and its < SURER * ours)
        if (
            is_better
            and not anchored.doubts
            and frame.spectrum.fits_as_well(anchored.modelled, estimate.modelled)
        ):
            return anchored, direct, memory
        return estimate, step, memory

    def _from_the_start(self, measurement: Measurement, latest: Belief) -> Step:
        model, first = self.model, self.start.step.belief
        prior = tracking.predict(model, first, measurement.bare is not None, 0.0)
        wide = prior.centre + 2 * np.array([kind.family for kind in prior.kinds])
        fit = self._with_new_line(
            measurement, infer(measurement, prior, latest.mean[: model.size], ITERATIONS, wide)
        )
        belief = Belief.at_rest(model, fit.unknowns, fit.root @ fit.root.T)
        return Step(measurement, replace(belief, log_weights=latest.log_weights))

    def _next_step(self, measurement: Measurement) -> tuple[Step, Array | None]:
        model, belief = self.model, self.step.belief
        pace = belief.pace * self._stride / self._last_stride
        prior = tracking.predict(model, belief, measurement.bare is not None, pace)
        fits = [infer(measurement, prior, prior.mean, ITERATIONS)]
        memory, proposed, agreeing = None, None, 0.0
        if self.start.proposer is not None:
            proposed, deviation, memory = self.start.propose(measurement.spectrum, self._memory)
            proposed = proposed + self.start.index - self.start.setup.baseline
            agreeing = NETWORK_AGREES * rms(deviation)
            if rms(model.index(fits[0].unknowns) - proposed) > agreeing:
                fits.append(self._from_network(measurement, fits[0], proposed, rms(deviation)))
        fits += self._after_lamp_jump(measurement, prior) + self._other_explanations(measurement, min(fits))
        fit, *others = sorted(fits)
        # A rival to the first step stays one, and grows as that step is repeated.
        rival = self.step.rival * min(1 + pace / max(belief.steps, 1), 2) * RIVALS_FADE
        for other in others:
            apart = abs(model.index(other.unknowns) - model.index(fit.unknowns))
            rival = np.maximum(rival, apart * np.exp((fit.surprise - other.surprise) / RIVAL_SLACK))
        fit = self._with_new_line(measurement, fit)

        found = tracking.fitted_pace(model, belief, fit, pace)
        if abs(found - pace) > PACE_CHANGED:  # the last step's errors carry over at the pace found
            pace = float(np.clip(found, -FASTEST, FASTEST))
            mean, covariance = tracking.expect(model, belief, pace)
            prior = replace(fit.prior, mean=mean, covariance=covariance)
            fit = infer(measurement, prior, fit.unknowns, 3, fit.log_weights)
        step = Step(
            measurement,
            tracking.update(model, belief, fit, pace),
            Transition(belief, pace, fit),
            rival,
            None if proposed is None or rms(model.index(fit.unknowns) - proposed) < agreeing else proposed,
        )
        return step, memory

    def _from_network(self, measurement: Measurement, fit: Fit, proposed: Array, deviation: float) -> Fit:
        """A second fit, from the network's answer."""
        prior = fit.prior
        weights = np.maximum(fit.log_weights, prior.centre)
        near = infer(Proposal(self.model, proposed, 2 * deviation), prior.fixed(weights), prior.mean, 5)
        return infer(measurement, prior, near.unknowns, ITERATIONS, weights)

    def _other_explanations(self, measurement: Measurement, fit: Fit) -> list[Fit]:
        """Fits that each let some kinds of change go first: the evidence has a peak for each."""
        prior, index = fit.prior, self.model.index(fit.unknowns)
        creeping = tracking.suspects(self.model, *fit.evidence_slopes, SUSPECT_CREEP)
        leaders: list[tuple[str, ...]] = [(kind.name,) for kind in prior.kinds if kind.name in creeping]
        step = rms(index - self.latest.index)
        odd = rms(self.start.odd_change(fit.unknowns, self.step.belief.mean, index))
        if step > LARGE_STEP * rms(index) and odd > ODD_SHARE * step:
            leaders += EXPLANATIONS
        leads = [
            [tracking.LEAD if x.name in names else -2 * x.family for x in prior.kinds] for names in leaders
        ]
        return [infer(measurement, prior, prior.mean, ITERATIONS, prior.centre + lead) for lead in leads]

    def _after_lamp_jump(self, measurement: Measurement, prior: Prior) -> list[Fit]:
        """A fit with the gain set free, if the spectrum looks like the last one rescaled."""
        gain, values = self.model.gains.start, measurement.spectrum.values
        before = self.latest.modelled / np.exp(self.step.belief.mean[gain])
        jump = measurement.spectrum.gain_over(before)
        if not (
            jump > 0
            and abs(jump - 1) > LAMP_JUMP
            and rms(values - jump * before) < 0.4 * rms(values - before)
        ):
            return []
        start = prior.mean.copy()
        start[gain] = np.log(jump)
        expected = {**prior.expected, "gain": 2 * np.log(abs(start[gain]) / tracking.FLICKER)}
        fit = infer(measurement, replace(prior, expected=expected), start, ITERATIONS)
        return [replace(fit, surprise=fit.surprise + LAMP_JUMP_SURPRISE)]

    def _with_new_line(self, measurement: Measurement, fit: Fit) -> Fit:
        model, spectrum = self.model, measurement.spectrum
        eps = model.film.permittivity(fit.unknowns[model.sample])
        residual = spectrum.values - measurement.modelled(fit.unknowns, eps)[0]
        by_eps = model.see(fit.unknowns, eps).by_eps
        kind = new_line(model.film, model.sample.start, residual, spectrum.spread(residual), by_eps)
        if kind is None:
            return fit
        prior = replace(fit.prior, kinds=[*fit.prior.kinds, kind])
        return min(fit, infer(measurement, prior, fit.unknowns, ITERATIONS, np.r_[fit.log_weights, 0]))
