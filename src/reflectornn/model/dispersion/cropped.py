"""Crops a film that several channels measure to the wavelengths of one channel."""

from dataclasses import dataclass, field, replace

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Component
from reflectornn.model.dispersion.film import Film
from reflectornn.model.dispersion.free_form import FreeForm


@dataclass(frozen=True)
class CroppedFilm(Film):
    whole: Film = field(kw_only=True)
    pixels: Array = field(kw_only=True)

    @classmethod
    def of(cls, whole: Film, pixels: Array) -> CroppedFilm:
        energy = whole.energy[pixels]
        terms = [
            replace(x, energy=energy, basis=x.basis[:, pixels]) if isinstance(x, FreeForm) else x
            for x in whole.terms
        ]
        table = np.broadcast_to(whole.table, whole.energy.shape)[pixels]
        return cls(energy, terms, table, whole.kind, whole.gap, whole=whole, pixels=pixels)

    def changes(self, point: Point, last_step: Point | None = None) -> list[Component]:
        return self.whole.changes(point, last_step)

    def _permittivity(self, point: Point) -> Array:
        return self.whole.permittivity(point)[self.pixels]

    def _derivatives(self, point: Point) -> Array:
        return self.whole.derivatives(point)[:, self.pixels]
