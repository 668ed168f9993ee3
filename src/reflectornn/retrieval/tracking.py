"""The algebra of an iterated Kalman filter that follows the film.

The film is expected to repeat its last step, at some pace, and to depart from that by the kinds
of change. Carrying the last step in the belief makes errors that repeat add up as they really do.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import blas, cho_solve

from reflectornn.arrays import Array
from reflectornn.retrieval.changes import NEW_LINE, kinds_of_change
from reflectornn.retrieval.model import COLOUR_TERMS, GAIN_SPREAD, Model
from reflectornn.retrieval.solver import Fit, Kind, Prior

COLOUR_DRIFT, SWELLING, ASKED_SWELLING = 4e-4, 5e-4, 0.04  # in a step
SHOWN_COLOUR_DRIFT = 1.2e-4  # where a bare spectrum would show more
CREEPING = ("swell", "colour")  # the kinds that can pass for a change of n and k
SUSPECT_SCORE = 0.5  # in deviations
LEAD = 5.0  # the log weight from which a kind is tried first
FLICKER = 0.015  # of the gain from one spectrum to the next
RARE = 3.5  # the spread of the log weight of a kind that is mostly absent, but sometimes large
THINNEST_TO_SWELL = 5.0  # nm. In a thinner film, a change of thickness cannot be told from one of eps.
PACE, PACE_SPREAD = 0.95, 0.3
MEMORY = 0.7  # how much of one kind's lead over the others carries over to the next step
SECOND_STEP = -2.0  # log variance of the change of a step, over that of the first step


@dataclass(frozen=True)
class Belief:
    """A Gaussian over the unknowns, followed by the last step of those that keep moving."""

    mean: Array
    covariance: Array
    log_weights: dict[str, float] = field(default_factory=dict)
    pace: float = PACE  # at which the next step is expected to repeat the last
    steps: int = 0  # since it was at rest
    weights_known: bool = False  # from hindsight, for the next step

    @classmethod
    def at_rest(cls, model: Model, unknowns: Array, covariance: Array) -> "Belief":
        step = (0, len(model.moving))
        return cls(np.pad(unknowns, step), np.pad(covariance, step))


@dataclass(frozen=True)
class Transition:
    """One step of the filter: all that the backward pass needs."""

    before: Belief
    pace: float
    fit: Fit


def predict(model: Model, belief: Belief, with_bare: bool, pace: float) -> Prior:
    gain = model.gains.start
    step = _film_step(model, belief)
    kinds = kinds_of_change(
        model.film, belief.mean[model.sample], model.sample.start, step if belief.steps else None
    )
    if belief.steps:
        kinds.append(Kind("pace", model.sample, PACE_SPREAD**2 * np.outer(step, step), spread=2.0))
    kinds.append(Kind("gain", slice(gain, gain + 1), FLICKER**2 * np.eye(1), spread=1.2, least=-5.5))
    colour = SHOWN_COLOUR_DRIFT if with_bare else COLOUR_DRIFT
    kinds.append(Kind("colour", model.colour, colour**2 * np.eye(COLOUR_TERMS), spread=RARE))
    if model.swells or model.thickness(belief.mean) > THINNEST_TO_SWELL:
        swelling = ASKED_SWELLING if model.swells else SWELLING
        kinds.append(
            Kind("swell", slice(0, 1), swelling**2 * np.eye(1), RARE, least=-7 if model.swells else -14)
        )
    if with_bare:
        kinds.append(model.surroundings.drift())
    return Prior(*expect(model, belief, pace), kinds, belief.log_weights, belief.weights_known)


def suspects(model: Model, pull: Array, precision: Array, least: float) -> list[str]:
    """The creeping kinds that could, by a step of over `least`, stand in for some of the film's change."""
    places = dict(zip(CREEPING, (0, model.colour.start + 1), strict=True))
    return [
        name
        for name, at in places.items()
        if abs(pull[at]) > max(least * precision[at, at], SUSPECT_SCORE * np.sqrt(abs(precision[at, at])))
    ]


def expect(model: Model, belief: Belief, pace: float) -> tuple[Array, Array]:
    """The mean and covariance of the next unknowns, before any kind of change is added."""
    size, bare_gain = model.size, model.gains.start + 1
    covariance = advance(model, advance(model, belief.covariance, pace).T, pace)[:size, :size]
    covariance[bare_gain, bare_gain] = GAIN_SPREAD**2
    return advance(model, belief.mean, pace)[:size], covariance


def fitted_pace(model: Model, belief: Belief, fit: Fit, pace: float) -> float:
    """How much of the last step the fitted one repeats."""
    prior = fit.prior
    weight = np.exp(prior.named(fit.log_weights).get("pace", -np.inf))
    pull = cho_solve((fit.prior_root, True), fit.unknowns - prior.mean)[model.sample]
    return pace + float(weight * PACE_SPREAD**2 * _film_step(model, belief) @ pull)


def update(model: Model, belief: Belief, fit: Fit, pace: float) -> Belief:
    size, moving, prior = model.size, model.moving, fit.prior
    # How what moves before the step covaries with the unknowns after it, whitened by their prior.
    cross = blas.dtrsm(
        1.0, fit.prior_root, advance(model, belief.covariance[:, moving], pace)[:size], lower=1
    )
    white = blas.dtrsv(fit.prior_root, fit.unknowns - prior.mean, lower=1)
    step = fit.unknowns[moving] - (belief.mean[moving] + white @ cross)
    root = np.vstack([fit.root, fit.root[moving] - blas.dtrsm(1.0, fit.curvature_root, cross, lower=1).T])
    covariance = root @ root.T
    covariance[size:, size:] += belief.covariance[np.ix_(moving, moving)] - cross.T @ cross

    weights = prior.named(fit.log_weights)
    family = [kind.name for kind in prior.kinds if kind.family]
    common = np.mean([weights[name] for name in family])
    for name in family:
        weights[name] = common + MEMORY * (weights[name] - common) + (0 if belief.steps else SECOND_STEP)
    for name in weights.keys() & CREEPING if not belief.steps else ():
        weights[name] += SECOND_STEP
    weights.pop(NEW_LINE, None)
    weights["gain"] = min(weights["gain"], 1.6)  # one jump of the lamp is no reason to expect more
    next_pace = (belief.pace + float(np.clip(pace, 0, PACE))) / 2
    return Belief(np.r_[fit.unknowns, step], covariance, weights, next_pace, belief.steps + 1)


def _film_step(model: Model, belief: Belief) -> Array:
    return belief.mean[model.sample.start - model.size :]


def advance(model: Model, values: Array, pace: float) -> Array:
    """Applies the expected transition along the first axis."""
    moved = values.copy()
    moved[model.size :] *= pace
    moved[model.moving] += moved[model.size :]
    moved[model.gains] = 0
    return moved
