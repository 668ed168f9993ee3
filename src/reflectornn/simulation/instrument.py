"""What a spectrometer does to a clean spectrum."""

import numpy as np

from reflectornn.arrays import Array


def measure(clean: Array, rng: np.random.Generator, gain: float = 0.02, noise: float = 0.002) -> Array:
    """Spectra as an instrument gives them: each with its own gain, within `gain` of 1, and white noise."""
    return clean * rng.uniform(1 - gain, 1 + gain, (len(clean), 1)) + rng.normal(0, noise, clean.shape)
