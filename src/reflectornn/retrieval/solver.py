"""Bayesian least squares: Gauss-Newton under a Gaussian prior whose parts the evidence weighs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from reflectornn.arrays import Array

JITTER = 1e-9  # of each variance, so that a prior of low rank still has a Cholesky factor
STEADY, SETTLED = 4.0, 1.5  # a fit ends when a step, and new weights, lower the surprise by less
STRAIGHT = 8.0  # after a step that lowers it by less, the derivatives are kept
ANNEALED = 0.08  # and the log of the noise falls by less
HELD_SPREAD = 0.05
SHARED_SPREAD = 3.0  # how far, in log variance, the weights of one family may move together


class Kind(NamedTuple):
    """One way in which some unknowns may differ from their expected values.

    Its covariance is multiplied by a weight, which is log-normal before the data are seen.
    """

    name: str
    place: slice
    covariance: Array
    spread: float  # of the log weight
    family: bool = False  # whether it tends to grow and shrink with the others so marked
    least: float = -14.0  # log weight


@dataclass
class Prior:
    mean: Array
    covariance: Array  # the part that is not weighed
    kinds: Sequence[Kind] = ()
    expected: dict[str, float] = field(default_factory=dict)  # log weights; 0 where absent
    held: bool = False  # whether the expected weights are known to be right

    @cached_property
    def centre(self) -> Array:
        return np.array([self.expected.get(kind.name, 0.0) for kind in self.kinds])

    @cached_property
    def stiffness(self) -> Array:
        family = np.array([kind.family for kind in self.kinds])
        if self.held:
            return np.diag(
                [HELD_SPREAD**-2 if kind.name in self.expected else kind.spread**-2 for kind in self.kinds]
            )
        return np.linalg.inv(
            np.diag([kind.spread**2 for kind in self.kinds]) + SHARED_SPREAD**2 * np.outer(family, family)
        )

    def surprise(self, log_weights: Array) -> float:
        apart = log_weights - self.centre
        return float(apart @ self.stiffness @ apart) if self.kinds else 0.0

    def named(self, log_weights: Array) -> dict[str, float]:
        return {kind.name: float(weight) for kind, weight in zip(self.kinds, log_weights, strict=True)}

    def root(self, log_weights: Array) -> Array:
        """The lower Cholesky factor of the whole covariance."""
        return cholesky(self.fixed(log_weights).covariance.T)

    def fixed(self, log_weights: Array) -> "Prior":
        """The same prior with its weights settled."""
        return Prior(self.mean, self.add_kinds(self.covariance.copy(), np.exp(log_weights)))

    def add_kinds(self, total: Array, weights: Array) -> Array:
        for place, members, stacked in self._by_place:
            block = total[place, place]
            block += (weights[members] @ stacked).reshape(block.shape)
        return total

    def reweighed(self, log_weights: Array, pull: Array, precision: Array) -> tuple[Array, float]:
        """MacKay's evidence update of the log weights, and roughly how much it lowers the surprise.

        `pull` and `precision` are the slope and curvature of the log evidence by the prior's mean.
        """
        asked, allowed = sums = np.zeros((2, len(self.kinds)))
        for place, members, stacked in self._by_place:
            asked[members] = stacked @ np.outer(pull[place], pull[place]).ravel()
            allowed[members] = stacked @ precision[place, place].ravel()
        asked, allowed = np.exp(log_weights) * sums.clip(0)
        change, stiffness = np.zeros(len(asked)), 2 * self.stiffness
        restoring, curvature = (
            allowed + stiffness @ (log_weights - self.centre),
            stiffness + np.diag(0.1 * allowed),
        )
        for _ in range(5):
            demand = asked * np.exp(-change)
            step = lapack.dposv(curvature + np.diag(demand), restoring - demand + stiffness @ change)[1]
            change -= np.minimum(np.maximum(step, -1.2), 1.2)
            if step @ step < 0.05:
                break
        updated = np.clip(log_weights + change, [kind.least for kind in self.kinds], 14)
        return updated, float(abs((restoring - asked) @ (updated - log_weights)))

    @cached_property
    def _by_place(self) -> list[tuple[slice, list[int], Array]]:
        """The kinds that share a place, with their covariances as the rows of one matrix."""
        groups: dict[tuple[int, int], list[int]] = {}
        for at, kind in enumerate(self.kinds):
            groups.setdefault((kind.place.start, kind.place.stop), []).append(at)
        return [
            (slice(*ends), members, np.array([self.kinds[at].covariance.ravel() for at in members]))
            for ends, members in groups.items()
        ]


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

    @cached_property
    def evidence_slopes(self) -> tuple[Array, Array]:
        """The slope and curvature of the log evidence by the prior's mean."""
        white = blas.dtrsv(self.prior_root, self.unknowns - self.prior.mean, lower=1)
        return _evidence_slopes(self.prior_root, self.curvature_root, white)


