"""Bayesian least squares: Gauss-Newton under a Gaussian prior whose parts the evidence weighs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack

from reflectornn.arrays import Array

JITTER = 1e-9  # of each variance, so that a prior of low rank still has a Cholesky factor
STEADY, SETTLED = 4.0, 1.5  # a fit ends when a step, and new weights, lower the surprise by less
ANNEALED = 0.08  # and the log of the noise falls by less
SHARED_SPREAD = 3.0  # how far, in log variance, the weights of one family may move together


class Kind(NamedTuple):
    """One way in which some unknowns may differ from their expected values.

    Its covariance is multiplied by a weight, which is log-normal before the data are seen.
    """

    name: str
    place: slice
    covariance: Array
    spread: float = 2.3  # of the log weight
    family: bool = False  # whether it tends to grow and shrink with the others so marked
    least: float = -14.0  # log weight


@dataclass
class Prior:
    mean: Array
    covariance: Array  # the part that is not weighed
    kinds: Sequence[Kind] = ()
    expected: dict[str, float] = field(default_factory=dict)  # log weights; 0 where absent

    @cached_property
    def centre(self) -> Array:
        return np.array([self.expected.get(kind.name, 0.0) for kind in self.kinds])

    @cached_property
    def stiffness(self) -> Array:
        family = SHARED_SPREAD * np.array([kind.family for kind in self.kinds])
        return np.linalg.inv(np.diag([kind.spread**2 for kind in self.kinds]) + np.outer(family, family))

    def named(self, log_weights: Array) -> dict[str, float]:
        return {kind.name: float(weight) for kind, weight in zip(self.kinds, log_weights, strict=True)}

    def root(self, log_weights: Array) -> Array:
        """The lower Cholesky factor of the whole covariance."""
        return cholesky(self.fixed(log_weights).covariance.T)

    def fixed(self, log_weights: Array) -> "Prior":
        """The same prior with its weights settled."""
        total = self.covariance.copy()
        for kind, weight in zip(self.kinds, np.exp(log_weights), strict=True):
            total[kind.place, kind.place] += weight * kind.covariance
        return Prior(self.mean, total)


class Trial(NamedTuple):
    """A model at one point."""

    residual: Array  # data minus model
    jacobian: Callable[[], tuple[Array | slice, Array]]  # the rows that can move, and their derivatives


class Problem(Protocol):
    def __call__(self, unknowns: Array) -> Trial: ...

    def noise(self, residual: Array) -> Array:
        """Each row's standard deviation, counting what the model fails to fit."""


@dataclass(frozen=True)
class Fit:
    prior: Prior
    unknowns: Array
    log_weights: Array
    surprise: float  # -2 log evidence: of two fits to the same data, the lower is the likelier
    prior_root: Array
    curvature_root: Array  # of the posterior precision, in coordinates that whiten the prior

    def __lt__(self, other: "Fit") -> bool:
        return self.surprise < other.surprise

    @cached_property
    def root(self) -> Array:
        """A square root of the posterior covariance."""
        return blas.dtrsm(1.0, self.curvature_root, self.prior_root, side=1, lower=1, trans_a=1)


class _Linearisation:
    """A problem's quadratic approximation at one point, in coordinates that whiten the prior."""

    def __init__(self, trial: Trial, noise: Array, prior_root: Array) -> None:
        self._rows, self._design = trial.jacobian()
        self._noise, self._prior_root = noise[self._rows], prior_root
        self._design /= self._noise[:, None]
        precision = blas.dsyrk(1.0, self._design.T, lower=1)
        curvature = lapack.dsygst(precision, prior_root, itype=2, lower=1, overwrite_a=1)[0]
        curvature.flat[:: len(curvature) + 1] += 1
        self.curvature_root = cholesky(curvature, jitter=1e-14)

    def newton(self, trial: Trial, white: Array) -> Array:
        pull = (trial.residual[self._rows] / self._noise) @ self._design @ self._prior_root - white
        return lapack.dpotrs(self.curvature_root, pull, lower=1)[0]


