"""The paper's second sample, simulated: 25 nm of MoS2 on 287 nm of SiO2 on Si, from 20 to 140 C."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.library import library_material
from reflectornn.optics.stack import Film, Layer, SampledStack, Stack
from reflectornn.simulation.heating import heat
from reflectornn.simulation.samples import WAVELENGTH

STACK = Stack([Film(25), Layer("SiO2", 287)], "Si")
CELSIUS = np.array([20.0, 50, 80, 110, 140])


@dataclass(frozen=True)
class HeatingRun:
    wavelength: Array
    celsius: Array
    nk: Array
    reflectance: Array
    bare: Array


def simulate_heating(
    film: str = "MoS2",
    stack: Stack = STACK,
    celsius: Array = CELSIUS,
    wavelength: Array = WAVELENGTH,
    na: float = 0.3,
    gain: float = 0.02,
    noise: float = 0.002,
    seed: int = 0,
) -> HeatingRun:
    """Each spectrum has its own gain, within `gain` of 1, and white noise. Materials are library names."""
    rng = np.random.default_rng(seed)
    nk = heat(library_material(film), celsius, wavelength)
    sampled = SampledStack.of(
        stack, wavelength, lambda name: library_material(name if isinstance(name, str) else "air")
    )
    clean = np.vstack([sampled.reflectance(nk**2, na), sampled.reflectance(None, na)])
    measured = clean * rng.uniform(1 - gain, 1 + gain, (len(clean), 1)) + rng.normal(0, noise, clean.shape)
    return HeatingRun(wavelength, celsius, nk, measured[:-1], measured[-1])
