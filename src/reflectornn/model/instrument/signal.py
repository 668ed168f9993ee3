"""A signal is a spectrum and its derivatives, at some stage of the model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point

FLAW = "flaw"  # a family of components: an instrument that is good in one way tends to be in others
BEST = -5.0  # their least log weight. No instrument is better, and one that sank lower could not rise again.


class Signal(NamedTuple):
    values: Array
    by_eps: Array  # by the film's eps at the same pixel, leaving out any blur
    jacobian: Callable[[], Array]  # by all unknowns; each call makes a new matrix

    def mapped(
        self, point: Point, values: Array, slope: Array | None, by_block: Callable[[], dict[str, Array]]
    ) -> Signal:
        """Return the signal after a stage that acts on each pixel separately.

        `slope` is the stage's derivative by its input, or None for 1. `by_block` gives its derivatives by its
        own blocks.
        """

        def jacobian() -> Array:
            matrix = self.jacobian()
            if slope is not None:
                matrix *= slope[:, None]
            for name, columns in by_block().items():
                point.add_slopes(matrix, name, columns)
            return matrix

        return Signal(values, self.by_eps if slope is None else self.by_eps * slope, jacobian)

    def over(self, other: Signal) -> Signal:
        below = np.maximum(other.values, 1e-6)
        ratio = self.values / below
        return Signal(
            ratio,
            self.by_eps / below,
            lambda: (self.jacobian() - ratio[:, None] * other.jacobian()) / below[:, None],
        )
