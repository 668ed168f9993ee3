"""A joint retrieval of an experiment's channels."""

from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.api.channel import Channel
from reflectornn.api.experiment import SHARED_FIELDS, Experiment
from reflectornn.api.file_channels import channels_of
from reflectornn.api.joint import retrieve_joint
from reflectornn.api.measured import in_kept_states, read_measured
from reflectornn.api.preparation import Prepared, channel_files
from reflectornn.api.stack_text import EXAMPLE
from reflectornn.api.states import kept_states, state_names, stimulus_of
from reflectornn.errors import InputError
from reflectornn.measurement.bad_pixels import in_words
from reflectornn.measurement.spectra import Spectra
from reflectornn.retrieval.result import Result

Measured = list[tuple[Experiment, Prepared]]


def run_tables(experiment: Experiment, options: dict[str, Any]) -> Result:
    tables = experiment.channel or []
    channels, measured, taken = list[Channel](), Measured(), {table.sample for table in tables}
    for number, (table, files) in enumerate(zip(tables, channel_files(experiment), strict=True), 1):
        try:
            found = read_measured(table, files)
            if len(found[0].spectra) == 1:  # it belongs to the starting state, whichever states are kept
                table = table.model_copy(update={"states": None})
            stem = files["series"][0].stem
            taken.add(name := f"{stem} {number}" if stem in taken else stem)
            channels += channels_of(table, found, name)
        except InputError as error:
            raise InputError(f"In channel {number}: {error}") from None
        measured += [(table, x) for x in found]
    return run_jointly(experiment, channels, measured, options)


def run_jointly(
    experiment: Experiment, channels: list[Channel], measured: Measured, options: dict[str, Any]
) -> Result:
    if experiment.model is not None:
        raise InputError("A joint retrieval takes no model of your own.")
    if not experiment.vary_index or experiment.solvent is not None:
        raise InputError(
            "vary_index and solvent are for one series of reflectance or transmittance. For several "
            "channels, give vary_thickness alone, or a table of thicknesses."
        )
    if all(x.stack is None for x in channels):
        raise InputError(
            f"A joint retrieval, or one of psi or delta, needs a stated stack, such as {EXAMPLE}."
        )
    own, series = _series_of(measured)
    stimulus, unit = (
        stimulus_of(own, series) if series else (experiment.stimulus, experiment.stimulus_unit or "")
    )
    result = retrieve_joint(
        channels,
        baseline_state=experiment.baseline_state,
        stimulus=stimulus,
        stimulus_unit=unit,
        **{name: x for name, x in options.items() if name in SHARED_FIELDS and name != "vary_index"},
    )
    notes = []
    for table, whole in measured:
        prepared = in_kept_states(table, whole)
        masked = [f"Left out as {line}." for line in in_words(prepared.left_out, prepared.wavelength)]
        named = f"{_source(table)}: " * bool(experiment.channel)
        notes += [named + note for note in prepared.account + masked]
    names = state_names(own, series) if series else [""] * len(result.n)
    result.settings.update(state_names=names, preparation=list(dict.fromkeys(notes)))
    return result


def _series_of(measured: Measured) -> tuple[Experiment, Spectra | None]:
    """The series that names the states. Those that others name in another order would be paired wrongly."""
    whole = [(table, x.series) for table, x in measured if not table.thicknesses]
    counts = [len(kept_states(table, len(series.values))) for table, series in whole]
    longest = [pair for pair, count in zip(whole, counts, strict=True) if count == max(counts)]
    labelled = [(table, series) for table, series in longest if series.stimulus_unit]
    for table, series in labelled[1:]:
        (ours, unit), (theirs, other) = stimulus_of(*labelled[0]), stimulus_of(table, series)
        if (
            ours is not None
            and theirs is not None
            and unit == other
            and np.any(np.diff(ours) * np.diff(theirs) < 0)
        ):
            raise InputError(
                f"The states of {_source(table)} ({series.channel_name}) are in another order than those of "
                f"{_source(labelled[0][0])}. Put them in one order, or give the option stimulus."
            )
    return next(iter(labelled + longest), (measured[0][0], None))


def _source(experiment: Experiment) -> str:
    return (experiment.series if isinstance(experiment.series, Path) else experiment.series[0]).name
