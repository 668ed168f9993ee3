"""Models a film that absorbs only outside the window.

Such a film is close to one undamped oscillator (Wemple and DiDomenico), eps = 1 + S / (1 - E^2 / E0^2).
Further poles, of fixed energy, bend it near an absorption edge and in the infrared. Faint
ripples stand for all else, such as a gradient in depth.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Block, Dynamics, Point, Readout
from reflectornn.estimation.prior import Component
from reflectornn.estimation.transforms import POSITIVE, Transform
from reflectornn.model.dispersion.film import Film, FilmState, as_parts, change
from reflectornn.optics.oscillators import HC

INDEX, POLE, BENDS = "clear index", "clear pole", "clear bends"
TYPICAL_INDEX, INDEX_SPREAD = 1.75, 0.35  # in the middle of the window; of its log
TYPICAL_POLE_EV, POLE_SPREAD = 9.0, 0.9  # from 5 eV for titania to 13 eV for silica
NEAR_EDGES = np.array([1.06, 1.25])  # over the window's highest energy
RIPPLES = 10
DENSITY = "density"
BEND_SPREADS = {"near an edge": 0.004, "infrared": 0.002, "ripples": 1e-4}  # of eps - 1
DENSITY_CHANGE, POLE_CHANGE = 0.004, 0.02  # in a typical step


@dataclass(frozen=True)
class PoleEnergy(Transform):
    """Keeps the pole above the window: the unknown is the log of (E0 / top)^2 - 1."""

    top: float

    def value(self, raw: Array) -> Array:
        return self.top * np.sqrt(1 + POSITIVE.value(raw))

    def slope(self, raw: Array) -> Array:
        return self.value(raw) * expit(raw) / 2

    def raw(self, value: Array) -> Array:
        return np.log(np.maximum((value / self.top) ** 2 - 1, 0.5))


@dataclass(frozen=True)
class Clear:
    energy: Array
    index: float = TYPICAL_INDEX
    pole_ev: float = TYPICAL_POLE_EV
    known: bool = False  # whether those are a baseline's

    @classmethod
    def like(cls, energy: Array, eps: Array) -> Clear:
        """Fit the oscillator to a table of eps. For one oscillator, 1 / (eps - 1) falls linearly with E^2."""
        fall, start = np.polyfit(-(energy**2), 1 / np.maximum(eps - 1, 1e-2), 1)
        pole = np.sqrt(
            np.clip(start / max(fall, 1e-12), 1.5 * energy.max() ** 2, 1e3 + 2 * energy.max() ** 2)
        )
        return cls(energy, float(np.sqrt(np.maximum(eps, 1.01).mean())), float(pole), known=True)

    def as_film(self) -> Film:
        """Return a film that has only this term, and k = 0 everywhere."""
        return Film(self.energy, [self], kind="clear", gap=np.inf)

    @property
    def blocks(self) -> list[Block]:
        pole, unknown = PoleEnergy(self.energy.max()), not self.known
        return [
            Block(INDEX, np.log([self.index]), INDEX_SPREAD * unknown, Dynamics.DRIVEN, POSITIVE),
            Block(POLE, pole.raw(np.array([self.pole_ev])), POLE_SPREAD * unknown, Dynamics.DRIVEN, pole),
            Block(BENDS, np.zeros(self._bends.shape[1]), 0.0, Dynamics.DRIVEN),
        ]

    @cached_property
    def middle(self) -> float:
        """Return the energy at which n equals the fitted index.

        The unknown is the log of that index, so the points that give the same fringe lie on a straight line.
        """
        return float(np.sqrt(self.energy.min() * self.energy.max()))

    def shape(self, pole_ev: Array | float) -> Array:
        return (pole_ev**2 - self.middle**2) / (pole_ev**2 - self.energy**2)

    def permittivity(self, point: Point) -> Array:
        return 1 + (point[INDEX] ** 2 - 1) * (self.shape(point[POLE]) + self._bends @ point[BENDS]) + 0j

    def derivatives(self, point: Point) -> Array:
        strength, pole, squared = point[INDEX] ** 2 - 1, point[POLE], self.energy**2
        by_pole = 2 * pole * (self.middle**2 - squared) / (pole**2 - squared) ** 2
        by_pole *= strength * PoleEnergy(self.energy.max()).slope(point.raw(POLE))
        by_index = 2 * (strength + 1) * (self.shape(pole) + self._bends @ point[BENDS])
        return as_parts(np.column_stack([by_index, by_pole, strength * self._bends]))

    def components(self) -> list[Component]:
        """Return the variance components by which a real material differs from one oscillator."""
        kinds = np.repeat(list(BEND_SPREADS), [len(NEAR_EDGES), 1, RIPPLES])
        return [
            Component(name, (BENDS,), np.diag((kinds == name) * size**2), 2.5)
            for name, size in BEND_SPREADS.items()
        ]

    def changes(self, state: FilmState) -> list[Component]:
        return [
            change(DENSITY, (INDEX,), DENSITY_CHANGE**2 * np.eye(1)),
            change("pole", (POLE,), POLE_CHANGE**2 * np.eye(1)),
            change("bend", (BENDS,), (DENSITY_CHANGE / 4) ** 2 * np.eye(self._bends.shape[1])),
        ]

    def readouts(self) -> list[Readout]:
        return [Readout(f"n at {HC / self.middle:.0f} nm", INDEX), Readout("pole energy", POLE, "eV")]

    @cached_property
    def _bends(self) -> Array:
        """Return the shapes of the extra poles and the ripples, each scaled to a peak magnitude of 1."""
        poles = np.append(NEAR_EDGES * self.energy.max(), 0.0)
        shapes = np.column_stack([self.shape(pole) - 1 for pole in poles])
        across = (self.energy - self.energy.min()) / np.ptp(self.energy)
        return np.c_[shapes / abs(shapes).max(0), np.cos(np.pi * across[:, None] * np.arange(3, 3 + RIPPLES))]
