"""Builds the prior of one step: what is expected to repeat, and the variance components of what is new."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from reflectornn.arrays import Array
from reflectornn.estimation import filter
from reflectornn.estimation.filter import Belief, Pace, Transition
from reflectornn.estimation.parameters import Point
from reflectornn.estimation.prior import RARE, Component, Prior, independent
from reflectornn.estimation.solver import Fit, infer
from reflectornn.model.dispersion.film import CHANGE
from reflectornn.model.dispersion.free_form import NEW_LINE
from reflectornn.model.instrument.chain import STRAY, STRAY_DRIFTS
from reflectornn.model.instrument.exposure import COLOUR, COLOUR_DRIFT, GAIN, WOBBLE
from reflectornn.model.measurement import Frame, Measurement
from reflectornn.model.model import Model
from reflectornn.model.sample.sample import THICKNESS
from reflectornn.retrieval.tracking.mishaps import THINNEST_TO_SWELL, Mishap, per_share

SWELL, OFF_PACE = "swell", "pace"
SWELLING, ASKED_SWELLING = 5e-4, 0.04  # in a step
CREEPING = {SWELL: THICKNESS, COLOUR_DRIFT: COLOUR}  # components that can pass for a change of n and k
FASTEST_UNASKED = 4.5  # the log weight of a swelling of 0.5% in a step. More is a mishap.
CAUSES = {
    COLOUR_DRIFT: (COLOUR, 0.0),
    WOBBLE: (COLOUR, 2.0),
    "bare " + WOBBLE: (COLOUR, 2.0),
    STRAY_DRIFTS: (STRAY, 4.0),
}
SUSPECT_SCORE = 0.5  # in deviations
LEAD = 5.0  # the log weight from which a component is tried first
PACE, PACE_SPREAD = 0.95, 0.3
MEMORY = 0.7  # how much of one component's lead over the others carries over to the next step
SECOND_STEP = -2.0  # log variance of the change of a step, over that of the first step
LIVELIEST_LAMP = 1.6  # log weight: one jump of the lamp is no reason to expect more


class Stride(NamedTuple):
    """A stride is the length of a step, in frames and in stimulus."""

    frames: int = 1
    rate: float = 1.0  # of the stimulus in a frame, as a share of its typical rate


@dataclass(frozen=True)
class Track:
    """Holds the filter's belief, and what has been learnt about the steps."""

    belief: Belief
    log_weights: Mapping[str, float] = field(default_factory=dict)  # for a step at the typical rate
    stride: Stride = Stride()  # noqa: RUF009  # the last one
    steadiness: float = PACE  # how much of the last step the next is expected to repeat, stride for stride
    steps: int = 0  # since it was at rest
    weights_known: bool = False  # from the smoother, for the next step
    mishaps: tuple[Mishap, ...] = ()  # that are allowed for

    @classmethod
    def at_rest(cls, fit: Fit, covariance: Array) -> Track:
        """Start from the first state's fit. A flaw that was small there is not expected to vary much."""
        weights = {name: min(fit.weights.get(cause, 0.0), most) for name, (cause, most) in CAUSES.items()}
        return cls(Belief.at_rest(fit.point, covariance), weights)

    def pace(self, stride: Stride) -> Pace:
        in_time = stride.frames / self.stride.frames
        return Pace(self.steadiness * in_time * stride.rate / self.stride.rate, PACE * in_time)

    def last_step(self, model: Model) -> Array:
        """Return the film's last step, scaled to the typical rate of the stimulus."""
        return self.belief.last_step[model.film_place] / self.stride.rate


@dataclass(frozen=True)
class Step:
    """Holds a state that the filter accepted, and what the smoother needs to revise it."""

    measurement: Measurement
    track: Track
    transition: Transition | None = None  # None for the start, and for a fit straight from it
    rival: Array | float = 0.0  # how far other solutions lie from this one, each by its odds
    of_weights: Array | float = 0.0  # the moments of eps that averaging over all steps' weights adds
    converged: bool = True
    rival_nm: float = 0.0


