"""An experiment's run: `retrieve` for one channel, and `retrieve_joint` for several."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.api.experiment import Experiment
from reflectornn.api.file_channels import channels_of
from reflectornn.api.joint_files import run_jointly, run_tables
from reflectornn.api.measured import in_kept_states, read_measured
from reflectornn.api.preparation import Prepared, prepare
from reflectornn.api.retrieve import retrieve
from reflectornn.api.saved_baseline import SavedBaseline
from reflectornn.api.stated import sample_options
from reflectornn.api.states import kept_states, state_names, stimulus_of
from reflectornn.api.times import chosen_time
from reflectornn.measurement.bad_pixels import MISSING, any_of
from reflectornn.measurement.counts import merged
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.measurement.spectra import Spectra
from reflectornn.retrieval.result import Result


def run_experiment(
    experiment: Experiment,
    inputs: dict[str, list[Path]],
    series: Spectra | None = None,
    *,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Result:
    """`series` is read from the `inputs` unless it is given.

    `progress` is as in `retrieve`; a joint retrieval reports none.
    """
    options = sample_options(experiment)
    if experiment.channel:
        result = run_tables(experiment, options)
    else:
        # With no stack, only a reflectance can be retrieved, whatever else the file holds.
        plain = series or not (experiment.stack or experiment.thicknesses)
        measured = [prepare(experiment, inputs, series)] if plain else read_measured(experiment, inputs)
        if len(measured) > 1 or experiment.thicknesses or measured[0].quantity in ELLIPSOMETRIC:
            channels = channels_of(experiment, measured, inputs["series"][0].stem)
            result = run_jointly(experiment, channels, [(experiment, x) for x in measured], options)
        else:
            result = _alone(experiment, measured[0], options | {"progress": progress})
    files = {name: [x.name for x in some] for name, some in inputs.items()}
    if isinstance(experiment.baseline, SavedBaseline):
        files["baseline"] = [experiment.baseline.name]
    result.settings["files"] = {
        "bare": None,
        **{name: x[0] if len(x) == 1 else x for name, x in files.items()},
    }
    return result


def _alone(experiment: Experiment, whole: Prepared, options: dict[str, Any]) -> Result:
    series, prepared = whole.series, in_kept_states(experiment, whole)
    stimulus, unit = stimulus_of(experiment, series)
    recorded = None if series.time is None else series.time[kept_states(experiment, len(series.time))]
    time, of_time = chosen_time(stimulus, unit, recorded)
    light = {name: x for name in ("angle", "polarisation") if (x := getattr(series, name)) is not None}
    result = retrieve(
        prepared.wavelength,
        prepared.spectra,
        bare=prepared.bare,
        quantity=prepared.quantity,
        baseline_state=experiment.baseline_state,
        stimulus=stimulus,
        stimulus_unit=unit,
        time=time,
        **options | light,
    )
    notes = prepared.account + of_time * (result.rate is not None)
    if re.fullmatch("deg|\u00b0", unit) and experiment.stimulus_unit is None:
        notes.append(
            "The angles were taken as a stimulus. If they are of incidence, label them as in 'R AOI 45'."
        )
    result.settings.update(state_names=state_names(experiment, series), preparation=notes)
    left_out = merged(prepared.left_out, result.left_out)
    if MISSING in left_out:
        left_out[MISSING] = left_out[MISSING] & ~any_of(prepared.left_out, result.n.shape)
    return replace(result, left_out={name: np.array(mask) for name, mask in left_out.items() if mask.any()})
