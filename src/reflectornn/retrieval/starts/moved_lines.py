"""Finds where a film's lines went in a large step.

A fit cannot follow a line that has moved by more than its width. It fades the line instead, and draws a new
one with its free-form part, which can fit the spectrum with quite a wrong n and k.
"""

from operator import attrgetter

import numpy as np
from scipy.ndimage import gaussian_filter1d

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.dispersion import lines
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.starts.line_fitting import telling_points
from reflectornn.retrieval.starts.line_search import NOTHING, LineFit, LineSearch
from reflectornn.retrieval.starts.screen import Screen

POINTS, ROUGHNESS = 120, 2e-3
MOVES = np.array([0.35, 0.05, 0.35, 0.3])  # the deviations of a line's four parameters in a large step
BACKGROUND_MOVE = 0.03
STARTS, FINALISTS, BLUR = 24, 4, 0.03


def moved_lines(measurement: Measurement, point: Point) -> Point:
    """Return `point` with the lines that best explain the spectrum. Nothing else about the film changes."""
    film, first = measurement.model.film, point[lines.LINES]
    screen = Screen(
        measurement,
        point,
        telling_points(gaussian_filter1d(measurement.spectrum.values, 1), POINTS),
        ROUGHNESS,
    )
    energy, nm = film.energy[screen.pixels], point.number(THICKNESS)
    rest = film.permittivity(point)[screen.pixels] - lines.permittivity(first, energy)
    respond = measurement.model.sample.responder(point, screen.pixels, 2)

    def observe(eps: Array, _: Array) -> tuple[Array, Array, Array]:
        reflectance, by_eps, _ = respond(eps + rest, nm)
        residual, factor = screen.residual(reflectance)
        return residual[:, None], (by_eps * factor)[:, None], np.zeros((1, 0, 1, len(energy)))

    count = len(lines.split(first))
    prior = first, np.r_[BACKGROUND_MOVE, np.tile(MOVES, count)]
    search = LineSearch(
        energy, observe, NOTHING, NOTHING, lambda rows: screen.nuisance(rows.T).T, around=prior
    )
    shifts = MOVES[lines.CENTRE] * np.random.default_rng(0).standard_normal((STARTS, count))
    shifts[0] = 0
    starts = [LineFit(lines.blurred(lines.shifted(first, x), BLUR), NOTHING) for x in shifts]
    fits = sorted(search.refine([LineFit(first, NOTHING), *starts], 10), key=attrgetter("cost"))
    best = min(search.refine(fits[:FINALISTS], 25), key=attrgetter("cost"))
    return point.moved({lines.LINES: best.parameters})
