"""Takes spectra from a source into the recording."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from reflectornn.live.folder import Folder
from reflectornn.live.processor import Processor
from reflectornn.live.sources import Source, checked
from reflectornn.measurement.readings import Reading
from reflectornn.measurement.recording import Recording

IDLE, LAST_FRAME_WAIT = 0.05, 5.0  # seconds


class Recorder(threading.Thread):
    """Records in its own thread, so that no fit, however slow, makes the source wait."""

    def __init__(
        self,
        source: Source,
        recording: Recording,
        frames: int | None,
        stop: threading.Event,
    ) -> None:
        super().__init__(daemon=True)
        self._source, self._recording = source, recording
        self._frames, self._stopping, self._news = frames or float("inf"), stop, threading.Event()
        self._is_folder = isinstance(source, Folder)  # what it has found is recorded, however long that takes
        self.error: BaseException | None = None

    def follow(self, processor: Processor) -> None:
        self.start()
        try:
            while self.is_alive() and not self._stopping.is_set():
                if not processor.advance():
                    self._news.wait(IDLE)
                    self._news.clear()
        finally:
            self._stopping.set()
            self.join(None if self._is_folder else LAST_FRAME_WAIT)

    def run(self) -> None:
        try:
            readings = iter(self._source)
            with closing(readings) if hasattr(readings, "close") else ExitStack():  # type: ignore[type-var]
                self._record(readings, self._stopping.is_set)
            if isinstance(self._source, Folder):
                self._record(self._source.last_readings(), lambda: False)
        except Exception as error:
            self.error = error

    def _record(self, readings: Iterator[Any], is_stopped: Callable[[], bool]) -> None:
        if self._recording.count >= self._frames:
            return
        for given in readings:
            if given is not None and self._add(checked(given)):
                self._news.set()
            may_stop = given is None or not self._is_folder
            if (may_stop and is_stopped()) or self._recording.count >= self._frames:
                return

    def _add(self, reading: Reading) -> bool:
        if self._recording.add(reading):
            return True
        twin, source = self._recording.twin(reading), self._source
        if twin and isinstance(source, Folder) and source.was_renamed(twin, reading):
            self._recording.amend(reading)  # its name may give its stimulus, and its place in the series
            return True
        return False
