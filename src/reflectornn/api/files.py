"""`retrieve_files`: a whole run, from the lab's own files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.api.experiment import Experiment, describe
from reflectornn.api.optics import is_path
from reflectornn.api.options import NAMES
from reflectornn.api.preparation import input_files, prepare
from reflectornn.api.retrieve import retrieve
from reflectornn.api.stack_text import parse_stack
from reflectornn.errors import InputError
from reflectornn.measurement.bad_pixels import MISSING, any_of
from reflectornn.measurement.counts import merged
from reflectornn.measurement.file_sets import Source
from reflectornn.measurement.material_files import read_material
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.stimulus import Stimulus, from_names
from reflectornn.optics.stack import Stack
from reflectornn.retrieval.result import Result


def retrieve_files(series: Source, **options: Any) -> Result:
    """Read, calibrate and retrieve. The keywords are the options of `reflectornn retrieve`."""
    experiment = describe({"series": series, **options})
    return run_experiment(experiment, input_files(experiment))


def sample_options(experiment: Experiment) -> dict[str, Any]:
    """The keywords of `retrieve` and `Tracker` that do not come from the spectra."""
    given = {name: getattr(experiment, name) for name in NAMES if name != "quantity"}
    given |= {"baseline": _baseline(experiment), "stack": _stack(experiment)}
    return {name: value for name, value in given.items() if value is not None}


def run_experiment(
    experiment: Experiment, inputs: dict[str, list[Path]], series: Spectra | None = None
) -> Result:
    options = sample_options(experiment)
    prepared = prepare(experiment, inputs, series)
    stimulus, unit = _stimulus(experiment, prepared.series)
    result = retrieve(
        prepared.wavelength,
        prepared.spectra,
        bare=prepared.bare,
        quantity=prepared.quantity,
        baseline_state=experiment.baseline_state,
        stimulus=stimulus,
        stimulus_unit=unit,
        **options,
    )
    files = {name: [x.name for x in some] for name, some in inputs.items()}
    unread = ", ".join(prepared.series.unread)
    result.settings.update(
        files={"bare": None, **{name: x[0] if len(x) == 1 else x for name, x in files.items()}},
        state_names=prepared.series.names,
        preparation=prepared.notes + ([f"Not read as states: {unread}."] if unread else []),
    )
    left_out = merged(prepared.left_out, result.left_out)
    if MISSING in left_out:
        left_out[MISSING] = left_out[MISSING] & ~any_of(prepared.left_out, result.n.shape)
    return replace(result, left_out={name: np.array(mask) for name, mask in left_out.items() if mask.any()})


def _baseline(experiment: Experiment) -> Any:
    if not is_path(experiment.baseline):
        return experiment.baseline
    try:
        path = Path(str(experiment.baseline))
        return read_material(path, unit=experiment.baseline_unit, quantity=experiment.baseline_quantity)
    except InputError as error:
        named = str(error).replace("option unit", "option baseline_unit")
        raise InputError(named.replace("option quantity", "option baseline_quantity")) from None


def _stack(experiment: Experiment) -> Stack | None:
    changes = {name: x for name in ("resolution", "backside") if (x := getattr(experiment, name)) is not None}
    if experiment.stack is None:
        if changes:
            raise InputError(f"{next(iter(changes))} needs a stated stack.")
        return None
    return replace(
        parse_stack(experiment.stack) if isinstance(experiment.stack, str) else experiment.stack, **changes
    )


def _stimulus(experiment: Experiment, series: Spectra) -> Stimulus:
    unit = experiment.stimulus_unit
    if experiment.stimulus is not None:
        return np.array(experiment.stimulus), series.stimulus_unit if unit is None else unit
    if unit is None:
        return series.stimulus, series.stimulus_unit
    if (chosen := from_names(series.names, unit))[0] is not None:
        return chosen
    if series.stimulus is None or series.stimulus_unit not in ("", unit):
        raise InputError(
            f"The heads and file names do not give one value in {unit} for each state. Give the option "
            "stimulus."
        )
    return series.stimulus, unit
