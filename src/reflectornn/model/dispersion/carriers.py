"""Models free carriers by a Drude term, -Ep^2 / (E^2 + i G E)."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.estimation.transforms import POSITIVE
from reflectornn.model.dispersion.film import FilmState, as_parts, change
from reflectornn.optics.oscillators import drude

PLASMA, DAMPING = "plasma energy", "carrier damping"
TYPICAL = {PLASMA: 2.5, DAMPING: 0.15}  # eV: between a doped oxide and a metal
SPREAD = 1.2  # of their logs
CHANGES = {PLASMA: 0.025, DAMPING: 0.05}  # in a typical step
DENSITY_STEP = 0.2  # a gate can take it through a factor of two or three in five steps
CARRIER_DENSITY = "carrier density"
METALLIC_PLASMA = 4.0  # eV


@dataclass(frozen=True)
class Carriers:
    energy: Array
    known: dict[str, float] | None = None  # a baseline's, in eV

    @property
    def blocks(self) -> list[Block]:
        return [
            Block(name, np.log([value]), 0.0 if self.known else SPREAD, Dynamics.DRIVEN, POSITIVE)
            for name, value in (self.known or TYPICAL).items()
        ]

    def permittivity(self, point: Point) -> Array:
        return drude(self.energy, point[PLASMA], point[DAMPING])

    def derivatives(self, point: Point) -> Array:
        eps, damping = self.permittivity(point), 1j * point[DAMPING]
        return as_parts(np.column_stack([2 * eps, -eps * damping / (self.energy + damping)]))

    def changes(self, state: FilmState) -> list[Component]:
        return [change(name, (name,), size**2 * np.eye(1)) for name, size in CHANGES.items()]

    def readouts(self) -> list[Readout]:
        return [Readout(name, name, "eV") for name in TYPICAL]


def density_change(block: str, shape: Array, state: FilmState) -> Component:
    """Return the variance component for a change of the carrier density.

    Most stimuli add or remove carriers that are too few to screen a field, though this may hardly show. So a
    first step allows for it, however little else changes. `shape` is the covariance for a relative change of
    1.
    """
    component = change(CARRIER_DENSITY, (block,), DENSITY_STEP**2 * shape)
    return component._replace(least=0.0) if state.last_step is None else component
