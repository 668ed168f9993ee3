"""Searches for the weights that maximise the marginal likelihood."""

import numpy as np
from scipy.linalg import lapack

from reflectornn.arrays import Array
from reflectornn.estimation.prior import Prior

NEWTON_STEPS, LONGEST_NEWTON_STEP = 5, 1.2
HELD_BACK, CLEARLY_ASKED, LONGEST_LEAP = (
    0.2,
    25.0,
    5.0,
)  # in degrees of freedom; a squared score; in log weight
SHORTEST = 0.3
RECOVERY = 1.5  # of a weight's longest step, each time that it goes on the same way


class WeightSearch:
    """Updates the weights by MacKay's rule.

    The rule overshoots for a component that the data hardly constrain. So a weight that turns back may go
    only half as far as it came.
    """

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self._least, self._most = np.reshape([(x.least, x.most) for x in prior.components], (-1, 2)).T
        self._may_leap = np.array([x.covariance.size == 1 and bool(x.family) for x in prior.components], bool)
        self._last, self._longest = np.zeros(len(self._least)), np.full(len(self._least), np.inf)

    def step(self, log_weights: Array, pull: Array, precision: Array) -> tuple[Array, float]:
        """Return the next log weights, and roughly how much they lower the deviance.

        `pull` g and `precision` H are the slope and curvature of the log marginal likelihood by the
        prior's mean. Its slope by w_j is exp(w_j) (g' C_j g - tr(H C_j)) / 2.
        """
        asked, allowed = np.exp(log_weights) * self._prior.traces(pull, precision)
        change, stiffness = np.zeros(len(asked)), 2 * self._prior.stiffness
        restoring = allowed + stiffness @ (log_weights - self._prior.centre)
        curvature = stiffness + np.diag(0.1 * allowed)
        for _ in range(NEWTON_STEPS):
            demand = asked * np.exp(-change)
            step = lapack.dposv(curvature + np.diag(demand), restoring - demand + stiffness @ change)[1]
            change -= np.minimum(np.maximum(step, -LONGEST_NEWTON_STEP), LONGEST_NEWTON_STEP)
            if step @ step < 0.05:
                break
        turned = change * self._last < 0
        self._longest = np.where(turned, np.maximum(abs(self._last) / 2, SHORTEST), RECOVERY * self._longest)
        change = np.clip(change, -self._longest, self._longest)
        # For one unknown that its prior still holds back, the peak lies far beyond that step.
        leaps = self._may_leap & (allowed > 0) & (allowed < HELD_BACK) & (asked > CLEARLY_ASKED * allowed)
        change[leaps] = np.minimum(np.log(asked[leaps]) - 2 * np.log(allowed[leaps]), LONGEST_LEAP)
        self._may_leap &= ~leaps
        updated = np.clip(log_weights + change, self._least, self._most)
        self._last = updated - log_weights
        return updated, float(abs((restoring - asked) @ self._last) + CLEARLY_ASKED * leaps.sum())
