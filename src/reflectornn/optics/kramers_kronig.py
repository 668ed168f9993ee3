"""Computes the Kramers-Kronig transform of a sampled absorption spectrum."""

import numpy as np

from reflectornn.arrays import Array


def kramers_kronig(nodes: Array, absorption: Array | None, energy: Array) -> Array:
    """Return the real part, at `energy`, that causality gives for an imaginary part.

    `absorption` (eps2, or k) has shape (nodes, ...). It is taken as straight between the ascending
    `nodes`, and as falling to zero over one more step at each end. The integral of that shape is
    exact. The result lacks the constant eps_inf (or 1, for n). With no `absorption`, it is the
    matrix (energy, node) of the transform.
    """
    nodes = np.r_[max(2 * nodes[0] - nodes[1], nodes[0] / 2), nodes, 2 * nodes[-1] - nodes[-2]]
    total, apart = nodes + energy[:, None], nodes - energy[:, None]
    primitive = total * np.log(total) + apart * np.log(abs(apart) + 1e-300)
    matrix = np.diff(np.diff(primitive) / np.diff(nodes)) / np.pi
    return matrix if absorption is None else matrix @ absorption
