"""Finds films made of lines that explain one spectrum on a stated stack, when there is no baseline."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Point
from reflectornn.model.dispersion import lines
from reflectornn.model.measurement import Measurement
from reflectornn.model.sample.stated import StatedStack
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.starts.line_fitting import candidate_lines, crests, telling_points
from reflectornn.retrieval.starts.line_search import LineFit, LineSearch
from reflectornn.retrieval.starts.screen import Screen

FINE, COARSE = (140, 2), (50, 1)  # points and angles, to grow lines and to rank guesses
GUESSES, GUESSED_LINES = 3000, 3
WEAKEST, STRONGEST = 0.3, 50  # peak eps of a guessed line
EDGE_GUESSES, EDGE_STARTS = 2000, 6
CARRIER_GUESSES, CARRIER_STARTS = 600, 3
RANGES_OF_EPS2, RANGES_OF_EPS1, STARTS_IN_EACH = 6, 4, 2
FLAT_INDICES = np.arange(1.05, 6, 0.01)
ROUGHNESS = 2e-3  # of the signal, since the stack is not refined during the search
THINNEST = 0.3  # nm
LINE_PRICE = 20.0
HOPELESS = 2.0, 100.0  # a film is dropped at this multiple of the best one's cost, plus this much
SAME_FILM = 0.03  # films whose eps differs by less than this share count as one
# The most lines to grow to; how many films go on; and by what share they must differ from each other
ROUNDS = ((0, 14, 0.15), (4, 8, 0.15), (6, 6, 0.08), (8, 4, SAME_FILM))


class FoundFilm(NamedTuple):
    lines: Array
    nm: Array
    misfit: float  # chi-squared for each point


def search_films(
    measurement: Measurement,
    point: Point,
    ends: tuple[float, float],
    clear: Sequence[tuple[float, float]],
    only_carriers: bool = False,
) -> list[FoundFilm]:
    """Return films whose thickness is within `ends`, best first. `clear` holds clear films' eps and nm."""
    sample, energy = measurement.model.sample, measurement.model.film.energy
    assert isinstance(sample, StatedStack)
    smooth = gaussian_filter1d(measurement.spectrum.values, max(2.0, len(energy) / 300))
    candidates = candidate_lines(energy, energy[crests(abs(np.gradient(np.gradient(smooth))), 10)])
    logs = np.log(np.maximum(ends, min(ends[1], THINNEST)))
    middle, reach = logs.mean(), np.ptp(logs) / 2

    def thickness(unknown: Array) -> Array:
        return np.exp(middle + reach * np.tanh(unknown))

    def unknown_for(nm: Array) -> Array:
        return np.arctanh(np.clip((np.log(nm) - middle) / (reach + 1e-30), -0.95, 0.95))

    def searching(points: int, angles: int) -> LineSearch:
        screen = Screen(measurement, point, telling_points(smooth, points), ROUGHNESS, any_film=True)
        seen, respond = energy[screen.pixels], sample.responder(point, screen.pixels, angles)

        def observe(eps: Array, unknown: Array) -> tuple[Array, Array, Array]:
            nm = thickness(unknown)
            reflectance, by_eps, by_nm = respond(eps, nm)
            residual, factor = screen.residual(reflectance)
            by_unknown = by_nm * factor * (nm * reach * (1 - np.tanh(unknown) ** 2))
            return residual[:, None], (by_eps * factor)[:, None], by_unknown[:, None, None]

        shapes, others_prior = lines.line_shapes(candidates, seen), (np.zeros(1), np.ones(1))
        return LineSearch(
            seen, observe, candidates, shapes, lambda rows: screen.nuisance(rows.T).T, others_prior
        )

    coarse, search = searching(*COARSE), searching(*FINE)
    rng = np.random.default_rng(0)

    def thicknesses(count: int) -> Array:
        return np.arctanh(rng.uniform(-0.95, 0.95, (count, 1))) if reach else np.zeros((count, 1))

    starts = _best_carriers(coarse, np.random.default_rng(1), thicknesses(CARRIER_GUESSES))
    if not only_carriers:
        flat = [
            LineFit(np.log([eps]), unknown_for(np.array([nm]))) for eps, nm in clear if ends[0] < nm < ends[1]
        ]
        starts += flat or _flat_films(search)
        starts += _best_guesses(coarse, rng, thicknesses(GUESSES))
        starts += coarse.refine(_best_edges(coarse, rng, thicknesses(EDGE_GUESSES)), 12)
    fits = search.refine(coarse.refine(starts, 8), 1)  # the second only finds their costs
    for most, survivors, apart in ROUNDS:
        grown = search.prune(search.grow(fits, LINE_PRICE, 0.0, most), LINE_PRICE)
        fits = _distinct(grown, search.energy, apart)[:survivors]
    polished = _distinct(search.refine(fits, 40), search.energy, SAME_FILM)
    return [
        FoundFilm(fit.parameters, thickness(fit.others), fit.cost / len(search.energy))
        for fit in polished
        if fit.cost <= HOPELESS[0] * polished[0].cost + HOPELESS[1]
    ]


