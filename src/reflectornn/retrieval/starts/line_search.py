"""Finds the lines that explain some data, by adding and dropping one at a time.

Many films go through each step together, since NumPy takes hardly longer for twenty than for one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from reflectornn.arrays import Array
from reflectornn.model.dispersion import lines

MOST_LINES = 8
EVALUATIONS = 20  # after a line is added or dropped
SETTLED = 2e-3  # the share of its cost by which a fit must still gain
FIRST_DAMPING, EASING, STIFFENING = 0.1, 0.2, 5.0  # the last two after a good step and after a failed one
ALIKE = 0.6  # two candidates whose effects correlate more than this are one try
NOTHING = np.zeros(0)

# From eps (film, energy) and the other unknowns (film, other) to: the residual in units of its noise, and
# the model's complex slope in the same units, both (film, channel, energy); and the model's derivatives
# by the others, (film, other, channel, energy).
Observe = Callable[[Array, Array], tuple[Array, Array, Array]]


@dataclass(frozen=True)
class LineFit:
    parameters: Array
    others: Array  # unknowns that are not the lines', such as the log of the thickness
    cost: float = np.inf  # chi-squared, with the prior
    is_grown: bool = False  # whether another line was tried in vain
    is_pruned: bool = False  # whether it was found to need all its lines

    @property
    def count(self) -> int:
        return len(self.parameters) // 4

    def priced(self, price: float) -> float:
        """Return the cost with `price` added for each line."""
        return self.cost + price * self.count


class Tangents(NamedTuple):
    """Holds the residuals and derivatives of several films. The first axis is the film."""

    residual: Array  # (film, row)
    design: Array  # (film, unknown, row)
    slope: Array


@dataclass(frozen=True)
class LineSearch:
    energy: Array
    observe: Observe
    candidates: Array  # (candidate, 4)
    shapes: Array  # (candidate, energy)
    nuisance: Callable[[Array], Array] = lambda rows: (
        rows
    )  # takes from each what the instrument could explain
    others_prior: tuple[Array, Array] = (NOTHING, NOTHING)  # their means and spreads
    anneals: bool = False
    tries: int = 1  # how many different lines are fitted for each that is added
    around: tuple[Array, Array] | None = None  # the mean and spread of lines that are roughly known

    def grow(
        self, fits: Sequence[LineFit], price: float, least_gain: float, most: int = MOST_LINES
    ) -> list[LineFit]:
        """Adds lines while each lowers the cost by `price`, and by the share `least_gain`."""
        fits, settled = list(fits), max(SETTLED, least_gain / 10)
        while going := [
            at for at, x in enumerate(fits) if x.count < most and x.cost > price and not x.is_grown
        ]:
            for at, other in zip(
                going, self.with_another_line([fits[at] for at in going], settled), strict=True
            ):
                gains = fits[at].cost - other.cost >= max(price, least_gain * fits[at].cost)
                fits[at] = other if gains else replace(fits[at], is_grown=True)
        return fits

    def prune(self, fits: Sequence[LineFit], price: float) -> list[LineFit]:
        """Drops lines while the others, refitted, can do their work for less than `price`."""
        fits = list(fits)
        while going := [at for at, x in enumerate(fits) if x.count and not x.is_pruned]:
            smaller = {}
            for at, design in zip(going, self._tangents_of([fits[at] for at in going]).design, strict=True):
                fits[at] = fit = replace(fits[at], is_pruned=True)
                design, spread = design[: len(fit.parameters)], lines.line_prior(fit.count, self.energy)[1]
                variances = np.linalg.inv(design @ design.T + np.diag(spread**-2.0)).diagonal()[1::4]
                if 1 / variances.max() <= price + 0.1 * fit.cost:
                    kept = np.delete(fit.parameters, 1 + 4 * variances.argmax() + np.arange(4))
                    smaller[at] = LineFit(kept, fit.others)
            for at, other in zip(smaller, self.refine([*smaller.values()], EVALUATIONS), strict=True):
                if other.cost <= fits[at].cost + price:
                    fits[at] = other
        return fits

    def with_another_line(self, fits: Sequence[LineFit], settled: float = SETTLED) -> list[LineFit]:
        """Return each film with one more line, refitted."""
        starts = [
            x for given in zip(fits, *self._tangents_of(fits), strict=True) for x in self._larger(*given)
        ]
        tried = batched(self.refine(starts, EVALUATIONS, settled), self.tries, strict=True)
        return [min(some, key=attrgetter("cost")) for some in tried]

    def _larger(self, fit: LineFit, target: Array, design: Array, slope: Array) -> Iterator[LineFit]:
        """Yield the film with each of the lines that best explain what retuning its strengths cannot."""
        strengths = np.r_[0, 1 : len(fit.parameters) : 4]
        present = design[strengths]
        offered = self.nuisance((self.shapes[:, None] * slope).real.reshape(len(self.shapes), -1))
        retune = np.linalg.solve(present @ present.T + np.eye(len(present)), present)
        overlap = offered @ retune.T
        fresh = offered - overlap @ present
        pull, size = fresh @ target, np.vecdot(fresh, offered) + 1e-9
        scores = pull / np.sqrt(size)
        for _ in range(self.tries):
            best = np.argmax(scores)
            scores[fresh @ offered[best] > ALIKE * np.sqrt(size * size[best])] = -np.inf
            amount = max(pull[best] / size[best], 1e-6)
            change = retune @ target - amount * overlap[best]
            # Go only so far that no present line loses most of its strength.
            share = min(1.0, 0.7 / max(-change.min(), 1e-9))
            retuned = fit.parameters.copy()
            retuned[strengths] += np.log1p(share * change)
            line = self.candidates[best] + [np.log(share * amount), 0, 0, 0]
            yield LineFit(np.r_[retuned, line], fit.others)

    def refine(self, fits: Sequence[LineFit], evaluations: int, settled: float = SETTLED) -> list[LineFit]:
        """Refine the fits by the Levenberg-Marquardt method, with a damping proportional to the cost."""
        if not fits:
            return []
        points, present, mean, spread = self._padded(fits)
        residual, design, _ = self._tangents(points, present)
        # What is not fitted yet counts as noise. Otherwise the first lines take absurd shapes, and keep them.
        held = np.maximum(1.0, self.anneals * np.mean(residual**2, 1, keepdims=True)) / spread**2
        cost = np.vecdot(residual, residual) + np.vecdot(held, (points - mean) ** 2)
        damping, going = np.full(len(fits), FIRST_DAMPING), np.flatnonzero(np.isfinite(cost))
        for _ in range(evaluations - 1):
            own, at, stiffness = design[going], points[going], held[going]
            pull = np.matvec(own, residual[going]) - stiffness * (at - mean)
            normal, added = own @ own.mT, (damping * cost)[going, None]
            diagonal = np.einsum("fii->fi", normal)
            diagonal += stiffness + added + 1e-13 * diagonal
            step = np.linalg.solve(normal, pull[..., None])[..., 0]
            tried = self._tangents(onward := at + step, present[going])
            lower = np.vecdot(tried.residual, tried.residual) + np.vecdot(stiffness, (onward - mean) ** 2)
            gained, expected = cost[going] - lower, np.vecdot(step, pull + added * step)
            is_settled = np.maximum(abs(gained), expected) < settled * cost[going]
            is_lower, ratio = gained > 0, np.minimum(gained / (expected + 1e-300), 1)
            damping[going] *= np.where(is_lower, np.maximum(1 - (2 * ratio - 1) ** 3, EASING), STIFFENING)
            moved = going[is_lower]
            points[moved], cost[moved] = onward[is_lower], lower[is_lower]
            residual[moved], design[moved] = tried.residual[is_lower], tried.design[is_lower]
            if not len(going := going[~is_settled]):
                break
        apart = (points - mean) / spread
        costs = np.nan_to_num(np.vecdot(residual, residual) + np.vecdot(apart, apart), nan=np.inf)
        return [
            LineFit(point[: len(fit.parameters)], point[len(point) - len(fit.others) :], float(cost))
            for fit, point, cost in zip(fits, points, costs, strict=True)
        ]

    def _padded(self, fits: Sequence[LineFit]) -> tuple[Array, Array, Array, Array]:
        """Return the films' unknowns padded to equal length, a mask of their lines, and the prior."""
        counts = np.array([fit.count for fit in fits])
        of_lines = self.around or lines.line_prior(counts.max(), self.energy)
        mean, spread = map(np.concatenate, zip(of_lines, self.others_prior, strict=True))
        points = np.tile(mean, (len(fits), 1))
        for point, fit in zip(points, fits, strict=True):
            point[: len(fit.parameters)], point[len(of_lines[0]) :] = fit.parameters, fit.others
        return points, np.arange(counts.max()) < counts[:, None], mean, spread

    def _tangents_of(self, fits: Sequence[LineFit]) -> Tangents:
        return self._tangents(*self._padded(fits)[:2])

    def _tangents(self, points: Array, present: Array) -> Tangents:
        (films, most), (film, line) = present.shape, present.nonzero()
        columns, background = 1 + 4 * line + np.arange(4)[:, None], lines.background(points)
        by_line = lines.Shapes(points[film, columns].T, self.energy).derivatives()
        real, imaginary = (film == np.arange(films)[:, None]).astype(float) @ by_line[lines.STRENGTH]
        residual, slope, by_others = self.observe(
            background + real + 1j * imaginary, points[:, 1 + 4 * most :]
        )
        slope = np.broadcast_to(slope, residual.shape)
        rows = np.zeros((films, points.shape[1] + 1, *residual.shape[1:]))
        rows[:, 0], rows[:, 1 + 4 * most : -1], rows[:, -1] = (
            background[..., None] * slope.real,
            by_others,
            residual,
        )
        of_lines = by_line[:, 0, :, None] * slope.real[film]
        of_lines -= by_line[:, 1, :, None] * slope.imag[film]
        rows[film, columns] = of_lines
        rows = self.nuisance(rows.reshape(-1, residual[0].size)).reshape(films, -1, residual[0].size)
        return Tangents(rows[:, -1], rows[:, :-1], slope)
