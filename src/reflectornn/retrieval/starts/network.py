"""Turns the network's answer into a start for a film's unknowns."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.problem import Trial
from reflectornn.model.dispersion.film import of_index
from reflectornn.model.model import Model

EVERY = slice(None, None, 3)


@dataclass(frozen=True)
class Proposal:
    """This problem treats the network's n + ik as if it had been measured."""

    model: Model
    index: Array
    deviation: float

    def __call__(self, point: Point) -> Trial:
        model, to_index = self.model, 0.5 / self.index[EVERY]
        miss = (self.index**2 - model.film.permittivity(point))[EVERY] * to_index

        def jacobian() -> tuple[slice, Array]:
            matrix = np.zeros((2 * len(miss), model.layout.size))
            matrix[:, model.film_place] = of_index(model.film.derivatives(point)[:, EVERY], self.index[EVERY])
            return slice(None), matrix

        return Trial(np.r_[miss.real, miss.imag], jacobian)

    def noise(self, residual: Array) -> Array:
        return np.full(len(residual), np.hypot(self.deviation, residual.std()))
