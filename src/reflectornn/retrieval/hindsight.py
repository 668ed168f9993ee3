"""The filter's backward pass: what later spectra say of earlier states, and of the kinds of change.

It is the Bryson-Frazier form, which carries the slope and curvature of the later evidence and so
inverts no covariance.
"""

from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.retrieval.changes import NEW_LINE
from reflectornn.retrieval.model import Model
from reflectornn.retrieval.tracking import Belief, Transition, advance

SIMPLER = 0.9  # how far the mean log weight must fall for a series to be followed again
ROUNDS, SETTLED = 10, 0.3


class Later(NamedTuple):
    """The slope and curvature of the log evidence of later spectra, by a belief's mean."""

    pull: Array
    precision: Array

    @classmethod
    def nothing(cls, belief: Belief) -> "Later":
        return cls(np.zeros(len(belief.mean)), np.zeros(belief.covariance.shape))

    def including(self, model: Model, transition: Transition) -> "Later":
        """With a step's own spectrum, by the mean that was expected for it."""
        size, pace, root = model.size, transition.pace, transition.fit.prior_root
        own_pull, own_precision = transition.fit.evidence_slopes()
        carried = advance(model, advance(model, transition.before.covariance, pace).T, pace)[:, :size]
        expected = root @ root.T
        # A departure of the film is a departure of its step too.
        of_step = carried[size:] + (expected - carried[:size])[model.sample]
        gain = np.vstack([expected, of_step]) @ own_precision
        pull, precision = self.pull.copy(), self.precision.copy()
        if self.pull.any():
            precision[:, :size] -= precision @ gain
            precision[:size] -= gain.T @ precision
        pull[:size] += own_pull - self.pull @ gain
        precision[:size, :size] += own_precision
        return Later(pull, precision)

    def before(self, model: Model, pace: float) -> "Later":
        """By the mean of the belief from which that was expected."""
        return Later(_recede(model, self.pull, pace), _recede(model, _recede(model, self.precision, pace).T, pace))

    def revised(self, model: Model, belief: Belief) -> Belief:
        """Only the film and its thickness get a new covariance: no band needs more."""
        shown = np.r_[0, model.sample]
        rows, covariance = belief.covariance[shown], belief.covariance.copy()
        covariance[np.ix_(shown, shown)] -= rows @ self.precision @ rows.T
        return Belief(belief.mean + belief.covariance @ self.pull, covariance)


def simpler_weights(model: Model, first: Transition, later: Later) -> dict[str, float] | None:
    """The first step's weights in hindsight, if the series rules out kinds that one step could not.

    Every later step repeats the first, so what that left open stays open unless the series is
    followed again. Weights that would grow are left: they mostly answer for uneven steps.
    """
    prior, weights, film, step = first.fit.prior, first.fit.log_weights, model.sample, slice(model.size, None)
    if any(kind.name == NEW_LINE for kind in prior.kinds):
        return None
    family = np.array([kind.family for kind in prior.kinds])
    rows = later.precision[film] + later.precision[step]
    slopes = np.c_[later.pull[film] + later.pull[step], rows[:, film] + rows[:, step]]
    pull, precision = np.zeros(model.size), np.zeros((model.size, model.size))
    found = weights
    for _ in range(ROUNDS):
        added = prior.add_kinds(np.zeros_like(precision), np.exp(found) - np.exp(weights))[film, film]
        moved = np.linalg.solve(np.eye(len(added)) + slopes[:, 1:] @ added, slopes)
        pull[film], precision[film, film] = moved[:, 0], moved[:, 1:]
        found, gain = prior.reweighed(found, pull, precision)
        if gain < SETTLED or not (found - weights)[family].mean() < 0:
            break
    if not (weights - found)[family].mean() > SIMPLER:
        return None
    return prior.named(np.where(family, found, prior.centre))


def _recede(model: Model, values: Array, pace: float) -> Array:
    """The transpose of `advance`."""
    moved = values.copy()
    moved[model.gains] = 0
    moved[model.size :] += moved[model.sample]
    moved[model.size :] *= pace
    return moved
