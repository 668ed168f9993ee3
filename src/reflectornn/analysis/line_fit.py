"""Fits Lorentz lines, each on its own smooth background. Every exciton energy is measured this way."""

import numpy as np

from reflectornn.arrays import Array

ENERGY, WIDTH, HEIGHT = range(3)  # the columns of a set of lines; the height is that of eps2
REACH, LONGEST_REACH = 2.0, 0.12  # a line is fitted this far from its centre: in widths, and of its energy
FEWEST_PIXELS, POINTS, BACKGROUND_DEGREE = 9, 64, 2
BROADEST = 0.3  # of its energy: anything wider is background
LONGEST_STEP, SETTLED, MOST_STEPS = 0.5, 0.005, 40  # the first two in widths
_EVENLY = np.linspace(0, 1, POINTS)


class Windows:
    """Selects pixels evenly around each line. Arrays have shape (line, point), and `energy` ascends."""

    def __init__(self, energy: Array, lines: Array, degree: int = BACKGROUND_DEGREE) -> None:
        centre = lines[:, ENERGY, None]
        reach = np.minimum(REACH * lines[:, WIDTH, None], LONGEST_REACH * centre)
        reach = np.maximum(reach, FEWEST_PIXELS / 2 * pixel_at(energy, centre))
        low, high = np.maximum(centre - reach, energy[0]), np.minimum(centre + reach, energy[-1])
        self.pixels = np.searchsorted(energy, low + (high - low) * _EVENLY).clip(max=len(energy) - 1)
        self.energy = energy[self.pixels]
        across = (self.energy - centre) / reach
        self.weight = np.sqrt(np.maximum(1 - across**2, 1e-3) / POINTS)
        powers = self.weight[..., None] * across[..., None] ** np.arange(degree + 1)
        self._background = np.linalg.qr(powers)[0]

    def beyond_background(self, values: Array) -> Array:
        """Weight real values of shape (line, point, column), and remove what a background can explain."""
        weighted = self.weight[..., None] * values
        return weighted - self._background @ (self._background.mT @ weighted)

    def linearised(self, eps: Array, lines: Array) -> tuple[Array, Array]:
        """Return the derivatives by the lines' parameters, and the residual, as (line, part, point, ...)."""
        slopes = shapes(lines, self.energy)
        missed = eps[self.pixels] - slopes[..., HEIGHT] @ lines[:, HEIGHT]
        both = np.concatenate([slopes.reshape(len(lines), POINTS, -1), missed[..., None]], -1)
        parts = self.beyond_background(both.view(float)).reshape(*both.shape, 2).transpose(0, 3, 1, 2)
        return parts[..., :-1], parts[..., -1]


def pixel_at(energy: Array, places: Array) -> Array:
    after = np.searchsorted(energy, places).clip(1, len(energy) - 1)
    return energy[after] - energy[after - 1]


def shapes(lines: Array, energy: Array) -> Array:
    """Return the derivatives of eps by each line's energy, width and height, as (*energy.shape, line, 3).

    eps = height width E0 / (E0^2 - E^2 - i width E)
    """
    (centre, width, height), energy = lines.T, energy[..., None]
    unit = width * centre / (centre**2 - energy**2 - 1j * width * energy)
    by_centre = (1 - 2 * unit * centre / width) / centre
    by_width = (1 + 1j * unit * energy / centre) / width
    return np.stack([height * unit * by_centre, height * unit * by_width, unit], -1)


def are_shown(energy: Array, lines: Array) -> Array:
    """Return a mask of the lines that these pixels can resolve."""
    centre, width, height = lines.T
    inside = (energy[0] < centre - width / 4) & (centre + width / 4 < energy[-1])
    return inside & (pixel_at(energy, centre) < width) & (width < BROADEST * centre) & (height > 0)


def fit_lines(energy: Array, eps: Array, lines: Array) -> Array:
    """Fit by Gauss-Newton steps. Each window follows its line, so the result does not depend on the start.

    It stops if a line strays beyond what the pixels can show. A library's solver would take too long for
    each frame of a live run.
    """
    before, pace, strays = np.zeros_like(lines), np.ones((len(lines), 1)), 0
    for _ in range(MOST_STEPS):
        slopes, missed = Windows(energy, lines).linearised(eps, lines)
        scale = lines[:, [WIDTH, WIDTH, HEIGHT]]
        design = slopes.reshape(-1, lines.size) * scale.ravel()
        normal = design.T @ design
        normal += np.diag(1e-6 * normal.diagonal() + 1e-30)
        step = np.linalg.solve(normal, design.T @ missed.ravel()).reshape(-1, 3)
        pace = pace * np.where(
            (step * before).sum(1, keepdims=True) < -0.5 * (before**2).sum(1, keepdims=True), 0.5, 1
        )
        before = step / np.maximum(abs(step).max(1, keepdims=True) / LONGEST_STEP, 1)
        lines = lines + pace * before * scale
        strays = 0 if are_shown(energy, lines).all() else strays + 1
        if abs(pace * before).max() < SETTLED or strays > 2:
            break
    return lines
