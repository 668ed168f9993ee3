"""The prior on a change of the film: the kinds of change, each at the size of a typical step."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.retrieval import lines
from reflectornn.retrieval.film import EXTRA_TERMS, MOST_KNOTS, PIXELS_PER_KNOT, FilmModel
from reflectornn.retrieval.solver import Kind

SHIFT, STRENGTH_CHANGE, WIDTH_CHANGE = 0.008, 0.05, 0.07  # relative
DAMPING, GROWTH, BLURRING, TILT = 0.004, 0.02, 3e-5, 0.3  # of the whole spectrum; see _whole_changes
WEIGHT_SPREAD = 2.8  # of each log weight about the family's
SHARP = 0.5  # the most that a typical shift may change eps at any energy, as a share of its mean
SHARP_WIDTH = 0.012  # of its energy: a broader line is part of the background
GENTLE, SHARPEST = 0.2, 0.4  # the power of `reach` that scales such lines; the least for whole changes
SMOOTH = ("broad", "above", "background", "carriers")
FREE = 0.3  # scales all free-form kinds against the lines'
# All lines fading at once looks much like a change of gain, and the sum rule makes it rare.
TOGETHER = {"shift": 1.0, "broaden": 1.0, "bleach": 0.55}
EXPLANATIONS = (
    ("carriers", "background"),
    ("all grow", "all shift", "all damp"),
    ("shift", "bleach", "broaden"),
)
UNSEEN = 0.3  # of eps2 at the blue end
NEW_LINE = "new line"
NEW_LINE_THRESHOLD = 4.5  # in deviations of the noise


def kinds_of_change(
    film: FilmModel, unknowns: Array, first: int, last_step: Array | None = None
) -> list[Kind]:
    """Kinds for a film whose unknowns begin at place `first` among all unknowns."""
    count = len(film.first_lines)
    of_lines, splines = slice(first, first + count), slice(first + count, first + len(unknowns) - EXTRA_TERMS)
    eps = film.permittivity(unknowns)
    typical, extra = abs(eps).mean(), splines.stop
    recent = None if last_step is None else last_step[count:-EXTRA_TERMS]
    # A sharp line can be followed only under a gentle stimulus, which moves the background less too.
    steepest = abs(film.slope(eps) * film.energy).max()
    reach = min(1.0, SHARP * typical / (SHIFT * steepest + 1e-30))
    whole = _whole_changes(film, eps) if reach > SHARPEST else {}  # they are first-order in the shift
    shapes = [
        *((name, of_lines, shape) for name, shape in _line_changes(unknowns[:count], reach).items()),
        *((name, splines, shape) for name, shape in _free_changes(film, eps, recent).items()),
        *((name, slice(splines.start, extra + EXTRA_TERMS), x) for name, x in whole.items()),
        ("background", slice(extra, extra + 1), np.eye(1) * (FREE * 0.007 * typical) ** 2),
        ("carriers", slice(extra + 1, extra + 3), np.eye(2) * (FREE * 0.025 * typical) ** 2),
    ]
    return [
        Kind(name, place, shape * reach**1.5 if name in SMOOTH else shape, WEIGHT_SPREAD, family=True)
        for name, place, shape in shapes
    ]


def unseen_absorption(film: FilmModel, first: int) -> Kind:
    """With no baseline: absorption at the window's blue end goes on in ways that lines do not foretell."""
    edge, start = film.energy.max(), first + len(film.first_lines)
    absorption = film.permittivity(film.start).imag[film.energy > 0.9 * edge].mean()
    size = UNSEEN * absorption * (1 - np.exp(-np.maximum(film.centres - edge, 0) / (0.05 * edge)))
    shape = np.outer(size, size) * _correlation(film.centres.tobytes(), 0.15 * edge)
    return Kind("unseen", slice(start, start + len(size)), shape, spread=0.3)


def new_line(film: FilmModel, first: int, residual: Array, noise: Array, by_eps: Array) -> Kind | None:
    """A line where the residual has a local feature that the other kinds did not take up, if it has one."""
    scaled, best = residual / noise, (NEW_LINE_THRESHOLD, 0, 0.0)
    for pixels in np.geomspace(2, max(2, len(residual) / 40), 4):
        smooth = gaussian_filter1d(scaled, pixels, mode="constant") * np.sqrt(2 * np.sqrt(np.pi) * pixels)
        best = max(best, (abs(smooth).max(), int(abs(smooth).argmax()), pixels))
    _, at, pixels = best
    if not pixels:
        return None
    height = abs(gaussian_filter1d(residual, pixels)[at]) / (abs(by_eps[at]) + 1e-12)
    half_width = 1.5 * pixels * abs(np.gradient(film.energy)[at])
    apart = (film.centres - film.energy[at]) / half_width
    envelope = height / (1 + (apart / 2) ** 2)
    shape = np.outer(envelope, envelope) * _correlation(film.centres.tobytes(), 2 * half_width)
    start = first + len(film.first_lines)
    return Kind(NEW_LINE, slice(start, start + len(apart)), shape, spread=1.0)


