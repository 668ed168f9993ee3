"""Each finished part of the study is saved in its own file, so an interruption loses only one part."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.errors import InputError
from reflectornn.files import replacing


class Notebook:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, name: str) -> bool:
        return self._path(name).exists()

    def __getitem__(self, name: str) -> Any:
        try:
            return json.loads(self._path(name).read_text(encoding="utf-8"))
        except ValueError:
            raise InputError(
                f"{self._path(name)} is damaged. Delete it, and that part will be redone."
            ) from None

    def __setitem__(self, name: str, part: Any) -> None:
        with replacing(self._path(name)) as partial:
            partial.write_text(json.dumps(part, default=lambda x: np.asarray(x).tolist()), encoding="utf-8")

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Add the block's time to that of the phase, even if it is interrupted."""
        began = time.monotonic()
        try:
            yield
        finally:
            seconds = self["seconds"] if self._path("seconds").exists() else {}
            self["seconds"] = {**seconds, phase: seconds.get(phase, 0) + time.monotonic() - began}

    def _path(self, name: str) -> Path:
        return self.folder / "parts" / f"{name}.json"
