"""Defines what a channel needs to know about all that surrounds the film."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.optics.oscillators import Value

THICKNESS = "film thickness"  # every sample has this block
ALL = slice(None)


class Reflected(NamedTuple):
    reflectance: Array
    by_eps: Array  # complex: a change x of the film's eps adds the real part of x times this
    by_block: Callable[[], dict[str, Array]]  # by natural values; worked out only if asked for


# From the film's eps and thickness to R, and its derivatives by each
Responder = Callable[[Array, Value], tuple[Array, Array, Array]]


class Sample(Protocol):
    wavelength: Array
    blocks: list[Block]
    is_in_air: bool  # whether overlayers could lie on it, and `reflect` would see them

    def components(self) -> list[Component]:
        """Return the variance components of the sample's unknowns, which add to the blocks' own spreads."""

    def drift(self) -> list[Component]:
        """Return the components by which the sample may change between states, if the bare spectrum does."""

    def reflect(self, point: Point, film: Array | None) -> Reflected:
        """Return the reflectance with a film of this permittivity, or without the film if it is None."""

    def responder(self, point: Point, pixels: Array | slice = ALL, most_angles: int = 100) -> Responder:
        """Return a fast model in which only the film varies. It takes rows of eps and of thicknesses."""

    def readouts(self) -> list[Readout]: ...

    def doubts(self, point: Point) -> list[str]:
        """Return the reasons not to trust the sample's fitted unknowns."""


class Extension:
    """An extension adds blocks to a sample, and otherwise behaves like it."""

    def __init__(self, sample: Sample, *blocks: Block) -> None:
        self.sample, self.wavelength, self.is_in_air = sample, sample.wavelength, sample.is_in_air
        self.blocks = [*sample.blocks, *blocks]

    def components(self) -> list[Component]:
        return self.sample.components()

    def drift(self) -> list[Component]:
        return self.sample.drift()

    def reflect(self, point: Point, film: Array | None) -> Reflected:
        return self.sample.reflect(point, film)

    def responder(self, point: Point, pixels: Array | slice = ALL, most_angles: int = 100) -> Responder:
        return self.sample.responder(point, pixels, most_angles)

    def readouts(self) -> list[Readout]:
        return self.sample.readouts()

    def doubts(self, point: Point) -> list[str]:
        return self.sample.doubts(point)


class Restated(Extension):
    """This is the same sample, with a different block for the film's thickness."""

    def components(self) -> list[Component]:
        return [x for x in self.sample.components() if x.name != THICKNESS]