def _line_changes(parameters: Array, reach: float) -> dict[str, Array]:
    """Lines shift, broaden and bleach, each on its own or all together, and their edges move."""
    rows = lines.split(parameters)
    if not len(rows):
        return {}
    ratio = np.minimum(lines.gap_over_centre(rows), 0.92)
    zero, one, lever = 0 * ratio, 0 * ratio + 1, 1 / (1 - ratio)
    relative_width = np.exp(np.clip(rows[:, lines.WIDTH] - rows[:, lines.CENTRE], -12, 12))
    shift = np.minimum(SHIFT, 0.5 * relative_width)  # a sharp line is followed in small steps
    moves = {
        "shift": shift * np.array([one, one, zero, zero]),
        "bleach": STRENGTH_CHANGE * np.array([one, zero, zero, zero]),
        "broaden": WIDTH_CHANGE * np.array([zero, zero, one, zero]),
        "edge": shift * np.array([-2 * ratio * lever, zero, zero, lever]),
        "centre": shift * np.array([1 + 2 * ratio * lever, one, zero, -lever]),
    }
    owner = np.r_[-1, np.repeat(np.arange(len(rows)), 4)]
    changes = {}
    for name, move in moves.items():
        column = np.append(0, (move * np.where(relative_width < SHARP_WIDTH, 1, reach**GENTLE)).T)
        together = column[:, None] * column
        changes[name] = together * (owner[:, None] == owner)
        if name in TOGETHER:
            changes[f"{name} together"] = together * TOGETHER[name] ** 2
    return changes


def _whole_changes(film: FilmModel, eps: Array) -> dict[str, Array]:
    """The whole spectrum shifts, is damped, grows or is blurred, by an amount that may tilt with energy.

    Each is as causal as eps itself, and eps1 tells it what happens beyond the window. Damping is
    a shift by an imaginary energy: unlike a wider Tauc-Lorentz line, it absorbs inside the gap.
    """
    energy = film.energy / film.energy.mean()
    slope, across = film.slope(eps) * film.energy.mean(), TILT * 2 * (energy - 1) / np.ptp(energy)
    moves = {
        "all shift": SHIFT * slope,
        "all damp": DAMPING * 1j * slope,
        "all grow": GROWTH * (eps - 1),
        "all blur": BLURRING * film.slope(gaussian_filter1d(slope, 2)) * film.energy.mean(),
    }
    shapes = np.array([[move, across * move] for move in moves.values()])
    factors = np.concatenate([shapes.real, shapes.imag], -1) @ film.projector.T
    return {name: factor.T @ factor for name, factor in zip(moves, factors, strict=True)}


def _free_changes(film: FilmModel, eps: Array, recent: Array | None) -> dict[str, Array]:
    """Changes of eps2 beyond the lines': a size at each spline, and a length over which it varies."""
    energy, centres = film.energy[::-1], film.centres
    span = energy[-1] - energy[0]
    under, over = np.maximum(energy[0] - centres, 0), np.maximum(centres - energy[-1], 0)
    fade = np.exp(-(under + over) / (0.1 * span))
    # Derivatives are taken at the splines' scale: on finer pixels, a table's corners would be spikes.
    pixels = max(1.0, len(energy) / (PIXELS_PER_KNOT * MOST_KNOTS))
    gradient = film.slope(gaussian_filter1d(eps, pixels)) * 0.02 * span
    second = film.slope(gaussian_filter1d(gradient, 2 * pixels)) * 0.01 * span
    slope, curve = (np.interp(centres, energy, values[::-1]) * fade for values in (gradient, second))
    absorption = np.interp(centres, energy, eps.imag[::-1].clip(0))
    level = eps.imag.clip(0).mean() + 0.05 * abs(eps).mean()
    sizes = {
        "slide": (slope.imag, 0.3),
        "reshape": (0.3 * abs(slope), 0.045),
        "blur": (curve.imag, 0.5),
        "scale": (0.1 * absorption, 0.3),
        "ripple": (0.025 * absorption, 0.07),
        "broad": (0.04 * level + 0 * fade, 0.2),
        "narrow": (0.004 * level * fade, 0.02),
        "above": (
            0.12 * (level + 0.15 * abs(eps).mean()) * (1 - np.exp(-over / (0.13 * energy[-1]))),
            0.3 * energy[-1] / span / 2,
        ),
    }
    if recent is not None:
        sizes["again"] = (np.sqrt(gaussian_filter1d(recent**2, 1.5)), 0.02)
    return {
        name: (FREE**2 * size)[:, None] * size * _correlation(centres.tobytes(), length * span)
        for name, (size, length) in sizes.items()
    }


@lru_cache(maxsize=32)
def _correlation(centres: bytes, length: float) -> Array:
    """The Matern 3/2 correlation."""
    positions = np.frombuffer(centres)
    distance = np.sqrt(3) * abs(positions[:, None] - positions) / length
    return (1 + distance) * np.exp(-np.minimum(distance, 60))
