"""A finished series: the tracker's own steps outward from the start, then a pass back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from reflectornn.retrieval import tracking
from reflectornn.retrieval.follower import Follower
from reflectornn.retrieval.network_method import NetworkFollower
from reflectornn.retrieval.physics_method import PhysicsFollower
from reflectornn.retrieval.setup import Frame
from reflectornn.retrieval.start import Estimate, Start, Step
from reflectornn.retrieval.tauc_lorentz_method import TaucLorentzFollower

FOLLOWERS: dict[str, type[Follower]] = {"network": NetworkFollower, "tauc-lorentz": TaucLorentzFollower}
HINDSIGHT = 24  # states revised together: memory stays flat however long the run


def follow(start: Start) -> Follower:
    return FOLLOWERS.get(start.method, PhysicsFollower)(start)


def run_series(
    start: Start, frame_at: Callable[[int], Frame], first: int, count: int
) -> Iterator[tuple[int, Estimate]]:
    """Each state's place and estimate. A place comes again when hindsight has improved it."""
    at_start = follow(start)
    yield first, at_start.latest
    for places in (range(first - 1, -1, -1), range(first + 1, count)):
        follower, pending = copy(at_start), [(first, start.step, start.first)]
        for place in places:
            yield place, follower.update(frame_at(place))
            if follower.step is not pending[-1][1]:
                if follower.step.transition is None:  # it was fitted afresh, and says nothing of those before
                    yield from _revise(start, pending)
                    pending = []
                pending.append((place, follower.step, follower.latest))
            if len(pending) > HINDSIGHT or place == places[-1]:
                yield from _revise(start, pending)
                pending = pending[-1:]


def _revise(start: Start, steps: list[tuple[int, Step, Estimate]]) -> Iterator[tuple[int, Estimate]]:
    later = steps[-1][1]
    belief = later.belief
    for place, step, before in reversed(steps[:-1]):
        assert later.transition is not None
        belief, later = tracking.smooth(start.model, later.transition, belief), step
        estimate = start.estimate(step, belief)
        fits = step.measurement.spectrum.fits_as_well(estimate.modelled, before.modelled)
        if fits and not estimate.doubts and np.isfinite(estimate.deviation).all():
            yield place, estimate


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread, the fastest at these sizes; and no warning for overflows that a fit rejects."""
    with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
