"""Does the Gaussian algebra of one Gauss-Newton step, in coordinates that whiten the prior.

With the prior's covariance L L' and the data's precision H, the posterior's is K K' = I + L' H L. The
weights change only the last unknowns' prior, and so only the lower right corners of L and K. The unknowns
before those are eliminated once for each H.
"""

import numpy as np
from scipy.linalg import blas

from reflectornn.arrays import Array
from reflectornn.estimation.factors import cholesky
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.problem import Trial

ROUNDING = 1e-14


class PriorRoot:
    """Holds the Cholesky factor L of the prior covariance. `reweigh` changes it in place."""

    def __init__(self, prior: Prior, log_weights: Array) -> None:
        self._prior, self.first, self.matrix = prior, prior.first_weighted, prior.root(log_weights)
        self._unweighted: Array | None = None

    def reweigh(self, log_weights: Array) -> None:
        prior, first = self._prior, self.first
        below = self.matrix[first:, :first]
        if self._unweighted is None:
            self._unweighted = prior.covariance[first:, first:] - below @ below.T
        corner = prior.add_components(self._unweighted.copy(), np.exp(log_weights))
        self.matrix[first:, first:] = cholesky(
            corner.T, variances=corner.diagonal() + np.vecdot(below, below)
        )


class Linearisation:
    """A problem's quadratic approximation at one point. `whiten` brings K up to date with L."""

    def __init__(self, trial: Trial, noise: Array, root: PriorRoot) -> None:
        self._rows, self._jacobian = trial.jacobian()
        self._root, self._pieces, self._weight, first = root, list(trial.pieces()), 1 / noise, root.first
        self.curvature_root = np.zeros(root.matrix.shape, order="F")
        design = self._jacobian * self._weight[self._rows, None]
        precision = design.T @ design
        for rows, columns, jacobian in self._pieces:
            design = jacobian * self._weight[rows, None]
            precision[np.ix_(columns, columns)] += design.T @ design
        # What the data say of the weighted unknowns, once the others have explained their share
        self._precision = precision[first:, first:].T
        if first:
            lead = self._root.matrix[:, :first]
            product = lead.T @ precision
            self.curvature_root[:first, :first] = factor = _unit_cholesky((product @ lead).T)
            self._coupling = blas.dtrsm(1.0, factor, product[:, first:].T, side=1, lower=1, trans_a=1)
            self._precision = self._precision - (self._coupling @ self._coupling.T).T

    def whiten(self) -> None:
        first = self._root.first
        self._prior_corner = corner = np.array(self._root.matrix[first:, first:], order="F")
        self._half = blas.dtrmm(1.0, corner, self._precision, side=1, lower=1)
        self._corner = _unit_cholesky(blas.dtrmm(1.0, corner, self._half, lower=1, trans_a=1))
        self.curvature_root[first:, first:] = self._corner
        if first:
            self.curvature_root[first:, :first] = blas.dtrmm(1.0, corner, self._coupling, lower=1, trans_a=1)

    def newton(self, trial: Trial, white: Array) -> Array:
        """Return the Gauss-Newton step from the point that has this trial and these whitened unknowns."""
        weighted = trial.residual * self._weight**2
        pull = weighted[self._rows] @ self._jacobian
        for rows, columns, jacobian in self._pieces:
            pull[columns] += weighted[rows] @ jacobian
        halfway = blas.dtrsv(self.curvature_root, pull @ self._root.matrix - white, lower=1)
        return blas.dtrsv(self.curvature_root, halfway, lower=1, trans=1)

    def likelihood_slopes(self, white: Array) -> tuple[Array, Array]:
        """Return the log marginal likelihood's slope and curvature by the weighted unknowns' prior mean."""
        explained = blas.dtrsm(1.0, self._corner, self._half, side=1, lower=1, trans_a=1)
        pull = blas.dtrsv(self._prior_corner, white[self._root.first :], lower=1, trans=1)
        return pull, self._precision.T - explained @ explained.T


def _unit_cholesky(matrix: Array) -> Array:
    """Return the Cholesky factor of I + matrix."""
    return cholesky(matrix, ROUNDING, added=1.0)
