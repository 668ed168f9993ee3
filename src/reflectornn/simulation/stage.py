"""A flake on a heating stage that cycles without end, as a spectrometer sees it."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from reflectornn.arrays import Array
from reflectornn.optics.library import library_material
from reflectornn.optics.transfer import Cone
from reflectornn.simulation.heating import heat

FILM, FILM_NM, OXIDE_NM = "MoS2", 25.0, 287.0
STACK = f"film {FILM_NM:g} / SiO2 {OXIDE_NM:g} / Si"
COLDEST, HOTTEST = 20.0, 140.0
NOISE, FLICKER, LAMP_DRIFT, LAMP_FRAMES = 0.002, 0.005, 0.02, 1700


@dataclass
class HeatingStage:
    """Each frame depends only on its number, so a run can go on from anywhere."""

    wavelength: Array
    frames_a_cycle: int = 400

    def __post_init__(self) -> None:
        celsius, self._cone = np.linspace(COLDEST, HOTTEST, 13), Cone.of(self.wavelength)
        self._index = CubicSpline(celsius, heat(library_material(FILM), celsius, self.wavelength))
        oxide, silicon = (library_material(name).nk(self.wavelength) ** 2 for name in ("SiO2", "Si"))
        self._wafer = self._cone.onto([(oxide, OXIDE_NM)], silicon)

    def celsius(self, frame: int) -> float:
        return float(COLDEST + (HOTTEST - COLDEST) * np.sin(np.pi * frame / self.frames_a_cycle) ** 2)

    def truth(self, frame: int) -> Array:
        return self._index(self.celsius(frame))

    def spectrum(self, frame: int) -> Array:
        clean = self._cone.reflectance(self._cone.through([(self.truth(frame) ** 2, FILM_NM)], self._wafer))
        rng = np.random.default_rng([1, frame])
        gain = 1 + LAMP_DRIFT * np.sin(2 * np.pi * frame / LAMP_FRAMES) + rng.normal(0, FLICKER)
        return gain * clean + rng.normal(0, NOISE, len(clean))

    def bare(self) -> Array:
        return self._cone.reflectance(self._wafer) + np.random.default_rng(0).normal(
            0, NOISE, len(self.wavelength)
        )
