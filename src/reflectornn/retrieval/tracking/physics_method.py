"""Implements the methods "physics" and "hybrid". In "hybrid", the network also proposes a start."""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation import filter
from reflectornn.estimation.filter import Transition
from reflectornn.estimation.solver import finished, infer
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget.bands import moments_of_weights
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.tracking import steps
from reflectornn.retrieval.tracking.direct_fits import DirectFits, with_new_line
from reflectornn.retrieval.tracking.fixed_gain import FixedGain, is_slow
from reflectornn.retrieval.tracking.follower import Follower
from reflectornn.retrieval.tracking.mishaps import sudden_doubts
from reflectornn.retrieval.tracking.step_fits import StepFits
from reflectornn.retrieval.tracking.steps import Step, Stride
from reflectornn.retrieval.tracking.stimulus import Course

FITS_BEFORE_REUSE, STRIDE_GROWTH, LONGEST_STRIDE = 3, 3, 243
RIVAL_SLACK, RIVALS_FADE = 5.0, 0.85  # in deviance; in a step
ANCHOR_EVERY, SLOW_ANCHOR_EVERY = 10, 2  # full fits, to each that is also made from the first state
SURER = 0.8  # bands this much narrower
PARTED = 0.5  # in the stated deviations of such a fit
PACE_CHANGED, FASTEST = 0.4, 3
MISLEADING = 2.0  # a stimulus is passed over if it foretells a spectrum this many times worse than time does


