"""This module computes the named parameters of a result from the fit's unknowns."""

from collections.abc import Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Layout, Readout
from reflectornn.retrieval.result import Parameter


class Readouts:
    """A reading is a weighted sum of the unknowns. Its transform turns it into a parameter's value."""

    def __init__(self, layout: Layout, readouts: Sequence[Readout]) -> None:
        self._layout, self._readouts = layout, readouts
        self.weights = np.zeros((len(readouts), layout.size))
        for row, readout in zip(self.weights, readouts, strict=True):
            row[layout.places[readout.block]] = readout.weights

    def variances(self, covariance: Array) -> Array:
        size = self._layout.size
        return np.vecdot(self.weights @ covariance[:size, :size], self.weights)

    def parameters(self, readings: Array, deviations: Array, first: int) -> dict[str, Parameter]:
        """Return the parameters by name, from arrays of shape (state, reading)."""
        found = {}
        for readout, raw, spread in zip(self._readouts, readings.T, deviations.T, strict=True):
            value = (readout.transform or self._layout.blocks[readout.block].transform).value
            values, stds = value(raw), abs(value(raw + spread) - value(raw - spread)) / 2
            found[readout.name] = Parameter.of(values, stds, readout.unit, first)
        return found
