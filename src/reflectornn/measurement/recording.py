"""A live run's raw spectra, in an SQLite file that a crash cannot corrupt."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import QUANTITIES, choose
from reflectornn.measurement.spectra import MOST_VALUES, Spectra, regrid
from reflectornn.measurement.stimulus import from_names, natural_order, without_quantities

FORMAT_VERSION = 1
FLOATS = "<f8"
SCHEMA = f"""
BEGIN;
CREATE TABLE about (key TEXT PRIMARY KEY, json TEXT);
CREATE TABLE axes (id INTEGER PRIMARY KEY, wavelength_nm BLOB UNIQUE, light BLOB);
CREATE TABLE frames (
    number INTEGER PRIMARY KEY AUTOINCREMENT, axis INTEGER, spectrum BLOB, stimulus REAL, stimulus_unit TEXT,
    exposure REAL, quantity TEXT, name TEXT, identity TEXT UNIQUE, time REAL
);
CREATE INDEX by_name ON frames (name, axis);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SHORTER = """SELECT min(number) FROM frames WHERE name = ? AND name != ''
    AND axis IN (SELECT id FROM axes WHERE length(wavelength_nm) < ?)"""
_FIELDS = ("stimulus", "stimulus_unit", "exposure", "quantity", "name", "identity", "time")


@dataclass(frozen=True, eq=False)
class Reading:
    """One spectrum from a live source. Only `wavelength`, in nm, and `values` are needed.

    A reading whose `identity` is already in the recording is not recorded again.
    """

    wavelength: Array
    values: Array
    stimulus: float | None = None
    stimulus_unit: str = ""
    exposure: float | None = None  # in seconds
    quantity: str | None = None  # if the source knows it
    name: str = ""
    identity: str | None = None
    time: float | None = None  # in seconds since 1970; by default, when it is recorded
    light: Array | None = None  # reference - dark, if the source has already divided by it

    def taken_as(self, quantity: str | None) -> "Reading":
        """With `quantity` if it has none of its own, and with percent divided by 100."""
        if (named := self.quantity or quantity) is None:
            return self
        if (named := choose(named, (*QUANTITIES, "percent"), "quantity")) == "percent":
            return replace(self, values=self.values / 100, quantity="reflectance")
        return replace(self, quantity=named)

    def as_spectra(self) -> Spectra:
        return _joined([self], self.values[None])


