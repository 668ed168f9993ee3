"""Error bands. A pair of deviations is held as one complex number, n_std + i k_std."""

import numpy as np
from scipy.linalg import solve_triangular

from reflectornn.arrays import Array
from reflectornn.retrieval.changes import smooth_changes
from reflectornn.retrieval.film import FilmModel
from reflectornn.retrieval.model import GAIN_SPREAD
from reflectornn.retrieval.solver import cholesky

SMOOTH_MODES = 24


def in_quadrature(*deviations: Array | complex) -> Array:
    """The deviations of a sum of independent errors."""
    n_variance, k_variance = (sum(part(one) ** 2 for one in deviations) for part in (np.real, np.imag))
    return np.sqrt(n_variance) + 1j * np.sqrt(k_variance)


def eps_moments(by_unknown: Array, covariance: Array) -> Array:
    """E[|x|^2] and E[x^2] at each energy, for the error x of eps that a covariance implies."""
    weighted = by_unknown.real @ covariance + 1j * (by_unknown.imag @ covariance)
    return np.array([np.einsum("ij,ij->i", weighted, other) for other in (by_unknown.conj(), by_unknown)])


def index_deviation(moments: Array, index: Array) -> Array:
    total, skew = moments[0].real / abs(2 * index) ** 2, (moments[1] / (2 * index) ** 2).real
    return np.sqrt(((total + skew) / 2).clip(0)) + 1j * np.sqrt(((total - skew) / 2).clip(0))


class BlindSpots:
    """Smooth, causal changes of the film that a spectrum cannot show, whatever its precision.

    The fit settles these by its prior, which favours moving the film's lines. A real film need not
    oblige, so the bands allow for them separately.
    """

    def __init__(self, film: FilmModel) -> None:
        power, directions = np.linalg.eigh(smooth_changes(film))
        self._modes = film.basis @ (directions * np.sqrt(power.clip(0)))[:, -SMOOTH_MODES:]

    def moments(self, size: float, index: Array, by_eps: Array, modelled: Array, noise: Array) -> Array:
        """What a spectrum leaves open of a smooth change whose rms, in n + ik, is `size`."""
        modes = self._modes * size / np.sqrt(np.mean(abs(self._modes / (2 * index[:, None])) ** 2) * SMOOTH_MODES)
        design = np.c_[(by_eps[:, None] * modes).real, GAIN_SPREAD * modelled] / noise[:, None]
        root = cholesky(design.T @ design + np.eye(design.shape[1]), 1e-14)
        inverse = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)[:, :-1]
        return eps_moments(modes, inverse.T @ inverse)
