"""Tracks the recorded frames, as many as there is time for."""

import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from reflectornn.api.conversion import Converter
from reflectornn.api.experiment import Experiment
from reflectornn.api.preparation import series_quantity
from reflectornn.api.retrieve import Tracker
from reflectornn.api.stated import sample_options
from reflectornn.api.times import UNTIMED, runs_well
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.live.history import AMOUNTS, CURVES, Board, Scene, Snapshot
from reflectornn.measurement.readings import Reading
from reflectornn.measurement.recording import Recording
from reflectornn.output.plotted import plotted_quantity, plotted_spectra
from reflectornn.retrieval.budget.trust import GAINS, rms
from reflectornn.retrieval.result import State

LONGEST_LAG = 1.5  # seconds of work that may wait before frames are skipped
REST = 4  # filling in waits for so many times as long as it has just held up new frames
COST_MEMORY = 0.98
FIRST_STEPS = 20  # the clock is judged as if on so many frames at the least
SAME_SHAPE = 0.1  # the most by which two spectra differ, once one is scaled to the other


@dataclass
class _Pass:
    """Holds the progress of one pass through the recording."""

    tracker: Tracker | None = None
    number: int = 0  # of the last frame that it took
    passed: int = 0  # how many frames it has left behind
    seconds: float = 0.0  # of that frame
    stalls: int = 0  # frames that were no later than the one before


