"""Checks the Kramers-Kronig relations by rebuilding k from n.

The transform needs n at all energies. Outside the window, n is taken from the absorption there
(never negative) that best reconciles n and k inside it. What none can reconcile shows as a difference.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from reflectornn.arrays import Array
from reflectornn.metrics import correlations
from reflectornn.optics.kramers_kronig import kramers_kronig
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.result import Result

MOST_POINTS = 2048
NODE_GROWTH, FARTHEST = 1.3, 6.0  # outside the window: from step to step, and over its highest energy
TOLERANCE = 0.005  # of the mean |n + ik|, beside the bands


@dataclass(frozen=True, eq=False)
class KramersKronig:
    """Arrays are (state, wavelength), or hold a number for each state."""

    wavelength: Array
    k: Array
    rebuilt: Array
    pcc: Array
    difference: Array  # rms
    allowed: Array  # by the bands
    result: Result

    @property
    def consistent(self) -> Array:
        return self.difference <= self.allowed

    def table(self) -> dict[str, Array]:
        states, pixels = self.k.shape
        return {
            **self.result.labels(np.repeat(np.arange(states), pixels)),
            "wavelength_nm": np.tile(self.wavelength, states),
            "k": self.k.ravel(),
            "k_rebuilt": self.rebuilt.ravel(),
            "consistent": np.repeat(self.consistent, pixels),
            "trusted": np.repeat(self.result.trusted, pixels),
        }

    def __repr__(self) -> str:
        doubted = f" ({count} not trusted)" if (count := np.count_nonzero(~self.result.trusted)) else ""
        worst = int(np.argmax(self.difference / self.allowed))
        return (
            f"n and k obey Kramers-Kronig, within their bands, in {self.consistent.sum()} of {len(self.k)} "
            f"states{doubted}.\nThe median PCC of k and k rebuilt is {np.median(self.pcc):.4f}. The worst is "
            f"state {self.result.name_of(worst)}: they differ by {self.difference[worst]:.3g} rms, and "
            f"{self.allowed[worst]:.3g} is allowed."
        )


def rebuild_k(wavelength: Array, index: Array) -> Array:
    """Rebuild k from n. `index` is n + ik of shape (row, wavelength), with the wavelengths ascending."""
    energy, index = HC / wavelength[::-1], index[:, ::-1]
    reach = np.cumsum(NODE_GROWTH ** np.arange(60))
    below, above = energy[0] - reach * np.diff(energy)[0], energy[-1] + reach * np.diff(energy)[-1]
    below, above = below[below > 0.02 * energy[0]][::-1], above[above < FARTHEST * energy[-1]]
    nodes = np.r_[below, energy, above]
    from_nodes = kramers_kronig(nodes, None, energy)
    inside = np.s_[len(below) : len(below) + len(energy)]
    outside = np.c_[np.delete(from_nodes, inside, 1), np.ones(len(energy))]
    basis, triangle = np.linalg.qr(outside / np.linalg.norm(outside, axis=0))
    unexplained = index.real - 1 - index.imag @ from_nodes[:, inside].T
    explained = [triangle @ nnls(triangle, row, maxiter=10_000)[0] for row in unexplained @ basis]
    acausal = unexplained - explained @ basis.T
    # The causal part of n transforms back into k itself, so only the rest needs transforming.
    return (index.imag - energy * ((acausal / energy) @ from_nodes[:, inside].T))[:, ::-1]


def check_kramers_kronig(result: Result) -> KramersKronig:
    every = np.s_[..., :: (len(result.wavelength) - 1) // MOST_POINTS + 1]
    wavelength, index = result.wavelength[every], (result.n + 1j * result.k)[every]
    rebuilt = rebuild_k(wavelength, index)
    bands = np.sqrt(np.mean(result.n_std**2 + result.k_std**2, 1))
    return KramersKronig(
        wavelength,
        index.imag,
        rebuilt,
        pcc=correlations(rebuilt, index.imag),
        difference=np.sqrt(np.mean((rebuilt - index.imag) ** 2, 1)),
        allowed=np.hypot(bands, TOLERANCE * abs(index).mean(1)),
        result=result,
    )
