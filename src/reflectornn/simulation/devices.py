"""These functions simulate gated films: a cold monolayer, and a conducting oxide."""

import numpy as np
from numpy.random import Generator

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import HC, drude, lorentz, refractive_index


def gated_monolayer(rng: Generator, wavelength: Array, states: int) -> Array:
    """Return n + ik as doping bleaches, broadens and blueshifts a narrow exciton, and a trion appears."""
    energy, doping = HC / wavelength, np.linspace(0, 1, states)[:, None] ** rng.uniform(1, 2)
    centre, width, strength = rng.uniform(1.63, 1.7), rng.uniform(0.002, 0.006), rng.uniform(0.2, 0.45)
    shift, binding = rng.uniform(0.003, 0.012) * doping, rng.uniform(0.024, 0.033)
    eps = rng.uniform(8, 14) + lorentz(energy, 4.0, 2.7, 0.5) + lorentz(energy, 0.5, centre + 0.2, 0.06)
    eps = eps + lorentz(energy, strength * (1 - 0.85 * doping), centre + shift, width + 0.008 * doping)
    trion = lorentz(energy, 0.25 * strength * doping, centre - binding - shift / 3, 1.5 * width)
    return refractive_index(eps + trion)


def conducting_oxide(rng: Generator, wavelength: Array, states: int) -> Array:
    """Return n + ik as the carrier density changes by up to 50%, and the damping by up to 20%."""
    energy, progress = HC / wavelength, np.linspace(0, 1, states)[:, None]
    density = 1 + rng.choice([-1, 1]) * rng.uniform(0.2, 0.5) * progress
    damping = rng.uniform(0.07, 0.2) * (1 + rng.uniform(-0.2, 0.2) * progress)
    carriers = drude(energy, rng.uniform(1.2, 2.1) * np.sqrt(density), damping)
    return refractive_index(rng.uniform(3.4, 4.4) + carriers)
