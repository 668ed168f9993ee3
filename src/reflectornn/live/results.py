"""A run may replace its own results as it goes on. It replaces others only if asked to."""

from hashlib import file_digest
from pathlib import Path
from typing import Any

from reflectornn.api.fingerprint import Fingerprint, differences
from reflectornn.errors import InputError
from reflectornn.measurement.recording import Recording
from reflectornn.output.earlier_files import outdated_by
from reflectornn.output.folder import files_of, result_files, save
from reflectornn.retrieval.result import Result


class Results:
    """Saves the result files beside a recording, and notes their digests and their inputs in it."""

    def __init__(self, recording: Recording, style: dict[str, Any], overwrite: bool) -> None:
        self._recording, self._folder, self._style = recording, recording.path.parent, style
        self._names, self._overwrite = result_files(style["format"], style["report"]), overwrite

    def check(self, inputs: Fingerprint) -> None:
        if not self._overwrite and (fault := self._fault(inputs)):
            raise InputError(
                f"{self._folder} {fault}. Choose another folder, or ask to overwrite its results. The "
                "recording is kept."
            )

    def save(self, result: Result, inputs: Fingerprint) -> None:
        self.check(inputs)  # files may have changed during the run
        save(result, self._folder, overwrite=True, **self._style)
        names = files_of(result, self._style["format"], self._style["report"])
        files = {name: _digest(self._folder / name) for name in names}
        self._recording.note(results={"inputs": inputs, "files": files})

    def _fault(self, inputs: Fingerprint) -> str | None:
        leaving = [*self._names, *outdated_by(self._folder, self._names)]
        there, about = [name for name in leaving if (self._folder / name).exists()], self._recording.about()
        if not there:
            return None
        # A source with no name, such as a spectrometer, may be on to another sample.
        if about.get("source") is None or "results" not in about:
            return f"already holds {', '.join(there)}, which may be of another sample or other settings"
        if changed := differences(inputs, about["results"]["inputs"]):
            return f"holds results from before a change of {', '.join(changed)}"
        if others := [x for x in there if _digest(self._folder / x) != about["results"]["files"].get(x)]:
            return f"holds {', '.join(others)}, written or changed since this run saved its results"
        return None


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
