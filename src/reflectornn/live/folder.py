"""A source that watches a folder, a pattern or one growing file."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from hashlib import blake2b
from pathlib import Path

from reflectornn.errors import InputError, needing
from reflectornn.live.growing import GrowingFile
from reflectornn.live.sources import readings_of
from reflectornn.measurement.file_sets import NOT_DATA, OTHER_ROLE
from reflectornn.measurement.recording import Reading
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.stimulus import from_names, natural_order

# In seconds:
TICK, RESCAN = 0.02, 1.0  # a network drive sends no events, so the folder is also listed
PAUSED, FINISHED = 0.04, 1.0  # how long a file must have rested, if it looks whole; and if it may not be
RETRY, GIVE_UP = 0.25, 5.0


@dataclass
class _Pending:
    signature: tuple[int, int]
    changed: float
    retry: float = 0.0


class Folder:
    """Each spectrum is known by its values, so a file that is renamed, copied or read again adds nothing."""

    def __init__(
        self,
        place: Path,
        read: Callable[[Path], Spectra],
        leave_out: Collection[Path],
        tell: Callable[[str], None],
    ) -> None:
        with needing("live", "Watching a folder"):
            from watchfiles import watch
        self._watch = watch
        self._folder, self._pattern = (place, "") if place.is_dir() else (place.parent, place.name)
        if not self._folder.is_dir() or not (place.exists() or place.suffix or "*" in place.name):
            raise InputError(
                f"There is no folder {self._folder if place.suffix else place} to watch. Make it first."
            )
        self._read, self._tell = read, tell
        self._left_out = {x.name for x in leave_out if x.resolve().parent == self._folder.resolve()}
        self._settled: dict[str, tuple[int, int]] = {}
        self._pending: dict[str, _Pending] = {}
        self._growing: GrowingFile | None = None
        self._pixels, self._ends_in_newline, self._first_name = 0, True, ""

    def __iter__(self) -> Iterator[Reading | None]:
        listed = -RESCAN
        events = self._watch(
            self._folder,
            watch_filter=None,
            recursive=False,
            debounce=int(1e3 * TICK),
            step=5,
            rust_timeout=int(1e3 * TICK),
            yield_on_timeout=True,
        )
        for changes in events:
            names = {Path(path).name for _, path in changes}
            if time.monotonic() > listed + RESCAN:
                names, listed = names | self._unannounced(), time.monotonic()
            yield from self._take(names)
            yield None

    def last_readings(self) -> Iterator[Reading]:
        """What had been saved when the run was stopped."""
        names, deadline = self._unannounced(), time.monotonic() + FINISHED + RETRY
        while (names or self._pending) and time.monotonic() < deadline:
            yield from self._take(names)
            names = set()
            time.sleep(TICK)

    def _unannounced(self) -> set[str]:
        try:
            new = set(os.listdir(self._folder)) - self._settled.keys()  # noqa: PTH208
        except OSError:  # a network drive may come back
            return set()
        return new | ({self._growing.path.name} if self._growing else set())

    def _take(self, names: set[str]) -> Iterator[Reading]:
        for name in names | self._pending.keys():
            self._look_at(name)
        waiting = [name for name, file in self._pending.items() if file.retry <= time.monotonic()]
        for at in natural_order([Path(name).stem for name in waiting]):
            name = waiting[at]
            if (spectra := self._finished(name)) is not None:
                self._settled[name] = self._pending.pop(name).signature
                yield from self._named(name, spectra)
            elif not self._pixels and name in self._pending and not self._pending[name].retry:
                break  # the first file is the baseline's, so no later one may overtake it

    def _look_at(self, name: str) -> None:
        path = self._folder / name
        try:
            about = path.stat()
        except OSError:
            self._pending.pop(name, None)
            return
        signature, file = (about.st_size, about.st_mtime_ns), self._pending.get(name)
        if not self._is_wanted(name) or path.is_dir():
            self._settled[name] = signature
        elif signature != (file.signature if file else self._settled.get(name)):
            age = 0 if file else min(max(time.time() - about.st_mtime, 0), FINISHED)
            self._pending[name] = _Pending(signature, time.monotonic() - age * (not self._pixels))

    def _is_wanted(self, name: str) -> bool:
        if name == self._pattern:
            return True
        if name in self._left_out or NOT_DATA.fullmatch(name) or not fnmatch(name, self._pattern or "*"):
            return False
        role = next(
            (x for x in OTHER_ROLE.findall(Path(name).stem) if x.lower() not in self._pattern.lower()), ""
        )
        if role and name not in self._settled:
            self._tell(
                f"{name} is left out, for its name. If it is of the series, watch a pattern such as *{role}*."
            )
        return not role

    def _finished(self, name: str) -> Spectra | None:
        """The file's spectra that may be new, unless it may be half-written."""
        file, path = self._pending[name], self._folder / name
        rested = time.monotonic() - file.changed
        try:
            if self._growing is None or self._growing.path != path:
                self._growing = GrowingFile(path, self._read)
            closed = self._growing.ends_in_newline()
            if not self._growing.by_rows and rested < self._rest(closed):
                return None
            spectra = self._growing.read()
            if len(spectra.wavelength) < self._pixels:
                raise InputError(
                    f"{path} has {len(spectra.wavelength)} pixels, and the run has {self._pixels}."
                )
            about = path.stat()
            if not self._growing.by_rows and (about.st_size, about.st_mtime_ns) != file.signature:
                return None
        except (InputError, OSError) as error:
            file.retry = time.monotonic() + RETRY
            if rested > GIVE_UP:
                self._settled[name] = self._pending.pop(name).signature
                self._tell(f"Left out: {error}")
            return None
        self._pixels, self._ends_in_newline = len(spectra.wavelength), closed
        return spectra

    def _rest(self, closed: bool) -> float:
        """Until one file has been read, nothing says how long a whole one is."""
        if not self._pixels or (self._ends_in_newline and not closed):
            return FINISHED
        return 0.0 if closed else PAUSED

    def _named(self, name: str, spectra: Spectra) -> Iterator[Reading]:
        stem, self._first_name = Path(name).stem, self._first_name or Path(name).stem
        labels, unit = from_names(list(dict.fromkeys([self._first_name, stem])))
        for reading in readings_of(spectra):
            # Not the end pixels: one of them is written last, and may have been cut short.
            identity = blake2b(reading.values[1:-1].tobytes(), digest_size=16).hexdigest()
            if labels is not None and reading.stimulus is None:
                reading = replace(reading, stimulus=float(labels[-1]), stimulus_unit=unit)
            yield replace(reading, name=name, identity=identity)
