"""Models what a stated stack may have left out. Each class extends the same sample by one such effect."""

from collections.abc import Sequence

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Point, Readout
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.sample.overlayers import CAP, CAP_EPS
from reflectornn.model.sample.sample import THICKNESS, Extension, Reflected
from reflectornn.model.sample.stated import StatedStack

SPREAD = "spread of thickness"
CAP_NM, CAP_INDEX, TYPICAL_SPREAD = 4.0, 1.8, 0.04
# Gauss-Legendre thicknesses, in deviations, whose weighted mean stands for an even spread
NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(5) * np.array([[np.sqrt(3)], [0.5]])
WITHIN_A_PIXEL = (-1 / 3, 0.0, 1 / 3)


class Capped(Extension):
    """This sample lies under a thin clear layer, such as hBN or a polymer residue."""

    def __init__(self, sample: StatedStack) -> None:
        super().__init__(
            sample,
            Block(CAP, np.log([CAP_NM]), 0.8, transform=POSITIVE),
            Block(CAP_EPS, np.log([CAP_INDEX**2]), 0.35, transform=POSITIVE),
        )

    def readouts(self) -> list[Readout]:
        return [*self.sample.readouts(), Readout(CAP, CAP, "nm"), Readout(CAP_EPS, CAP_EPS)]


class Uneven(Extension):
    """The film's thickness varies within the spot. The unknown is its standard deviation over its mean."""

    def __init__(self, sample: StatedStack) -> None:
        self._stated = sample
        super().__init__(sample, Block(SPREAD, np.log([TYPICAL_SPREAD]), 0.7, transform=POSITIVE))

    def reflect(self, point: Point, film: Array | None) -> Reflected:
        if film is None:
            return self.sample.reflect(point, None)
        factors, nm = np.maximum(1 + NODES * point.number(SPREAD), 0), point.number(THICKNESS)
        parts = [self._stated.reflect(point, film, factor * nm) for factor in factors]
        mean = _mean(parts, NODE_WEIGHTS)

        def by_block() -> dict[str, Array]:
            by_nm = np.array([part.by_block().get(THICKNESS, 0 * film.real) for part in parts])
            own = {THICKNESS: NODE_WEIGHTS * factors @ by_nm, SPREAD: nm * NODE_WEIGHTS * NODES @ by_nm}
            return mean.by_block() | own

        return mean._replace(by_block=by_block)

    def readouts(self) -> list[Readout]:
        return [*self.sample.readouts(), Readout(SPREAD, SPREAD)]


class Unresolved(Extension):
    """Each pixel sees the mean across its width, which matters where the fringes are finer than that."""

    def __init__(self, sample: StatedStack) -> None:
        self._stated = sample
        super().__init__(sample)

    def reflect(self, point: Point, film: Array | None) -> Reflected:
        parts = [self._stated.reflect(point, film, aside=x) for x in WITHIN_A_PIXEL]
        return _mean(parts, np.full(len(parts), 1 / len(parts)))


def _mean(parts: Sequence[Reflected], weights: Sequence[float] | Array) -> Reflected:
    def total(values: Sequence[Array]) -> Array:
        return np.tensordot(weights, values, 1)

    def by_block() -> dict[str, Array]:
        slopes = [part.by_block() for part in parts]
        return {name: total([x.get(name, 0 * one) for x in slopes]) for name, one in slopes[-1].items()}

    return Reflected(total([x.reflectance for x in parts]), total([x.by_eps for x in parts]), by_block)
