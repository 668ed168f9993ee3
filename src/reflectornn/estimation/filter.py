"""The state of this iterated Kalman filter is the unknowns x, then the last step v of those that move.

    v' = pace v + e,    x' = x + v'

where e is drawn from the variance components. Other unknowns get x' = x + e, or start afresh.
Carrying the last step makes errors that repeat add up as they really do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from reflectornn.arrays import Array
from reflectornn.estimation.parameters import Layout, Point
from reflectornn.estimation.solver import Fit


class Pace(NamedTuple):
    """These are the fractions of their last step that driven and drifting unknowns are expected to repeat."""

    driven: float
    drifting: float


AT_REST = Pace(0.0, 0.0)


@dataclass(frozen=True)
class Belief:
    """A belief is a Gaussian distribution over the filter's state."""

    layout: Layout
    mean: Array
    covariance: Array

    @classmethod
    def at_rest(cls, point: Point, covariance: Array) -> Belief:
        step = (0, len(point.layout.moving))
        return cls(point.layout, np.pad(point.vector, step), np.pad(covariance, step))

    @property
    def point(self) -> Point:
        return self.layout.at(self.mean)

    @property
    def last_step(self) -> Array:
        """Return the last step of every unknown. It is zero for those that do not move."""
        step = np.zeros(self.layout.size)
        step[self.layout.moving] = self.mean[self.layout.size :]
        return step


@dataclass(frozen=True)
class Transition:
    """Holds all that the smoother needs to know about one step of the filter."""

    before: Belief
    pace: Pace
    fit: Fit


def expected_mean(belief: Belief, pace: Pace) -> Array:
    layout = belief.layout
    mean = advance(layout, belief.mean, pace)
    mean[layout.fresh] = layout.mean[layout.fresh]
    return mean


def predict(belief: Belief, pace: Pace) -> tuple[Array, Array]:
    """Return the mean and covariance of the next unknowns, before any variance component is added."""
    layout, fresh = belief.layout, belief.layout.fresh
    covariance = advance(layout, advance(layout, belief.covariance, pace).T, pace).T
    covariance[fresh, fresh] = layout.spread[fresh] ** 2
    return expected_mean(belief, pace), covariance


def update(transition: Transition) -> Belief:
    """Return the belief after a fit whose prior came from `predict`."""
    belief, fit = transition.before, transition.fit
    layout, (prior_root, curvature_root) = belief.layout, fit.roots
    size, moving = layout.size, layout.moving_place
    # How what moves before the step covaries with the unknowns after it, whitened by their prior.
    cross = advance(layout, belief.covariance[:, moving], transition.pace).T
    cross = blas.dtrsm(1.0, prior_root, cross, side=1, lower=1, trans_a=1)
    white = blas.dtrsv(prior_root, fit.unknowns - fit.prior.mean, lower=1)
    step = fit.unknowns[moving] - (belief.mean[moving] + cross @ white)
    of_step = fit.root[moving] - blas.dtrsm(1.0, curvature_root, cross, side=1, lower=1, trans_a=1)
    root = np.vstack([fit.root, of_step])
    covariance = root @ root.T
    covariance[size:, size:] += belief.covariance[moving][:, moving] - cross @ cross.T
    return Belief(layout, np.r_[fit.unknowns, step], covariance)


def paces(layout: Layout, pace: Pace) -> Array:
    """Return the pace of each unknown that moves."""
    return np.where(layout.driven, *pace)


def advance(layout: Layout, values: Array, pace: Pace) -> Array:
    """Apply the transition matrix along the first axis, and keep only the rows of the unknowns."""
    moved = values[: layout.size].copy(order="K")
    moved[layout.moving_place] += (values[layout.size :].T * paces(layout, pace)).T
    moved[layout.fresh] = 0
    return moved


def recede(layout: Layout, values: Array, pace: Pace) -> Array:
    """Apply the transpose of the whole transition matrix, in place."""
    values[layout.fresh] = 0
    values[layout.size :] += values[layout.moving_place]
    values[layout.size :].T[...] *= paces(layout, pace)
    return values
