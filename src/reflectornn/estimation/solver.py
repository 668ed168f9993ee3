"""Bayesian least squares: Gauss-Newton under a Gaussian prior whose components the data weigh."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from reflectornn.arrays import Array
from reflectornn.estimation.averaging import widening
from reflectornn.estimation.factors import NotPositiveDefinite
from reflectornn.estimation.linearisation import Linearisation, PriorRoot
from reflectornn.estimation.parameters import Layout, Point
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.problem import Problem, Trial
from reflectornn.estimation.weights import WeightSearch

STEADY, SETTLED = 4.0, 1.5  # a fit ends when a step, and new weights, lower the deviance by less
ANNEALED = 0.08  # and the log of the noise falls by less
STRAIGHT = 8.0  # after a step that lowers the deviance by less, the derivatives are kept
LENGTHS = [1.0, 0.35, 0.1, 0.02]  # of a step. The first to be tried is one longer than the last step.
SUFFICIENT = 0.1  # the share of its expected gain that a step must make
MORE_ITERATIONS = 60


@dataclass(frozen=True)
class Fit:
    """`deviance` is -2 log marginal likelihood: of two fits to the same data, the lower is the likelier.

    A fit that ran out of iterations has not `converged`, and `finished` goes on with it. One that
    broke down has an infinite deviance, and asking for its covariance raises an error.
    """

    prior: Prior
    unknowns: Array
    log_weights: Array
    deviance: float
    converged: bool
    factors: tuple[Array, Array] | None  # of the prior; of the posterior precision, where that is white
    peak: Array | None = None  # of the posterior, if a wider prior has moved that from the unknowns

    def __lt__(self, other: Fit) -> bool:
        return self.deviance < other.deviance

    @property
    def point(self) -> Point:
        return self.prior.layout.at(self.unknowns)

    @property
    def weights(self) -> dict[str, float]:
        return self.prior.named(self.log_weights)

    @property
    def roots(self) -> tuple[Array, Array]:
        if self.factors is None:
            raise NotPositiveDefinite("the fit broke down")
        return self.factors

    @cached_property
    def root(self) -> Array:
        """Return a square root of the posterior covariance."""
        prior_root, curvature_root = self.roots
        return blas.dtrsm(1.0, curvature_root, prior_root, side=1, lower=1, trans_a=1)

    @property
    def covariance(self) -> Array:
        return self.root @ self.root.T

    @cached_property
    def likelihood_slopes(self) -> tuple[Array, Array]:
        """Return the slope and curvature of the log marginal likelihood by the prior's mean."""
        return self._slopes_from(0)[:2]

    @cached_property
    def covariance_of_weights(self) -> Array:
        """Return what averaging over the weights adds to `covariance`."""
        return self.covariance_of_weights_at(slice(None))

    def covariance_of_weights_at(self, place: slice) -> Array:
        """Return `covariance_of_weights` for only the unknowns at `place`."""
        first = self.prior.first_weighted
        pull, precision, unexplained = self._slopes_from(first)
        left = self.root[place, first:] @ unexplained
        return left @ widening(self.prior, self.log_weights, pull, precision) @ left.T

    def _slopes_from(self, first: int) -> tuple[Array, Array, Array]:
        """Return `likelihood_slopes` and the inverse of the roots' product, for unknowns from `first` on."""
        prior_root, curvature_root = (x[first:, first:] for x in self.roots)
        peak = self.unknowns if self.peak is None else self.peak
        white = blas.dtrsv(self.roots[0], peak - self.prior.mean, lower=1)[first:]
        whiten = lapack.dtrtri(prior_root, lower=1)[0]
        unexplained = blas.dtrsm(1.0, curvature_root, whiten, lower=1)
        triangle = lapack.dlauum(whiten, lower=1)[0] - lapack.dlauum(unexplained, lower=1)[0]
        precision = triangle.T + triangle
        precision.flat[:: len(white) + 1] /= 2
        return white @ whiten, precision, unexplained

    def within(self, layout: Layout) -> Fit:
        """Return this fit in a layout with more blocks. The new blocks are known to lie at their means."""
        prior, at = self.prior, np.r_[tuple(layout.places[name] for name in self.prior.layout.places)]

        def padded(matrix: Array, diagonal: float) -> Array:
            whole = np.asfortranarray(diagonal * np.eye(layout.size))
            whole[np.ix_(at, at)] = matrix
            return whole

        mean, unknowns = (layout.vector(prior.layout.at(x).named()) for x in (prior.mean, self.unknowns))
        return replace(
            self,
            prior=replace(prior, layout=layout, mean=mean, covariance=padded(prior.covariance, 0.0)),
            unknowns=unknowns,
            peak=None if self.peak is None else layout.vector(prior.layout.at(self.peak).named()),
            factors=(padded(self.roots[0], 1e-10), padded(self.roots[1], 1.0)),
        )

    def handicapped(self, deviance: float) -> Fit:
        """Return this fit with a penalty in deviance, for an assumption that the prior does not include."""
        return replace(self, deviance=self.deviance + deviance)


