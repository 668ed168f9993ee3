"""How a film may differ from a baseline of stated deviation: smoothly, and alike in every state."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.model.dispersion.film import FilmState, applied, as_parts

BASELINE_ERROR = "baseline error"
COSINES = np.array([1.0, 0.5, 0.25, 0.12, 0.06])  # their sizes, from the constant up


class BaselineError:
    """`deviation` is n_std + i k_std."""

    def __init__(self, energy: Array, index: Array, deviation: Array) -> None:
        across = (energy - energy.min()) / np.ptp(energy)
        shapes = COSINES * np.cos(np.pi * across[:, None] * np.arange(len(COSINES)))
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
        parts = [(2 * index * part)[:, None] * shapes for part in (deviation.real, 1j * deviation.imag)]
        self._basis = as_parts(np.hstack(parts))

    @property
    def blocks(self) -> list[Block]:
        return [Block(BASELINE_ERROR, np.zeros(2 * len(COSINES)), 1.0)]

    def permittivity(self, point: Point) -> Array:
        return applied(self._basis, point[BASELINE_ERROR])

    def derivatives(self, point: Point) -> Array:
        return self._basis

    def changes(self, state: FilmState) -> list[Component]:
        return []

    def readouts(self) -> list[Readout]:
        return []
