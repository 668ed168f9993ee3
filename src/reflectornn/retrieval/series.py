"""A finished series: the tracker's own steps outward from the start, then a pass back."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from reflectornn.retrieval.estimates import Estimate, Step
from reflectornn.retrieval.follower import Follower
from reflectornn.retrieval.hindsight import Later, better_weights
from reflectornn.retrieval.network_method import NetworkFollower
from reflectornn.retrieval.physics_method import LONGEST_STRIDE, PhysicsFollower
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.start import Start
from reflectornn.retrieval.tauc_lorentz_method import TaucLorentzFollower

FOLLOWERS: dict[str, type[Follower]] = {"network": NetworkFollower, "tauc-lorentz": TaucLorentzFollower}
HINDSIGHT = 24  # states revised together: memory stays flat however long the run
FEWEST_FULL_FITS = 100  # in a finished series. Only a longer one coasts between them.

Found = tuple[int, Estimate]
Weights = dict[str, float] | None


def follow(start: Start, states: int | None = None) -> Follower:
    """`states` is the length of the series, if it is finished."""
    stride = LONGEST_STRIDE if states is None else min(states // FEWEST_FULL_FITS, LONGEST_STRIDE)
    return FOLLOWERS[start.method](start) if start.method in FOLLOWERS else PhysicsFollower(start, stride)


def run_series(start: Start, frame_at: Callable[[int], Frame], first: int, count: int) -> Iterator[Found]:
    """Each state's place and estimate. A place comes again when hindsight has improved it."""
    at_start = follow(start, count)
    yield first, at_start.latest
    for places in (range(first - 1, -1, -1), range(first + 1, count)):
        if weights := (yield from _outward(copy(at_start), frame_at, first, places)):
            again = copy(at_start)
            again.step = replace(
                start.step, belief=replace(start.step.belief, log_weights=weights, weights_known=True)
            )
            yield from _outward(again, frame_at, first, places)


def _outward(
    follower: Follower, frame_at: Callable[[int], Frame], first: int, places: range
) -> Generator[Found, None, Weights]:
    """It stops early, and returns weights, if the series should be followed again with them."""
    start, pending = follower.start, [(first, follower.step, follower.latest)]
    for place in places:
        frame = frame_at(place)
        yield place, follower.coast(frame.spectrum) or follower.update(frame)
        moved = follower.step is not pending[-1][1]
        afresh = moved and follower.step.transition is None  # and so it says nothing of those before
        newest = [(place, follower.step, follower.latest)]
        pending += newest * (moved and not afresh)
        if afresh or len(pending) > HINDSIGHT or place == places[-1]:
            if weights := (yield from _revise(start, pending)):
                return weights
            pending = newest if afresh else pending[-1:]
    return None


def _revise(start: Start, steps: list[tuple[int, Step, Estimate]]) -> Generator[Found, None, Weights]:
    model, following = start.model, steps[-1][1]
    later, revised = Later.nothing(following.belief), []
    for place, step, before in reversed(steps[:-1]):
        transition = following.transition
        assert transition is not None
        later = later.including(model, transition)
        if step is start.step and len(steps) > 2 and (weights := better_weights(model, transition, later)):
            return weights
        later, following = later.before(model, transition.pace), step
        revised.append((place, step, before, later.revised(model, step.belief)))
    for place, step, before, belief in revised:
        estimate = start.estimate(step, belief)
        fits = step.measurement.spectrum.fits_as_well(estimate.modelled, before.modelled)
        if fits and not estimate.doubts and np.isfinite(estimate.deviation).all():
            yield place, estimate
    return None


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread, the fastest at these sizes; and no warning for overflows that a fit rejects."""
    with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
