"""This module generates training data: the measured spectra of random films on random stacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.optics.mixing import bruggeman
from reflectornn.optics.oscillators import HC, refractive_index
from reflectornn.optics.transfer import Cone, Slab
from reflectornn.simulation.films import draw_films, draw_thickness, log_uniform
from reflectornn.simulation.instrument import measure_flawed
from reflectornn.simulation.recipes import PAPER, Recipe
from reflectornn.simulation.stacks import draw_layer_counts, draw_layers, draw_substrates

WAVELENGTH = np.arange(400.0, 800.0)


@dataclass(frozen=True)
class Samples:
    """These are simulated runs. The first axis of each field is the sample, and state 0 is the baseline."""

    nk: Array  # (sample, state, wavelength)
    reflectance: Array  # (sample, state, wavelength)
    bare: Array  # (sample, wavelength)
    mirror: Array  # (sample, wavelength): the bare stack's complex reflection
    thickness: Array  # of the film, in nm
    layers: Array  # how many lie under the film


def draw_samples(
    seed: int | np.random.Generator,
    count: int,
    recipe: Recipe = PAPER,
    states: int = 5,
    wavelength: Array = WAVELENGTH,
) -> Samples:
    """Draw `count` random samples. The same seed gives the same samples."""
    rng = np.random.default_rng(seed)
    eps = draw_films(rng, recipe, count, states, HC / wavelength)
    thickness, layers = draw_thickness(rng, recipe, count), draw_layer_counts(rng, recipe, count)
    reflectance = np.empty((count, states + 1, len(wavelength)))  # the bare stack's comes last
    mirror = np.empty((count, len(wavelength)), complex)
    for layer_count in np.unique(layers):
        group = layers == layer_count
        size = int(group.sum())
        cone = Cone.of(wavelength, rng.uniform(*recipe.na, (size, 1)), angles=2)
        below = cone.onto(
            draw_layers(rng, recipe, size, layer_count, wavelength),
            draw_substrates(rng, recipe, size, wavelength),
        )
        film = _film_slabs(rng, recipe, thickness[group, None])
        for state in range(states):  # small arrays stay in the processor's cache
            reflectance[group, state] = cone.reflectance(cone.through(film(eps[group, state]), below))
        reflectance[group, -1] = cone.reflectance(below)
        mirror[group] = cone.mean(cone.amplitude(below))

    reflectance *= rng.uniform(*recipe.gain, (count, states + 1, 1))
    flawed = rng.random(count) < recipe.flawed_share if recipe.flawed_share else np.zeros(count, bool)
    noisy = np.flatnonzero((rng.random(count) < recipe.noisy_share) & ~flawed)
    noise = log_uniform(rng, recipe.noise, (len(noisy), 1, 1))
    reflectance[noisy] += noise * rng.standard_normal((len(noisy), *reflectance.shape[1:]))
    progress = np.r_[np.linspace(0, 1, states), 0]
    for at in np.flatnonzero(flawed):
        shot_noise = float(log_uniform(rng, recipe.noise, 1)[0])
        reflectance[at] = measure_flawed(reflectance[at], wavelength, progress, rng, gain=0, noise=shot_noise)
    for one in eps:
        one[...] = refractive_index(one)
    return Samples(eps, reflectance[:, :-1], reflectance[:, -1], mirror, thickness, layers)


def _film_slabs(rng: np.random.Generator, recipe: Recipe, nm: Array) -> Callable[[Array], list[Slab]]:
    """Return a function from the film's eps to its slabs, including any rough top or defect layer below."""
    if not recipe.imperfect_share:
        return lambda eps: [(eps, nm)]
    extra = (rng.random(nm.shape) < recipe.imperfect_share) * rng.uniform(0, 1, nm.shape)
    on_top = rng.random(nm.shape) < recipe.rough_share
    roughness = on_top * extra * np.minimum(3, nm / 5)
    defect = rng.uniform(1.2, 2.2, nm.shape) ** 2, ~on_top * extra * 3
    return lambda eps: [(bruggeman(eps, np.ones(1), 0.5).eps, roughness), (eps, nm), defect]
