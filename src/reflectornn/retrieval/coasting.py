"""Between full fits, a film that changes slowly is followed with the last fit's factorisation.

Each spectrum then costs a few products of a matrix with a vector. One that this does not explain
to within its noise, or that has moved too far, gets a full fit instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import refractive_index
from reflectornn.retrieval import tracking
from reflectornn.retrieval.estimates import Estimate, Step
from reflectornn.retrieval.film import applied
from reflectornn.retrieval.model import Measurement
from reflectornn.retrieval.solver import conditioned
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.start import Start
from reflectornn.retrieval.tracking import Belief
from reflectornn.retrieval.trust import rms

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
    return _distance(before, after) < SLOW * frames


@dataclass(frozen=True)
class Coast:
    measurement: Measurement
    fitted: Estimate  # the last full fit, with the bands of the frames that follow it
    mean: Array
    jacobian: Array
    by_film: Array
    gain: Array  # from what a spectrum has that was not expected, to the unknowns
    noise: Array
    # What the model gives at `mean`, as seen along its tangent from the latest evaluation:
    spectrum: Array
    eps: Array
    evaluated: Array  # n + ik there

    @classmethod
    def of(cls, start: Start, step: Step, estimate: Estimate) -> "Coast":
        model, pixels = start.model, len(estimate.index)
        prior = tracking.predict(model, step.belief, False, 0.0)
        family = np.array([kind.family for kind in prior.kinds])
        weights = prior.centre + family * max(2 * np.log(AHEAD), STILLEST - prior.centre[family].max())
        weights[[kind.name == "pace" for kind in prior.kinds]] = 2 * np.log(AHEAD / tracking.PACE_SPREAD)
        measurement, root = replace(step.measurement, bare=None), prior.root(weights)
        eps = model.film.permittivity(prior.mean[model.sample])
        trial, values = measurement.trial(prior.mean, eps), measurement.spectrum.values
        rows, jacobian = trial.jacobian()
        noise = np.r_[
            measurement.spectrum.spread(values - estimate.modelled),
            measurement.noise(trial.residual)[pixels:],
        ]
        covariance = conditioned(root, jacobian / noise[rows, None] @ root, 1e-14)
        jacobian, noise = jacobian[:pixels], noise[:pixels]
        wider = start.estimate(replace(step, belief=Belief(step.belief.mean, covariance), transition=None))
        return cls(
            measurement,
            wider,
            prior.mean,
            jacobian,
            model.film.derivatives(prior.mean[model.sample]),
            covariance @ (jacobian.T / noise**2),
            noise,
            values - trial.residual[:pixels],
            eps,
            estimate.index,
        )

    def follow(self, spectrum: Spectrum) -> tuple["Coast", Estimate | None]:
        """What to use for the next frame, and this frame's state unless it needs a full fit."""
        model, level = self.measurement.model, spectrum.gain_over(self.spectrum)
        if self.fitted.doubts or abs(level - 1) > LARGEST_GAIN or spectrum.known.mean() < FEWEST_KNOWN:
            return self, None
        # A gain multiplies, so it is divided out first, and is then expected to be put back.
        at = model.gains.start
        news = spectrum.values / level - self.spectrum + np.log(level) * self.jacobian[:, at]
        change = self.gain @ news
        change[at] -= np.log(level)
        modelled = level * (self.spectrum + self.jacobian @ change)
        index = refractive_index(self.eps + applied(self.by_film, change[model.sample]))
        misfit = (spectrum.values - modelled) * spectrum.known / self.noise
        if not (_is_noise(misfit) and _distance(self.fitted.index, index) < FARTHEST):
            return self, None
        nm = model.thickness(self.mean[:1] + change[0])
        estimate = replace(self.fitted, index=index, modelled=modelled, thickness=nm)
        return self if _distance(self.evaluated, index) < STRAIGHT else self._seen_from(change), estimate

    def _seen_from(self, change: Array) -> "Coast":
        model = self.measurement.model
        change = np.where(np.arange(len(change)) == model.gains.start, 0, change)
        eps = model.film.permittivity((self.mean + change)[model.sample])
        return replace(
            self,
            spectrum=self.measurement.modelled(self.mean + change, eps)[0] - self.jacobian @ change,
            eps=eps - applied(self.by_film, change[model.sample]),
            evaluated=refractive_index(eps),
        )


def _is_noise(misfit: Array) -> bool:
    bumps = np.convolve(misfit, np.full(BUMP_PIXELS, BUMP_PIXELS**-0.5), "valid")
    overall = misfit @ misfit / len(misfit) < 1.3 + 6 / np.sqrt(len(misfit))
    return bool(overall and abs(misfit).max() < OUTLIER and abs(bumps).max() < BUMP)


def _distance(before: Array, after: Array) -> float:
    apart = after - before
    return max(rms(apart), float(abs(apart).max()) / PEAK_OVER_RMS) / rms(before)
