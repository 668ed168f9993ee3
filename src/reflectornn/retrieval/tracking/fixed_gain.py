"""Between full fits, a film that changes slowly is followed with the last fit's Kalman gain.

Each spectrum then costs a few products of a matrix with a vector. One that this does not explain
to within its noise, or that has moved too far, gets a full fit instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.factors import conditioned
from reflectornn.estimation.filter import AT_REST, Belief
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.dispersion.film import CHANGE, applied
from reflectornn.model.instrument.exposure import GAIN
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.model.spectrum import Spectrum
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.readouts import Readouts
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.tracking import steps
from reflectornn.retrieval.tracking.steps import Step

# Changes of n + ik, as a share of its rms:
SLOW = 0.004  # in a frame
STRAIGHT = 0.004  # before the model is evaluated again
FARTHEST = 0.015  # before the derivatives are, in a full fit
PEAK_OVER_RMS = 8  # a sharp line changes few pixels, so the largest change counts too
AHEAD = 1.5  # the change to allow for, in units of the last stride's
STILLEST = -5.0  # the log weight of the leading kind, at least: a film at rest may start to move
LARGEST_GAIN, FEWEST_KNOWN = 0.08, 0.9
OUTLIER, BUMP, BUMP_PIXELS = 5.5, 5.0, 9  # in deviations: of one pixel, and of the mean of several


def is_slow(before: Array, after: Array, frames: int) -> bool:
    return distance(before, after) < SLOW * frames


@dataclass(frozen=True)
class FixedGain:
    measurement: Measurement
    readouts: Readouts
    fitted: Estimate  # the last full fit, with the bands of the frames that follow it
    mean: Array
    jacobian: Array
    by_film: Array
    gain: Array  # Kalman's: from what a spectrum has that was not expected, to the unknowns
    noise: Array
    # What the model gives at `mean`, as seen along its tangent from the latest evaluation:
    spectrum: Array
    eps: Array
    evaluated: Array  # n + ik there

    @classmethod
    def of(cls, start: Start, step: Step, estimate: Estimate) -> FixedGain:
        model, pixels, track = start.model, len(estimate.index), step.track
        prior = start.step_prior(track, track.stride, AT_REST, [SPECTRUM])
        family = prior.members(CHANGE)
        weights = prior.centre + family * max(2 * np.log(AHEAD), STILLEST - prior.centre[family].max())
        weights[[x.name == steps.OFF_PACE for x in prior.components]] = 2 * np.log(AHEAD / steps.PACE_SPREAD)
        spectrum, point = step.measurement.spectrum, model.layout.at(prior.mean)
        measurement, root = Measurement(model, {SPECTRUM: spectrum}), prior.root(weights)
        trial = measurement(point)
        rows, jacobian = trial.jacobian()
        noise = np.r_[
            spectrum.spread(spectrum.values - estimate.modelled), measurement.noise(trial.residual)[pixels:]
        ]
        covariance = conditioned(root, jacobian / noise[rows, None] @ root, 1e-14)
        jacobian, noise = jacobian[:pixels], noise[:pixels]
        wider = Belief(model.layout, track.belief.mean, covariance)
        return cls(
            measurement,
            start.readouts,
            start.estimate(replace(step, track=replace(track, belief=wider), transition=None)),
            prior.mean,
            jacobian,
            model.film.derivatives(point),
            covariance @ (jacobian.T / noise**2),
            noise,
            spectrum.values - trial.residual[:pixels],
            model.film.permittivity(point),
            estimate.index,
        )

    def follow(self, spectrum: Spectrum) -> tuple[FixedGain, Estimate | None]:
        """Return the gain for the next frame, and this frame's estimate, or None if it needs a full fit."""
        model, level = self.measurement.model, spectrum.gain_over(self.spectrum)
        if self.fitted.doubts or abs(level - 1) > LARGEST_GAIN or spectrum.known.mean() < FEWEST_KNOWN:
            return self, None
        # The spectrum's gain multiplies, so it is divided out first, and is then expected to be put back.
        at, log_level = model.layout.places[GAIN].start, np.log(level)
        change = self.gain @ (spectrum.values / level - self.spectrum + log_level * self.jacobian[:, at])
        unknowns = self.mean + change
        change[at] -= log_level
        modelled = level * (self.spectrum + self.jacobian @ change)
        index = refractive_index(self.eps + applied(self.by_film, change[model.film_place]))
        misfit = (spectrum.values - modelled) * spectrum.known / self.noise
        if not (is_noise(misfit) and distance(self.fitted.index, index) < FARTHEST):
            return self, None
        nm, readings = model.layout.at(unknowns).number(THICKNESS), self.readouts.weights @ unknowns
        estimate = replace(self.fitted, index=index, modelled=modelled, thickness=nm, readings=readings)
        change[at] = 0
        return self if distance(self.evaluated, index) < STRAIGHT else self._seen_from(change), estimate

    def _seen_from(self, change: Array) -> FixedGain:
        model = self.measurement.model
        point = model.layout.at(self.mean + change)
        eps = model.film.permittivity(point)
        return replace(
            self,
            spectrum=self.measurement.signal(point).values - self.jacobian @ change,
            eps=eps - applied(self.by_film, change[model.film_place]),
            evaluated=refractive_index(eps),
        )


def is_noise(misfit: Array) -> bool:
    bumps = np.convolve(misfit, np.full(BUMP_PIXELS, BUMP_PIXELS**-0.5), "valid")
    overall = misfit @ misfit / len(misfit) < 1.3 + 6 / np.sqrt(len(misfit))
    return bool(overall and abs(misfit).max() < OUTLIER and abs(bumps).max() < BUMP)


def distance(before: Array, after: Array) -> float:
    apart = after - before
    return max(rms(apart), float(abs(apart).max()) / PEAK_OVER_RMS) / rms(before)
