"""Builds the candidate lines of a search, and fits lines to a table of n and k."""

from functools import lru_cache
from itertools import product
from operator import attrgetter

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.dispersion import lines
from reflectornn.retrieval.starts.line_search import MOST_LINES, NOTHING, LineFit, LineSearch

TABLE_POINTS, TABLE_TRIES = 90, 3
ABSURD_WIDTH = 20  # times the highest energy
STUCK = 0.02  # a fit that misses n + ik by this share has probably run one of its lines to a limit
TABLE_PRECISION = 2e-4  # closer than this, the free-form term does better than another line


def candidate_lines(energy: Array, peaks: Array) -> Array:
    """Return lines of unit strength: broad ones everywhere, Drude terms, and sharp ones at `peaks`."""
    low, high = energy.min(), energy.max()
    span, finest = high - low, 2 * np.median(abs(np.diff(energy)))
    rows = []
    for width, edge in product(span * np.array([0.05, 0.12, 0.3, 0.7]), (-0.7, 1.2)):
        centres = np.arange(max(low - width, low / 2), high + 2 * width, width / 2)
        rows += [(centre, width, edge) for centre in centres]
    rows += product(high * np.array([1.1, 1.25, 1.6, 2.5]), [0.05 * high, 0.25 * high], (-0.7, 1.0))
    rows += product([0.02 * low], [0.05 * low, 0.4 * low], [-3.0])
    rows += product(peaks, np.geomspace(finest, max(finest, 0.03 * span), 3), [0.0])
    centre, width, edge = np.transpose(rows)
    return np.c_[np.zeros(len(rows)), np.log(centre), np.log(width), edge]


def crests(curve: Array, count: int) -> Array:
    """Return the indices of the `count` highest local maxima."""
    found = np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:])) + 1
    return found[np.argsort(-curve[found])[:count]]


def telling_points(curve: Array, count: int) -> Array:
    """Return about `count` indices. Half are spread evenly, and half lie where `curve` bends."""
    bend = np.sqrt(abs(np.gradient(np.gradient(curve)))) + 1e-12
    path = np.cumsum(1 + bend / bend.mean())
    return np.unique(np.searchsorted(path, np.linspace(path[0], path[-1], count)).clip(max=len(curve) - 1))


def fit_table(
    energy: Array, eps: Array, count: int | None = None, precision: float = TABLE_PRECISION
) -> Array:
    """Return the parameters of lines that fit a baseline's eps: `count` lines, or as many as needed."""
    return _fit_table(energy.tobytes(), (eps + 0j).tobytes(), count, precision).copy()


@lru_cache(maxsize=8)  # a laboratory's runs share a few baselines
def _fit_table(grid: bytes, table: bytes, count: int | None, precision: float) -> Array:
    energy, eps = np.frombuffer(grid), np.frombuffer(table, complex)
    candidates = candidate_lines(energy, energy[crests(-np.gradient(np.gradient(eps.imag)), 6)])
    points = telling_points(eps, TABLE_POINTS)
    energy, eps = energy[points], eps[points]
    index_error = precision * np.sqrt(abs(eps)).mean()
    slope = np.array([[1], [-1j]]) / (2 * np.sqrt(abs(eps) + 0.5) * index_error)

    def observe(model: Array, _: Array) -> tuple[Array, Array, Array]:
        return (slope * (eps - model)[:, None]).real, slope[None], np.zeros((1, 0, *slope.shape))

    found = []
    for anneals in (False, True):  # annealing finds lines that are plausible, but fit less closely
        search = LineSearch(
            energy,
            observe,
            candidates,
            lines.line_shapes(candidates, energy),
            anneals=anneals,
            tries=TABLE_TRIES,
        )
        flat = search.refine([LineFit(np.log([max(eps.real.mean(), 1.0)]), NOTHING)], 5)
        grown = search.grow(flat, price=len(points), least_gain=0.15, most=count or MOST_LINES)
        while count and grown[0].count < count:
            grown = search.with_another_line(grown)
        fit = search.refine(grown, 30)[0]
        is_absurd = np.any(lines.split(fit.parameters)[:, lines.WIDTH] > np.log(ABSURD_WIDTH * energy.max()))
        found += [fit] * (anneals or not is_absurd)
        if found and (count or fit.cost < len(points) * (STUCK / precision) ** 2):
            break
    return min(found, key=attrgetter("cost")).parameters
