"""This source watches a folder, a pattern or one growing file."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

from reflectornn.api.experiment import Experiment
from reflectornn.api.optics import as_wavelength
from reflectornn.api.preparation import read_series
from reflectornn.errors import InputError
from reflectornn.live.growing import GrowingFile
from reflectornn.live.sources import readings_of
from reflectornn.live.watcher import RESCAN, TICK, Changes, Watcher
from reflectornn.measurement.readings import Reading, has_stimulus
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.stimulus import from_names, natural_order

# In seconds:
PAUSED, FINISHED = 0.04, 1.0  # how long a file must have rested, if it looks whole; and if it may not be
RETRY, GIVE_UP = 0.25, 5.0
COARSEST_CLOCK = 2.0  # FAT's. Within this, a file can be overwritten and keep its date.

Reader = Callable[[Path], Spectra]


def reader(experiment: Experiment, quantity: str | None) -> Reader:
    return lambda path: read_series(experiment, [path], quantity)


@dataclass
class _File:
    saved: float  # by the drive's clock
    changed: float  # by time.monotonic
    due: float = 0.0  # when to read it, if not at once


class Folder:
    """Each spectrum is known by its values, so a file that is renamed, copied or read again adds nothing."""

    def __init__(
        self,
        place: Path,
        read: Reader,
        leave_out: Collection[Path],
        tell: Callable[[str], None],
        stimulus_unit: str | None = None,
        allowed: Callable[[Path], bool] = lambda path: True,
    ) -> None:
        self._watcher, self._read, self._tell = Watcher(place, leave_out, tell), read, tell
        self._pending: dict[str, _File] = {}
        self._latest: dict[str, _File] = {}  # the file that was read last, if there is one
        self._growing: GrowingFile | None = None
        self._lengths: Counter[int] = Counter()  # in pixels, of the files so far
        self._ends_in_newline = True
        self._stimulus_unit, self._examples, self._allowed = stimulus_unit, list[str](), allowed

    def __iter__(self) -> Iterator[Reading | None]:
        for changes in self._watcher:
            self._note(changes)
            self._recheck_latest()
            yield from self._take()
            yield None

    def last_readings(self) -> Iterator[Reading]:
        """Yield the readings that had been saved, but not yet taken, when the run was stopped."""
        self._pending |= {name: x for name, x in self._latest.items() if name not in self._pending}
        self._note(self._watcher.look_at_all())
        for file in self._pending.values():
            file.due = 0.0
        deadline = time.monotonic() + FINISHED + 2 * RETRY
        while self._pending and time.monotonic() < deadline:
            yield from self._take()
            time.sleep(TICK)

    def names(self) -> list[str]:
        """Return the names of the files that have not been taken yet, in natural order."""
        self._note(self._watcher.look_at_all())
        return _in_natural_order(self._pending)

    def peek(self, name: str, read: Reader | None = None) -> list[Reading]:
        """Return a waiting file's readings without taking it, or an empty list if it cannot be read."""
        try:
            spectra = GrowingFile(self._watcher.folder / name, read or self._read).read()
            as_wavelength(spectra.wavelength)
        except InputError, OSError:
            return []
        return list(self._readings(name, self._pending[name], spectra))

    def was_renamed(self, frame: Reading, reading: Reading) -> bool:
        """Whether `reading`, which has the identity of `frame`, comes from that file renamed, not a copy."""
        return frame.name != reading.name and not (self._watcher.folder / frame.name).exists()

    def pass_over(self, name: str, pixels: int) -> None:
        """Skip a file that is already recorded, until it changes."""
        del self._pending[name]
        self._lengths[pixels] += 1

    def _note(self, changes: Changes) -> None:
        for name, about in changes.items():
            if about is None or not self._allowed(self._watcher.folder / name):
                self._pending.pop(name, None)
                continue
            # The drive's clock may be another computer's, so it only speaks for files from before the run.
            is_old = not self._lengths and name not in self._pending
            age = min(max(time.time() - about.st_mtime, 0), FINISHED) if is_old else 0
            self._pending[name] = _File(about.st_mtime, time.monotonic() - age)

    def _recheck_latest(self) -> None:
        """Check the latest file again, so that an update is seen at once, even if its date is the same."""
        self._note(self._watcher.look_at(self._latest))
        for name, file in self._latest.items():
            if file.due < min(time.monotonic(), file.changed + COARSEST_CLOCK + 2 * RESCAN):
                self._pending.setdefault(name, file)

    def _take(self) -> Iterator[Reading]:
        for name in _in_natural_order(x for x, file in self._pending.items() if file.due <= time.monotonic()):
            if (spectra := self._finished(name)) is not None:
                file = self._pending.pop(name)
                file.due, self._latest = time.monotonic() + RESCAN, {name: file}
                yield from self._readings(name, file, spectra)
            elif not self._lengths and name in self._pending and not self._pending[name].due:
                break  # the first file is the baseline's, so no later one may overtake it

    def _finished(self, name: str) -> Spectra | None:
        """Return the file's spectra that may be new, or None if it may be half written."""
        file, path = self._pending[name], self._watcher.folder / name
        rested = time.monotonic() - file.changed
        try:
            if self._growing is None or self._growing.path != path:
                self._growing = GrowingFile(path, self._read)
            closed = self._growing.ends_in_newline()
            if not self._growing.by_rows and rested < self._rest(closed):
                return None
            spectra = self._growing.read()
            pixels = len(as_wavelength(spectra.wavelength))
            usual = max(self._lengths, key=lambda x: (self._lengths[x], x), default=pixels)
            fault = f"{name} has {pixels} pixels, and most files have {usual}."
            # One of several spectra is being written afresh, and its earlier ones are recorded.
            if pixels < usual and (rested < FINISHED or (name in self._latest and len(spectra.values) > 1)):
                raise InputError(fault)
        except (InputError, OSError) as error:
            file.due = time.monotonic() + RETRY
            if rested > GIVE_UP:
                del self._pending[name]
                self._tell(f"Left out: {error}")
            return None
        if not self._growing.by_rows and (changes := self._watcher.look_at([name])):
            self._note(changes)
            return None
        if pixels < usual:
            self._tell(f"{fault} It is recorded as far as it goes.")
        self._lengths[pixels] += file is not self._latest.get(name)
        self._ends_in_newline = closed
        return spectra

    def _rest(self, closed: bool) -> float:
        """Return how long a file must rest. Until one has been read, the length of a whole one is unknown."""
        if not self._lengths or (self._ends_in_newline and not closed):
            return FINISHED
        return 0.0 if closed else PAUSED

    def _readings(self, name: str, file: _File, spectra: Spectra) -> Iterator[Reading]:
        stimulus, unit = self._stimulus(name)
        for reading in readings_of(spectra):
            # Not the end pixels: one of them is written last, and may have been cut short.
            identity = blake2b(reading.values[1:-1].tobytes(), digest_size=16).hexdigest()
            if reading.stimulus is None:
                reading = replace(reading, stimulus=stimulus, stimulus_unit=unit)
            yield replace(reading, name=name, identity=identity, time=file.saved)

    def _stimulus(self, name: str) -> tuple[float | None, str]:
        """Return the quantity in which the file names differ or, until they do, the only one in them."""
        if not has_stimulus(name):
            return None, ""
        stem = Path(name).stem
        for names in ([*self._examples, stem], [stem]):
            values, unit = from_names(names, self._stimulus_unit)
            if values is not None:
                break
        if not self._examples or (
            len(self._examples) == 1 and values is not None and values[0] != values[-1]
        ):
            self._examples.append(stem)
        return None if values is None else float(values[-1]), unit


def _in_natural_order(names: Iterable[str]) -> list[str]:
    some = list(names)
    return [some[at] for at in natural_order([Path(name).stem for name in some])]