class Processor:
    """It reads from the recording, so it never sees a spectrum that is not on disk.

    Where it has to skip, a second pass sets out from there, and takes every frame whenever there is time.
    """

    def __init__(
        self,
        experiment: Experiment,
        files: dict[str, list[Path]],
        recording: Recording,
        board: Board,
        tell: Callable[[str], None],
    ) -> None:
        self._experiment, self._files, self._recording = experiment, files, recording
        self._options, self._board, self._tell = sample_options(experiment), board, tell
        self._cost = 0.002  # seconds a frame
        self._corrections, self._is_timed = len(recording.corrected), True
        self._begin()

    def _begin(self, not_from: int = 0) -> None:
        self._usual, self._not_from = self._recording.usual, not_from
        self._ahead = _Pass()
        self._behind: _Pass | None = None
        self._rests_until = 0.0
        self._start: int | None = None
        self._doubted: Array | None = None  # the starting spectrum, until the next has been compared with it

    def start(self) -> int | None:
        """Return the number of the baseline's frame, which is the first from which a run can start."""
        while self.advance() and (self._start is None or self._doubted is not None):
            pass
        return self._start

    def advance(self) -> bool:
        """Takes the next frame that is due, and says whether there was one."""
        self._heed_changes()
        self._board.recorded, ahead = self._recording.count, self._ahead
        if self._usual is None:
            return False
        if (waiting := self._board.recorded - ahead.passed) <= 0:
            return self._fill_in()
        if ahead.tracker is None:
            return self._take(ahead, max(self._experiment.baseline_state - ahead.passed, 0))
        skip = min(int(waiting * self._cost / LONGEST_LAG), waiting - 1) if self._doubted is None else 0
        if skip and self._behind is None:
            self._behind = replace(ahead, tracker=copy(ahead.tracker))
        return self._take(ahead, skip)

    def _fill_in(self) -> bool:
        began = time.monotonic()
        behind = self._behind if began >= self._rests_until else None
        is_through = behind and (not self._take(behind) or behind.passed >= self._ahead.passed)
        if behind and is_through and behind is self._behind:  # or else the run has begun again
            self._ahead, self._behind = behind, None  # it has seen every frame
        if (took := time.monotonic() - began) > LONGEST_LAG and self._recording.count > self._ahead.passed:
            self._rests_until = time.monotonic() + REST * took
        self._board.catching_up = self._ahead.passed - (self._behind or self._ahead).passed
        return behind is not None

    def _take(self, way: _Pass, skip: int = 0) -> bool:
        if self._usual is None or (found := self._recording.after(way.number, skip)) is None:
            return False
        (way.number, reading), way.passed = found, way.passed + skip + 1
        # An earlier run may not have been told the quantity.
        reading = reading.taken_as(series_quantity(self._experiment)).on_axis_of(self._usual)
        try:
            self._start_from(reading) if way.tracker is None else self._track(way, reading)
        except InputError as error:
            words = f"{reading.name or 'A frame'} is recorded, but cannot be followed. {error}"
            if way is self._ahead:
                self._board.warn(self._tell, words)
            if way.tracker is not None:
                nothing = np.full((len(CURVES), len(self._scene.wavelength)), np.nan, np.float32)
                self._scene.add(Snapshot(way.passed - 1, *self._place(reading), False, words, list(nothing)))
        else:
            if way is self._ahead:
                self._board.drop_old_notice()
        return True

    def _heed_changes(self) -> None:
        """Handle corrections to frames already tracked. Earlier frames stay in the view as first read."""
        corrected, usual = self._recording.corrected[self._corrections :], self._recording.usual
        self._corrections += len(corrected)
        passed = [number for number in corrected if number <= self._ahead.number]
        is_on_axis = usual is self._usual or (
            usual and self._usual and np.array_equal(usual.wavelength, self._usual.wavelength)
        )
        if not is_on_axis or any(self._start is None or number <= self._start for number in passed):
            self._begin()
        elif passed:
            for way in filter(None, (self._ahead, self._behind)):
                way.number -= way.number in passed
                way.passed = self._recording.before(way.number + 1)

    def _start_from(self, reading: Reading) -> None:
        if self._ahead.number <= self._not_from:
            return
        self._convert = Converter(self._experiment, self._files, reading.as_spectra())
        self._first, values = reading, self._convert(reading.values)
        first = None if reading.stimulus is None else [reading.stimulus]
        tracker = Tracker(
            self._convert.wavelength, values, stimulus=first, **self._convert.options, **self._options
        )
        state, index_varies = tracker.latest, self._experiment.vary_index
        has_rate = self._experiment.vary_thickness or self._experiment.solvent is not None
        self._scene = Scene(
            state.wavelength,
            state.n + 1j * state.k if index_varies and state.trusted else None,
            plotted_quantity(self._convert.options["quantity"]),
            self._experiment.stimulus_unit or reading.stimulus_unit,
            index_varies=index_varies,
            thickness_varies=has_rate or not index_varies,
            rate_unit=("nm/frame" if np.isnan(self._place(reading)[0]) else "nm/s") * has_rate,
        )
        self._ahead.tracker, self._start = tracker, self._ahead.number
        self._first_passed = self._ahead.passed
        self._show(reading, values, state, self._ahead)
        self._doubted = None if state.trusted else values
        # A film that grows from nothing is doubted at first, and nothing is wrong.
        advice = "" if state.trusted or not index_varies else how_to_mend(self._experiment)
        self._board.scene, self._board.advice = self._scene, advice

    def _track(self, way: _Pass, reading: Reading) -> None:
        began = time.perf_counter()
        assert way.tracker is not None
        if reading.treatment != self._first.treatment:
            raise InputError(
                "Its counts differ from the first frame's in their dark correction or their unit."
            )
        values = self._convert(reading.values, reading.exposure)
        doubted, self._doubted = self._doubted, None
        if doubted is not None and _differ_in_level_alone(doubted, values):
            self._board.warn(
                self._tell,
                f"{self._first.name or 'A frame'} is far brighter or dimmer than the next, which starts the "
                "run in its place.",
            )
            self._begin(not_from=self._start or 0)
            return
        if doubted is not None and self._board.advice:
            self._tell(f"{way.tracker.latest.reasons} {self._board.advice}")
        if (when := self._when(way, reading)) is None:
            self._board.warn(self._tell, UNTIMED)
            self._is_timed = False
            self._begin(self._not_from)
            return
        self._show(reading, values, way.tracker.update(values, stimulus=reading.stimulus, time=when), way)
        self._cost += (1 - COST_MEMORY) * (time.perf_counter() - began - self._cost)

    def _when(self, way: _Pass, reading: Reading) -> float | None:
        """Return the time or frame count that the rate is based on, or None if the times prove useless."""
        if not self._is_timed or np.isnan(self._place(self._first)[0]):
            return way.passed - self._first_passed  # the tracker's own count would miss skipped frames
        seconds = self._place(reading)[0]
        way.stalls += not seconds > way.seconds
        way.seconds = way.seconds if np.isnan(seconds) else seconds
        steps = max(way.passed - self._first_passed, FIRST_STEPS)
        return way.seconds if runs_well(way.stalls, steps) or not self._scene.rate_unit else None

    def _place(self, reading: Reading) -> tuple[float, float]:
        """Return a reading's time and its stimulus."""
        seconds = self._board.clock.between(self._first, reading) if self._is_timed else np.nan
        return seconds, np.nan if reading.stimulus is None else reading.stimulus

    def _show(self, reading: Reading, values: Array, state: State, way: _Pass) -> None:
        scene, options = self._scene, self._convert.options
        scene.stimulus_unit = scene.stimulus_unit or reading.stimulus_unit
        if way.tracker and way is self._ahead and state.trusted:
            scene.phases = way.tracker.phases
        spectra = plotted_spectra(np.array([values, state.fit]), options["quantity"], options["bare"])
        scene.add(
            Snapshot(
                way.passed - 1,
                *self._place(reading),
                state.trusted,
                state.reasons,
                list(np.array([*spectra, *(getattr(state, name) for name in CURVES[2:])], np.float32)),
                scene.resonance,
                *(getattr(state, name) for name in AMOUNTS),
            )
        )


def how_to_mend(experiment: Experiment) -> str:
    """Return advice for a starting state that is not trusted."""
    name = getattr(experiment.baseline, "name", experiment.baseline)
    baseline = f"the baseline ({name})" if isinstance(name, str) else "the baseline"
    given = {
        baseline: experiment.baseline,
        "the stack": experiment.stack,
        "the bare spectrum": experiment.bare,
    }
    return (
        f"The start is doubted, so no change is shown. It rests on "
        f"{' and '.join(words for words, x in given.items() if x is not None)}. Recording goes on: to mend a "
        "setting, press Ctrl-C, and run the command again with it changed and --overwrite."
    )


def _differ_in_level_alone(one: Array, other: Array) -> bool:
    """Whether two spectra differ only in level. Then they show one state, and either suits the baseline."""
    known = np.isfinite(one) & np.isfinite(other)
    one, other = one[known], other[known]
    if not other.any():
        return False
    gain = one @ other / (other @ other)
    return not GAINS[0] < gain < GAINS[1] and rms(one - gain * other) < SAME_SHAPE * rms(one)
