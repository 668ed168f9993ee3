"""The smoother is the filter's backward pass. Later data revise earlier states, and a step's weights.

It is the Bryson-Frazier form, which carries the slope g and curvature H of the later data's log
marginal likelihood, and so inverts no covariance. A belief (m, P) becomes (m + P g, P - P H P).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from reflectornn.arrays import Array
from reflectornn.estimation.filter import Belief, Transition, advance, recede
from reflectornn.estimation.parameters import square
from reflectornn.estimation.solver import Fit
from reflectornn.estimation.weights import WeightSearch

ROUNDS, SETTLED = 8, 0.4


class Later(NamedTuple):
    """Holds the slope and curvature of the later data's log marginal likelihood, by a belief's mean."""

    pull: Array
    precision: Array

    @classmethod
    def nothing(cls, belief: Belief) -> Later:
        return cls(np.zeros(len(belief.mean)), np.zeros(belief.covariance.shape))

    def including(self, transition: Transition) -> Later:
        """Add a step's own data. The derivatives are then by the mean that was predicted for that step."""
        layout, pace, root = transition.before.layout, transition.pace, transition.fit.roots[0]
        size, (own_pull, own_precision) = layout.size, transition.fit.likelihood_slopes
        pull, precision = self.pull.copy(), self.precision.copy()
        if self.pull.any():
            # The step is where the unknowns are, less where they were.
            earlier = advance(layout, transition.before.covariance[:, layout.moving_place], pace).T
            gain = np.vstack([expected := root @ root.T, expected[layout.moving_place] - earlier])
            gain = gain @ own_precision
            pull[:size] -= self.pull @ gain
            precision[:, :size] -= precision @ gain
            precision[:size, :size] -= gain.T @ precision[:, :size]
            precision[:size, size:] = precision[size:, :size].T
        pull[:size] += own_pull
        precision[:size, :size] += own_precision
        return Later(pull, precision)

    def before(self, transition: Transition) -> Later:
        """Go back one step. The derivatives are then by the mean of the belief before the transition."""
        layout, pace = transition.before.layout, transition.pace
        precision = recede(layout, recede(layout, self.precision.copy(), pace).T, pace).T
        return Later(recede(layout, self.pull.copy(), pace), precision)

    def revised(self, belief: Belief) -> Belief:
        """Return the smoothed belief. The covariance of the steps is not revised, since nothing needs it."""
        size, covariance = belief.layout.size, belief.covariance.copy()
        covariance[:size, :size] -= belief.covariance[:size] @ self.precision @ belief.covariance[:size].T
        return Belief(belief.layout, belief.mean + belief.covariance @ self.pull, covariance)


class Reweighing:
    """Evaluates a whole series' marginal likelihood as a function of the weights of one of its steps.

    `later` includes that step. Only components of what moves can be reweighed. `pull` and
    `precision` are those by its unknowns, at the weights last tried.
    """

    def __init__(self, fit: Fit, later: Later) -> None:
        self._fit, layout = fit, fit.prior.layout
        size, moving = layout.size, layout.moving_place
        rows = later.precision[moving] + later.precision[size:]
        self._slopes = np.c_[later.pull[moving] + later.pull[size:], rows[:, moving] + rows[:, size:]]
        self.pull, self.precision = np.zeros(size), np.zeros((size, size))

    def settle(self, found: Array, free: Array) -> tuple[float, Array]:
        """Return the deviance, up to a constant, and the likeliest log weights near `found` that give it."""
        prior, weights, slopes = self._fit.prior, self._fit.log_weights, self._slopes
        moving, search = prior.layout.moving_place, WeightSearch(prior)
        block = square(moving)
        for left in reversed(range(ROUNDS)):
            added = prior.add_components(np.zeros_like(self.precision), np.exp(found) - np.exp(weights))[
                block
            ]
            factors = lu_factor(np.eye(len(added)) + slopes[:, 1:] @ added, check_finite=False)
            moved = lu_solve(factors, slopes, check_finite=False)
            self.pull[moving], self.precision[block] = moved[:, 0], moved[:, 1:]
            onward, gain = search.step(found, self.pull, self.precision)
            if gain < SETTLED or not left:
                break
            found = np.where(free, onward, weights)
        deviance = np.log(abs(factors[0].diagonal())).sum() - slopes[:, 0] @ added @ moved[:, 0]
        return float(deviance + prior.deviance(found)), found
