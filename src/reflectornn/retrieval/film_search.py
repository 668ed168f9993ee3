"""With no baseline: finds films, made of lines, that explain one spectrum on a stated stack."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from reflectornn.arrays import Array
from reflectornn.retrieval import lines
from reflectornn.retrieval.line_fitting import LineFit, LineSearch, candidate_lines, crests, telling_points
from reflectornn.retrieval.model import GAIN_SPREAD
from reflectornn.retrieval.spectrum import Spectrum

POINTS = 140
GUESSES, GUESSED_LINES = 3000, 3
WEAKEST, STRONGEST = 0.3, 25  # peak eps of a guessed line
CLEAR_INDICES = np.arange(1.05, 6, 0.01)
STARTS = 24
MODEL_ERROR = 2e-3  # of the signal, since the stack is not refined during the search
LINE_PRICE = 20.0
SAME_FILM = 0.03  # films whose eps differs by less than this share count as one
# The most lines to grow to; how many films go on; and by what share they must differ from each other
ROUNDS = ((0, 14, 0.15), (4, 8, 0.15), (6, 6, 0.08), (8, 4, SAME_FILM))

# Given some pixels, a function from the film's eps there to the spectrum and its derivative by eps.
Responder = Callable[[Array], Callable[[Array], tuple[Array, Array]]]


def search_films(energy: Array, spectrum: Spectrum, responder: Responder) -> list[Array]:
    """Parameters of lines, the likeliest first."""
    smooth = gaussian_filter1d(spectrum.values, max(2.0, len(energy) / 300))
    candidates = candidate_lines(energy, energy[crests(abs(np.gradient(np.gradient(smooth))), 10)])
    starts = telling_points(smooth, POINTS)
    points, values, noise = _binned(spectrum, starts)
    energy, respond = energy[points], responder(points)
    weight = 1 / np.hypot(noise, MODEL_ERROR * abs(values).mean())
    size = np.linalg.norm(values * weight)
    along, forgiven = values * weight / (size + 1e-30), 1 - 1 / np.hypot(1, GAIN_SPREAD * size)

    def observe(eps: Array) -> tuple[Array, Array]:
        modelled, slope = respond(eps)
        return ((values - modelled) * weight)[None], (slope * weight)[None]

    def without_gain(rows: Array) -> Array:
        return rows - np.multiply.outer(forgiven * along, along @ rows)

    search = LineSearch(energy, observe, candidates, lines.line_shapes(candidates, energy), without_gain)
    fits = [search.refine(start, 8) for start in (*_clear_films(search), *_best_guesses(search))]
    for most, survivors, apart in ROUNDS:
        fits = _distinct(
            [search.prune(search.grow(fit, LINE_PRICE, 0.0, most), LINE_PRICE) for fit in fits], energy, apart
        )[:survivors]
    polished = [search.refine(fit.parameters, 40) for fit in fits]
    return [fit.parameters for fit in _distinct(polished, energy, SAME_FILM)]


def clearest_state(spectra: Iterable[Spectrum]) -> int:
    """The state whose lines stand out most from the noise: the best at which to find them."""
    scores = []
    for spectrum in spectra:
        width = max(2.0, len(spectrum.values) / 200)
        smooth = gaussian_filter1d(median_filter(spectrum.values, 5), width)
        scores.append(np.std(smooth - gaussian_filter1d(smooth, 8 * width)))
    # A frame that towers over both its neighbours is a glitch, not a start.
    return int(np.argmax(np.minimum(scores, 1.05 * median_filter(scores, 3, mode="mirror"))))


def _binned(spectrum: Spectrum, starts: Array) -> tuple[Array, Array, Array]:
    """The middle pixel, the mean and its noise for a bin of odd length at each of `starts`."""
    lengths = (np.diff(starts, append=len(spectrum.values)) - 1) // 2 * 2 + 1
    total = np.r_[0, np.cumsum(spectrum.values)]
    points = starts + lengths // 2
    return (
        points,
        (total[starts + lengths] - total[starts]) / lengths,
        spectrum.noise[points] / np.sqrt(lengths),
    )


def _misfits(search: LineSearch, eps: Array) -> Array:
    """Chi-squared for each of a batch of films."""
    parts = np.array_split(eps, len(eps) // 100 + 1)
    return np.concatenate([(search.nuisance(search.observe(part)[0][0].T) ** 2).sum(0) for part in parts])


def _clear_films(search: LineSearch) -> list[Array]:
    """The constant indices whose fringes best match the spectrum's."""
    misfit = _misfits(search, CLEAR_INDICES[:, None] ** 2 + 0j * search.energy)
    return [np.log([index**2]) for index in CLEAR_INDICES[crests(-misfit, 3)]]


def _best_guesses(search: LineSearch) -> list[Array]:
    """The best of many random films. Fringes leave the fit too many false minima for a few fixed starts."""
    rng = np.random.default_rng(0)
    broad = np.flatnonzero(np.exp(search.candidates[:, lines.WIDTH]) > 0.08 * np.ptp(search.energy))
    picks = rng.choice(broad, (GUESSES, GUESSED_LINES))
    strengths = (
        np.exp(rng.uniform(np.log(WEAKEST), np.log(STRONGEST), picks.shape))
        / abs(search.shapes).max(1)[picks]
    )
    background = np.exp(rng.uniform(np.log(1.5), np.log(22), GUESSES))
    misfit = _misfits(search, background[:, None] + np.einsum("gl,gle->ge", strengths, search.shapes[picks]))
    # Take the best from each range of backgrounds, so that one wide false minimum cannot take every place.
    ranges = np.array_split(np.argsort(background), STARTS // 3)
    chosen = [at for members in ranges for at in members[np.argsort(misfit[members])[:3]]]
    rows = search.candidates[picks] + np.log(strengths)[..., None] * np.eye(4)[lines.STRENGTH]
    return [np.r_[np.log(background[at]), rows[at].ravel()] for at in chosen]


def _distinct(fits: list[LineFit], energy: Array, apart: float) -> list[LineFit]:
    """The fits from best to worst, without those that repeat a better one."""
    kept: list[tuple[LineFit, Array]] = []
    for fit in sorted(fits, key=lambda fit: fit.priced(LINE_PRICE)):
        eps = lines.permittivity(fit.parameters, energy)
        if all(abs(eps - other).mean() > apart * abs(eps).mean() for _, other in kept):
            kept.append((fit, eps))
    return [fit for fit, _ in kept]
