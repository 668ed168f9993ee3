"""Stores a live run's raw spectra in an SQLite file that a crash cannot corrupt."""

import json
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.readings import Reading, in_order, joined
from reflectornn.measurement.spectra import MOST_VALUES, Spectra

FORMAT_VERSION = 2
FLOATS = "<f8"
VERSION_1 = """
BEGIN;
CREATE TABLE about (key TEXT PRIMARY KEY, json TEXT);
CREATE TABLE axes (id INTEGER PRIMARY KEY, wavelength_nm BLOB UNIQUE, light BLOB);
CREATE TABLE frames (
    number INTEGER PRIMARY KEY AUTOINCREMENT, axis INTEGER, spectrum BLOB, stimulus REAL, stimulus_unit TEXT,
    exposure REAL, quantity TEXT, name TEXT, identity TEXT UNIQUE, time REAL
);
CREATE INDEX by_name ON frames (name, axis);
PRAGMA user_version = 1;
COMMIT;
"""
TO_VERSION_2 = """
BEGIN;
ALTER TABLE frames ADD dark_subtracted INTEGER DEFAULT 0;
ALTER TABLE frames ADD counted_for REAL;
PRAGMA user_version = 2;
COMMIT;
"""
_AXIS = "coalesce((SELECT id FROM axes WHERE wavelength_nm = :wavelength), 0)"
_SHARES_PIXELS = "(instr(:values, substr(spectrum, 17, 16)) OR instr(spectrum, substr(:values, 17, 16)))"
# Each line is answered from an index, so that a file of many frames is not gone through for each new one.
_RELATED = f"""number IN (
    SELECT number FROM frames WHERE identity = :identity
    UNION SELECT max(number) FROM frames WHERE name = :name AND axis = {_AXIS}
    UNION SELECT number FROM frames WHERE name = :name AND axis < {_AXIS} AND {_SHARES_PIXELS}
    UNION SELECT number FROM frames WHERE name = :name AND axis > {_AXIS} AND {_SHARES_PIXELS}
)"""
_FIELDS_1 = ("stimulus", "stimulus_unit", "exposure", "quantity", "name", "identity", "time")
_FIELDS = (*_FIELDS_1, "dark_subtracted", "counted_for")
Span = tuple[int, int, int]  # an axis's pixels, and its ends to the nearest nm


