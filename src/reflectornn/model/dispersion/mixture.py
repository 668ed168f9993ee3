"""Models a film as a mixture of two films, each with its own unknowns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.estimation.transforms import POSITIVE, Transform
from reflectornn.model.dispersion.film import Film, FilmState, as_parts
from reflectornn.optics.mixing import SPHERES, Mixed, bruggeman

SHARE, SCREENING = "share", "screening"


class Uptake(Transform):
    """Maps the log of a film's swelling ratio to the volume fraction that the film has taken up."""

    def value(self, raw: Array) -> Array:
        return 1 - POSITIVE.value(-raw)

    def slope(self, raw: Array) -> Array:
        return POSITIVE.value(-raw)

    def raw(self, value: Array) -> Array:
        return -np.log1p(-value)


class Depolarisation(Transform):
    """Maps the log of a grain's screening to its depolarisation factor."""

    def value(self, raw: Array) -> Array:
        return 1 / (1 + POSITIVE.value(raw))


@dataclass(frozen=True)
class Mixture:
    """`share` is the guest fraction's block. Grains are spheres, unless a component frees SCREENING."""

    host: Film
    guest: Film
    share: Block
    names: tuple[str, str]
    rule: Callable[[Array, Array, Array, Array], Mixed] = bruggeman
    shown: tuple[Readout, ...] = ()

    @property
    def blocks(self) -> list[Block]:
        screening = Block(SCREENING, np.log([SPHERES]), transform=POSITIVE)
        return [*self.host.blocks, *self.guest.blocks, self.share, screening]

    def permittivity(self, point: Point) -> Array:
        return self._mixed(point).eps

    def derivatives(self, point: Point) -> Array:
        mixed = self._mixed(point)
        by_share = mixed.by_share * self.share.transform.slope(point.raw(SHARE))
        return np.concatenate(
            [
                _times(mixed.by_host, self.host.derivatives(point)),
                _times(mixed.by_guest, self.guest.derivatives(point)),
                as_parts(np.column_stack([by_share, mixed.by_screening * point[SCREENING]])),
            ],
            -1,
        )

    def changes(self, state: FilmState) -> list[Component]:
        return []

    def readouts(self) -> list[Readout]:
        return [Readout(f"share of the {self.names[1]}", SHARE), *self.shown]

    def _mixed(self, point: Point) -> Mixed:
        return self.rule(
            self.host.permittivity(point), self.guest.permittivity(point), point[SHARE], point[SCREENING]
        )


def _times(factor: Array, parts: Array) -> Array:
    real, imaginary = factor.real[:, None], factor.imag[:, None]
    return np.array([real * parts[0] - imaginary * parts[1], imaginary * parts[0] + real * parts[1]])
