"""The states of a series that the user keeps, and their stimulus."""

import re

import numpy as np

from reflectornn.api.experiment import Experiment
from reflectornn.errors import InputError
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.stimulus import Stimulus, from_names
from reflectornn.tables.lines import plain_text


def kept_states(experiment: Experiment, count: int) -> list[int]:
    """In the order measured."""
    if (given := experiment.states) is None:
        return list(range(count))
    text = plain_text(" ".join(map(str, given)) if isinstance(given, list) else str(given)).lower()
    text = re.sub(r"\s*-\s*", "-", text.replace("first", "0").replace("last", str(count - 1)))
    kept = set[int]()
    for item in re.split(r"[,;\s]+", text.strip(",; ")):
        found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", item)
        if not found or not int(found[1]) <= int(found[2] or found[1]) < count:
            raise InputError(
                f"states cannot be {given!r}. The series has {count}, counted from 0 to {count - 1}: give "
                "numbers and ranges, such as 0, '0,2-4' or '2-last'."
            )
        kept |= set(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(kept)


def stimulus_of(experiment: Experiment, series: Spectra) -> Stimulus:
    """Of the states that are kept. The option may list those, or all."""
    kept, (values, unit) = kept_states(experiment, len(series.values)), _of_all(experiment, series)
    return values[kept] if values is not None and len(values) == len(series.values) else values, unit


def _of_all(experiment: Experiment, series: Spectra) -> Stimulus:
    unit = experiment.stimulus_unit
    if experiment.stimulus is not None:
        return np.array(experiment.stimulus), series.stimulus_unit if unit is None else unit
    if unit is None:
        return series.stimulus, series.stimulus_unit
    if (chosen := from_names(series.names, unit))[0] is not None:
        return chosen
    if series.stimulus is None or series.stimulus_unit not in ("", unit):
        raise InputError(
            f"The column headers and file names do not give one value in {unit} for each state. Give the "
            "option stimulus."
        )
    return series.stimulus, unit


def state_names(experiment: Experiment, series: Spectra) -> list[str]:
    return [series.names[at] for at in kept_states(experiment, len(series.names))]
