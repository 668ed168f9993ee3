"""These classes simulate the spectra of endless experiments: a heated flake, and a growing film."""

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
GROWN, GROWTH_STACK, INTERVAL = "Si3N4", "film 0-500 / Si", 0.1  # seconds a frame
# Seconds and nm: the shutter opens, the film grows at two rates, rests, and is etched away.
GROWTH_COURSE = ((0, 0), (2, 0), (42, 120), (72, 300), (82, 300), (157, 0), (160, 0))


@dataclass
class HeatingStage:
    """A flake is heated and cooled. Each frame depends only on its number, so a run can resume anywhere."""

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
        return _measured(clean, frame)

    def bare(self) -> Array:
        return self._cone.reflectance(self._wafer) + np.random.default_rng(0).normal(
            0, NOISE, len(self.wavelength)
        )


@dataclass
class GrowthChamber:
    """A film grows and is etched away. Each frame depends only on its number, so a run can resume."""

    wavelength: Array

    def __post_init__(self) -> None:
        self.truth, self._cone = library_material(GROWN).nk(self.wavelength), Cone.of(self.wavelength)
        self._wafer = self._cone.onto([], library_material("Si").nk(self.wavelength) ** 2)

    def nm(self, frame: int) -> float:
        seconds, nm = np.transpose(GROWTH_COURSE)
        return float(np.interp(frame * INTERVAL % seconds[-1], seconds, nm))

    def spectrum(self, frame: int) -> Array:
        film = [(self.truth**2, self.nm(frame))]
        return _measured(self._cone.reflectance(self._cone.through(film, self._wafer)), frame)


def _measured(clean: Array, frame: int) -> Array:
    rng = np.random.default_rng([1, frame])
    gain = 1 + LAMP_DRIFT * np.sin(2 * np.pi * frame / LAMP_FRAMES) + rng.normal(0, FLICKER)
    return gain * clean + rng.normal(0, NOISE, len(clean))
