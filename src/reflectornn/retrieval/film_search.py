"""With no baseline: finds films, made of lines, that explain one spectrum on a stated stack."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from reflectornn.arrays import Array
from reflectornn.retrieval import lines
from reflectornn.retrieval.line_fitting import LineFit, LineSearch, candidate_lines, crests
from reflectornn.retrieval.model import GAIN_SPREAD
from reflectornn.retrieval.spectrum import Spectrum

TRIAL_INDICES = np.arange(1.2, 6.0, 0.03)
STANDING_INDICES = (1.4, 1.9, 2.5, 3.2, 4.2)
MODEL_ERROR = 3e-3  # of the signal, since the stack is not refined during the search
LINE_PRICE = 20.0
SURVIVORS = (6, 4)  # how many go on after two lines, and after four


def search_films(
    energy: Array, spectrum: Spectrum, respond: Callable[[Array], tuple[Array, Array]]
) -> list[Array]:
    """Parameters of lines, the likeliest first. `respond` gives the spectrum and its derivative by eps."""
    weight = 1 / np.hypot(spectrum.noise, MODEL_ERROR * abs(spectrum.values).mean())
    size = np.linalg.norm(spectrum.values * weight)
    along, forgiven = spectrum.values * weight / (size + 1e-30), 1 - 1 / np.hypot(1, GAIN_SPREAD * size)

    def observe(eps: Array) -> tuple[Array, Array]:
        modelled, slope = respond(eps)
        return ((spectrum.values - modelled) * weight)[None], (slope * weight)[None]

    def without_gain(rows: Array) -> Array:
        return rows - np.multiply.outer(forgiven * along, along @ rows)

    bend = abs(gaussian_filter1d(spectrum.values, 2.0, order=2))
    candidates = candidate_lines(energy, energy[crests(bend, 10)])
    search = LineSearch(energy, observe, candidates, lines.line_shapes(candidates, energy), without_gain)

    # A thick film's fringes leave many local minima in n, so scan for them.
    misfit = np.array(
        [np.sum(without_gain(observe(np.full(len(energy), n**2 + 0j))[0][0]) ** 2) for n in TRIAL_INDICES]
    )
    indices = [*TRIAL_INDICES[crests(-misfit, 4)], *STANDING_INDICES]
    middle, high = np.sqrt(energy.min() * energy.max()), energy.max()
    starts = [np.log([index**2]) for index in indices]
    starts += [
        np.log([2, (index**2 - 2) * (1.3 * high) ** 2, 1.3 * high, 0.2 * high, 1])
        for index in indices
        if index > 1.8
    ]
    starts += [np.log([4, share * middle**2, middle, 0.5 * middle, 1]) for share in (1, 5)]
    fits = [search.refine(start, 6) for start in starts]
    for most, survivors in zip((2, 4), SURVIVORS, strict=True):
        fits = sorted(
            (search.grow(fit, LINE_PRICE, 0.0, most) for fit in fits), key=lambda fit: fit.priced(LINE_PRICE)
        )
        fits = _distinct(fits, energy)[:survivors]
    fits = [search.refine(search.grow(fit, LINE_PRICE, 0.0).parameters, 40) for fit in fits]
    return [fit.parameters for fit in _distinct(sorted(fits, key=lambda fit: fit.priced(LINE_PRICE)), energy)]


def _distinct(fits: list[LineFit], energy: Array) -> list[LineFit]:
    kept: list[tuple[LineFit, Array]] = []
    for fit in fits:
        eps = lines.permittivity(fit.parameters, energy)
        if all(abs(eps - other).mean() > 0.03 * abs(eps).mean() for _, other in kept):
            kept.append((fit, eps))
    return [fit for fit, _ in kept]


def clearest_state(spectra: Iterable[Spectrum]) -> int:
    """The state whose lines stand out most from the noise: the best at which to find them."""
    scores = []
    for spectrum in spectra:
        width = max(2.0, len(spectrum.values) / 200)
        smooth = gaussian_filter1d(median_filter(spectrum.values, 5), width)
        scores.append(np.std(smooth - gaussian_filter1d(smooth, 8 * width)))
    # A frame that towers over both its neighbours is a glitch, not a start.
    return int(np.argmax(np.minimum(scores, 1.05 * median_filter(scores, 3, mode="mirror"))))
