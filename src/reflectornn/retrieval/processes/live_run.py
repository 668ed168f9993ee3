"""Follows a run that is still being measured. A process is refitted as the number of key frames grows."""

from copy import copy

from reflectornn.errors import InputError
from reflectornn.model.measurement import Frame
from reflectornn.model.spectrum import Spectrum
from reflectornn.retrieval.budget.estimates import Estimate
from reflectornn.retrieval.calibration.start import Start
from reflectornn.retrieval.processes.choice import (
    as_swelling,
    as_transition,
    may_be_two_phases,
    with_one_index,
)
from reflectornn.retrieval.processes.frames import Frames
from reflectornn.retrieval.processes.key_frames import LEAP, Key, KeyFrames, distance
from reflectornn.retrieval.processes.process import SWELLING
from reflectornn.retrieval.processes.solution import Solution
from reflectornn.retrieval.setup import Setup
from reflectornn.retrieval.tracking.series import follow, longest_stride
from reflectornn.retrieval.tracking.stimulus import Course

# Factors by which the key frames must grow in number, so that refits cost as the log of a run's length
SHARPENING, KNOWN_FILM, IN_TROUBLE, UNLIKELY = 1.3, 4.0, 1.1, 2.0
SHOWS_WELL = 60.0  # nm of a known film, which check its table as well as more would


class LiveRun:
    """`start` is None if the film has one n and k. `first` is the starting state."""

    def __init__(self, setup: Setup, frame: Frame, start: Start | None, course: Course) -> None:
        self._setup, self._start, self._place = setup, start, 0
        self._keys = KeyFrames(0).offered(Key(frame, 0, course.at))
        self._solved_at, self._failures = 1, 0  # key frames added; searches for two phases in vain
        self._tracker, self._tracked_to = None if start is None else follow(start, course), 0
        solution = (
            with_one_index(setup, self._keys, hurried=True)
            if start is None
            else as_swelling(start, self._keys)
        )
        self._frames = None if solution is None else Frames(solution, longest_stride())
        if self._frames is not None:
            self.first = self._frames.fully(frame, 0)
        elif start is not None:
            self.first = start.first

    @property
    def solution(self) -> Solution | None:
        return None if self._frames is None else self._frames.solution

    def __copy__(self) -> LiveRun:
        twin = object.__new__(LiveRun)
        vars(twin).update(vars(self), _tracker=copy(self._tracker), _frames=copy(self._frames))
        return twin

    def quickly(self, spectrum: Spectrum) -> Estimate | None:
        """Return the next state without a full fit if that is safe. None means that it needs `fully`."""
        if self._frames is not None:
            estimate = self._frames.quickly(spectrum, self._place + 1)
        else:
            assert self._tracker is not None
            estimate = self._tracker.fixed_gain_update(spectrum)
        self._place += estimate is not None
        return estimate

    def fully(self, frame: Frame, stimulus: float) -> Estimate:
        self._place += 1
        self._keys = self._keys.offered(Key(frame, self._place, stimulus))
        if self._frames is None:
            return self._tracked(frame, stimulus)
        is_known = self._start is None and self._setup.baseline is not None
        is_settled = is_known and self._frames.solution.best.amounts.max() > SHOWS_WELL
        if is_settled or not self._is_due(KNOWN_FILM if is_known else SHARPENING):
            trial = copy(self._frames)
            estimate = trial.fully(frame, self._place)
            if not (estimate.doubts and not self._frames.solution.doubts and self._is_due(IN_TROUBLE)):
                self._frames = trial
                return estimate
        if solution := self._solved(self._frames.solution):
            self._frames.under(solution)
            return self._frames.fully(frame, self._place)
        self._frames = None
        return self._tracked(frame, stimulus)

    def _is_due(self, factor: float) -> bool:
        return self._keys.added >= factor * self._solved_at

    def _solved(self, earlier: Solution) -> Solution | None:
        """Solve the key frames again. Return None if the film is not a mixture after all."""
        self._solved_at = self._keys.added
        if self._start is None:
            try:
                return with_one_index(self._setup, self._keys, earlier, hurried=True)
            except InputError:
                return earlier
        if earlier.process.name == SWELLING:
            return as_swelling(self._start, self._keys)
        return as_transition(self._start, self._keys, earlier.phases[1][1], hurried=True)

    def _tracked(self, frame: Frame, stimulus: float) -> Estimate:
        """Return the state by free tracking, which first catches up on the key frames, or as two phases."""
        tracker, start = self._tracker, self._start
        assert tracker is not None and start is not None
        for key in (x for x in self._keys.kept if self._tracked_to < x.place < self._place):
            tracker.update(key.frame, key.stimulus)
        estimate, self._tracked_to = tracker.update(frame, stimulus), self._place
        if not self._is_due(UNLIKELY**self._failures * IN_TROUBLE):
            return estimate
        is_lost = bool(estimate.doubts) and distance(self._keys.kept[-1], self._keys.first) > LEAP
        if not is_lost and not may_be_two_phases(start, tracker.latest):
            return estimate
        self._solved_at, solution = (
            self._keys.added,
            as_transition(start, self._keys, tracker.latest.index, hurried=True),
        )
        if solution is None:
            self._failures = min(self._failures + (self._solved_at > 8), 1)
            return estimate
        self._frames = Frames(solution, longest_stride())
        return self._frames.fully(frame, self._place)
