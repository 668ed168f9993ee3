"""Models a film that is stated as a mixture of known materials, whose shares are fitted."""

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Dynamics, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.model.dispersion.film import FilmState, as_parts
from reflectornn.model.sample.shares import StatedMixture
from reflectornn.optics.mixtures import MixedMaterial


class MixedFilm:
    def __init__(self, material: MixedMaterial, wavelength: Array) -> None:
        self._mixture = StatedMixture(material, wavelength, "film")
        self.shares = [x for x in self._mixture.shares if x.block.dynamics is not Dynamics.FIXED]
        self.blocks = [x.block for x in self.shares]

    def permittivity(self, point: Point) -> Array:
        return self._mixed(point)[0]

    def derivatives(self, point: Point) -> Array:
        slopes = dict(zip(self._mixture.shares, self._mixed(point)[1], strict=True))
        return as_parts(
            np.column_stack([slopes[x] * x.block.transform.slope(point.raw(x.name)) for x in self.shares])
        )

    def components(self) -> list[Component]:
        return [component for x in self.shares for component in x.components()]

    def changes(self, state: FilmState) -> list[Component]:
        return []

    def readouts(self) -> list[Readout]:
        return [x.readout for x in self.shares]

    def doubts(self, point: Point) -> list[str]:
        return [doubt for x in self.shares for doubt in x.doubts(point.number(x.name), 0.0)]

    def _mixed(self, point: Point) -> tuple[Array, list[Array]]:
        return self._mixture.mixed(
            [point.number(x.name) if x in self.shares else x.ends[0] for x in self._mixture.shares]
        )
