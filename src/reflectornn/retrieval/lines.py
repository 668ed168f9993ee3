"""A film as a sum of lines, in parameters that suit a fit.

The parameters are log eps_inf, then for each Tauc-Lorentz line: log strength, log E0, log C and
logit(Eg / E0). The strength is that of the Lorentz line with the same peak, in eV^2. One family
thus covers all three: Eg near 0 is a Lorentz line, and E0 near 0 as well is a Drude term.
"""

import numpy as np
from scipy.special import expit

from reflectornn.arrays import Array
from reflectornn.optics.oscillators import tauc_lorentz

STRENGTH, CENTRE, WIDTH, EDGE = range(4)
NUDGE = 1e-6
_NUDGES = NUDGE * np.diag([0.0, 1, 1, 1])[:, None]  # the first row leaves the lines as they are


def split(parameters: Array) -> Array:
    """One row for each line."""
    return parameters[1:].reshape(-1, 4)


def line_shapes(lines: Array, energy: Array) -> Array:
    """The permittivity of each line of shape (..., 4), of shape (..., energy)."""
    values = np.exp(np.clip(lines, -12, 9))[..., None]
    strength, centre, width, odds = (values[..., column, :] for column in range(4))
    odds = np.minimum(odds, 200)
    return tauc_lorentz(
        energy, strength * (1 + odds) ** 2 / centre, centre, width, centre * odds / (1 + odds)
    )


def permittivity(parameters: Array, energy: Array) -> Array:
    return _background(parameters) + line_shapes(split(parameters), energy).sum(0)


def derivatives(parameters: Array, energy: Array) -> Array:
    """d eps / d parameters, of shape (energy, parameters)."""
    shapes = line_shapes(split(parameters) + _NUDGES, energy)
    shapes[1:] = (shapes[1:] - shapes[0]) / NUDGE
    by_background = np.full((1, len(energy)), _background(parameters))
    return np.concatenate([by_background, shapes.swapaxes(0, 1).reshape(-1, len(energy))]).T


def blurred(parameters: Array, share: float) -> Array:
    """The same lines, each broadened by `share` of its energy."""
    wider = parameters.copy()
    rows = split(wider)
    rows[:, WIDTH] = np.logaddexp(2 * rows[:, WIDTH], 2 * (rows[:, CENTRE] + np.log(share))) / 2
    return wider


def resolved(parameters: Array, energy: Array) -> Array:
    """Without lines narrower than a pixel, which can only have been fitted to noise."""
    centre, width = np.exp(split(parameters)[:, [CENTRE, WIDTH]].clip(-12, 9)).T
    pixel = np.interp(centre, energy[::-1], -np.gradient(energy)[::-1], 0, 0)
    return np.r_[parameters[0], split(parameters)[width > pixel].ravel()]


def gap_over_centre(lines: Array) -> Array:
    return expit(lines[:, EDGE])


def _background(parameters: Array) -> float:
    return float(np.exp(min(parameters[0], 9)))
