"""Training batches: fresh samples of several recipes, some with part of the window hidden."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.simulation.recipes import FOCUSED, PAPER, WIDE, Recipe
from reflectornn.simulation.samples import WAVELENGTH, draw_samples

FEWEST_PIXELS = 120
LONG_RUN_EVERY, LONG_RUN_STATES = 8, 9


@dataclass(frozen=True)
class Ingredient:
    recipe: Recipe
    share: float  # of each batch
    cropped_share: float  # of its samples, which show only part of the window


MIXTURE = (Ingredient(PAPER, 0.5, 0.05), Ingredient(WIDE, 0.375, 0.35), Ingredient(FOCUSED, 0.125, 0.35))


def draw_batch(seed: int, number: int, size: int) -> dict[str, Array]:
    """Batch `number` of a training run. It depends on nothing else, so a resumed run sees the same."""
    rng = np.random.default_rng([seed, number])
    long_run = number % LONG_RUN_EVERY == LONG_RUN_EVERY - 1
    states, size = (LONG_RUN_STATES, size // 2) if long_run else (5, size)
    parts = [draw_part(rng, item, max(1, round(size * item.share)), states) for item in MIXTURE]
    return {name: np.concatenate([part[name] for part in parts], dtype=np.float32) for name in parts[0]}


def draw_part(rng: np.random.Generator, item: Ingredient, count: int, states: int) -> dict[str, Array]:
    samples, pixels = draw_samples(rng, count, item.recipe, states), len(WAVELENGTH)
    cropped = rng.random((count, 1)) < item.cropped_share
    length = np.where(cropped, rng.integers(FEWEST_PIXELS, pixels, (count, 1)), pixels)
    offset = np.arange(pixels) - rng.integers(0, pixels - length + 1)
    return {
        "nk": np.stack([samples.nk.real, samples.nk.imag], 2),
        "reflectance": samples.reflectance,
        "bare": samples.bare,
        "mirror": np.stack([samples.mirror.real, samples.mirror.imag], 1),
        "thickness": samples.thickness,
        "seen": (offset >= 0) & (offset < length),
    }