def infer(
    problem: Problem, prior: Prior, start: Array, iterations: int, log_weights: Array | None = None
) -> Fit:
    """The likeliest unknowns and weights near `start`.

    The noise follows the residual down, which anneals the fit: far from the answer, the data
    pull only on the broad features.
    """
    unknowns, trial = start, problem(start)
    weights = prior.centre if log_weights is None else log_weights
    root, noise, settled = prior.root(weights), problem.noise(trial.residual), not prior.kinds
    for left in reversed(range(iterations)):
        local = _Linearisation(trial, noise, root)
        white = blas.dtrsv(root, unknowns - prior.mean, lower=1)
        step, cost = local.newton(trial, white), _cost(trial, noise, white)
        before = cost
        for length in (1.0, 0.35, 0.1, 0.02):
            moved = white + length * step
            attempt = problem(prior.mean + root @ moved)
            if cost <= _cost(attempt, noise, moved) < np.inf:
                # Precise data leave a narrow, curved valley: step back down to its floor.
                moved = moved + local.newton(attempt, moved) - (1 - length) * step
                attempt = problem(prior.mean + root @ moved)
            if (lower := _cost(attempt, noise, moved)) < cost:
                trial, cost, unknowns = attempt, lower, prior.mean + root @ moved
                break
        next_noise = problem.noise(trial.residual)
        annealed = np.nanmean(np.log(noise / next_noise)) < ANNEALED
        if not left or (settled and annealed and before - cost < STEADY):
            break
        noise = next_noise
        if prior.kinds:
            weights, gain = _reweigh(prior, weights, root, local.curvature_root, white + step)
            root, settled = prior.root(weights), gain < SETTLED

    surprise = (
        cost + 2 * np.log(np.diag(local.curvature_root)).sum() + 2 * np.log(noise[noise < np.inf]).sum()
    )
    if prior.kinds:
        surprise += (weights - prior.centre) @ prior.stiffness @ (weights - prior.centre)
    return Fit(
        prior, unknowns, weights, float(np.nan_to_num(surprise, nan=np.inf)), root, local.curvature_root
    )


def cholesky(matrix: Array, jitter: float = JITTER) -> Array:
    """The lower factor of a covariance that rounding may have left barely indefinite."""
    diagonal = abs(np.diag(matrix)) + 1e-20
    while jitter < 1:
        padded = np.array(matrix, order="F")
        np.fill_diagonal(padded, diagonal * (1 + jitter))
        root, failed = lapack.dpotrf(padded, lower=1, overwrite_a=1)
        if not failed:
            return root
        jitter *= 100
    return np.diag(np.sqrt(diagonal))


def _cost(trial: Trial, noise: Array, white: Array) -> float:
    scaled = trial.residual / noise
    return float(scaled @ scaled + white @ white)


def _reweigh(
    prior: Prior, weights: Array, root: Array, curvature_root: Array, white: Array
) -> tuple[Array, float]:
    """MacKay's evidence update of the log weights, and roughly how much it lowers the surprise."""
    whiten = lapack.dtrtri(root, lower=1)[0]
    pull = white @ whiten
    unexplained = blas.dtrsm(1.0, curvature_root, whiten, lower=1)
    # One triangle of the data's precision, with its diagonal halved: half of a trace with it.
    precision = (lapack.dlauum(whiten, lower=1)[0] - lapack.dlauum(unexplained, lower=1)[0]).T
    precision.flat[:: len(pull) + 1] /= 2
    asked, allowed = np.exp(weights) * np.transpose(
        [
            (
                pull[place] @ covariance @ pull[place],
                2 * np.einsum("ij,ij", precision[place, place], covariance),
            )
            for _, place, covariance, *_ in prior.kinds
        ]
    ).clip(0)
    change, stiffness = np.zeros(len(weights)), 2 * prior.stiffness
    for _ in range(5):
        demand = asked * np.exp(-change)
        slope = allowed - demand + stiffness @ (weights + change - prior.centre)
        change -= np.linalg.solve(np.diag(demand + 0.1 * allowed) + stiffness, slope).clip(-1.2, 1.2)
    updated = np.clip(weights + change, [kind.least for kind in prior.kinds], 14)
    slope = allowed - asked + stiffness @ (weights - prior.centre)
    return updated, float(abs(slope @ (updated - weights)))
