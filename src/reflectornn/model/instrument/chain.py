"""An instrument is a chain of stages. Each flaw has a variance component, so it may be absent or large.

light    = bend(spectrometer(R) + stray light)
spectrum = gain x colour x (light, or a ratio of two lights) + model error
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import RARE, Component, independent
from reflectornn.estimation.transforms import Floored, Within
from reflectornn.model.instrument.signal import BEST, FLAW, Signal
from reflectornn.model.instrument.spectrometer import Spectrometer

STRAY, STRAY_COLOUR, BEND = "stray light", "stray colour", "non-linearity"
MODEL_ERROR, STRAY_DRIFTS = "model error", "stray drift"
# Deviations before the data weigh them. Shapes are of Legendre polynomials, from the tilt up.
STRAY_SPREAD, STRAY_SHAPE = 0.015, np.array([0.35, 0.25, 0.15, 0.08, 0.04, 0.025, 0.015, 0.01, 0.007])
# Where the lamp or the optics fade, at the window's ends, a steady background outgrows their light.
ENDS = ("stray light at the blue end", "stray light at the red end")
END_SPREAD, END_REACHES = 0.1, np.array([0.04, 0.08, 0.14])  # as shares of STRAY_SPREAD; of the window
OF_DARKEST = 0.6  # stray light cannot outshine the darkest part of a spectrum
USUAL_STRAY = 0.002
DEEPEST = 0.2  # what a wrong dark can take away
BEND_SPREAD, LARGEST_BEND = 0.006, 0.06
MODEL_ERROR_SPREAD, MODEL_ERROR_TERMS = 1e-3, 12
STRAY_DRIFT = 5e-5  # in a step


def polynomials(wavelength: Array, count: int) -> Array:
    """Return `count` Legendre polynomials over the window as columns, starting with the linear one."""
    return legvander(2 * _across(wavelength) - 1, count)[:, 1:].copy()


def shape_readouts(name: str, block: str, terms: int) -> list[Readout]:
    picks = zip(("tilt", "bow"), np.eye(terms), strict=False)
    return [Readout(f"{name} {word}", block, "", pick) for word, pick in picks]


def _across(axis: Array) -> Array:
    return (axis - axis.min()) / np.ptp(axis)


class Instrument:
    """`darkest` is the lowest reflectance that was measured. Stray light cannot fall below -`deepest`.

    The instrument is `unchecked` if no spectrum is of a known sample. Its prior then expects positive stray
    light.
    """

    def __init__(
        self,
        wavelength: Array,
        spectrometer: Spectrometer,
        darkest: float,
        deepest: Array | float = DEEPEST,
        unchecked: bool = False,
    ) -> None:
        self.spectrometer, self._floor = spectrometer, Floored(deepest)
        self.stray_spread = min(STRAY_SPREAD, OF_DARKEST * max(darkest, 1e-3))
        self.shapes = {
            STRAY: np.ones((len(wavelength), 1)),
            STRAY_COLOUR: polynomials(wavelength, len(STRAY_SHAPE)),
            **{
                name: np.exp(-_across(way * wavelength)[:, None] / END_REACHES)
                for name, way in zip(ENDS, (1, -1), strict=True)
            },
        }
        self.ripples = np.cos(np.pi * _across(1 / wavelength)[:, None] * np.arange(1, MODEL_ERROR_TERMS + 1))
        usual = unchecked * min(USUAL_STRAY, self.stray_spread / 3)
        self.blocks = [
            *spectrometer.blocks,
            Block(STRAY, np.array([usual]), usual, Dynamics.DRIFTING),
            Block(STRAY_COLOUR, np.zeros(len(STRAY_SHAPE))),
            *(Block(name, np.zeros(len(END_REACHES))) for name in ENDS),
            Block(BEND, np.zeros(1), transform=Within(LARGEST_BEND)),
            Block(MODEL_ERROR, np.zeros(MODEL_ERROR_TERMS)),
        ]

    def components(self, model_error: float = 1.5) -> list[Component]:
        """Return the flaws' components. `model_error` is the spread of that component's log weight."""
        stray = self.stray_spread * np.append(1, STRAY_SHAPE)
        return [
            *self.spectrometer.components(),
            Component(STRAY, (STRAY, STRAY_COLOUR), np.diag(stray**2), 2.5, FLAW, BEST, 3.5, alike=True),
            *(
                independent(
                    name, name, np.full(len(END_REACHES), END_SPREAD * self.stray_spread), 4.0, FLAW, BEST
                )
                for name in ENDS
            ),
            independent(BEND, BEND, BEND_SPREAD, 1.2, FLAW, BEST, most=2.5),
            independent(
                MODEL_ERROR, MODEL_ERROR, np.full(MODEL_ERROR_TERMS, MODEL_ERROR_SPREAD), model_error
            ),
        ]

    def drift(self) -> list[Component]:
        return [independent(STRAY_DRIFTS, STRAY, STRAY_DRIFT, RARE)]

    def readouts(self) -> list[Readout]:
        return [
            Readout(STRAY, STRAY, transform=Floored(float(np.median(self._floor.depth)))),
            *shape_readouts(STRAY, STRAY_COLOUR, len(STRAY_SHAPE)),
            *(Readout(name, name) for name in ENDS),
            *self.spectrometer.readouts(),
            Readout(BEND, BEND),
        ]

    def stray_light(self, point: Point) -> tuple[Array, Array]:
        """Return the stray light, and its derivative by the sum of its shapes."""
        total = sum((shapes @ point[name] for name, shapes in self.shapes.items()), np.zeros(1))
        return self._floor.value(total), self._floor.slope(total)

    def light(self, point: Point, reflected: Signal) -> Signal:
        """Return the detector's response to a reflectance. It is exact at 0 (dark) and at 1 (mirror)."""
        signal, bend = self.spectrometer(point, reflected), point.number(BEND)
        stray, by_shapes = self.stray_light(point)
        total = signal.values + stray
        bent, slope = total * (1 - total), 1 + bend * (1 - 2 * total)
        return signal.mapped(
            point,
            total + bend * bent,
            slope,
            lambda: (
                {BEND: bent}
                | {name: (slope * by_shapes)[:, None] * shapes for name, shapes in self.shapes.items()}
            ),
        )
