"""Draws training batches of fresh samples from several recipes, some with part of the window hidden."""

from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.simulation.recipes import FLAWED, PAPER, THICK, WIDE, Recipe
from reflectornn.simulation.samples import WAVELENGTH, Samples, draw_samples

FEWEST_PIXELS = 120
LONG_RUN_EVERY, LONG_RUN_STATES = 8, 9


@dataclass(frozen=True)
class Ingredient:
    recipe: Recipe
    share: float  # of each batch
    cropped_share: float  # of its samples, which show only part of the window


MIXTURE = (
    Ingredient(PAPER, 0.375, 0.05),
    Ingredient(WIDE, 0.125, 0.35),
    Ingredient(FLAWED, 0.333, 0.3),
    Ingredient(THICK, 0.167, 0.3),
)


@dataclass(frozen=True)
class FreshBatches:
    """Each batch depends only on its number, so a resumed run sees the same batches."""

    mixture: tuple[Ingredient, ...]
    wavelength: Array
    seed: int
    size: int

    def draw(self, number: int, rank: int = 0, ranks: int = 1) -> dict[str, Array]:
        """Return one device's part of a batch."""
        rng = np.random.default_rng([self.seed, number, rank])
        long_run = number % LONG_RUN_EVERY == LONG_RUN_EVERY - 1
        states, size = (LONG_RUN_STATES, self.size // 2) if long_run else (5, self.size)
        parts = []
        for item in self.mixture:
            count = max(1, round(size * item.share / ranks))
            samples = draw_samples(rng, count, item.recipe, states, self.wavelength)
            parts.append(as_batch(samples, draw_windows(rng, count, item.cropped_share)))
        return joined(parts)


def draw_windows(rng: np.random.Generator, count: int, cropped_share: float) -> Array:
    """Return a mask of the pixels that each sample shows."""
    pixels, cropped = len(WAVELENGTH), rng.random((count, 1)) < cropped_share
    length = np.where(cropped, rng.integers(FEWEST_PIXELS, pixels, (count, 1)), pixels)
    offset = np.arange(pixels) - rng.integers(0, pixels - length + 1)
    return (offset >= 0) & (offset < length)


def as_batch(samples: Samples, seen: Array | None = None) -> dict[str, Array]:
    batch = {
        "nk": np.stack([samples.nk.real, samples.nk.imag], 2),
        "reflectance": samples.reflectance,
        "bare": samples.bare,
        "mirror": np.stack([samples.mirror.real, samples.mirror.imag], 1),
        "thickness": samples.thickness,
        "seen": np.ones(samples.bare.shape) if seen is None else seen,
    }
    return {name: values.astype(np.float32) for name, values in batch.items()}


def joined(batches: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