class Recording:
    """Only one process can hold a recording at a time, but its threads may share it."""

    def __init__(self, path: Path, writing: bool = True) -> None:
        self._writing = writing
        self.path, self._lock, self.count = path, threading.RLock(), 0
        self.usual: Reading | None = None  # a frame on the run's axis, which is that of most frames
        self.corrected: list[int] = []  # the frames that have given way to a later reading of their file
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
            try:
                # Held alone, its log needs no shared memory, and so works on a network drive too.
                self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
                if writing:
                    self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
                    if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                        self._db.executescript(VERSION_1)
                if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                    raise InputError(f"{path} comes from a newer reflectornn. Upgrade to open it.")
                if writing and version == 1:
                    self._db.executescript(TO_VERSION_2)
                self._fields = _FIELDS if writing or version > 1 else _FIELDS_1
                self._take_stock()
            except BaseException:
                self._db.close()
                raise

    def close(self) -> None:
        with self._lock:
            if self._writing:
                with suppress(sqlite3.Error):  # on a full disk the log stays beside it, and is read with it
                    self._db.execute("PRAGMA journal_mode = DELETE")
            self._db.close()

    def about(self) -> dict[str, Any]:
        with self._guarded():
            return {key: json.loads(text) for key, text in self._db.execute("SELECT key, json FROM about")}

    def note(self, **about: Any) -> None:
        with self._guarded(), self._db:
            self._note(about)

    def add(self, reading: Reading) -> bool:
        """Record a reading, and return whether it was new.

        Once this returns, it survives a crash of the process.

        It replaces what was read from the same file before that was complete.
        """
        with self._guarded():
            related = self._related(reading)
            is_known = any(x.identity == reading.identity for _, x in related)
            versions = {
                number: x
                for number, x in related
                if x.name == reading.name != "" and not x.holds_the_same(reading)
            }
            parts = [number for number, x in versions.items() if x.is_part_of(reading)]
            if not parts and (is_known or any(map(reading.is_part_of, versions.values()))):
                return False
            if parts:
                self._replace(parts, reading)
            else:
                with self._db:
                    self._insert(reading)
                self._count(reading)
        return True

    def rewrite(self, readings: Iterable[Reading], **about: Any) -> None:
        """Replace all frames with these readings and save the notes, in one transaction."""
        with self._guarded():
            with self._db:
                self._db.execute("DELETE FROM frames")
                self._db.execute("DELETE FROM axes")
                for reading in readings:
                    if self._twin(reading) is None:
                        self._insert(reading)
                self._note(about)
            self._take_stock()

    def twin(self, reading: Reading) -> Reading | None:
        """Return the recorded frame that has the same identity as this reading, or None."""
        return None if (found := self._twin(reading)) is None else found[1]

    def amend(self, reading: Reading) -> None:
        """Replace the recorded frame that has the same identity with this reading."""
        with self._guarded():
            if twin := self._twin(reading):
                self._replace([twin[0]], reading)

    def after(self, number: int, skip: int = 0) -> tuple[int, Reading] | None:
        """Return the number and reading of the frame after `number`, skipping `skip`. The first follows 0."""
        found = self._select("number > ? ORDER BY number LIMIT 1 OFFSET ?", [number, skip])
        return found[0] if found else None

    def before(self, number: int) -> int:
        """Return how many frames come before frame `number`."""
        with self._guarded():
            return self._db.execute("SELECT count(*) FROM frames WHERE number < ?", [number]).fetchone()[0]

    def frames(self) -> Iterator[Reading]:
        """Yield the frames that are recorded now, in the order of their arrival."""
        number = 0
        for _ in range(self.count):
            if found := self.after(number):
                number, reading = found
                yield reading

    def named(self, name: str) -> list[Reading]:
        return [reading for _, reading in self._select("name = ?", [name])]

    def spectra(self, quantity: str | None, start: int | None = None) -> tuple[Spectra, list[int]]:
        """Return the series in order, on the most common axis, and each state's frame number.

        Past the limit of size, it holds every second frame, or every third, and so on, and frame `start`.
        """
        with self._guarded():
            rows = self._db.execute("SELECT number, name FROM frames ORDER BY number").fetchall()
        if (usual := self.usual) is None:
            raise InputError(f"{self.path} holds no spectra.")
        numbers, pixels = in_order(rows), len(usual.wavelength)
        every = -(-len(numbers) // (MOST_VALUES // pixels))
        numbers = numbers[numbers.index(start or rows[0][0]) % every :: every]
        values = np.empty((len(numbers), pixels))
        readings: list[Reading] = []
        for row, number in zip(values, numbers, strict=True):
            ((_, reading),) = self._select("number = ?", [number])
            row[:] = (reading := reading.taken_as(quantity).on_axis_of(usual)).values
            readings.append(replace(reading, wavelength=usual.wavelength, values=row, light=usual.light))
        about, moments = self.about(), np.array([x.time for x in readings], float)
        # A replay's pace says nothing of the experiment's. Earlier recordings show one only by its name.
        is_replay = about.get("is_replay", str(about.get("source")).startswith("a replay of"))
        return replace(joined(readings, values), time=None if is_replay else moments - moments[0]), numbers

    def _note(self, about: dict[str, Any]) -> None:
        rows = [(key, json.dumps(value)) for key, value in about.items()]
        self._db.executemany("REPLACE INTO about VALUES (?, ?)", rows)

    def _replace(self, numbers: list[int], reading: Reading) -> None:
        with self._db:
            self._db.executemany("DELETE FROM frames WHERE number = ?", [[x] for x in numbers])
            if self._twin(reading) is None:  # or else the file has turned out to be a copy
                self._insert(reading, min(numbers))
        self._take_stock()
        self.corrected += numbers

    def _insert(self, reading: Reading, number: int | None = None) -> None:
        reading = replace(reading, time=reading.time or time.time())
        wavelength, light = _blob(reading.wavelength), None if reading.light is None else _blob(reading.light)
        known = self._db.execute("SELECT id FROM axes WHERE wavelength_nm = ?", [wavelength]).fetchone()
        axis = (
            known[0]
            if known
            else self._db.execute("INSERT INTO axes VALUES (NULL, ?, ?)", [wavelength, light]).lastrowid
        )
        self._db.execute(
            f"INSERT INTO frames VALUES (?{', ?' * (2 + len(_FIELDS))})",
            [number, axis, _blob(reading.values), *(getattr(reading, name) for name in _FIELDS)],
        )

    def _twin(self, reading: Reading) -> tuple[int, Reading] | None:
        return next(iter(self._select("identity = ?", [reading.identity])), None)

    def _related(self, reading: Reading) -> list[tuple[int, Reading]]:
        """Return the frame with this identity, and those from its file that may be other versions of it."""
        if reading.identity is None:
            return []
        blobs = {"wavelength": _blob(reading.wavelength), "values": _blob(reading.values)}
        return self._select(_RELATED, {"name": reading.name, "identity": reading.identity, **blobs})

    def _take_stock(self) -> None:
        self._spans: Counter[Span] = Counter()
        self._first_of: dict[Span, Reading] = {}
        rows = self._db.execute(
            "SELECT min(number), count(*) FROM frames GROUP BY axis ORDER BY 1"
        ).fetchall()
        for number, frames in rows:
            ((_, first),) = self._select("number = ?", [number])
            self._first_of.setdefault(_span(first), first)
            self._spans[_span(first)] += frames
        self.count = self._spans.total()
        self._choose_usual(self._spans)

    def _count(self, reading: Reading) -> None:
        self._first_of.setdefault(span := _span(reading), reading)
        self._spans[span] += 1
        self._choose_usual([_span(self.usual or reading), span])
        self.count += 1

    def _choose_usual(self, spans: Iterable[Span]) -> None:
        """Choose the most common axis. If several are equally common, choose the one with most pixels."""
        span = max(spans, key=lambda x: (self._spans[x], x[0]), default=None)
        self.usual = None if span is None else self._first_of[span]

    def _select(self, where: str, values: Sequence[object] | dict[str, object]) -> list[tuple[int, Reading]]:
        columns = f"number, wavelength_nm, spectrum, light, {', '.join(self._fields)}"
        with self._guarded():
            rows = self._db.execute(
                f"SELECT {columns} FROM frames JOIN axes ON axis = id WHERE {where}", values
            ).fetchall()
            return [
                (
                    number,
                    Reading(
                        np.frombuffer(axis, FLOATS),
                        np.frombuffer(spectrum, FLOATS),
                        light=light and np.frombuffer(light, FLOATS),
                        **dict(zip(self._fields, rest, strict=True)),
                    ),
                )
                for number, axis, spectrum, light, *rest in rows
            ]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith("SQLITE_BUSY"):
                raise InputError(f"{self.path} is in use by a live run. Stop that first.") from None
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise RecordingStopped(
                    f"The disk is full, or cannot be written ({error}). The {self.count:,} frames so far "
                    f"are safe in {self.path}. Make room, then run the same command to go on."
                ) from None
            raise InputError(f"{self.path} cannot be used as a recording: {error}.") from None


class RecordingStopped(InputError):
    """Nothing more can be written to the recording."""


def read_recording(path: Path, quantity: str | None) -> Spectra:
    if not path.is_file():
        raise InputError(f"There is no recording at {path}.")
    with closing(Recording(path, writing=False)) as recording:
        return recording.spectra(quantity or recording.about().get("reading", {}).get("quantity"))[0]


def _blob(values: Array) -> bytes:
    return np.asarray(values, FLOATS).tobytes()


def _span(reading: Reading) -> Span:
    return len(reading.wavelength), round(reading.wavelength[0]), round(reading.wavelength[-1])
