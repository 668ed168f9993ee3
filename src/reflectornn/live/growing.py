"""Reads a file that may grow. If it grows by a row for each spectrum, only the new rows are parsed."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from reflectornn.errors import InputError
from reflectornn.measurement.spectra import Spectra

ROWS_KEPT = 2  # with the header, so that new rows are read just as the first were
LINE_ENDS = (b"\n", b"\r", b"\n\0")


class GrowingFile:
    def __init__(self, path: Path, read: Callable[[Path], Spectra]) -> None:
        self.path, self._read = path, read
        self._head, self._last, self._position = b"", b"", 0

    @property
    def by_rows(self) -> bool:
        return bool(self._head)

    def ends_in_newline(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(file.seek(0, 2) - 2, 0))
            return file.read().endswith(LINE_ENDS)

    def read(self) -> Spectra:
        """Return the spectra that may be new. A row is not read until its line has ended."""
        if self.by_rows:
            with self.path.open("rb") as file:
                file.seek(self._position - len(self._last))
                new = file.read()
            if new.startswith(self._last):
                return self._new_rows(new[len(self._last) :])
            self._head = b""  # it was begun again
        whole = self.path.read_bytes() if self.path.stat().st_size < 2**30 else b""
        lines = whole.splitlines(keepends=True)
        try:
            spectra = self._read(self.path)
        except InputError:
            if len(lines) < 2 or whole.endswith(LINE_ENDS):
                raise
            spectra = self._parse(b"".join(lines := lines[:-1]))
        if len(spectra.values) > ROWS_KEPT and lines[-1].endswith(LINE_ENDS):
            self._try_rows(lines, spectra)
        return spectra

    def _new_rows(self, new: bytes) -> Spectra:
        rows = new[: new.rfind(b"\n") + 1].splitlines(keepends=True)
        try:
            spectra = self._parse(self._head + b"".join(rows))
        except InputError:  # one damaged row must not hold up those after it
            spectra = self._parse(self._head + b"".join(row for row in rows if self._is_sound(row)))
        if rows:
            self._last, self._position = rows[-1], self._position + sum(map(len, rows))
        cut = {
            x: getattr(spectra, x)[ROWS_KEPT:]
            for x in ("values", "stimulus", "exposure", "counted_for")
            if getattr(spectra, x) is not None
        }
        return replace(spectra, **cut)

    def _is_sound(self, row: bytes) -> bool:
        try:
            return len(self._parse(self._head + row).values) == ROWS_KEPT + 1
        except InputError:
            return False

    def _try_rows(self, lines: list[bytes], spectra: Spectra) -> None:
        """Switch to reading by rows, if the header and the last line alone give the last spectrum."""
        filled = [line for line in lines if line.strip()]
        head = b"".join(filled[: ROWS_KEPT - len(spectra.values)])
        try:
            last = self._parse(head + filled[-1]).values[-1]
        except InputError:
            return
        if np.array_equal(last, spectra.values[-1], equal_nan=True):
            self._head, self._last, self._position = head, lines[-1], sum(map(len, lines))

    def _parse(self, text: bytes) -> Spectra:
        with tempfile.TemporaryDirectory() as folder:
            (part := Path(folder, self.path.name)).write_bytes(text)
            return self._read(part)
