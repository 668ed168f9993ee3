"""A film may differ from its table in a few smooth ways, which are the same in every state."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.model.dispersion.film import FilmState, applied, as_parts

BASELINE_ERROR = "baseline error"
COSINES = np.array([1.0, 0.5, 0.25, 0.12, 0.06])  # their sizes, from the constant up
MOST_WAYS = 10


class TableError:
    """Models the error of a table of eps.

    `basis` holds changes of eps, of shape (real or imaginary, energy, mode). Each mode has the standard
    deviation `spread`, in addition to any variance component.
    """

    def __init__(self, basis: Array, name: str = BASELINE_ERROR, spread: float = 1.0) -> None:
        self._basis, self._name = basis, name
        self.blocks = [Block(name, np.zeros(basis.shape[-1]), spread)]

    @classmethod
    def stated(cls, energy: Array, index: Array, deviation: Array) -> TableError:
        """Build a smooth error of the size that the user states. `deviation` is n_std + i k_std."""
        across = (energy - energy.min()) / np.ptp(energy)
        shapes = COSINES * np.cos(np.pi * across[:, None] * np.arange(len(COSINES)))
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
        parts = [(2 * index * part)[:, None] * shapes for part in (deviation.real, 1j * deviation.imag)]
        return cls(as_parts(np.hstack(parts)))

    @classmethod
    def leading(cls, moves: Array) -> TableError:
        """Keep the principal components of independent changes of eps. `moves` has the shape of a basis."""
        flat = moves.reshape(-1, moves.shape[-1])
        return cls(moves @ np.linalg.eigh(flat.T @ flat)[1][:, -MOST_WAYS:])

    def permittivity(self, point: Point) -> Array:
        return applied(self._basis, point[self._name])

    def derivatives(self, point: Point) -> Array:
        return self._basis

    def changes(self, state: FilmState) -> list[Component]:
        return []

    def readouts(self) -> list[Readout]:
        return []
