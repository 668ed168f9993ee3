"""Tracks the recorded frames, as many as there is time for."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from reflectornn.api.conversion import Converter
from reflectornn.api.experiment import Experiment
from reflectornn.api.preparation import series_quantity
from reflectornn.api.retrieve import Tracker
from reflectornn.api.stated import sample_options
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.live.history import CURVES, Board, Scene, Snapshot
from reflectornn.measurement.readings import Reading
from reflectornn.measurement.recording import Recording
from reflectornn.retrieval.budget.trust import GAINS, rms
from reflectornn.retrieval.result import State

LONGEST_LAG = 1.5  # seconds of work that may wait before frames are skipped
COST_MEMORY = 0.98
SAME_SHAPE = 0.1  # the most by which two spectra differ, once one is scaled to the other


class Processor:
    """It reads from the recording, so it never sees a spectrum that is not on disk."""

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
        self._corrections = len(recording.corrected)
        self._begin()

    def _begin(self, not_from: int = 0) -> None:
        self._usual, self._not_from = self._recording.usual, not_from
        self._tracker: Tracker | None = None
        self._number = self._passed = 0
        self._start: int | None = None
        self._doubted: Array | None = None  # the starting spectrum, until the next has been compared with it

    def start(self) -> int | None:
        """The number of the frame to which the baseline belongs: the first from which a run can start."""
        while self.advance() and (self._start is None or self._doubted is not None):
            pass
        return self._start

    def advance(self) -> bool:
        """Takes the next frame that is due, and says whether there was one."""
        self._heed_changes()
        self._board.recorded = self._recording.count
        waiting = self._recording.count - self._passed
        if self._tracker is None:
            skip = max(self._experiment.baseline_state - self._passed, 0)
        elif self._doubted is not None:
            skip = 0
        else:
            skip = max(min(int(waiting * self._cost / LONGEST_LAG), waiting - 1), 0)
        if (
            self._usual is None
            or waiting <= 0
            or (found := self._recording.after(self._number, skip)) is None
        ):
            return False
        (self._number, reading), self._passed = found, self._passed + skip + 1
        # An earlier run may not have been told the quantity.
        reading = reading.taken_as(series_quantity(self._experiment)).on_axis_of(self._usual)
        try:
            self._start_from(reading) if self._tracker is None else self._track(self._tracker, reading)
        except InputError as error:
            self._tell(f"{reading.name or 'A frame'} is recorded, but cannot be followed. {error}")
        return True

    def _heed_changes(self) -> None:
        """Of frames that it has passed. Earlier ones stay in the view as they were first read."""
        corrected, usual = self._recording.corrected[self._corrections :], self._recording.usual
        self._corrections += len(corrected)
        passed = [number for number in corrected if number <= self._number]
        is_on_axis = usual is self._usual or (
            usual and self._usual and np.array_equal(usual.wavelength, self._usual.wavelength)
        )
        if not is_on_axis or any(self._start is None or number <= self._start for number in passed):
            self._begin()
        elif passed:
            self._number -= self._number in passed
            self._passed = self._recording.before(self._number + 1)

    def _start_from(self, reading: Reading) -> None:
        if self._number <= self._not_from:
            return
        self._convert = Converter(self._experiment, self._files, reading.as_spectra())
        self._first, values = reading, self._convert(reading.values)
        first = None if reading.stimulus is None else [reading.stimulus]
        tracker = Tracker(
            self._convert.wavelength, values, stimulus=first, **self._convert.options, **self._options
        )
        state, unit = tracker.latest, self._experiment.stimulus_unit or reading.stimulus_unit
        self._scene = Scene(state.wavelength, state.n + 1j * state.k, self._convert.options["quantity"], unit)
        self._show(reading, values, state)
        self._tracker, self._start, self._board.scene = tracker, self._number, self._scene
        self._doubted = None if state.trusted else values

    def _track(self, tracker: Tracker, reading: Reading) -> None:
        began = time.perf_counter()
        if reading.treatment != self._first.treatment:
            raise InputError(
                "Its counts differ from the first frame's in their dark correction or their unit."
            )
        values = self._convert(reading.values, reading.exposure)
        doubted, self._doubted = self._doubted, None
        if doubted is not None and _differ_in_level_alone(doubted, values):
            self._tell(
                f"{self._first.name or 'A frame'} is far brighter or dimmer than the next, which starts the "
                "run in its place."
            )
            self._begin(not_from=self._start or 0)
            return
        self._show(reading, values, tracker.update(values, stimulus=reading.stimulus))
        self._cost += (1 - COST_MEMORY) * (time.perf_counter() - began - self._cost)

    def _show(self, reading: Reading, values: Array, state: State) -> None:
        self._scene.stimulus_unit = self._scene.stimulus_unit or reading.stimulus_unit
        self._scene.add(
            Snapshot(
                self._passed - 1,
                (reading.time or 0) - (self._first.time or 0),
                np.nan if reading.stimulus is None else reading.stimulus,
                state.trusted,
                state.reasons,
                state.thickness,
                state.thickness_std,
                self._scene.exciton(state.n + 1j * state.k, state.trusted),
                np.array([values, *(getattr(state, name) for name in CURVES[1:])], np.float32),
            )
        )


def _differ_in_level_alone(one: Array, other: Array) -> bool:
    """If so, they show the same state of the film, and the baseline belongs to either."""
    known = np.isfinite(one) & np.isfinite(other)
    one, other = one[known], other[known]
    if not other.any():
        return False
    gain = one @ other / (other @ other)
    return not GAINS[0] < gain < GAINS[1] and rms(one - gain * other) < SAME_SHAPE * rms(one)