class PhysicsFollower(Follower):
    """Follows the film with the iterated Kalman filter, and checks it against fits from the first state."""

    def __init__(self, start: Start, longest_stride: int, course: Course) -> None:
        super().__init__(start)
        self._longest_stride, self._course, self._fitted = longest_stride, course, 0
        self._frames = self._last_frames = 1  # from one full fit to the next
        self._fixed_gain: FixedGain | None = None
        self.deviance = 0.0  # of the frames that it has fitted, each given those before
        self._direct, self._tested = DirectFits(start), 0.0

    def fixed_gain_update(self, spectrum: Spectrum) -> Estimate | None:
        if self._fixed_gain is None or self._frames >= min(
            STRIDE_GROWTH * self._last_frames, self._longest_stride
        ):
            return None
        self._fixed_gain, estimate = self._fixed_gain.follow(spectrum)
        self._frames += estimate is not None
        return estimate

    def update(self, frame: Frame, stimulus: float = np.nan) -> Estimate:
        before, earlier = self.step, self.latest
        estimate = super().update(frame, stimulus)
        if self.step is not before:
            self._fitted += 1
            self._course = self._course.moved(stimulus, self._frames, self.step.track.stride.rate)
            # The reused gain is that of one spectrum of an intensity.
            is_alone = not (frame.keys() & self.model.others.keys() or self.model.main.exposure.exact)
            may_reuse = self._fitted >= FITS_BEFORE_REUSE and self._longest_stride > 1 and is_alone
            slow = is_slow(earlier.index, estimate.index, self._frames)
            self._fixed_gain = FixedGain.of(self.start, self.step, estimate) if may_reuse and slow else None
            self._frames, self._last_frames = 1, self._frames
        return estimate

    def _solve(self, frame: Frame, stimulus: float) -> tuple[Estimate, Step, Array | None]:
        measurement = Measurement(self.model, frame)
        step, memory = self._next_step(measurement, self._stride(measurement, stimulus))
        step, self._tested = self._direct.allowing_for_mishaps(step, self._tested)
        estimate = self.start.estimate(step)
        if not self._fitted:
            unasked = [
                x for x in step.track.mishaps if x.block != THICKNESS or not self.start.setup.vary_thickness
            ]
            doubts = sudden_doubts(unasked, self.step.track.belief.point, step.track.belief.point)
            estimate = replace(estimate, doubts=estimate.doubts or doubts)
        every = ANCHOR_EVERY if self._frames == 1 else SLOW_ANCHOR_EVERY
        if (self._fitted + 1) % every or estimate.doubts:
            return estimate, step, memory
        return *(self.anchored(step, estimate) or (estimate, step)), memory

    def anchored(self, step: Step, estimate: Estimate, apart: float = PARTED) -> tuple[Estimate, Step] | None:
        """Return a fit straight from the first state, if it should replace the filter's.

        Over many steps, small biases add up in what the spectra hardly show. Such a fit has no drift, and
        takes over when the two have parted.
        """
        direct = self._direct.anchor(step)
        anchored = self.start.estimate(direct)
        ours, its = rms(estimate.deviation), rms(anchored.deviation)
        parted = rms(anchored.index - estimate.index) > apart * its
        # Drift leads away from the first state. A direct fit that strays farther has lost its way.
        nearer = rms(anchored.index - self.start.index) < 1.1 * rms(estimate.index - self.start.index)
        is_better = (parted and nearer and its < 2 * ours) or (self._frames > 1 and its < SURER * ours)
        fits = step.measurement.spectrum.fits_as_well(anchored.modelled, estimate.modelled)
        return (anchored, direct) if is_better and fits and not anchored.doubts else None

    def _stride(self, measurement: Measurement, stimulus: float) -> Stride:
        """Return the step's length by the stimulus, or by time if the film clearly does not follow it."""
        track, spectrum = self.step.track, measurement.spectrum
        by_time = Stride(self._frames, track.stride.rate)
        by_stimulus = by_time._replace(rate=self._course.rate(stimulus, self._frames, by_time.rate))
        if not track.steps or by_stimulus == by_time:
            return by_stimulus

        def miss(stride: Stride) -> float:
            foretold = measurement.signal(
                self.model.layout.at(filter.expected_mean(track.belief, track.pace(stride)))
            ).values
            return float(
                np.median(spectrum.spread(spectrum.values - spectrum.gain_over(foretold) * foretold))
            )

        return by_time if miss(by_stimulus) > MISLEADING * miss(by_time) else by_stimulus

    def _next_step(self, measurement: Measurement, stride: Stride) -> tuple[Step, Array | None]:
        film, track = self.model.film, self.step.track
        pace = track.pace(stride)
        prior = self.start.step_prior(track, stride, pace, measurement.frame)
        proposal = memory = None
        if self.start.proposer is not None and not track.mishaps:
            proposed, deviation, memory = self.start.propose(measurement.spectrum, self._memory)
            proposal = proposed + self.start.index - self.start.setup.baseline, rms(deviation)
        fit, *others = StepFits(self.start, measurement, prior, track.belief.point, self.latest).all(proposal)
        # A rival to the first step stays one, and grows as that step is repeated.
        growth = min(1 + abs(pace.driven) / max(track.steps, 1), 2) * RIVALS_FADE
        rival, rival_nm = growth * self.step.rival, growth * self.step.rival_nm
        for other in others:
            apart = abs(film.index(other.point) - film.index(fit.point))
            rival = np.maximum(rival, apart * np.exp((fit.deviance - other.deviance) / RIVAL_SLACK))
        fit = finished(measurement, with_new_line(self.start, measurement, fit))
        converged, self.deviance = fit.converged, self.deviance + fit.deviance

        found, scale = (
            steps.fitted_pace(self.model, track, stride, pace, fit),
            abs(stride.rate / track.stride.rate),
        )
        if (
            abs(found - pace.driven) > PACE_CHANGED * scale
        ):  # the last step's errors carry over at the pace found
            pace = pace._replace(driven=float(np.clip(found, -FASTEST * scale, FASTEST * scale)))
            mean, covariance = filter.predict(track.belief, pace)
            fit = infer(
                measurement,
                replace(fit.prior, mean=mean, covariance=covariance),
                fit.unknowns,
                3,
                fit.log_weights,
            )
        transition = Transition(track.belief, pace, fit)
        of_weights = self.step.of_weights + moments_of_weights(self.model, fit)
        after = steps.after(track, stride, transition)
        return Step(measurement, after, transition, rival, of_weights, converged, rival_nm), memory
