"""A channel is one kind of measurement of the sample: an observable, seen through an instrument."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.dispersion.film import real_product
from reflectornn.model.instrument.chain import MODEL_ERROR, Instrument
from reflectornn.model.instrument.exposure import Exposure
from reflectornn.model.instrument.signal import Signal
from reflectornn.model.sample.sample import Sample
from reflectornn.model.spectrum import Spectrum
from reflectornn.optics.view import DELTA, View

SPECTRUM, BARE = "spectrum", "bare"  # the channels of a run


class Observable(Enum):
    ABSOLUTE = auto()  # R, or what else the view measures
    BARE = auto()  # R0, the reflectance without the film
    RATIO = auto()  # R / R0


@dataclass(frozen=True)
class FilmAt:
    """Holds a film's eps, and its derivatives by the unknowns at `place`."""

    eps: Array
    place: slice
    derivatives: Callable[[], Array]


@dataclass(frozen=True)
class Channel:
    sample: Sample
    observable: Observable
    instrument: Instrument
    exposure: Exposure
    view: View

    def signal(self, point: Point, film: FilmAt | None) -> Signal:
        """Return the modelled spectrum, without the model error. With no `film`, it is the bare stack's."""
        reflected = self._reflected(point, None if self.observable is Observable.BARE else film)
        return self.through(point, reflected, self.divisor(point))

    def divisor(self, point: Point) -> Signal | None:
        """Return the light from the bare stack if the spectrum is a ratio, and otherwise None."""
        if self.observable is not Observable.RATIO:
            return None
        return self.instrument.light(point, self._reflected(point, None))

    def through(self, point: Point, reflected: Signal, divisor: Signal | None) -> Signal:
        """Pass a reflectance through the instrument and the exposure, and return its spectrum."""
        light = self.instrument.light(point, reflected)
        return self.exposure(point, light if divisor is None else light.over(divisor))

    def beside(self, spectrum: Spectrum, point: Point, signal: Signal) -> Signal:
        """Add the model error, and shift an ellipsometric delta by whole turns to match the spectrum.

        The model error is a smooth error of the optics with the film. It is the same in every state, and is
        proportional to the spectrum's level.
        """
        if self.view.measured == DELTA:
            signal = signal._replace(values=spectrum.values - self.view.apart(spectrum.values, signal.values))
        if self.observable is Observable.BARE:
            return signal
        ripples, level = self.instrument.ripples, spectrum.level
        values = signal.values + level * (ripples @ point[MODEL_ERROR])
        return signal.mapped(point, values, None, lambda: {MODEL_ERROR: level[:, None] * ripples})

    def _reflected(self, point: Point, film: FilmAt | None) -> Signal:
        reflected = self.sample.reflect(point, None if film is None else film.eps)

        def jacobian() -> Array:
            matrix = np.zeros((len(reflected.reflectance), point.layout.size))
            for name, columns in reflected.by_block().items():
                point.add_slopes(matrix, name, columns)
            if film is not None:
                matrix[:, film.place] = real_product(reflected.by_eps, film.derivatives())
            return matrix

        return Signal(reflected.reflectance, reflected.by_eps, jacobian)
