"""This module simulates a scan of a terraced, strained flake while it is heated."""

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from reflectornn.arrays import Array
from reflectornn.optics.library import library_material
from reflectornn.optics.oscillators import HC
from reflectornn.optics.transfer import Cone
from reflectornn.simulation.heating import PAPER_CELSIUS, heat
from reflectornn.simulation.instrument import measure
from reflectornn.simulation.stage import FILM, OXIDE_NM

TERRACES_NM = (8.0, 16.0, 27.0, 45.0)
LARGEST_SHIFT = 0.012  # eV


class Scan:
    """A scan has `side` x `side` positions. The fraction `margin` of its width, at the right, is bare."""

    def __init__(self, side: int, wavelength: Array, margin: float = 0.0) -> None:
        y, x = np.mgrid[:side, :side] / side
        self.nm = np.where(x >= 1 - margin, 0, np.take(TERRACES_NM, (2 * (x + y)).astype(int)))
        self.shift = LARGEST_SHIFT * np.sin(2 * np.pi * x) * np.cos(3 * np.pi * y)
        self.wavelength, self._cone = wavelength, Cone.of(wavelength)
        energy = np.arange(HC / wavelength[-1] - 0.02, HC / wavelength[0] + 0.02, 0.001)
        self._index = RegularGridInterpolator(
            [energy], heat(library_material(FILM), PAPER_CELSIUS, HC / energy).T
        )
        oxide, silicon = (library_material(name).nk(wavelength) ** 2 for name in ("SiO2", "Si"))
        self._wafer = self._cone.onto([(oxide, OXIDE_NM)], silicon)

    def truth(self, row: int, column: int) -> Array:
        return self._index(HC / self.wavelength[:, None] - self.shift[row, column]).T

    def spectra(self) -> Array:
        """Return an array (y, x, state, wavelength), with gain errors of 1% and noise of 0.002."""
        rng = np.random.default_rng(0)
        cube = np.empty((*self.nm.shape, len(PAPER_CELSIUS), len(self.wavelength)), np.float32)
        for place in np.ndindex(self.nm.shape):
            top = self._cone.through([(self.truth(*place) ** 2, self.nm[place])], self._wafer)
            cube[place] = measure(self._cone.reflectance(top), rng, 0.01)
        return cube

    def bare(self) -> Array:
        return measure(self._cone.reflectance(self._wafer)[None], np.random.default_rng(1), 0.01, 0.001)[0]
