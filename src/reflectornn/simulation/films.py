"""This module draws random films whose oscillators change from state to state."""

import numpy as np
from numpy.random import Generator

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import drude, tauc_lorentz, tauc_lorentz_amplitude
from reflectornn.simulation.recipes import Range, Recipe

STEPS_TO_FULL_CHANGE = 4
LINES_AT_ONCE = 16  # keeps the working arrays in the processor's cache


def log_uniform(rng: Generator, span: Range, size: int | tuple[int, ...]) -> Array:
    return np.exp(rng.uniform(np.log(span[0]), np.log(span[1]), size))


def draw_films(rng: Generator, recipe: Recipe, count: int, states: int, energy: Array) -> Array:
    """Return the permittivity of `count` random films, with the shape (count, states, energies)."""
    progress = _draw_progress(rng, recipe, count, states)
    scale = log_uniform(rng, recipe.change_scale, (count, 1, 1))
    together = rng.random((count, 1, 1)) < recipe.together_share
    per_film = rng.integers(recipe.oscillators[0], recipe.oscillators[1] + 1, count)
    owner, firsts = np.repeat(np.arange(count), per_film), np.cumsum(per_film) - per_film

    def modulation(limit: float, films: Array) -> Array:
        """Return a factor for each state. It starts from 1 at the baseline, and follows a random parabola."""
        own = rng.uniform(-1, 1, (2, len(films), 1, 1))
        shared = rng.uniform(-1, 1, (2, count, 1, 1))[:, films]
        end, bend = np.where(together[films], shared * (1 + 0.3 * own), own)
        curve = (1 - bend) * progress[films] + bend * progress[films] ** 2
        return np.clip(1 + limit * scale[films] * end * curve, 0.1, 4)

    shape = (len(owner), 1, 1)
    centre, width = rng.uniform(*recipe.centre_ev, shape), log_uniform(rng, recipe.width_ev, shape)
    gap = centre * rng.uniform(*recipe.gap_over_centre, shape)
    amplitude = tauc_lorentz_amplitude(log_uniform(rng, recipe.peak_eps2, shape), centre, width, gap)
    amplitude = amplitude * modulation(recipe.amplitude_change, owner)
    appearing = firsts[rng.random(count) < recipe.new_line_share]
    amplitude[appearing] *= 0.5 * (scale * progress)[owner[appearing]]
    shift = modulation(recipe.energy_change, owner)
    gap_shift = np.where(together[owner], shift, modulation(recipe.energy_change, owner))
    width = width * modulation(recipe.width_change, owner)
    parameters = np.array([amplitude, centre * shift, width, gap * gap_shift])
    eps = rng.uniform(*recipe.eps_inf, (count, 1, 1)) + np.zeros((states, len(energy)), complex)
    for at in range(0, len(owner), LINES_AT_ONCE):
        some = slice(at, at + LINES_AT_ONCE)
        for film, line in zip(owner[some], tauc_lorentz(energy, *parameters[:, some]), strict=True):
            eps[film] += line

    doped = np.flatnonzero(rng.random(count) < recipe.drude_share)
    plasma = rng.uniform(*recipe.plasma_ev, (len(doped), 1, 1))
    damping = log_uniform(rng, recipe.damping_ev, (len(doped), 1, 1))
    plasma = plasma * modulation(recipe.amplitude_change / 2, doped)
    eps[doped] += drude(energy, plasma, damping * modulation(recipe.width_change, doped))
    return eps


def draw_thickness(rng: Generator, recipe: Recipe, count: int) -> Array:
    thin = rng.random(count) < recipe.thin_share
    return np.where(thin, log_uniform(rng, recipe.film_nm, count), rng.uniform(*recipe.film_nm, count))


def _draw_progress(rng: Generator, recipe: Recipe, count: int, states: int) -> Array:
    """Return the progress of the stimulus in each state: 0 at the baseline, 1 at the full change."""
    steps = rng.gamma(0.7, size=(count, states - 1)) + 1e-6
    steps *= np.where(rng.random(steps.shape) < 0.12, -1, 1)
    walk = abs(np.cumsum(np.pad(steps, ((0, 0), (1, 0))), 1))
    uneven = rng.random((count, 1)) < recipe.uneven_share
    even = np.arange(states) / STEPS_TO_FULL_CHANGE
    return np.where(uneven, walk / walk.max(1, keepdims=True), even)[..., None]
