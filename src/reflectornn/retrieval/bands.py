"""Error bands. A pair of deviations is held as one complex number, n_std + i k_std."""

import numpy as np

from reflectornn.arrays import Array

# No real film is drawn from the prior, so the posterior alone is too narrow. These widen it until
# it covers the errors of simulated runs on measured tables; docs/accuracy.md gives the coverage.
WIDENING = 1.6
EVERYWHERE = 1.1  # of its rms: the posterior knows the size of the error better than its place
OF_CHANGE, OF_FREE_FORM = 0.005, 0.1


def in_quadrature(*deviations: Array | complex) -> Array:
    """The deviations of a sum of independent errors."""
    stacked = np.array(np.broadcast_arrays(*deviations))
    return np.linalg.norm(stacked.real, axis=0) + 1j * np.linalg.norm(stacked.imag, axis=0)


def evenly(size: Array | float) -> Array:
    """An error of n + ik of this size and any direction."""
    return np.asarray(size) * (1 + 1j) / np.sqrt(2)


def eps_moments(by_unknown: Array, covariance: Array) -> Array:
    """E[|x|^2] and E[x^2] at each energy, for the error x of eps that a covariance implies."""
    weighted = by_unknown.real.copy() @ covariance + 1j * (by_unknown.imag.copy() @ covariance)
    return np.array([np.einsum("ij,ij->i", weighted, other) for other in (by_unknown.conj(), by_unknown)])


def bands(moments: Array, index: Array, change: Array, free_form: float) -> Array:
    """The stated deviations, given the sizes of the change and of its free-form part."""
    total, skew = moments[0].real.clip(0) / abs(2 * index) ** 2, (moments[1] / (2 * index) ** 2).real
    posterior = np.sqrt(((total + skew) / 2).clip(0)) + 1j * np.sqrt(((total - skew) / 2).clip(0))
    unplaced = EVERYWHERE**2 * total.mean() + (OF_CHANGE * change) ** 2 + (OF_FREE_FORM * free_form) ** 2
    return in_quadrature(WIDENING * posterior, evenly(np.sqrt(unplaced)))
