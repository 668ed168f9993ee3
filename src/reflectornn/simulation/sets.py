"""The training, validation and test sets are fixed by a seed. A small set is the start of a larger one."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from reflectornn.arrays import Array
from reflectornn.simulation.recipes import PAPER, Recipe
from reflectornn.simulation.samples import WAVELENGTH, Samples, draw_samples

CHUNK = 128
# Fresh training batches are numbered from 0 in the same place of the seed, and never get this far.
STREAMS = {"train": 2**32 - 2, "validation": 2**32 - 3, "test": 2**32 - 4}


def draw_set(
    name: str,
    places: range,
    seed: int = 0,
    recipe: Recipe = PAPER,
    states: int = 5,
    wavelength: Array = WAVELENGTH,
) -> Iterator[Samples]:
    """Yield the samples at the indices `places` of a set, a chunk at a time to save memory."""
    for chunk in range(places.start // CHUNK, -(-places.stop // CHUNK)):
        rng = np.random.default_rng([seed, STREAMS[name], chunk])
        samples = draw_samples(rng, CHUNK, recipe, states, wavelength)
        kept = slice(max(places.start - chunk * CHUNK, 0), places.stop - chunk * CHUNK)
        yield Samples(*(getattr(samples, field.name)[kept] for field in fields(Samples)))
