"""Error bands are stored as complex numbers, n_std + i k_std, whose parts are standard deviations."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.solver import Fit
from reflectornn.model.model import Model

PLACED = 0.68  # share of the variance: the posterior knows the size of the error better than its place


def in_quadrature(*deviations: Array | complex) -> Array:
    """Return the standard deviations of a sum of independent errors."""
    n, k = sum(one.real**2 for one in deviations), sum(one.imag**2 for one in deviations)
    return np.sqrt(n) + 1j * np.sqrt(k)


def evenly(size: Array | float) -> Array:
    """Split an error of n + ik of this size equally between n and k."""
    return np.asarray(size) * (1 + 1j) / np.sqrt(2)


def eps_moments(by_unknown: Array, covariance: Array) -> Array:
    """Return E[|x|^2] and E[x^2] at each energy, for the error x of eps that a covariance implies.

    `by_unknown` is the Jacobian of eps, of shape (real or imaginary, energy, unknown).
    """
    weighted = (by_unknown.reshape(-1, len(covariance)) @ covariance).reshape(by_unknown.shape)
    (real, imaginary), both = np.vecdot(weighted, by_unknown), np.vecdot(weighted[0], by_unknown[1])
    return np.array([real + imaginary, real - imaginary + 2j * both])


def moments_of_weights(model: Model, fit: Fit) -> Array:
    """Return the moments of eps that come from the uncertain weights of the prior's variance components."""
    return eps_moments(model.film.derivatives(fit.point), fit.covariance_of_weights_at(model.film_place))


def bands(moments: Array, index: Array) -> Array:
    """Return the standard deviations of n and k, given the moments of the error of eps."""
    total, skew = moments[0].real.clip(0) / abs(2 * index) ** 2, (moments[1] / (2 * index) ** 2).real
    n, k = np.sqrt((PLACED * (total + np.array([skew, -skew])).clip(0) + (1 - PLACED) * total.mean()) / 2)
    return n + 1j * k


def beyond(deviation: Array, shared: Array, least: float) -> Array:
    """Subtract `shared` from `deviation` in quadrature, but keep the fraction `least` of the variance."""
    n, k = (
        np.maximum(part(deviation) ** 2 - part(shared) ** 2, least * part(deviation) ** 2)
        for part in (np.real, np.imag)
    )
    return np.sqrt(n) + 1j * np.sqrt(k)