def step_prior(
    model: Model, track: Track, stride: Stride, pace: Pace, seen: Collection[str], swells: bool = False
) -> Prior:
    """Return the prior of the next step. `seen` names the channels in its frame."""
    point, step = track.belief.point, track.last_step(model)
    last = model.layout.at(track.belief.last_step / track.stride.rate) if track.steps else None
    driven = [*model.film.changes(point, last), *_swelling(point, swells)]
    if track.steps:
        driven.append(
            Component(OFF_PACE, model.film_blocks, PACE_SPREAD**2 * np.outer(step, step), spread=2.0)
        )
    components = (
        driven
        if stride.rate**2 == 1
        else [x._replace(covariance=x.covariance * stride.rate**2) for x in driven]
    )
    components += [*model.changes(seen), *(x.component(point) for x in track.mishaps)]
    return Prior(
        model.layout, *filter.predict(track.belief, pace), components, track.log_weights, track.weights_known
    )


def _swelling(point: Point, asked: bool) -> list[Component]:
    nm = point.number(THICKNESS)
    if THICKNESS not in point.layout or not (asked or nm > THINNEST_TO_SWELL):
        return []
    spread = (ASKED_SWELLING if asked else SWELLING) * per_share(point, THICKNESS)
    return [
        independent(
            SWELL, THICKNESS, spread, RARE, least=-7 if asked else -14, most=14 if asked else FASTEST_UNASKED
        )
    ]


def suspects(point: Point, pull: Array, precision: Array, least: float) -> list[str]:
    """Return the slow drifts that could explain part of the film's change, with a step above `least`."""
    found = []
    for name, block in CREEPING.items():
        if block in point.layout:
            at, step = (
                point.layout.places[block].start,
                least * (per_share(point, block) if name == SWELL else 1),
            )
            if abs(pull[at]) > max(step * precision[at, at], SUSPECT_SCORE * np.sqrt(abs(precision[at, at]))):
                found.append(name)
    return found


def fitted_pace(model: Model, track: Track, stride: Stride, pace: Pace, fit: Fit) -> float:
    """Return the fraction of the film's last step that the fitted step repeats."""
    weight = np.exp(fit.weights.get(OFF_PACE, -np.inf)) * (PACE_SPREAD * stride.rate) ** 2
    pull = cho_solve((fit.roots[0], True), fit.unknowns - fit.prior.mean)[model.film_place]
    return pace.driven + float(weight * track.last_step(model) @ pull) / track.stride.rate


def after(track: Track, stride: Stride, transition: Transition) -> Track:
    fit = transition.fit
    weights, family = fit.weights, [x.name for x in fit.prior.components if x.family == CHANGE]
    common, first = np.mean([weights[name] for name in family]), 0 if track.steps else SECOND_STEP
    for name in family:
        weights[name] = common + MEMORY * (weights[name] - common) + first
    for name in weights.keys() & {*CREEPING, *(x.name for x in track.mishaps)}:
        weights[name] += first
    weights.pop(NEW_LINE, None)
    weights[GAIN] = min(weights.get(GAIN, 0.0), LIVELIEST_LAMP)
    repeated = track.steadiness * transition.pace.driven / track.pace(stride).driven
    steadiness = max((track.steadiness + float(np.clip(repeated, 0, PACE))) / 2, 1e-3)
    return Track(
        filter.update(transition), weights, stride, steadiness, track.steps + 1, mishaps=track.mishaps
    )


def deviance_of_later(model: Model, fit: Fit, frames: Sequence[Frame]) -> float:
    """Return the deviance of later frames. A wrong film can fit one spectrum, but follows the next badly."""
    if fit.factors is None:
        return 0.0
    track, stride, total = Track.at_rest(fit, fit.covariance), Stride(), 0.0
    for frame in frames:
        prior = step_prior(model, track, stride, track.pace(stride), frame)
        fit = infer(Measurement(model, frame), prior, prior.mean, 12)
        if fit.factors is None:
            return 1e12
        track, total = (
            after(track, stride, Transition(track.belief, track.pace(stride), fit)),
            total + fit.deviance,
        )
    return min(total, 1e12)