class _Linearisation:
    """A problem's quadratic approximation at one point, in coordinates that whiten the prior."""

    def __init__(self, trial: Trial, noise: Array) -> None:
        self._rows, self._design = trial.jacobian()
        self._noise = noise[self._rows]
        self._design /= self._noise[:, None]
        self._precision = blas.dsyrk(1.0, self._design.T, lower=1)

    def whiten(self, prior_root: Array) -> None:
        curvature = lapack.dsygst(self._precision, prior_root, itype=2, lower=1)[0]
        curvature.flat[:: len(curvature) + 1] += 1
        self._prior_root, self.curvature_root = prior_root, cholesky(curvature, jitter=1e-14)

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
    local, known = _Linearisation(trial, noise), noise < np.inf
    for left in reversed(range(iterations)):
        local.whiten(root)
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
        annealed = np.log(noise[known] / next_noise[known]).mean() < ANNEALED
        if not left or (settled and annealed and before - cost < STEADY):
            break
        onward = local
        if not annealed or before - cost > STRAIGHT:  # otherwise only the weights are still moving
            noise, onward = next_noise, _Linearisation(trial, next_noise)
        if prior.kinds:
            slopes = _evidence_slopes(root, local.curvature_root, white + step)
            weights, gain = prior.reweighed(weights, *slopes)
            root, settled = prior.root(weights), gain < SETTLED
        local = onward

    surprise = cost + 2 * np.log(np.diag(local.curvature_root)).sum() + 2 * np.log(noise[known]).sum()
    surprise += prior.surprise(weights)
    return Fit(
        prior, unknowns, weights, float(np.nan_to_num(surprise, nan=np.inf)), root, local.curvature_root
    )


def conditioned(root: Array, design: Array, jitter: float = JITTER) -> Array:
    """The covariance left by data whose derivatives, in units of their noise and of `root`, are `design`."""
    curvature = cholesky(design.T @ design + np.eye(len(root)), jitter)
    half = solve_triangular(curvature, root.T, lower=True, check_finite=False)
    return half.T @ half


def cholesky(matrix: Array, jitter: float = JITTER) -> Array:
    """The lower factor of a covariance that rounding may have left barely indefinite."""
    diagonal = abs(matrix.diagonal()) + 1e-20
    while jitter < 1:
        padded = np.array(matrix, order="F")
        padded.T.flat[:: len(padded) + 1] = diagonal * (1 + jitter)
        root, failed = lapack.dpotrf(padded, lower=1, overwrite_a=1)
        if not failed:
            return root
        jitter *= 100
    return np.diag(np.sqrt(diagonal))


def _cost(trial: Trial, noise: Array, white: Array) -> float:
    scaled = trial.residual / noise
    return float(scaled @ scaled + white @ white)


def _evidence_slopes(root: Array, curvature_root: Array, white: Array) -> tuple[Array, Array]:
    whiten = lapack.dtrtri(root, lower=1)[0]
    unexplained = blas.dtrsm(1.0, curvature_root, whiten, lower=1)
    triangle = lapack.dlauum(whiten, lower=1)[0] - lapack.dlauum(unexplained, lower=1, overwrite_c=1)[0]
    precision = triangle.T + triangle
    precision.flat[:: len(white) + 1] /= 2
    return white @ whiten, precision
