"""This module defines the paper's simulated tests, and runs the default method on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from reflectornn.api.retrieve import retrieve
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.simulation.recipes import PAPER, Recipe
from reflectornn.simulation.samples import WAVELENGTH, Samples
from reflectornn.simulation.sets import draw_set

SETS = ("train", "validation", "test")


@dataclass(frozen=True)
class Condition:
    set_name: str = "test"
    recipe: Recipe = PAPER
    states: tuple[int, ...] = (0, 1, 2, 3, 4)  # that were measured

    def samples(self, places: range, seed: int) -> Iterator[Samples]:
        for chunk in draw_set(self.set_name, places, seed, self.recipe, self.states[-1] + 1):
            yield replace(chunk, nk=chunk.nk[:, self.states], reflectance=chunk.reflectance[:, self.states])


CONDITIONS = {
    **{name: Condition(name) for name in SETS},
    "ten states": Condition(states=tuple(range(10))),
    "skipping 1 and 3": Condition(states=(0, 2, 4)),
    "skipping 1 and 2": Condition(states=(0, 3, 4)),
    "skipping 1 to 3": Condition(states=(0, 4)),
    "roughness": Condition(recipe=replace(PAPER, imperfect_share=1.0, rough_share=1.0)),
    "defect layer": Condition(recipe=replace(PAPER, imperfect_share=1.0, rough_share=0.0)),
    "no gain error": Condition(recipe=replace(PAPER, gain=(1.0, 1.0))),
}


def default_answers(name: str, places: range, seed: int) -> Array:
    """Return n + ik after the baseline state, trusted or not. A refused run keeps the baseline."""
    answers = []
    for chunk in CONDITIONS[name].samples(places, seed):
        for nk, spectra, bare in zip(chunk.nk, chunk.reflectance, chunk.bare, strict=True):
            try:
                result = retrieve(WAVELENGTH, spectra, bare=bare, baseline=nk[0])
                answers.append((result.n + 1j * result.k)[1:])
            except InputError:
                answers.append(np.broadcast_to(nk[0], nk[1:].shape))
    return np.array(answers)