def clearest_state(spectra: Iterable[Spectrum]) -> int:
    """Return the state whose lines stand out most from the noise, since they are easiest to find there."""
    scores = []
    for spectrum in spectra:
        width = max(2.0, len(spectrum.values) / 200)
        smooth = gaussian_filter1d(median_filter(spectrum.values, 5), width)
        scores.append(np.std(smooth - gaussian_filter1d(smooth, 8 * width)))
    # A frame that towers over both its neighbours is a glitch, not a start.
    return int(np.argmax(np.minimum(scores, 1.05 * median_filter(scores, 3, mode="mirror"))))


def _misfits(search: LineSearch, eps: Array, others: Array) -> Array:
    """Return chi-squared for each film of a batch."""
    parts = np.array_split(np.arange(len(eps)), len(eps) // 100 + 1)
    return np.concatenate(
        [(search.nuisance(search.observe(eps[at], others[at])[0][:, 0]) ** 2).sum(1) for at in parts]
    )


def _flat_films(search: LineSearch) -> list[LineFit]:
    """Return the films of constant index whose fringes best match the spectrum, at the middle thickness."""
    misfit = _misfits(
        search, FLAT_INDICES[:, None] ** 2 + 0j * search.energy, np.zeros((len(FLAT_INDICES), 1))
    )
    return [LineFit(np.log([index**2]), np.zeros(1)) for index in FLAT_INDICES[crests(-misfit, 3)]]


def _best_guesses(search: LineSearch, rng: np.random.Generator, others: Array) -> list[LineFit]:
    """Return the best of many random films. Fringes give too many local minima for a few fixed starts."""
    broad = np.flatnonzero(np.exp(search.candidates[:, lines.WIDTH]) > 0.08 * np.ptp(search.energy))
    picks = rng.choice(broad, (GUESSES, GUESSED_LINES))
    strengths = (
        np.exp(rng.uniform(np.log(WEAKEST), np.log(STRONGEST), picks.shape))
        / abs(search.shapes).max(1)[picks]
    )
    background = np.exp(rng.uniform(np.log(1.5), np.log(22), GUESSES))
    eps = background[:, None] + np.einsum("gl,gle->ge", strengths, search.shapes[picks])
    misfit = _misfits(search, eps, others)
    # A film that absorbs strongly and a clearer one can give the same spectrum, so each kind gets its starts.
    chosen = [
        some[at]
        for some in np.array_split(np.argsort(eps.imag.mean(1)), RANGES_OF_EPS2)
        for at in _best_of_each_range(eps.real.mean(1)[some], misfit[some], RANGES_OF_EPS1, STARTS_IN_EACH)
    ]
    rows = search.candidates[picks] + np.log(strengths)[..., None] * np.eye(4)[lines.STRENGTH]
    return [LineFit(np.r_[np.log(background[at]), rows[at].ravel()], others[at]) for at in chosen]


def _best_edges(search: LineSearch, rng: np.random.Generator, others: Array) -> list[LineFit]:
    """Return the best random films of one broad line with a gap, like most amorphous semiconductors."""
    top, low = search.energy.max(), search.energy.min()
    background, strength, centre, width = np.exp(
        rng.uniform(np.log([1, 0.5, 0.8, 0.1]), np.log([5, 14, 2, 1.2]), (len(others), 4))
    ).T
    centre *= top
    share = np.clip(rng.uniform(0.6 * low, top, len(others)) / centre, 0.05, 0.95)
    rows = np.log(np.c_[strength * centre**2 * (1 - share), centre, width * top, share / (1 - share)])
    return _best_lines(search, background, rows, others, EDGE_STARTS)


def _best_lines(
    search: LineSearch, background: Array, rows: Array, others: Array, keep: int
) -> list[LineFit]:
    """Return the best film of one line from each of `keep` ranges of eps."""
    eps = background[:, None] + lines.line_shapes(rows, search.energy)
    chosen = _best_of_each_range(abs(eps).mean(1), _misfits(search, eps, others), keep, 1)
    return [LineFit(np.r_[np.log(background[at]), rows[at]], others[at]) for at in chosen]


def _best_of_each_range(sizes: Array, misfit: Array, ranges: int, each: int) -> list[int]:
    """Return the best of each range of sizes, so that one wide local minimum cannot supply all the starts."""
    groups = np.array_split(np.argsort(sizes), ranges)
    return [at for members in groups for at in members[np.argsort(misfit[members])[:each]]]


def _best_carriers(search: LineSearch, rng: np.random.Generator, others: Array) -> list[LineFit]:
    """Return the best random films that have a background and a Drude term."""
    background, plasma, damping = np.exp(
        rng.uniform(np.log([1.5, 0.4, 0.03]), np.log([12, 12, 1.0]), (len(others), 3))
    ).T
    return _best_lines(
        search, background, lines.drude_lines(plasma, damping, search.energy), others, CARRIER_STARTS
    )


def _distinct(fits: list[LineFit], energy: Array, apart: float) -> list[LineFit]:
    """Return the fits from best to worst, without those that repeat a better one."""
    kept: list[tuple[LineFit, Array]] = []
    for fit in sorted(fits, key=lambda fit: fit.priced(LINE_PRICE) + lines.below_vacuum(fit.parameters)):
        eps = lines.permittivity(fit.parameters, energy)
        if all(abs(eps - other).mean() > apart * abs(eps).mean() for _, other in kept):
            kept.append((fit, eps))
    return [fit for fit, _ in kept]
