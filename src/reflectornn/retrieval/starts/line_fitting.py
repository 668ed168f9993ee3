"""Finds the lines that explain a table of n, k or a spectrum, by adding one at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.optimize import leastsq

from reflectornn.arrays import Array
from reflectornn.model.dispersion import lines

MOST_LINES = 8
TABLE_POINTS = 90
ABSURD_WIDTH = 20  # times the highest energy
TABLE_PRECISION = 2e-4  # closer than this, the free-form term does better than another line

# From eps and the other unknowns to: the residual in units of its noise, and the model's complex slope in
# the same units, both of shape (channel, energy); and the model's derivatives by the others.
Observe = Callable[[Array, Array], tuple[Array, Array, Array]]
NOTHING = np.zeros(0)


@dataclass(frozen=True)
class LineFit:
    parameters: Array
    others: Array  # unknowns that are not the lines', such as the log of the thickness
    cost: float = np.inf  # chi-squared, with the prior

    def priced(self, price: float) -> float:
        """The cost with `price` added for each line."""
        return self.cost + price * len(lines.split(self.parameters))


@dataclass(frozen=True)
class LineSearch:
    energy: Array
    observe: Observe
    candidates: Array  # (candidate, 4)
    shapes: Array  # (candidate, energy)
    nuisance: Callable[[Array], Array] = lambda rows: rows  # removes what the instrument could explain
    others_prior: tuple[Array, Array] = (NOTHING, NOTHING)  # their means and spreads
    anneals: bool = False

    def grow(self, fit: LineFit, price: float, least_gain: float, most: int = MOST_LINES) -> LineFit:
        """Add lines while each lowers the cost by `price`, and by the share `least_gain`."""
        while len(lines.split(fit.parameters)) < most and fit.cost > price:
            larger = self.refine(self.with_best_line(fit), 14)
            if fit.cost - larger.cost < max(price, least_gain * fit.cost):
                break
            fit = larger
        return fit

    def prune(self, fit: LineFit, price: float) -> LineFit:
        """Drop lines while the others, refitted, can do their work for less than `price`."""
        while len(fit.parameters) > 1:
            slope = self.observe(lines.permittivity(fit.parameters, self.energy), fit.others)[1]
            design = self._rows(slope, lines.derivatives(fit.parameters, self.energy))
            spread = lines.line_prior(len(fit.parameters) // 4, self.energy)[1]
            covariance = np.linalg.inv(design.T @ design + np.diag(spread**-2.0))
            weakest = 1 + 4 * int(np.argmax(np.diag(covariance)[1::4]))
            if 1 / covariance[weakest, weakest] > price + 0.1 * fit.cost:
                break
            smaller = self.refine(
                LineFit(np.delete(fit.parameters, slice(weakest, weakest + 4)), fit.others), 14
            )
            if smaller.cost > fit.cost + price:
                break
            fit = smaller
        return fit

    def with_best_line(self, fit: LineFit) -> LineFit:
        """Adds the candidate that best explains what retuning the present lines' strengths cannot."""
        parameters, strengths = fit.parameters, np.r_[0, 1 : len(fit.parameters) : 4]
        residual, slope, _ = self.observe(lines.permittivity(parameters, self.energy), fit.others)
        present = lines.derivatives(parameters, self.energy)[:, strengths]
        present, offered = self._rows(slope, present), self._rows(slope, self.shapes.T)
        target = self.nuisance(residual.ravel())
        retune = np.linalg.solve(present.T @ present + np.eye(present.shape[1]), present.T)
        overlap = retune @ offered
        fresh = offered - present @ overlap
        pull, size = target @ fresh, np.einsum("ij,ij->j", fresh, offered) + 1e-9
        best = np.argmax(pull / np.sqrt(size))
        amount = max(pull[best] / size[best], 1e-6)
        change = retune @ target - amount * overlap[:, best]
        # Go only so far that no present line loses most of its strength.
        share = min(1.0, 0.7 / max(-change.min(), 1e-9))
        retuned = parameters.copy()
        retuned[strengths] += np.log1p(share * change)
        return LineFit(np.r_[retuned, self.candidates[best] + [np.log(share * amount), 0, 0, 0]], fit.others)

    def refine(self, fit: LineFit, evaluations: int) -> LineFit:
        count, of_lines = len(fit.parameters), lines.line_prior(len(fit.parameters) // 4, self.energy)
        mean, spread = map(np.concatenate, zip(of_lines, self.others_prior, strict=True))

        def misfit(point: Array) -> Array:
            return self.nuisance(
                self.observe(lines.permittivity(point[:count], self.energy), point[count:])[0].ravel()
            )

        # What is not fitted yet counts as noise. Otherwise the first lines take absurd shapes, and keep them.
        start = np.concatenate([fit.parameters, fit.others])
        held = spread / max(1.0, self.anneals * float(np.sqrt(np.mean(misfit(start) ** 2))))

        def residual(point: Array) -> Array:
            return np.concatenate([-misfit(point), (point - mean) / held])

        def jacobian(point: Array) -> Array:
            by_parameter = lines.derivatives(point[:count], self.energy)
            _, slope, by_others = self.observe(
                by_parameter[:, 0] + by_parameter[:, 1::4].sum(1), point[count:]
            )
            rows = np.hstack([self._rows(slope, by_parameter), self.nuisance(by_others)])
            return np.concatenate([rows, np.diag(1 / held)])

        best, _, about, *_ = leastsq(
            residual, start, Dfun=jacobian, maxfev=evaluations, ftol=2e-3, full_output=True
        )
        left, apart = about["fvec"][: -len(best)], (best - mean) / spread
        return LineFit(best[:count], best[count:], float(left @ left + apart @ apart))

    def _rows(self, slope: Array, columns: Array) -> Array:
        return self.nuisance((slope[..., None] * columns).real.reshape(-1, columns.shape[1]))


def candidate_lines(energy: Array, peaks: Array) -> Array:
    """Lines of unit strength: broad ones everywhere, Drude terms, and sharp ones at `peaks`."""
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
    """The indices of the `count` highest local maxima."""
    found = np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:])) + 1
    return found[np.argsort(-curve[found])[:count]]


def telling_points(curve: Array, count: int) -> Array:
    """About `count` indices, half spread evenly and half where `curve` bends."""
    bend = np.sqrt(abs(np.gradient(np.gradient(curve)))) + 1e-12
    path = np.cumsum(1 + bend / bend.mean())
    return np.unique(np.searchsorted(path, np.linspace(path[0], path[-1], count)).clip(max=len(curve) - 1))


def fit_table(
    energy: Array, eps: Array, count: int | None = None, precision: float = TABLE_PRECISION
) -> Array:
    """The parameters of lines that reproduce a baseline's permittivity: `count`, or as many as it needs."""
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
        return (slope * (eps - model)).real, slope, np.zeros((slope.size, 0))

    for anneals in (False, True):  # annealing finds lines that are plausible, but fit less closely
        search = LineSearch(
            energy, observe, candidates, lines.line_shapes(candidates, energy), anneals=anneals
        )
        flat = search.refine(LineFit(np.log([max(eps.real.mean(), 1.0)]), NOTHING), 5)
        grown = search.grow(flat, price=len(points), least_gain=0.15, most=count or MOST_LINES)
        while count and len(lines.split(grown.parameters)) < count:
            grown = search.refine(search.with_best_line(grown), 14)
        found = search.refine(grown, 30).parameters
        if np.all(lines.split(found)[:, lines.WIDTH] < np.log(ABSURD_WIDTH * energy.max())):
            break
    return found
