"""Rough fits describe any causal film by unknowns whose prior is standard normal."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.factors import cholesky
from reflectornn.model.dispersion.free_form import FreeForm

NEGATIVE, NEAR = 0.02, 0.05  # shares of eps: how far eps2 may fall below 0; how near the splines start


def causal_start(splines: FreeForm, pixels: Array, eps: Array, size: float) -> tuple[Array, Array]:
    """Return a basis for eps - 1 of about this `size`, and unknowns that come near `eps` at `pixels`."""
    basis = splines.basis @ cholesky(splines.of_any_film(size))
    design, target = np.vstack(list(basis[:, pixels])), np.r_[eps.real - 1, eps.imag]
    ridge = (NEAR * size) ** 2 * np.eye(basis.shape[-1])
    return basis, np.linalg.solve(design.T @ design + ridge, design.T @ target)
