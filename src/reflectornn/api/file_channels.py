"""Channels from files: one for each quantity, angle and polarisation, and for each flake of a table."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from reflectornn.api.channel import Channel
from reflectornn.api.experiment import SHARED_FIELDS, Experiment, describe
from reflectornn.api.measured import in_kept_states, read_measured
from reflectornn.api.preparation import Prepared, input_files
from reflectornn.api.stack_text import EXAMPLE
from reflectornn.api.stated import stated_stack
from reflectornn.api.states import kept_states
from reflectornn.errors import InputError
from reflectornn.measurement.file_sets import Source
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.measurement.thickness_tables import Thicknesses, read_thicknesses
from reflectornn.optics.stack import Film, Stack, Thickness


def read_channels(path: Source, **options: Any) -> list[Channel]:
    """Read the channels of one sample, for `retrieve_joint`: psi and delta, R and T, s and p, at each angle.

    `path` is a file, a folder, a pattern or a list of files. The keywords are those of a [[channel]] table,
    such as `stack`, `sample`, `instrument`, `bare`, `angle`, `range` and `states`. `quantity`, `columns`,
    `angle` and `polarisation` choose among the channels of a file that names its own. A file's errors become
    `noise`. The sample is named after `path`, unless `sample` or a table of `thicknesses` names it.
    """
    if shared := [name for name in options if name in SHARED_FIELDS and name != "despike"]:
        raise InputError(f"{shared[0]} is not a channel's own. Give it to retrieve_joint.")
    experiment = describe({"series": path, **options})
    files = input_files(experiment)
    place = experiment.series if isinstance(experiment.series, Path) else files["series"][0]
    return channels_of(experiment, read_measured(experiment, files), place.as_posix())


def channels_of(experiment: Experiment, measured: list[Prepared], name: str | None) -> list[Channel]:
    """`name` is the sample's, unless the experiment gives one."""
    if experiment.thicknesses is None:
        return [_channel(experiment, x, experiment.sample or name) for x in measured]
    table = read_thicknesses(experiment.thicknesses)
    return [flake for x in measured for flake in _flakes(experiment, x, table)]


def _channel(experiment: Experiment, whole: Prepared, sample: str | None) -> Channel:
    series, prepared = whole.series, in_kept_states(experiment, whole)
    angle, angular = series.angle or experiment.angle or 0.0, prepared.quantity in ELLIPSOMETRIC
    if not angle and (angular or (series.angle is None and series.polarisation)):
        raise InputError(
            f"The {series.channel_name} needs its angle of incidence. Give the option angle, or put it "
            "in the column headers, as in 'Psi 70 deg', or in a column named AOI."
        )
    errors = series.noise_on(prepared.wavelength)
    if errors is not None:
        errors = errors[kept_states(experiment, len(errors))]
    return Channel(
        prepared.wavelength,
        prepared.spectra,
        sample=sample,
        instrument=experiment.instrument,
        stack=stated_stack(experiment),
        bare=prepared.bare,
        quantity=prepared.quantity,
        na=None if angular else experiment.na,
        angle=angle,
        polarisation=None if angular else series.polarisation or experiment.polarisation,
        noise=experiment.noise or errors,
    )


def _flakes(experiment: Experiment, whole: Prepared, table: Thicknesses) -> list[Channel]:
    """Each spectrum as a sample of its own. The same row of the table is the same sample."""
    stack, series = stated_stack(experiment), whole.series
    if stack is None or not any(isinstance(layer, Film) for layer in stack.layers):
        raise InputError(f"thicknesses need a stack that holds the film, such as {EXAMPLE}.")
    rows = table.rows_for(series.names, series.unread if experiment.columns is None else None)
    names = table.names or [f"{table.path.stem} {at + 1}" for at in range(len(rows))]
    return [
        replace(
            _channel(experiment.model_copy(update={"states": state}), whole, None),
            sample=f"{experiment.sample or ''} {names[rows[state]]}".strip(),
            stack=_with_film(stack, table.nm[rows[state]]),
        )
        for state in kept_states(experiment, len(rows))
    ]


def _with_film(stack: Stack, nm: Thickness) -> Stack:
    return replace(stack, layers=[replace(x, nm=nm) if isinstance(x, Film) else x for x in stack.layers])
