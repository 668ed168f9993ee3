"""Fits one frame under a solution, by a step from the nearest key frame at each possible amount."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.estimation.factors import NotPositiveDefinite
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import Component, Prior
from reflectornn.estimation.solver import Fit, finished, infer
from reflectornn.model.channel import BARE
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.calibration.calibration import MISSES
from reflectornn.retrieval.processes.solution import Solution

ITERATIONS = 12
SLACK = 3.0  # in deviance
MOST_FOR_A_JUMP = 10.0  # the deviance of an amount far from the expected one
SAME_AMOUNT = 3.0  # in its deviations


@dataclass(frozen=True)
class FrameFit:
    measurement: Measurement
    point: Point
    root: Array  # of the covariance
    weights: Mapping[str, float]
    prior_root: Callable[[], Array]  # of what was known without this frame
    rivals: Sequence[tuple[Point, float]] = ()  # at other fringes, with their odds
    converged: bool = True


def of_starting_frame(solution: Solution) -> FrameFit:
    best, at = solution.best, solution.best.starting
    # An unknown film's rivals are other films, which are counted in all frames.
    pairs = (
        zip(solution.rivals, solution.odds[1:], strict=True)
        if solution.setup.baseline is not None and not solution.process.mixture
        else []
    )
    nm, root = solution.point.number(THICKNESS), solution.root_of(at)
    least = solution.setup.wavelength[0] / (8 * abs(solution.film[0]).mean())
    rivals = [(x.points[at], odds) for x, odds in pairs if abs(x.points[at].number(THICKNESS) - nm) > least]

    def prior_root() -> Array:
        if len(best.keys) == 1:
            return best.series.root_of(at, best.fit.prior.root(best.raised_weights()))
        prior = _prior(solution, at, best.amounts[at], False)
        return prior.root(prior.centre)

    return FrameFit(best.series.each[at], solution.point, root, best.fit.weights, prior_root, rivals)


def fit_frame(
    solution: Solution,
    frame: Frame,
    place: int,
    expected: tuple[float, float] | None,
    weights: Mapping[str, float] | None = None,
) -> FrameFit:
    """`expected` is the amount that earlier frames predict, and the typical error of that prediction.

    `weights` are those of the last full fit. They are given only if quick fits have followed it, so that no
    fringe can have been skipped.
    """
    process, at = solution.process, solution.nearest(place)
    near, measurement = solution.best.points[at], Measurement(solution.model, frame)
    fits = []
    if expected is not None and weights:
        prior = _prior(solution, at, expected[0], BARE in frame)
        near_fit = infer(measurement, prior, prior.mean, ITERATIONS, prior.weights_from(weights))
        is_near = abs(process.amount(near_fit.point) - expected[0]) < expected[1]
        if near_fit.converged and is_near and measurement.misfit(near_fit.point) < MISSES:
            return _of_fit(measurement, near_fit)
    amounts = solution.table.likeliest(frame, near)
    if expected is not None and all(abs(x - expected[0]) > expected[1] for x in amounts):
        amounts.append(expected[0])
    for amount in amounts:
        prior = _prior(solution, at, amount, BARE in frame)
        fit = infer(measurement, prior, prior.mean, ITERATIONS)
        jump = 0.0 if expected is None else (process.amount(fit.point) - expected[0]) / expected[1]
        fits.append(fit.handicapped(min(2 * np.log1p(jump**2), MOST_FOR_A_JUMP)))
    if not fits:
        raise NotPositiveDefinite("no amount fits")
    best, *others = sorted(fits)
    rivals = [
        (x.point, float(np.exp((best.deviance - x.deviance) / SLACK)))
        for x in others
        if _differ(solution, best, x)
    ]
    best = finished(measurement, best)
    return _of_fit(measurement, best, rivals)


def _of_fit(measurement: Measurement, fit: Fit, rivals: Sequence[tuple[Point, float]] = ()) -> FrameFit:
    return FrameFit(
        measurement, fit.point, fit.root, fit.weights, lambda: fit.roots[0], rivals, fit.converged
    )


def _differ(solution: Solution, best: Fit, other: Fit) -> bool:
    name = solution.process.moved[0]
    deviation = np.linalg.norm(best.root[best.prior.layout.places[name]])
    return bool(abs(other.point.raw(name) - best.point.raw(name)) > SAME_AMOUNT * deviation)


def _prior(solution: Solution, at: int, amount: float, with_bare: bool) -> Prior:
    best, process, layout = solution.best, solution.process, solution.model.layout
    root, near, components = solution.root_of(at), best.points[at], []
    for variation in (x for x in best.variations if with_bare or not x.name.startswith(BARE)):
        if blocks := tuple(name for name in variation.moves if name in layout):
            moves = variation.step(amount - process.amount(near)) * np.vstack(
                [variation.moves[x] for x in blocks]
            )
            components.append(
                Component(
                    variation.name,
                    blocks,
                    moves @ moves.T,
                    variation.spread,
                    least=variation.least,
                    most=variation.most,
                )
            )
    covariance = root @ root.T + process.reach**2 * np.outer(process.direction, process.direction)
    return Prior(layout, process.at(near, amount).vector, covariance, components, best.fit.weights)
