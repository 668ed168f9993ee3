"""Follows a finished series outward from its starting state, and then smooths it backward."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from reflectornn.arrays import Array
from reflectornn.estimation.smoother import Later, Reweighing
from reflectornn.estimation.solver import Fit
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.dispersion.film import CHANGE
from reflectornn.model.dispersion.free_form import NEW_LINE
from reflectornn.model.measurement import Frame
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.tracking.follower import Follower
from reflectornn.retrieval.tracking.mishaps import MISHAPS
from reflectornn.retrieval.tracking.network_method import NetworkFollower
from reflectornn.retrieval.tracking.physics_method import LONGEST_STRIDE, PhysicsFollower
from reflectornn.retrieval.tracking.steps import CREEPING, LEAD, Step, Track, suspects
from reflectornn.retrieval.tracking.stimulus import Course
from reflectornn.retrieval.tracking.tauc_lorentz_method import TaucLorentzFollower

FOLLOWERS: dict[str, type[Follower]] = {"network": NetworkFollower, "tauc-lorentz": TaucLorentzFollower}
SMOOTHED_TOGETHER = 24  # states: memory stays flat however long the run
FEWEST_FULL_FITS = 100  # in a finished series. Only a longer one has fixed-gain updates between them.
SIMPLER = 0.75  # how far the mean log weight must fall for a series to be followed again
DRIFT_BEGINS = 0.2  # in the deviations of a fit straight from the first state
SLOW_CREEP, CREEP_SHOWN, CREEP_MARGIN = 0.002, 2.5, 2.0  # in a step; in log weight; in deviance

Found = tuple[int, Estimate]
Weights = dict[str, float] | None


def follow(start: Start, course: Course, states: int | None = None) -> Follower:
    """Return the follower for the start's method. `states` is the length of the series, if it is finished."""
    if start.method in FOLLOWERS:
        return FOLLOWERS[start.method](start)
    return PhysicsFollower(start, longest_stride(states), course)


def longest_stride(states: int | None = None) -> int:
    """Return the largest number of frames from one full fit to the next."""
    return LONGEST_STRIDE if states is None else min(states // FEWEST_FULL_FITS, LONGEST_STRIDE)


def run_series(
    start: Start,
    frame_at: Callable[[int], Frame],
    first: int,
    stimulus: Array,
    smooth: bool = True,
    steps: dict[int, Step] | None = None,
) -> Iterator[Found]:
    """Yield each state's index and estimate. An index comes again when the smoother has improved it.

    The filter's step at each place is kept in `steps`, if that is given.
    """
    at_start = follow(start, Course.of(stimulus[first], stimulus), len(stimulus))

    def outward(follower: Follower, places: range) -> Generator[Found, None, Track | None]:
        """Yield these states. If the series must be followed again, stop and return its new first track."""
        pending, began = [(first, follower.step, follower.latest)], follower.step.track
        for place in places:
            frame = frame_at(place)
            yield (
                place,
                follower.fixed_gain_update(frame[SPECTRUM]) or follower.update(frame, stimulus[place]),
            )
            if steps is not None:
                steps[place] = follower.step
            if not smooth:
                continue
            if len(found := follower.step.track.mishaps) > len(began.mishaps):
                return replace(start.step.track, mishaps=found)
            moved = follower.step is not pending[-1][1]
            afresh = moved and follower.step.transition is None  # and so it says nothing of those before
            newest = [(place, follower.step, follower.latest)]
            pending += newest * (moved and not afresh)
            if afresh or len(pending) > SMOOTHED_TOGETHER or place == places[-1]:
                may_reweigh = pending[0][1].track is began and not began.weights_known
                if weights := (yield from _smoothed(start, pending, may_reweigh)):
                    return replace(began, log_weights=weights, weights_known=True)
                if afresh and isinstance(follower, PhysicsFollower) and longest_stride(len(stimulus)) <= 1:
                    yield from _without_drift(follower, pending[1:])
                pending = newest if afresh else pending[-1:]
        return None

    yield first, at_start.latest
    for places in (range(first - 1, -1, -1), range(first + 1, len(stimulus))):
        track: Track | None = start.step.track
        while track is not None:
            follower = copy(at_start)
            follower.step = replace(start.step, track=track)
            track = yield from outward(follower, places)


def _smoothed(
    start: Start, steps: list[tuple[int, Step, Estimate]], may_reweigh: bool
) -> Generator[Found, None, Weights]:
    following = steps[-1][1]
    later, revised = Later.nothing(following.track.belief), []
    for place, step, before in reversed(steps[:-1]):
        transition = following.transition
        assert transition is not None
        later = later.including(transition)
        if (
            may_reweigh
            and step is steps[0][1]
            and len(steps) > 2
            and (weights := _better_weights(transition.fit, later))
        ):
            return weights
        later, following = later.before(transition), step
        revised.append((place, step, before, later.revised(step.track.belief)))
    for place, step, before, belief in revised:
        estimate = start.estimate(step, belief)
        fits = step.measurement.spectrum.fits_as_well(estimate.modelled, before.modelled)
        if fits and not estimate.doubts and np.isfinite(estimate.deviation).all():
            yield place, estimate
    return None


def _without_drift(follower: PhysicsFollower, steps: list[tuple[int, Step, Estimate]]) -> Iterator[Found]:
    """Once the filter is found to have drifted, refit the states before, back to where that began."""
    for place, step, estimate in reversed(steps):
        if not (found := follower.anchored(step, estimate, DRIFT_BEGINS)):
            return
        yield place, found[0]


def _better_weights(first: Fit, later: Later) -> Weights:
    """Return new weights for the first step, if the whole series separates components that it could not.

    Every later step repeats the first, so an ambiguity there remains unless the series is followed again.
    That is done for a simpler change, or for a slow drift that was mistaken for a change of the film. Other
    weights that would grow are left alone, since they mostly come from uneven steps.
    """
    prior, weights, reweighing = first.prior, first.log_weights, Reweighing(first, later)
    if NEW_LINE in first.weights:
        return None
    family = prior.members(CHANGE)
    creeps = {*CREEPING, *(x.name for x in MISHAPS)}
    free = family | [x.name in creeps for x in prior.components]
    deviance, found = reweighing.settle(weights, free)
    is_better = (weights - found)[family].mean() > SIMPLER
    creeping = suspects(first.point, reweighing.pull, reweighing.precision, SLOW_CREEP)
    for at in (at for at, x in enumerate(prior.components) if x.name in creeping):
        its_deviance, its = reweighing.settle(
            np.where(np.arange(len(found)) == at, LEAD, found - 2 * family), free
        )
        simpler = (weights - its)[family].mean() > 0
        if its_deviance < deviance - CREEP_MARGIN and its[at] > CREEP_SHOWN and simpler:
            deviance, found, is_better = its_deviance, its, True
    return dict(compress(prior.named(found).items(), free)) if is_better else None


@contextmanager
def numerics() -> Iterator[None]:
    """Use one BLAS thread, which is fastest at these sizes. Do not warn of overflows, which a fit rejects."""
    with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
