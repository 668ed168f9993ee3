"""Fits a finished run as a process if one explains it, and otherwise by free tracking."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from reflectornn.arrays import Array
from reflectornn.model.channel import SPECTRUM
from reflectornn.model.measurement import Frame
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.budget.trust import rms
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.processes.choice import (
    FEWEST_FOR_PHASES,
    as_swelling,
    as_transition,
    may_be_two_phases,
    with_one_index,
)
from reflectornn.retrieval.processes.frames import Frames
from reflectornn.retrieval.processes.key_frames import LEAP, Key, KeyFrames, distance
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.series import longest_stride, run_series

Progress = Callable[[int, int], object]


class WholeRun(NamedTuple):
    """`stimulus` has a value for each state, which may be NaN."""

    frame_at: Callable[[int], Frame]
    first: int
    stimulus: Array
    progress: Progress = lambda done, total: None
    smooth: bool = True

    def with_one_index(self, setup: Setup) -> tuple[Solution, list[Estimate]]:
        solution = with_one_index(setup, self.key_frames())
        return solution, self.under(solution)

    def from_start(self, start: Start) -> tuple[Solution | None, list[Estimate]]:
        frames = cache(self.key_frames)
        if start.setup.vary_thickness and (solution := as_swelling(start, frames())):
            return solution, self.under(solution)
        tracked = self.tracked(start)
        if len(tracked) < FEWEST_FOR_PHASES:
            return None, tracked
        farthest = max(
            (x for x in tracked if not x.doubts),
            key=lambda x: rms(x.index - start.index),
            default=start.first,
        )
        is_large = may_be_two_phases(start, farthest)
        # Tracking may have lost the film before it had changed by much.
        if not is_large and sum(bool(x.doubts) for x in tracked) > 1:
            is_large = max(distance(x, frames().first) for x in frames().kept) > LEAP
        solution = as_transition(start, frames(), farthest.index) if is_large else None
        return solution, tracked if solution is None else self.under(solution)

    def tracked(self, start: Start) -> list[Estimate]:
        found = {}
        for place, estimate in run_series(start, self.frame_at, self.first, self.stimulus, self.smooth):
            found[place] = estimate
            self.progress(len(found), len(self.stimulus))
        return [found[place] for place in range(len(found))]

    def key_frames(self) -> KeyFrames:
        frames = KeyFrames(self.first)
        for place, stimulus in enumerate(self.stimulus):
            frames = frames.offered(Key(self.frame_at(place), place, stimulus))
        return frames

    def under(self, solution: Solution) -> list[Estimate]:
        frames, found = Frames(solution, longest_stride(len(self.stimulus))), []
        for place in range(len(self.stimulus)):
            frame = self.frame_at(place)
            found.append(frames.quickly(frame[SPECTRUM], place) or frames.fully(frame, place))
            self.progress(len(found), len(self.stimulus))
        return found
