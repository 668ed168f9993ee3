"""A saved result that serves as a baseline."""

import os
from dataclasses import dataclass
from pathlib import Path

from reflectornn.api.optics import is_path, material
from reflectornn.errors import InputError
from reflectornn.retrieval.result import Result

RESULT = "result.nc"


@dataclass(frozen=True)
class SavedBaseline:
    path: Path
    result: Result

    @property
    def name(self) -> str:
        """With its folder, since every result's file has the same name."""
        return f"{self.path.resolve().parent.name}/{self.path.name}"


def saved_at(baseline: object, start: Path) -> Path | None:
    """The result's file, if `baseline` names one or its folder. A library's name is never a folder."""
    if not isinstance(baseline, str | Path) or not str(baseline).strip():
        return None
    path = start / (baseline.strip().replace("\\", "/") if isinstance(baseline, str) else baseline)
    if path.suffix.lower() == ".nc":
        return path
    if not os.path.isdir(path):  # noqa: PTH112  # which, unlike Path's, takes a formula of any length
        return None
    return None if not is_path(baseline) and _is_in_library(str(baseline)) else path / RESULT


def _is_in_library(name: str) -> bool:
    try:
        material(name)
    except InputError:
        return False
    return True
