"""The filter's backward pass: what later spectra say of earlier states, and of the kinds of change.

It is the Bryson-Frazier form, which carries the slope and curvature of the later evidence and so
inverts no covariance.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from reflectornn.arrays import Array
from reflectornn.retrieval.changes import NEW_LINE
from reflectornn.retrieval.model import Model
from reflectornn.retrieval.tracking import CREEPING, LEAD, Belief, Transition, advance, suspects

SIMPLER = 0.75  # how far the mean log weight must fall for a series to be followed again
SLOW_CREEP, CREEP_SHOWN, CREEP_MARGIN = 0.002, 2.5, 2.0  # in a step; in log weight; in surprise
ROUNDS, SETTLED = 8, 0.4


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
        own_pull, own_precision = transition.fit.evidence_slopes
        carried = advance(model, advance(model, transition.before.covariance, pace).T, pace)[:, :size]
        expected = root @ root.T
        # A departure of what moves is a departure of its step too.
        of_step = carried[size:] + (expected - carried[:size])[model.moving]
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
        return Later(
            _recede(model, self.pull, pace), _recede(model, _recede(model, self.precision, pace).T, pace)
        )

    def revised(self, model: Model, belief: Belief) -> Belief:
        """Only the film and its thickness get a new covariance: no band needs more."""
        shown = np.r_[0, model.sample]
        rows, covariance = belief.covariance[shown], belief.covariance.copy()
        covariance[np.ix_(shown, shown)] -= rows @ self.precision @ rows.T
        return Belief(belief.mean + belief.covariance @ self.pull, covariance)


def better_weights(model: Model, first: Transition, later: Later) -> dict[str, float] | None:
    """The first step's weights in hindsight, if the series tells kinds apart that one step could not.

    Every later step repeats the first, so what that left open stays open unless the series is
    followed again. That is done for a simpler change, or for a creep that passed for a change of the
    film. Other weights that would grow are left: they mostly answer for uneven steps.
    """
    prior, weights, moving = first.fit.prior, first.fit.log_weights, model.moving
    if any(kind.name == NEW_LINE for kind in prior.kinds):
        return None
    family = np.array([kind.family for kind in prior.kinds])
    free = family | [kind.name in CREEPING for kind in prior.kinds]
    rows, block = later.precision[moving] + later.precision[model.size :], np.ix_(moving, moving)
    slopes = np.c_[later.pull[moving] + later.pull[model.size :], rows[:, moving] + rows[:, model.size :]]
    pull, precision = np.zeros(model.size), np.zeros((model.size, model.size))

    def settle(found: Array) -> tuple[float, Array]:
        """The likeliest weights near these, and their surprise over the present ones'."""
        for left in reversed(range(ROUNDS)):
            added = prior.add_kinds(np.zeros_like(precision), np.exp(found) - np.exp(weights))[block]
            factors = lu_factor(np.eye(len(added)) + slopes[:, 1:] @ added, check_finite=False)
            moved = lu_solve(factors, slopes, check_finite=False)
            pull[moving], precision[block] = moved[:, 0], moved[:, 1:]
            onward, gain = prior.reweighed(found, pull, precision)
            if gain < SETTLED or not left:
                break
            found = np.where(free, onward, weights)
        surprise = np.log(abs(factors[0].diagonal())).sum() - slopes[:, 0] @ added @ moved[:, 0]
        return float(surprise + prior.surprise(found)), found

    surprise, found = settle(weights)
    is_better = (weights - found)[family].mean() > SIMPLER
    creeping = suspects(model, pull, precision, SLOW_CREEP)
    for at in (at for at, kind in enumerate(prior.kinds) if kind.name in creeping):
        its_surprise, its = settle(np.where(np.arange(len(found)) == at, LEAD, found - 2 * family))
        simpler = (weights - its)[family].mean() > 0
        if its_surprise < surprise - CREEP_MARGIN and its[at] > CREEP_SHOWN and simpler:
            surprise, found, is_better = its_surprise, its, True
    return dict(compress(prior.named(found).items(), free)) if is_better else None


def _recede(model: Model, values: Array, pace: float) -> Array:
    """The transpose of `advance`."""
    moved = values.copy()
    moved[model.gains] = 0
    moved[model.size :] += moved[model.moving]
    moved[model.size :] *= pace
    return moved