class Recording:
    """One process holds it at a time, and its threads may share it."""

    def __init__(self, path: Path, writing: bool = True) -> None:
        self._writing = writing
        self.path, self._lock, self.count = path, threading.Lock(), 0
        self.replacements = 0  # how often a frame has given way to a more complete one
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
            try:
                # Held alone, its log needs no shared memory, and so works on a network drive too.
                self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
                if writing:
                    self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
                    if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                        self._db.executescript(SCHEMA)
                if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise InputError(f"{path} comes from a newer reflectornn. Upgrade to open it.")
                self.count = self._db.execute("SELECT count(*) FROM frames").fetchone()[0]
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
            self._db.executemany(
                "REPLACE INTO about VALUES (?, ?)", [(x, json.dumps(y)) for x, y in about.items()]
            )

    def add(self, reading: Reading) -> bool:
        """Whether it was new. Once this returns, the reading outlives the process.

        It takes the place of a shorter spectrum of the same name, which was a half-written file.
        """
        axis, values = (np.asarray(x, FLOATS).tobytes() for x in (reading.wavelength, reading.values))
        light = None if reading.light is None else np.asarray(reading.light, FLOATS).tobytes()
        reading = replace(reading, time=reading.time or time.time())
        with self._guarded():
            with self._db as db:
                if db.execute("SELECT 1 FROM frames WHERE identity = ?", [reading.identity]).fetchone():
                    return False
                known = db.execute("SELECT id FROM axes WHERE wavelength_nm = ?", [axis]).fetchone()
                place = (
                    known[0]
                    if known
                    else db.execute("INSERT INTO axes VALUES (NULL, ?, ?)", [axis, light]).lastrowid
                )
                (shorter,) = db.execute(_SHORTER, [reading.name, len(axis)]).fetchone()
                db.execute(
                    f"REPLACE INTO frames VALUES (?{', ?' * (2 + len(_FIELDS))})",
                    [shorter, place, values, *(getattr(reading, name) for name in _FIELDS)],
                )
            self.count += shorter is None
            self.replacements += shorter is not None
        return True

    def after(self, number: int, skip: int = 0) -> tuple[int, Reading] | None:
        """The next frame but `skip` after frame `number`, and its own number. The first follows 0."""
        found = self._select("number > ? ORDER BY number LIMIT 1 OFFSET ?", [number, skip])
        return found[0] if found else None

    def spectra(self, quantity: str | None, start: int | None = None) -> tuple[Spectra, list[int]]:
        """The series in order, on the axis of frame `start` or else the first; and each state's frame number.

        Past the limit of size, it holds every second frame, or every third, and so on.
        """
        with self._guarded():
            rows = self._db.execute("SELECT number, name FROM frames ORDER BY number").fetchall()
        if not rows:
            raise InputError(f"{self.path} holds no spectra.")
        numbers, start = _in_order(rows), start or rows[0][0]
        axis = self._select("number = ?", [start])[0][1].wavelength
        every = -(-len(numbers) // (MOST_VALUES // len(axis)))
        numbers = numbers[numbers.index(start) % every :: every]
        values = np.empty((len(numbers), len(axis)))
        readings: list[Reading] = []
        for row, number in zip(values, numbers, strict=True):
            ((_, reading),) = self._select("number = ?", [number])
            row[:] = on_axis(reading := reading.taken_as(quantity), axis)
            readings.append(
                replace(reading, wavelength=axis, values=row, light=None if readings else reading.light)
            )
        return _joined(readings, values), numbers

    def _select(self, where: str, values: Sequence[object]) -> list[tuple[int, Reading]]:
        columns = f"number, wavelength_nm, spectrum, light, {', '.join(_FIELDS)}"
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
                        **dict(zip(_FIELDS, rest, strict=True)),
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
    """Nothing more can be written."""


def read_recording(path: Path, quantity: str | None) -> Spectra:
    if not path.is_file():
        raise InputError(f"There is no recording at {path}.")
    with closing(Recording(path, writing=False)) as recording:
        return recording.spectra(quantity)[0]


def on_axis(reading: Reading, axis: Array) -> Array:
    """Its values, with NaN where it does not reach."""
    if np.array_equal(reading.wavelength, axis):
        return reading.values
    low, high = Spectra(reading.wavelength, reading.values[None]).reach
    return np.where(
        (low <= axis) & (axis <= high), regrid(axis, reading.wavelength, reading.values[None])[0], np.nan
    )


def _in_order(rows: list[tuple[int, str]]) -> list[int]:
    """By the counters in the files' names, if they have them, since files may land out of order."""
    names = list(dict.fromkeys(name for _, name in rows))
    counted = [without_quantities(Path(name).stem) for name in names]
    if len(set(counted)) < len(names) or not all(any(map(str.isdigit, name)) for name in counted):
        return [number for number, _ in rows]
    place = {names[at]: rank for rank, at in enumerate(natural_order(counted))}
    return [number for number, name in sorted(rows, key=lambda row: place[row[1]])]


def _joined(readings: list[Reading], values: Array) -> Spectra:
    first, names = readings[0], [x.name for x in readings]
    stimulus, unit = (
        from_names([Path(name).stem for name in names]) if len(set(names)) == len(names) > 1 else (None, "")
    )
    if stimulus is None and any(x.stimulus is not None for x in readings):
        stimulus, unit = (
            np.array([x.stimulus for x in readings], float),
            max(x.stimulus_unit for x in readings),
        )
    exposure = np.array([x.exposure for x in readings], float)
    return Spectra(
        first.wavelength,
        values,
        first.quantity or "reflectance",
        stimulus,
        unit,
        quantity_known=first.quantity is not None,
        exposure=None if first.exposure is None else np.nan_to_num(exposure, nan=first.exposure),
        light=first.light if first.light is not None and len(first.light) == len(first.wavelength) else None,
        names=names,
    )
