"""The methods, a spectrum at a time. A state that is not trusted leaves no trace on the next."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.retrieval import tracking, trust
from reflectornn.retrieval.calibration import RIVAL_MARGIN
from reflectornn.retrieval.model import GAIN_SPREAD, Measurement, Proposal, see
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.solver import Fit, Prior, infer
from reflectornn.retrieval.start import Estimate, Start, Step, in_quadrature
from reflectornn.retrieval.tracking import Transition
from reflectornn.retrieval.trust import rms

ITERATIONS = 20
NETWORK_AGREES = 1.5  # in its own deviations
LAMP_JUMP = 0.1
PACE_CHANGED = 0.4


class Follower:
    """What all methods share: screening frames, and remembering the last good one."""

    def __init__(self, start: Start) -> None:
        self.start, self.model, self.step = start, start.model, start.step
        self.latest = start.estimate(start.step)
        self._spectrum = start.step.measurement.spectrum
        self._memory: Array | None = None

    def update(self, frame: Frame) -> Estimate:
        """The next state. `step` moves on only if it can be revised in hindsight."""
        if doubts := trust.frame_doubts(frame.spectrum, self._spectrum, self.start.without_film):
            return self._unknown(doubts)
        estimate, step, memory = self._solve(frame)
        if not all(np.isfinite(x).all() for x in (estimate.index, estimate.deviation, estimate.modelled)):
            return self._unknown(["The fit diverged. Check this spectrum."])
        if not estimate.doubts:
            self.latest, self.step, self._spectrum, self._memory = estimate, step, frame.spectrum, memory
        return estimate

    def _unknown(self, doubts: list[str]) -> Estimate:
        """The last good state stands in, with bands as wide as its values."""
        return replace(self.latest, deviation=abs(self.latest.index) * (1 + 1j), doubts=doubts)

    def _solve(self, frame: Frame) -> tuple[Estimate, Step, Array | None]:
        raise NotImplementedError


class NetworkFollower(Follower):
    """The network's own answer. The physics only checks it, by modelling its spectrum."""

    def __init__(self, start: Start) -> None:
        super().__init__(start)
        setup = start.setup
        assert setup.network is not None and setup.baseline is not None
        refusal = setup.network.refusal(setup.wavelength, setup.baseline, self.latest.thickness, 0)
        if refusal and not start.doubts:
            raise InputError(f"The network cannot serve this run: {refusal}. Use the method 'hybrid'.")
        # The network takes the baseline as it is, so what the calibration would correct stays an error.
        self._baseline_deviation = in_quadrature(self.latest.deviation, start.index - setup.baseline)
        self.latest = replace(self.latest, index=setup.baseline, deviation=self._baseline_deviation)

    def _solve(self, frame: Frame) -> tuple[Estimate, Step, Array | None]:
        model, unknowns, spectrum = self.model, self.step.belief.mean, frame.spectrum
        index, deviation, memory = self.start.propose(spectrum, self._memory)
        deviation = in_quadrature(deviation, self._baseline_deviation)
        modelled, by_eps, _ = see(model.surroundings, unknowns[model.stack], index**2, model.relative)
        gain = (modelled @ spectrum.values) / (modelled @ modelled)
        by_index = 2 * index * by_eps
        explicable = 2 * rms(np.hypot(by_index.real * deviation.real, by_index.imag * deviation.imag))
        doubts = trust.fit_doubts(spectrum, gain * modelled, allowance=explicable)
        doubts += trust.gain_doubts(gain, "this spectrum") + trust.index_doubts(index, deviation)
        return (
            replace(self.latest, index=index, deviation=deviation, modelled=gain * modelled, doubts=doubts),
            self.step,
            memory,
        )


class PhysicsFollower(Follower):
    """Fits each spectrum from the expected state, and also from the network's if the two disagree."""

    def _solve(self, frame: Frame) -> tuple[Estimate, Step, Array | None]:
        model, belief, with_bare = self.model, self.step.belief, frame.bare is not None
        measurement, pace = Measurement(model, *frame), belief.pace
        prior = tracking.predict(model, belief, with_bare, pace)
        fit = infer(measurement, prior, self._allow_for_lamp_jump(prior, frame), ITERATIONS)
        rival: Array | float = 0.0
        memory = None
        if self.start.proposer is not None:
            proposed, deviation, memory = self.start.propose(frame.spectrum, self._memory)
            proposed = proposed + self.start.index - self.start.setup.baseline
            if rms(model.index(fit.unknowns) - proposed) > NETWORK_AGREES * rms(deviation):
                fit, rival = self._second_opinion(
                    measurement, prior, fit, Proposal(model, proposed, 2 * rms(deviation))
                )

        found = tracking.fitted_pace(model, belief, prior, fit, pace)
        if abs(found - pace) > PACE_CHANGED:  # the last step's errors carry over at the pace found
            pace = float(np.clip(found, -3, 3))
            prior = replace(tracking.predict(model, belief, with_bare, pace), expected=prior.expected)
            fit = infer(measurement, prior, fit.unknowns, 3, fit.log_weights)
        after = tracking.update(model, belief, prior, fit, pace)
        step = Step(measurement, after, Transition(belief, pace, fit.prior_root), rival)
        return self.start.estimate(step), step, memory

    def _allow_for_lamp_jump(self, prior: Prior, frame: Frame) -> Array:
        """The start for a fit. If the spectrum is just the last one rescaled, its gain is set free."""
        start, gain, values = prior.mean.copy(), self.model.gains.start, frame.spectrum.values
        before = self.latest.modelled / np.exp(self.step.belief.mean[gain])
        jump = (before @ values) / (before @ before)
        if (
            abs(jump - 1) > LAMP_JUMP
            and jump > 0
            and rms(values - jump * before) < 0.4 * rms(values - before)
        ):
            start[gain] = np.log(jump)
            prior.expected["gain"] = 2 * np.log(abs(start[gain]) / GAIN_SPREAD)
        return start

    def _second_opinion(
        self, measurement: Measurement, prior: Prior, fit: Fit, proposal: Proposal
    ) -> tuple[Fit, Array | float]:
        """The likelier of `fit` and a fit from the network's answer, and their distance if it is close."""
        near = infer(proposal, prior.fixed(np.maximum(fit.log_weights, prior.centre)), prior.mean, 5)
        best, other = sorted([fit, infer(measurement, prior, near.unknowns, ITERATIONS)])
        if other.surprise > best.surprise + RIVAL_MARGIN:
            return best, 0.0
        return best, abs(self.model.index(best.unknowns) - self.model.index(other.unknowns))


def follow(start: Start) -> Follower:
    return NetworkFollower(start) if start.method == "network" else PhysicsFollower(start)
