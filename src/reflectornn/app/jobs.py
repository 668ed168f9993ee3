"""A job is a fit or a live run, which outlasts a request. Each has its own thread and a new folder."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reflectornn.app.draft import Draft, check_inside, filled, options_of, save
from reflectornn.app.findings import NO_PLACE, cause_of
from reflectornn.app.fitter import Fitter
from reflectornn.app.runs import Run
from reflectornn.app.workspace import Workspace
from reflectornn.errors import InputError
from reflectornn.experiment_file import OUTPUT_KEYS, TEMPLATE
from reflectornn.live.ocean import Ocean
from reflectornn.live.run import watch
from reflectornn.measurement.quantities import choose
from reflectornn.output.choices import AXES, PICTURE_FORMATS, STYLE
from reflectornn.output.folder import check_free, load

OF_A_SAVED_SERIES = ("series", "states", "stimulus")


class Job(ABC):
    """The page reads `news`. `finished` gets the run, if there is one."""

    def __init__(self, workspace: Workspace, draft: Draft, finished: Callable[[Run], None]) -> None:
        self._workspace, self._typed, self._draft, self._finished = workspace, draft, filled(draft), finished
        self._stop, self._began = threading.Event(), time.monotonic()
        self._news: dict[str, Any] = {"stage": "starting"}
        self._thread = threading.Thread(target=self._guarded, daemon=True)

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def news(self) -> dict[str, Any]:
        seconds = round(time.monotonic() - self._began) * self.is_running
        return {"running": self.is_running, "began": self._began, "seconds": seconds, **self._news}

    def stop(self) -> None:
        self._stop.set()

    def wait(self) -> None:
        while self.is_running:
            self._thread.join(0.2)  # on Windows, an endless wait would not notice Ctrl-C

    def _guarded(self) -> None:
        try:
            self._work()
        except InputError as error:
            message = self._workspace.shortened(error).removeprefix(NO_PLACE)
            self._tell(stage="failed", error=message, cause=cause_of(message, self._draft))
        except BaseException as error:
            self._tell(stage="failed", error=f"This is a fault of reflectornn: {error!r}.")
            raise

    @abstractmethod
    def _work(self) -> None: ...

    def _tell(self, **news: Any) -> None:
        self._news = self._news | news

    def _keep_settings(self, folder: Path) -> None:
        save(
            self._workspace, self._draft | {"output": self._workspace.name_of(folder)}, folder / TEMPLATE.name
        )


class Fit(Job):
    def __init__(
        self, workspace: Workspace, draft: Draft, finished: Callable[[Run], None], fitter: Fitter
    ) -> None:
        super().__init__(workspace, draft, finished)
        self._options, self._fitter, self._lock = options_of(workspace, self._draft), fitter, threading.Lock()
        self._style = {name: self._options.get(name, default) for name, default in STYLE.items()}
        choose(self._style["format"], PICTURE_FORMATS, "format")
        choose(self._style["axis"], AXES, "axis")
        check_free(self._folder(), overwrite=False)
        self._thread.start()

    def stop(self) -> None:
        """Cancel the fit, unless it is being saved, so that no folder is left half written."""
        with self._lock:
            if self.is_running and self._news["stage"] in ("starting", "fitting"):
                super().stop()
                self._fitter.close()

    def _folder(self) -> Path:
        return self._workspace.fresh(self._draft.get("output", "results"))

    def _work(self) -> None:
        try:
            described = {key: x for key, x in self._options.items() if key not in OUTPUT_KEYS}
            self._fitter.fit(
                described, lambda done, total: self._tell(stage="fitting", done=done, total=total)
            )
        except InputError:
            if not self._stop.is_set():
                raise
        with self._lock:
            self._tell(stage="cancelled" if self._stop.is_set() else "saving")
        if not self._stop.is_set():
            advice = self._fitter.save(folder := self._folder(), self._style)
            self._keep_settings(folder)
            self._finished(Run(folder, self._typed, load(folder), advice))
            self._tell(stage="done", folder=self._workspace.name_of(folder))


class LiveRun(Job):
    """`source` is a folder, a pattern or a growing file; or None, for an Ocean spectrometer."""

    def __init__(
        self, workspace: Workspace, draft: Draft, finished: Callable[[Run], None], source: str | None
    ) -> None:
        draft = {key: x for key, x in draft.items() if key not in (*OF_A_SAVED_SERIES, "output")}
        super().__init__(workspace, draft | ({} if source is None else {"series": source}), finished)
        self._options, self._folder = options_of(workspace, filled(draft)), workspace.fresh("live")
        self._source: Any
        if source is not None:
            if not source.strip():
                raise InputError("Name the folder into which the spectra will be saved.")
            if (place := workspace.inside(source)).exists():
                check_inside(workspace, "series", source)
            self._source = place
        elif isinstance(exposure := self._options.pop("exposure", None), int | float):
            self._source = Ocean(exposure)
        else:
            raise InputError(
                "A spectrometer needs the exposure, in seconds. It is among the options for counts."
            )
        self._thread.start()
        while self.is_running and "address" not in self._news:  # so that a fault shows where it was started
            self._thread.join(0.05)
        if "address" not in self._news:
            raise InputError(self._news["error"])

    def stop(self) -> None:
        if self.is_running:
            self._tell(stage="finishing")
        super().stop()

    def _work(self) -> None:
        serving: dict[str, Any] = {
            "browser": False,
            "port": 0,
            "secret": True,
            "allowed": self._workspace.holds,
        }
        result = watch(
            self._source, self._folder, stop=self._stop, tell=self._told, **serving, **self._options
        )
        self._finished(Run(self._folder, self._typed, result))
        self._tell(stage="done", folder=self._workspace.name_of(self._folder))

    def _told(self, words: str) -> None:
        if "address" not in self._news and (address := re.search(r"http://\S+$", words)):
            self._keep_settings(self._folder)
            self._tell(stage="recording", address=address[0], folder=self._workspace.name_of(self._folder))
