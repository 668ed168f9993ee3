"""An ellipsometer measures no intensity. Its flaws are its spectrometer's, and an offset of psi or delta."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Point, Readout
from reflectornn.estimation.prior import Component, independent
from reflectornn.model.instrument.chain import MODEL_ERROR, Instrument, polynomials
from reflectornn.model.instrument.signal import BEST, FLAW, Signal
from reflectornn.model.instrument.spectrometer import Spectrometer
from reflectornn.optics.view import DEGREES, DELTA, PSI

# From its polarisers' calibration and its windows' strain, in degrees; and its shape, from the constant up
OFFSETS, OFFSET_SHAPE = {PSI: 0.03, DELTA: 0.15}, np.array([1.0, 0.6, 0.3, 0.15])


class Ellipsometer(Instrument):
    def __init__(self, wavelength: Array, spectrometer: Spectrometer, measured: str) -> None:
        super().__init__(wavelength, spectrometer, 0.0)
        self._offset, self._degrees = f"{measured} offset", DEGREES[measured]
        self.stray_spread = OFFSETS[measured] / self._degrees
        self.shapes = {
            self._offset: np.c_[np.ones(len(wavelength)), polynomials(wavelength, len(OFFSET_SHAPE) - 1)]
        }
        kept = [x for x in self.blocks if x.name == MODEL_ERROR]
        self.blocks = [*spectrometer.blocks, Block(self._offset, 0 * OFFSET_SHAPE), *kept]

    def components(self, model_error: float = 1.5) -> list[Component]:
        own = independent(self._offset, self._offset, self.stray_spread * OFFSET_SHAPE, 1.5, FLAW, BEST, 5.0)
        return [*super().components(model_error), own._replace(alike=True)]

    def drift(self) -> list[Component]:
        return []

    def readouts(self) -> list[Readout]:
        constant = self._degrees * np.eye(len(OFFSET_SHAPE))[0]
        return [Readout(self._offset, self._offset, "degrees", constant), *self.spectrometer.readouts()]

    def light(self, point: Point, reflected: Signal) -> Signal:
        signal, (offset, slope) = self.spectrometer(point, reflected), self.stray_light(point)
        by_offset = {self._offset: slope[:, None] * self.shapes[self._offset]}
        return signal.mapped(point, signal.values + offset, None, lambda: by_offset)
