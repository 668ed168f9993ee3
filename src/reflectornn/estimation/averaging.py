"""The weights are not known exactly. This averages a posterior over each in turn, with the others held.

Scaling one component by s, with t = gamma (s - 1), multiplies the marginal likelihood by

    exp(a (s - 1) / (2 (1 + t))) / (1 + t)^(r / 2),      a = g' C g,      gamma = tr(H C)/r,

which is exact for a component of rank r whose directions the data see equally well. The posterior's
mean then moves by F C g u, and its covariance by F C F' u, where u = (s - 1) / (1 + t) and F = P C_all^-1.
"""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.prior import Prior

STEPS = np.linspace(-10, 10, 41)  # of a log weight, from where it was found


def widening(prior: Prior, log_weights: Array, pull: Array, precision: Array) -> Array:
    """Return the matrix D for which the mean squared error about the fitted unknowns grows by F D F'."""
    weights, total = np.exp(log_weights), np.zeros(precision.shape)
    if not prior.components:
        return total
    asked, allowed = weights * prior.traces(pull, precision)
    moves, squares = prior.responses(pull, precision)
    seen = np.clip(weights**2 * squares / (allowed + 1e-300), 1e-12, 1 - 1e-9)[:, None]
    growth = np.expm1(STEPS)
    useful = growth / (1 + seen * growth)
    deviance = allowed[:, None] / seen * np.log1p(seen * growth) - asked[:, None] * useful
    deviance += STEPS * (2 * prior.stiffness @ (log_weights - prior.centre))[:, None]
    deviance += STEPS**2 * prior.stiffness.diagonal()[:, None]
    least, most = np.array([(x.least, x.most) for x in prior.components]).T[..., None] - log_weights[:, None]
    deviance[((least > STEPS) | (most < STEPS)) & (STEPS != 0)] = np.inf
    odds = np.exp((deviance.min(1, keepdims=True) - deviance) / 2)
    mean, mean_square = (np.vecdot(x, odds) / odds.sum(1) for x in (useful, useful**2))
    moves *= (weights * np.sqrt(mean_square))[:, None]
    return prior.add_components(total, weights * mean.clip(0)) + moves.T @ moves
