"""`retrieve_files`: a whole run, from a lab's files. It lies above `output`, to open a saved baseline."""

from pathlib import Path
from typing import Any

from reflectornn.api.experiment import Experiment, describe
from reflectornn.api.files import run_experiment
from reflectornn.api.preparation import input_files
from reflectornn.api.saved_baseline import SavedBaseline, saved_at
from reflectornn.measurement.file_sets import Source
from reflectornn.output.folder import load
from reflectornn.retrieval.result import Result


def retrieve_files(series: Source | None = None, **options: Any) -> Result:
    """Read spectra from files and retrieve n and k. The keywords are the options of `reflectornn retrieve`.

    `channel` is a list with a dict for each [[channel]] table of an experiment file.
    """
    experiment = open_experiment(options if series is None else {"series": series, **options})
    return run_experiment(experiment, input_files(experiment))


def open_experiment(options: dict[str, Any], where: str = "the options") -> Experiment:
    """As `describe`, with a baseline that names a saved result opened."""
    if path := saved_at(options.get("baseline"), Path()):
        options = options | {"baseline": SavedBaseline(path, load(path))}
    return describe(options, where)
