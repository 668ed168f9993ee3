"""The exposure multiplies a channel's spectra by exp(level + gain + colour(w) + wobble(w)).

The level and the colour come from the reference mirror and the optics, and drift with the lamp and the
focus. The gain and the wobble are new in each spectrum.
"""

from dataclasses import replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import RARE, Component, independent
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.instrument.chain import polynomials, shape_readouts
from reflectornn.model.instrument.signal import BEST, FLAW, Signal
from reflectornn.optics.view import View

LEVEL, COLOUR, GAIN, WOBBLE, COLOUR_DRIFT = "level", "colour", "gain", "wobble", "colour drift"
LEVEL_SPREAD, FREE_LEVEL_SPREAD, GAIN_SPREAD = 0.012, 1.0, 0.02
COLOUR_SPREAD, COLOUR_SHAPE = (
    0.006,
    np.array([1.0, 1.0, 0.7, 0.45, 0.2, 0.1]),
)  # of polynomials, from the tilt up
STEADY_LEVEL, STEADY_GAIN = 0.006, 0.004  # in a spectrophotometer, though with longer tails
WOBBLE_SPREAD, WOBBLE_TERMS = 4e-4, 4
# In a step:
FLICKER = 0.015
DRIFT, SHOWN_DRIFT = 4e-4, 1.2e-4  # of the colour; the second where a bare spectrum would show more


class Exposure:
    """`prefix` names the blocks that a second channel does not share.

    A `ratio` cancels the colour that its bare spectrum has. With a `free_scale`, each channel has its own
    level. For psi and delta, the factor is 1.
    """

    def __init__(
        self,
        wavelength: Array,
        prefix: str = "",
        ratio: bool = False,
        free_scale: bool = False,
        view: View = View(),  # noqa: B008,
    ) -> None:
        self.gain, self.wobble, self.free_scale = prefix + GAIN, prefix + WOBBLE, free_scale
        self.level, self.colour = prefix * (ratio or free_scale) + LEVEL, prefix * ratio + COLOUR
        self.shapes = polynomials(wavelength, len(COLOUR_SHAPE))
        self.exact, self._is_steady = view.is_ellipsometric, view.is_beam and not free_scale
        self.blocks = [
            Block(
                self.level,
                np.zeros(1),
                FREE_LEVEL_SPREAD if free_scale else LEVEL_SPREAD * (not view.is_beam),
            ),
            Block(self.colour, np.zeros(len(COLOUR_SHAPE)), dynamics=Dynamics.DRIFTING),
            Block(self.gain, np.zeros(1), dynamics=Dynamics.PER_STATE),
            Block(self.wobble, np.zeros(WOBBLE_TERMS), dynamics=Dynamics.PER_STATE),
        ]
        if self.exact:
            self.blocks = [replace(x, dynamics=Dynamics.FIXED) for x in self.blocks]

    def components(self) -> list[Component]:
        """Return the variance components of the first state."""
        colour = independent(
            self.colour, self.colour, COLOUR_SPREAD * COLOUR_SHAPE, 1.5, FLAW, BEST, most=4.0
        )
        levels = [independent(self.gain, self.gain, GAIN_SPREAD, 0.1)]
        if self._is_steady:
            levels = [
                independent(self.gain, self.gain, STEADY_GAIN, 1.5, least=-1.0),
                independent(self.level, self.level, STEADY_LEVEL, 1.5, least=-1.0)._replace(alike=True),
            ]
        return [colour._replace(alike=True), *levels, self._wobble()._replace(family=FLAW, least=BEST)]

    def changes(self) -> list[Component]:
        """Return the variance components that are new in each later state."""
        return [independent(self.gain, self.gain, FLICKER, 1.2, least=-5.5), self._wobble()]

    def drift(self, with_bare: bool) -> Component:
        spread = (SHOWN_DRIFT if with_bare else DRIFT) * np.append(1, COLOUR_SHAPE)
        return Component(COLOUR_DRIFT, (self.level, self.colour), np.diag(spread**2), RARE)

    def readouts(self) -> list[Readout]:
        return [
            *(Readout(name, name, transform=POSITIVE) for name in (self.gain, self.level)),
            *shape_readouts(self.colour, self.colour, len(COLOUR_SHAPE)),
        ]

    def scale(self, point: Point) -> float:
        return POSITIVE.value(point[self.level] + point[self.gain]).item()

    def factor(self, point: Point) -> Array:
        colour = self.shapes @ point[self.colour] + self.shapes[:, :WOBBLE_TERMS] @ point[self.wobble]
        return POSITIVE.value(point[self.level] + point[self.gain] + colour)

    def __call__(self, point: Point, signal: Signal) -> Signal:
        factor = self.factor(point)
        values = factor * signal.values

        def by_block() -> dict[str, Array]:
            shaped = values[:, None] * self.shapes
            return {
                self.level: values,
                self.gain: values,
                self.colour: shaped,
                self.wobble: shaped[:, :WOBBLE_TERMS],
            }

        return signal.mapped(point, values, factor, by_block)

    def _wobble(self) -> Component:
        return independent(
            self.wobble, self.wobble, WOBBLE_SPREAD * COLOUR_SHAPE[:WOBBLE_TERMS], 2.0, most=4.0
        )
