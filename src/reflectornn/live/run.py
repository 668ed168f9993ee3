"""A live run records, tracks and shows each spectrum, and at the end retrieves the whole series."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from reflectornn.api.experiment import FILE_FIELDS, Experiment, refuse_joint
from reflectornn.api.files import run_experiment
from reflectornn.api.fingerprint import fingerprint, input_paths
from reflectornn.api.optics import material
from reflectornn.api.options import Options, checked
from reflectornn.api.preparation import read_role, reference_files, series_quantity
from reflectornn.api.stack_text import EXAMPLE
from reflectornn.api.stated import sample_options
from reflectornn.errors import InputError, needing
from reflectornn.from_files import open_experiment
from reflectornn.live.clock import Clock
from reflectornn.live.folder import Folder, reader
from reflectornn.live.history import FINISHED, FINISHING, STOPPED, Board, Scene
from reflectornn.live.ocean import Ocean
from reflectornn.live.processor import Processor
from reflectornn.live.recorder import Recorder
from reflectornn.live.rereading import reading_options
from reflectornn.live.results import Results
from reflectornn.live.resume import check_origin, resume
from reflectornn.live.sources import Replay, Source
from reflectornn.measurement.quantities import choose
from reflectornn.measurement.recording import Recording, RecordingStopped
from reflectornn.optics.stack import Film
from reflectornn.output.choices import AXES, STYLE
from reflectornn.output.folder import load, reserving, result_files
from reflectornn.retrieval.result import Result

RECORDING = "recording.sqlite"
SLOW_TO_CHECK = 1000  # frames
PAGE_OPTIONS = ("host", "port", "browser", "secret")


def watch(
    source: str | Path | Source | Callable[[int], Source],
    output: str | Path,
    *,
    frames: int | None = None,
    origin: str | None = None,
    page: bool = True,
    overwrite: bool = False,
    stop: threading.Event | None = None,
    tell: Callable[[str], None] = print,
    allowed: Callable[[Path], bool] = lambda path: True,
    **options: Any,
) -> Result:
    """Follow an experiment until its source ends, `frames` are recorded, or Ctrl-C or `stop` ends it.

    Args:
        source: A folder, a pattern or a growing file to watch; or any iterable of `Reading`s or of
            (wavelength, values); or a function that makes one, given how many frames are already recorded.
        output: The folder for the recording and the results. A recording that is there is continued.
        origin: A name for an iterable source, by which the recording knows it again.
        page: Whether to serve the page, as `view` does, with its keywords `host`, `port` and `browser`.
        overwrite: Whether to replace results that came from other inputs, or from a source with no name.
        tell: Gets each line of news.
        allowed: Says whether a file that appears in a watched folder may be read.
        options: Those of `retrieve_files`, and `format`, `axis` and `report` for the results.
    """
    folder, stop = Path(output), stop or threading.Event()
    serving = {name: options.pop(name) for name in PAGE_OPTIONS if name in options}
    style = {name: options.pop(name, default) for name, default in STYLE.items()}
    refuse_joint(options, "A live run")
    experiment = open_experiment({**options, "series": folder / RECORDING})
    files, names = _checked_files(experiment, folder), result_files(style["format"], style["report"])
    choose(style["axis"], AXES, "axis")
    inputs, quantity = input_paths(experiment), reading_options(experiment).get("quantity")
    board = Board(folder.resolve().name, clock=Clock(isinstance(source, Replay), experiment.stimulus_unit))
    if isinstance(source, str | Path):
        origin, notice = str(Path(source).resolve()), partial(board.warn, tell)
        source = Folder(
            Path(source), reader(experiment, quantity), inputs, notice, experiment.stimulus_unit, allowed
        )
    elif isinstance(source, Ocean):
        source.match([file for name in FILE_FIELDS[1:] for file in files.get(name, ())])
    with ExitStack() as stack:
        stack.enter_context(reserving(folder, names, overwrite or (folder / RECORDING).exists(), inputs))
        server = stack.enter_context(_served(board, **serving)) if page else None
        stack.enter_context(_showing_faults(board))
        recording = stack.enter_context(closing(Recording(folder / RECORDING)))
        check_origin(recording, origin)
        (results := Results(recording, style, overwrite)).check(fingerprint(experiment))
        if recording.count >= SLOW_TO_CHECK:
            tell(f"Checking the {recording.count:,} frames so far against their source.")
        resume(recording, source, experiment, overwrite)
        recording.note(source=origin, is_replay=board.clock.is_replay)
        processor = Processor(experiment, files, recording, board, tell)
        if server:
            server.recording = recording
            for line in server.directions():
                tell(line)
        resumed = f", after the {recording.count:,} frames already there" * bool(recording.count)
        tell(f"Recording to {recording.path}{resumed}. Press Ctrl-C to finish.")
        recorder = Recorder(source(recording.count) if callable(source) else source, recording, frames, stop)
        with _stopping_on_signals(stop):
            recorder.follow(processor)
        if isinstance(recorder.error, RecordingStopped) or (recorder.error and not recording.count):
            raise recorder.error
        tell(words := f"Retrieving all {recording.count:,} frames.")
        used, start = fingerprint(experiment), processor.start()
        board.is_live, board.stage, board.advice = False, FINISHING, words
        results.save(result := _batch(experiment, files, recording, start), used)
        if server:
            _show_end(board, result, folder, recorder.error)
    if recorder.error:
        tell(f"The source failed. The results of the {recording.count:,} frames before that are in {folder}.")
        raise recorder.error
    return result


def view(result: Result | str | Path, *, stop: threading.Event | None = None, **serving: Any) -> None:
    """Show a result, or a saved one, in the page of a live run, until Ctrl-C or `stop`.

    `host` is "127.0.0.1" by default, so that only this computer sees it; any other needs the secret in
    the printed address. `port` is 5077, or any that is free. `browser` says whether to open it.
    """
    if isinstance(result, Result):
        board = Board.of(result, "Result")
    else:
        board = Board.of(load(result), Path(result).resolve().name)
    stop = stop or threading.Event()
    with _served(board, **serving) as server, _stopping_on_signals(stop):
        print(*server.directions(), "Press Ctrl-C to close it.", sep="\n", flush=True)
        while not stop.wait(0.2):  # on Windows, an endless wait would not notice Ctrl-C
            pass


def _served(board: Board, **serving: Any) -> Any:
    with needing("live", "The page"):
        from reflectornn.live.server import PageServer
    return closing(PageServer(board, **serving))


def _show_end(board: Board, result: Result, folder: Path, error: BaseException | None) -> None:
    board.scene, board.recorded = Scene.of(result), len(result.n)
    board.notice = f"The source failed: {error}" if error else ""
    board.advice = (
        f"These are the final values. The results are in {folder.resolve()}, which "
        "reflectornn view opens again."
    )
    board.stage = FINISHED


@contextmanager
def _showing_faults(board: Board) -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # a second Ctrl-C too
        board.advice = "No results were saved. What was recorded is kept, and the run can be resumed."
        board.notice, board.stage = str(error), STOPPED
        raise


def _checked_files(experiment: Experiment, folder: Path) -> dict[str, list[Path]]:
    """Check the settings and return the files, so that a mistake shows before the experiment begins."""
    if experiment.stimulus is not None or experiment.baseline_state < 0:
        raise InputError(
            "A live run takes its stimulus from the source, and counts baseline_state from the first frame."
        )
    options, files = sample_options(experiment), reference_files(experiment)
    baseline = checked(Options(**options), "bare" in files).baseline
    if isinstance(baseline, Result):
        if not baseline.trusted[first := baseline.settings["baseline_state"]]:
            raise InputError(f"A live run needs a baseline that is trusted. {baseline.reasons[first]}")
    elif baseline is not None:
        material(options["baseline"])
    if (stack := options.get("stack")) and not any(
        isinstance(x, Film) for x in stack.with_materials(material).layers
    ):
        raise InputError(f"The stack must hold the film, as in {EXAMPLE}.")
    for name in files.keys() - {"baseline", "mirror_reflectance"}:
        read_role(experiment, files[name], series_quantity(experiment))
    return {"series": [folder / RECORDING], **files}


def _batch(
    experiment: Experiment,
    files: dict[str, list[Path]],
    recording: Recording,
    start: int | None,
) -> Result:
    first = recording.after(0, experiment.baseline_state)
    series, numbers = recording.spectra(series_quantity(experiment), start)
    if first and start and (start != first[0] or len(numbers) < recording.count):
        experiment = experiment.model_copy(update={"baseline_state": numbers.index(start)})
    result = run_experiment(experiment, files, series)
    if first and start and start != first[0]:
        result.settings["preparation"].append(
            f"The baseline's own frame could not start the run, so state {numbers.index(start)} did."
        )
    if len(numbers) < recording.count:
        result.settings["preparation"].append(
            f"The run is past the limit of size, so {len(numbers):,} of its {recording.count:,} frames were "
            "used."
        )
    return result


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Make Ctrl-C only set `stop`, so that it does not interrupt a fit or a write."""
    wanted = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
