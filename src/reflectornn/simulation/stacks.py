"""This module draws the stack under a film: Sellmeier layers or a Bragg mirror, on a thick substrate."""

import numpy as np
from numpy.random import Generator

from reflectornn.arrays import Array
from reflectornn.optics.library import library_material
from reflectornn.optics.oscillators import sellmeier
from reflectornn.optics.transfer import Slab
from reflectornn.simulation.recipes import Range, Recipe

DBR_LAYERS = 10
DBR_HIGH_INDEX, DBR_LOW_INDEX = (1.9, 2.5), (1.35, 1.7)
INDEX_QUOTED_AT_NM = 600.0
METALS = ("Au", "Ag", "Al")


def draw_layer_counts(rng: Generator, recipe: Recipe, count: int) -> Array:
    """Draw the number of layers under each film; DBR_LAYERS stands for a Bragg mirror."""
    plain = rng.integers(recipe.layers[0], recipe.layers[1] + 1, count)
    return np.where(rng.random(count) < recipe.dbr_share, DBR_LAYERS, plain)


def draw_layers(rng: Generator, recipe: Recipe, count: int, layers: int, wavelength: Array) -> list[Slab]:
    """Draw `layers` slabs, from the top down, for each of `count` samples."""
    if layers != DBR_LAYERS:
        return [
            (
                _draw_dielectric(rng, recipe.layer_index, count, wavelength)[0],
                rng.uniform(*recipe.layer_nm, (count, 1)),
            )
            for _ in range(layers)
        ]
    high, high_index = _draw_dielectric(rng, DBR_HIGH_INDEX, count, wavelength)
    low, low_index = _draw_dielectric(rng, DBR_LOW_INDEX, count, wavelength)
    quarter_wave = rng.uniform(*recipe.dbr_centre_nm, (count, 1)) / 4
    high_on_top = rng.random((count, 1)) < 0.5
    pair: list[Slab] = [
        (np.where(is_high, high, low), quarter_wave / np.where(is_high, high_index, low_index))
        for is_high in (high_on_top, ~high_on_top)
    ]
    return pair * (DBR_LAYERS // 2)


def draw_substrates(rng: Generator, recipe: Recipe, count: int, wavelength: Array) -> Array:
    """Draw the permittivity of silicon, a metal or a glass, for each sample."""
    eps = _draw_dielectric(rng, recipe.clear_substrate_index, count, wavelength)[0] + 0j
    choice = rng.random(count)
    if recipe.silicon_share:
        eps[choice < recipe.silicon_share] = library_material("Si").nk(wavelength) ** 2
    for sample in np.flatnonzero(choice > 1 - recipe.metal_share):
        eps[sample] = library_material(str(rng.choice(METALS))).nk(wavelength) ** 2
    return eps


def _draw_dielectric(rng: Generator, span: Range, count: int, wavelength: Array) -> tuple[Array, Array]:
    """Draw a one-term Sellmeier eps and its index at 600 nm. Denser media resonate nearer the visible."""
    index = rng.uniform(*span, (count, 1))
    # They stay clear in a window that starts in the ultraviolet.
    resonance = rng.uniform(60, np.minimum(110 * index, 270)) * min(1, wavelength.min() / 400)
    strength = (index**2 - 1) * (1 - (resonance / INDEX_QUOTED_AT_NM) ** 2)
    return sellmeier(wavelength, [(strength, resonance)]), index
