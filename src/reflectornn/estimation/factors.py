"""Computes Cholesky factors of covariances."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from reflectornn.arrays import Array

JITTER = 1e-9  # of each variance, so that a prior of low rank still has a Cholesky factor
MOST_JITTER = 1e-3


class NotPositiveDefinite(ArithmeticError):
    """A matrix is further from a covariance than rounding can explain."""


def cholesky(
    matrix: Array, jitter: float = JITTER, variances: Array | None = None, added: float = 0.0
) -> Array:
    """Return the lower Cholesky factor of a covariance that rounding may have left slightly indefinite.

    `added` goes on its diagonal. The jitter is a share of `variances`, which by default are its own.
    """
    diagonal = abs(matrix.diagonal() + added) + 1e-20
    variances = diagonal if variances is None else abs(variances)
    while jitter <= MOST_JITTER and np.isfinite(diagonal).all():
        padded = np.array(matrix, order="F")
        padded.T.reshape(-1)[:: len(padded) + 1] = diagonal + jitter * variances
        root, failed = lapack.dpotrf(padded, lower=1, overwrite_a=1)
        if not failed and np.isfinite(root[-1, -1]):
            return root
        jitter *= 100
    raise NotPositiveDefinite("a covariance is not positive definite")


def conditioned(root: Array, design: Array, jitter: float = JITTER) -> Array:
    """Return the posterior covariance L (I + A'A)^-1 L'.

    The prior covariance is L L', and A is the derivative of the data by the whitened unknowns.
    """
    curvature = cholesky(design.T @ design + np.eye(root.shape[1]), jitter)
    half = solve_triangular(curvature, root.T, lower=True, check_finite=False)
    return half.T @ half
