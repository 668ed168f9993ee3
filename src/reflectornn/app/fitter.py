"""Fits in a process of its own, so that the page stays quick and a cancel takes effect at once."""

import multiprocessing
import signal
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from reflectornn.errors import InputError
from reflectornn.workers import end_with_parent


class Fitter:
    """Its process starts at once, so that its imports are done before the first fit."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=[theirs], daemon=True)
        self._process.start()
        theirs.close()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def fit(self, options: dict[str, Any], progress: Callable[[int, int], object]) -> None:
        self._ask(options, progress)

    def save(self, folder: Path, style: dict[str, Any]) -> str:
        """Save the last fit, and return advice on what to measure next."""
        return self._ask((folder, style))

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _ask(self, job: Any, progress: Callable[[int, int], object] = lambda *_: None) -> Any:
        try:
            self._pipe.send(job)
            while isinstance(answer := self._pipe.recv(), tuple):
                progress(*answer)
        except EOFError, OSError:
            raise InputError("The fit stopped without an answer. Is the computer out of memory?") from None
        if isinstance(answer, InputError):
            raise answer
        return answer


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the app, which then ends this
    end_with_parent()
    from reflectornn.api.files import run_experiment
    from reflectornn.api.planning import advice
    from reflectornn.api.preparation import input_files
    from reflectornn.from_files import open_experiment
    from reflectornn.output.folder import save

    import_module("reflectornn.output.report")

    def tell(done: int, total: int) -> None:
        pipe.send((done, total))

    while True:
        try:
            job = pipe.recv()
        except EOFError:
            return
        try:
            if isinstance(job, dict):
                experiment = open_experiment(job)
                result = run_experiment(experiment, input_files(experiment), progress=tell)
                pipe.send(None)
            else:
                save(result, job[0], **job[1])
                pipe.send(advice(result))
        except InputError as error:
            pipe.send(InputError(str(error)))
        except Exception as error:
            traceback.print_exc()
            pipe.send(InputError(f"This is a fault of reflectornn: {error!r}. The terminal has more."))
