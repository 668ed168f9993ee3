"""Bayesian least squares: Gauss-Newton under a Gaussian prior whose components the data weigh."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack

from reflectornn.arrays import Array
from reflectornn.estimation.averaging import widening
from reflectornn.estimation.factors import NotPositiveDefinite, cholesky
from reflectornn.estimation.parameters import Layout, Point
from reflectornn.estimation.prior import Prior
from reflectornn.estimation.weights import WeightSearch

STEADY, SETTLED = 4.0, 1.5  # a fit ends when a step, and new weights, lower the deviance by less
ANNEALED = 0.08  # and the log of the noise falls by less
STRAIGHT = 8.0  # after a step that lowers the deviance by less, the derivatives are kept
MORE_ITERATIONS = 60


class Piece(NamedTuple):
    """The derivatives of rows that only some of the unknowns move."""

    rows: Array | slice
    columns: Array
    jacobian: Array


class Trial(NamedTuple):
    """A model at one point."""

    residual: Array  # data minus model
    jacobian: Callable[[], tuple[Array | slice, Array]]  # the rows that can move, and their derivatives
    pieces: Callable[[], Iterable[Piece]] = (
        tuple  # those of other rows, so that the work grows as the rows do
    )


class Problem(Protocol):
    def __call__(self, point: Point) -> Trial: ...

    def noise(self, residual: Array) -> Array:
        """Each row's standard deviation, counting what the model fails to fit."""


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
        """A square root of the posterior covariance."""
        prior_root, curvature_root = self.roots
        return blas.dtrsm(1.0, curvature_root, prior_root, side=1, lower=1, trans_a=1)

    @property
    def covariance(self) -> Array:
        return self.root @ self.root.T

    @cached_property
    def likelihood_slopes(self) -> tuple[Array, Array]:
        """The slope and curvature of the log marginal likelihood by the prior's mean."""
        white = blas.dtrsv(self.roots[0], self.unknowns - self.prior.mean, lower=1)
        return _likelihood_slopes(*self.roots, white)

    @cached_property
    def widening(self) -> Array:
        """What averaging over the weights adds to the prior, before the data have their say."""
        return widening(self.prior, self.log_weights, *self.likelihood_slopes)

    @property
    def covariance_of_weights(self) -> Array:
        """What it adds to `covariance`."""
        left = np.eye(len(self.unknowns)) - self.roots[0] @ (self.roots[0].T @ self.likelihood_slopes[1])
        return left @ self.widening @ left.T

    def within(self, layout: Layout) -> Fit:
        """In a layout that has more blocks, which are known to lie at their means."""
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
            factors=(padded(self.roots[0], 1e-10), padded(self.roots[1], 1.0)),
        )

    def handicapped(self, deviance: float) -> Fit:
        """With the deviance of an assumption that the prior does not hold."""
        return replace(self, deviance=self.deviance + deviance)


class _Linearisation:
    """A problem's quadratic approximation at one point, in coordinates that whiten the prior."""

    def __init__(self, trial: Trial, noise: Array) -> None:
        self._rows, self._design = trial.jacobian()
        self._noise = noise[self._rows]
        self._design /= self._noise[:, None]
        self._precision = blas.dsyrk(1.0, self._design.T, lower=1)
        self._pieces = [(rows, at, x / noise[rows, None], noise[rows]) for rows, at, x in trial.pieces()]
        for _, columns, design, _ in self._pieces:
            self._precision[np.ix_(columns, columns)] += design.T @ design

    def whiten(self, prior_root: Array) -> None:
        curvature = lapack.dsygst(self._precision, prior_root, itype=2, lower=1)[0]
        curvature.flat[:: len(curvature) + 1] += 1
        self._prior_root, self.curvature_root = prior_root, cholesky(curvature, jitter=1e-14)

    def newton(self, trial: Trial, white: Array) -> Array:
        pull = (trial.residual[self._rows] / self._noise) @ self._design
        for rows, columns, design, noise in self._pieces:
            pull[columns] += (trial.residual[rows] / noise) @ design
        return lapack.dpotrs(self.curvature_root, pull @ self._prior_root - white, lower=1)[0]


def infer(
    problem: Problem, prior: Prior, start: Array, iterations: int, log_weights: Array | None = None
) -> Fit:
    """The likeliest unknowns x and weights w near `start`.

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
    """The fit, after more iterations if it needs them."""
    if fit.converged or fit.factors is None:
        return fit
    onward = infer(problem, fit.prior, fit.unknowns, MORE_ITERATIONS, fit.log_weights)
    return fit if onward.factors is None else onward


def _descend(problem: Problem, prior: Prior, unknowns: Array, iterations: int, weights: Array) -> Fit:
    at, search = prior.layout.at, WeightSearch(prior)
    trial = problem(at(unknowns))
    root, noise, settled = prior.root(weights), problem.noise(trial.residual), not prior.components
    local, known = _Linearisation(trial, noise), noise < np.inf
    for left in reversed(range(iterations)):
        local.whiten(root)
        white = blas.dtrsv(root, unknowns - prior.mean, lower=1)
        step, cost = local.newton(trial, white), _cost(trial, noise, white)
        before = cost
        for length in (1.0, 0.35, 0.1, 0.02):
            moved = white + length * step
            attempt = problem(at(prior.mean + root @ moved))
            if cost <= _cost(attempt, noise, moved) < np.inf:
                # Precise data leave a narrow, curved valley: step back down to its floor.
                moved = moved + local.newton(attempt, moved) - (1 - length) * step
                attempt = problem(at(prior.mean + root @ moved))
            if (lower := _cost(attempt, noise, moved)) < cost:
                trial, cost, unknowns = attempt, lower, prior.mean + root @ moved
                break
        next_noise = problem.noise(trial.residual)
        annealed = np.log(noise[known] / next_noise[known]).mean() < ANNEALED
        # A short step gains little because the valley curves, not because it ends. One that fails has ended.
        gained = (before - cost) / length
        converged = bool(settled and annealed and gained < STEADY)
        if converged or not left:
            break
        onward = local
        if not annealed or gained > STRAIGHT or length < 1:  # otherwise only the weights are still moving
            noise, onward = next_noise, _Linearisation(trial, next_noise)
        if prior.components:
            slopes = _likelihood_slopes(root, local.curvature_root, white + step)
            weights, gain = search.step(weights, *slopes)
            root, settled = prior.root(weights), gain < SETTLED
        local = onward

    deviance = cost + 2 * np.log(np.diag(local.curvature_root)).sum() + 2 * np.log(noise[known]).sum()
    deviance = float(np.nan_to_num(deviance + prior.deviance(weights), nan=np.inf))
    return Fit(prior, unknowns, weights, deviance, converged, (root, local.curvature_root))


def _cost(trial: Trial, noise: Array, white: Array) -> float:
    scaled = trial.residual / noise
    return float(scaled @ scaled + white @ white)


def _likelihood_slopes(root: Array, curvature_root: Array, white: Array) -> tuple[Array, Array]:
    whiten = lapack.dtrtri(root, lower=1)[0]
    unexplained = blas.dtrsm(1.0, curvature_root, whiten, lower=1)
    triangle = lapack.dlauum(whiten, lower=1)[0] - lapack.dlauum(unexplained, lower=1, overwrite_c=1)[0]
    precision = triangle.T + triangle
    precision.flat[:: len(white) + 1] /= 2
    return white @ whiten, precision
