"""Defines all that the page can ask for. Each action takes and returns plain data, and knows no HTTP."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reflectornn.app import draft as drafts
from reflectornn.app import preview
from reflectornn.app.checks import Checker
from reflectornn.app.draft import Draft, filled
from reflectornn.app.fields import fields
from reflectornn.app.fitter import Fitter
from reflectornn.app.jobs import Fit, Job, LiveRun
from reflectornn.app.plots import empty_plot
from reflectornn.app.reading import guessed_roles
from reflectornn.app.runs import Run, comparison, summary
from reflectornn.app.search import offers
from reflectornn.app.workspace import Workspace
from reflectornn.errors import InputError
from reflectornn.files import replacing
from reflectornn.live.history import Board
from reflectornn.measurement.quantities import choose
from reflectornn.output.choices import PICTURE_FORMATS
from reflectornn.output.exports import BY_SUFFIX, export

MOST_RUNS = 10  # that are kept in memory. All stay on disk.
TRIAL_INDEX = "1.5"  # as which a film with no baseline is drawn, until the user names another
Answer = dict[str, Any]
ACTIONS: dict[str, Callable[..., Answer]] = {}


def action(method: Callable[..., Answer]) -> Callable[..., Answer]:
    ACTIONS[method.__name__] = method
    return method


class Actions:
    """`show` puts a result on the page of `view`."""

    def __init__(self, workspace: Workspace, show: Callable[[Board], None]) -> None:
        self.workspace, self._show, self._checker = workspace, show, Checker(workspace)
        self._checking, self._starting = threading.Lock(), threading.Lock()
        self._fitter, self._jobs = Fitter(), dict[str, Job]()
        self._runs: dict[str, Run] = {}
        self._shown: str | None = None
        self._typed: Answer = {"draft": {}, "spare": []}  # so that a reload loses nothing

    def close(self, tell: Callable[[str], None]) -> None:
        """Stop all work. A live run is finished and saved, as it is after Ctrl-C."""
        for job in self._jobs.values():
            if isinstance(job, LiveRun) and job.is_running:
                tell("Finishing the live run.")
            job.stop()
            job.wait()
        self._fitter.close()

    @action
    def start(self) -> Answer:
        return {"fields": fields(), "folder": str(self.workspace.root), **self._typed}

    @action
    def plot(self) -> Answer:
        return empty_plot()

    @action
    def listing(self, folder: str) -> Answer:
        return self.workspace.listing(folder)

    @action
    def roles(self, paths: list[str]) -> Answer:
        return {"roles": guessed_roles(self.workspace.all_inside(paths))}

    @action
    def place(self, files: list[Answer]) -> Answer:
        folder, are_there = self.workspace.place_for(files)
        return {"folder": self.workspace.name_of(folder), "there": are_there}

    @action
    def search(self, words: str, is_layer: bool = False) -> Answer:
        return {"offers": offers(self.workspace, words, is_layer)}

    @action
    def check(self, draft: Draft, spare: list[str], look: Answer) -> Answer:
        """`look` names the channel, the role, the part and the state to draw, and a trial film."""
        self._typed = {"draft": draft, "spare": spare}
        with self._checking:
            found = self._checker.check(filled(draft))
        own, place = found[min(look["channel"], len(found) - 1)], (look["part"], look["state"])
        if look["role"] == "series":
            film = own.baseline
            if film is None and "baseline" not in own.faults:
                with own.blaming("trial"):
                    film = drafts.material_in(self.workspace, look["trial"].strip() or TRIAL_INDEX)
            drawn = preview.over_spectra(own, *place, film)
        else:
            drawn = preview.as_read(own, look["role"], *place)
        channels = [
            {
                "faults": {key: self.workspace.shortened(words) for key, words in x.faults.items()},
                **{name: getattr(x, name) for name in ("words", "questions", "notes")},
            }
            for x in found
        ]
        return {"channels": channels, "preview": drawn}

    @action
    def open(self, name: str) -> Answer:
        return {"draft": drafts.opened(self.workspace, name)}

    @action
    def save(self, draft: Draft, name: str, overwrite: bool = False) -> Answer:
        if not (name := name.strip()):
            raise InputError("Give the file a name, such as experiment.toml.")
        path = self.workspace.inside(name if name.lower().endswith(".toml") else f"{name}.toml")
        if not (is_taken := path.exists() and not overwrite):
            drafts.save(self.workspace, filled(draft), path, overwrite)
        return {"name": self.workspace.name_of(path), "taken": is_taken}

    @action
    def fit(self, draft: Draft) -> Answer:
        def begin() -> Job:
            if not (draft.get("series") or draft.get("channel")):
                raise InputError("Choose your spectra first, and give them the role series.")
            if not self._fitter.is_alive:
                self._fitter = Fitter()
            return Fit(self.workspace, draft, self._finished, self._fitter)

        return self._begin("fit", begin)

    @action
    def live(self, draft: Draft, source: str | None) -> Answer:
        return self._begin("live", lambda: LiveRun(self.workspace, draft, self._finished, source))

    @action
    def stop(self, job: str) -> Answer:
        with self._starting:
            if job in self._jobs:
                self._jobs[job].stop()
            if not self._fitter.is_alive:
                self._fitter = Fitter()
        return self.status()

    @action
    def status(self) -> Answer:
        jobs = {name: job.news for name, job in self._jobs.items()}
        return {"jobs": jobs, "runs": list(self._runs), "shown": self._shown}

    @action
    def show(self, name: str) -> Answer:
        from reflectornn.output.result_figures import KINDS

        run = self.run(name)
        self._show(Board.of(run.result, name))
        self._shown = name
        files = self.workspace.listing(name)["files"]
        kinds = [x for x in KINDS if x != "channels" or run.result.channels]
        return summary(run) | {"files": files, "figures": kinds, "formats": PICTURE_FORMATS}

    @action
    def compare(self, name: str, other: str, state: int | None) -> Answer:
        run = self.run(name)
        last = len(run.result.n) - 1  # by default, since a baseline all but fixes the first
        return comparison(run, self.run(other), last if state is None else min(state, last))

    @action
    def export(self, name: str, state: int, suffix: str, untrusted: bool) -> Answer:
        run = self.run(name)
        path = self.workspace.fresh(run.folder / f"state{state:d}", choose(suffix, list(BY_SUFFIX), "suffix"))
        return {"file": export(run.result, path, state, untrusted=untrusted).name}

    @action
    def figure(self, name: str, kind: str, format: str, axis: str) -> Answer:
        from reflectornn.output.pictures import PRINT_DPI, write_picture
        from reflectornn.output.result_figures import KINDS

        run, kind = self.run(name), choose(kind, list(KINDS), "kind")
        path = self.workspace.fresh(
            run.folder / f"figure-{kind}", "." + choose(format, PICTURE_FORMATS, "format")
        )
        with replacing(path, overwrite=False) as partial:
            write_picture(run.result, partial, kind, axis, PRINT_DPI)
        return {"file": path.name}

    def run(self, name: str) -> Run:
        if name not in self._runs:
            raise InputError(f"The app holds its last {MOST_RUNS} runs, and {name} is not among them.")
        return self._runs[name]

    def file_of_a_run(self, name: str) -> Path:
        path = self.workspace.inside(name)
        self.run(self.workspace.name_of(path.parent))
        return path

    def _begin(self, kind: str, begin: Callable[[], Job]) -> Answer:
        with self._starting:
            if kind in self._jobs and self._jobs[kind].is_running:
                raise InputError("One is running already. Wait for it, or stop it.")
            self._jobs = self._jobs | {kind: begin()}
        return self.status()

    def _finished(self, run: Run) -> None:
        name = self.workspace.name_of(run.folder)
        self._runs = dict([*(x for x in self._runs.items() if x[0] != name), (name, run)][-MOST_RUNS:])