def infer(
    problem: Problem, prior: Prior, start: Array, iterations: int, log_weights: Array | None = None
) -> Fit:
    """Fit the likeliest unknowns x and weights w near `start`.

    With residuals r of deviations s, x = mean + L z, and A the derivative of r / s by z,

        deviance = |r / s|^2 + |z|^2 + log det(I + A'A) + 2 sum log s + deviance of w.

    The noise follows the residual down, which anneals the fit: far from the answer, the data
    pull only on the broad features.
    """
    weights = prior.centre if log_weights is None else log_weights
    try:
        return _descend(problem, prior, start, iterations, weights)
    except NotPositiveDefinite:
        return Fit(prior, start, weights, np.inf, False, None)


def finished(problem: Problem, fit: Fit) -> Fit:
    """Return the fit, after more iterations if it has not converged."""
    if fit.converged or fit.factors is None:
        return fit
    onward = infer(problem, fit.prior, fit.unknowns, MORE_ITERATIONS, fit.log_weights)
    return fit if onward.factors is None else onward


def _descend(problem: Problem, prior: Prior, unknowns: Array, iterations: int, weights: Array) -> Fit:
    at, search, factor = prior.layout.at, WeightSearch(prior), PriorRoot(prior, weights)
    trial, root = problem(at(unknowns)), factor.matrix
    noise, settled = problem.noise(trial.residual), not prior.components
    local, known, lengths = Linearisation(trial, noise, factor), noise < np.inf, LENGTHS
    for left in reversed(range(iterations)):
        local.whiten()
        white = blas.dtrsv(root, unknowns - prior.mean, lower=1)
        step, cost = local.newton(trial, white), _cost(trial, noise, white)
        expected = np.sum(blas.dtrmv(local.curvature_root, step, lower=1, trans=1) ** 2)
        before, length = cost, lengths[-1]
        for tried in lengths:
            # A step that gains far less than it should has crossed the valley, and does not show its end.
            enough = before - SUFFICIENT * tried * expected * (expected > STEADY)
            moved = white + tried * step
            attempt = problem(at(onward := prior.mean + root @ moved))
            if enough <= (lower := _cost(attempt, noise, moved)) < np.inf:
                # Precise data leave a narrow, curved valley: step back down to its floor.
                moved = moved + local.newton(attempt, moved) - (1 - tried) * step
                attempt = problem(at(onward := prior.mean + root @ moved))
                lower = _cost(attempt, noise, moved)
            if lower < cost:
                trial, cost, unknowns, length = attempt, lower, onward, tried
            if lower < enough:
                break
        next_noise, lengths = problem.noise(trial.residual), LENGTHS[max(LENGTHS.index(length) - 1, 0) :]
        annealed = np.log(noise[known] / next_noise[known]).mean() < ANNEALED
        # A short step gains little because the valley curves, not because it ends. One that fails has ended.
        gained = (before - cost) / length
        converged = bool(settled and annealed and gained < STEADY)
        if converged or not left:
            break
        if prior.components:
            weights, gain = search.step(weights, *local.likelihood_slopes(white + step))
            factor.reweigh(weights)
            settled = gain < SETTLED
        if not annealed or gained > STRAIGHT or length < 1:  # otherwise only the weights are still moving
            noise, local = next_noise, Linearisation(trial, next_noise, factor)

    deviance = cost + 2 * np.log(np.diag(local.curvature_root)).sum() + 2 * np.log(noise[known]).sum()
    deviance = float(np.nan_to_num(deviance + prior.deviance(weights), nan=np.inf))
    return Fit(prior, unknowns, weights, deviance, converged, (root, local.curvature_root))


def _cost(trial: Trial, noise: Array, white: Array) -> float:
    scaled = trial.residual / noise
    return float(scaled @ scaled + white @ white)
