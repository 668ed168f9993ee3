"""Checks a draft by the quick first steps of a run, one at a time, so that each fault has a known cause."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reflectornn.api.baselines import baseline_table, with_bands_of_result
from reflectornn.api.experiment import FILE_FIELDS, Experiment, describe
from reflectornn.api.file_channels import channels_of
from reflectornn.api.inputs import Run, state_number
from reflectornn.api.measured import read_measured
from reflectornn.api.optics import material, sample_stack
from reflectornn.api.options import Options
from reflectornn.api.preparation import Prepared, prepare, read_role, read_series, series_quantity
from reflectornn.api.stated import sample_options
from reflectornn.api.states import state_names, stimulus_of
from reflectornn.app import reading
from reflectornn.app.draft import Draft, check_inside, listed, tables_of
from reflectornn.app.fields import FOR_ALL, ROLES
from reflectornn.app.findings import Findings
from reflectornn.app.memory import Memory
from reflectornn.app.workspace import Workspace
from reflectornn.errors import InputError
from reflectornn.experiment_file import OUTPUT_KEYS, placed
from reflectornn.from_files import open_experiment
from reflectornn.maps.recognition import holds_a_cube
from reflectornn.measurement.channel_files import read_by_channel
from reflectornn.measurement.columns import UnclearColumns
from reflectornn.measurement.file_sets import find_files
from reflectornn.measurement.quantities import ELLIPSOMETRIC
from reflectornn.measurement.spectra import Spectra
from reflectornn.measurement.thickness_tables import read_thicknesses
from reflectornn.optics.materials import Material, parts_of

READING = {"unit", "layout", "columns", "quantity", "angle", "polarisation"}
OF_THE_STACK = ("stack", "thicknesses", "resolution", "backside")
# A change of these leaves the prepared spectra as they are.
AFTER_PREPARING = {*OF_THE_STACK, *FOR_ALL, "states", "sample", "instrument"} - {"despike", "free_scale"}
Files = dict[str, list[Path]]


class Checker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._memory = workspace, Memory()

    def check(self, draft: Draft) -> list[Findings]:
        """Return the findings for each channel."""
        self._memory.turn()
        tables = tables_of(draft)
        found = [Findings() for _ in tables]
        sound = list(map(self._sound_fields, tables, found, strict=True))
        # Files that have another role are no part of a folder's series.
        others = [
            x for own in sound for key in ROLES[1:] for x in listed(own.get(key)) if isinstance(x, Path)
        ]
        for table, options, findings in zip(tables, sound, found, strict=True):
            findings.experiment = describe({"series": "", **self._with_materials_read(options, findings)})
            files = self._read_files(options, others, findings)
            if "series" in files and not findings.faults.keys() & {*FILE_FIELDS, "thicknesses"}:
                self._prepare(table, files, findings)
            if findings.channels:
                _check_coverage(findings)
            if findings.channels and not findings.faults:
                with findings.blaming("series", {"stack", *table}):
                    _check_together(findings, is_joint="channel" in draft)
        return found

    def _sound_fields(self, table: Draft, findings: Findings) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for key, value in table.items():
            with findings.blaming(key):
                check_inside(self._workspace, key, value)
                if key not in OUTPUT_KEYS:
                    describe({"series": "", **(own := placed({key: value}, self._workspace.root))})
                    options |= own
        return options

    def _with_materials_read(self, options: dict[str, Any], findings: Findings) -> dict[str, Any]:
        """Read the materials. Drop those that fail, and replace a saved result's name by the result."""
        read = dict(options)
        for key, check in (("solvent", material), ("stack", lambda x: x.with_materials(material))):
            with findings.blaming(key):
                if key in options:
                    check(options[key])
        with findings.blaming("baseline"):
            if "baseline" in options:
                own = {key: x for key, x in options.items() if key.startswith("baseline")}
                kept = self._memory.of(partial(_baseline, own), own, parts_of(own["baseline"]))
                read["baseline"], findings.baseline = kept
                findings.words["baseline"] = reading.material_in_words(findings.baseline)
        return {key: x for key, x in read.items() if key not in findings.faults}

    def _read_files(self, options: dict[str, Any], others: list[Path], findings: Findings) -> Files:
        experiment, files = findings.experiment, Files()
        for role in (x for x in FILE_FIELDS if x in options):
            with findings.blaming(role):
                own = files[role] = find_files(options[role], others * (role == "series"))
                stated = role, experiment.model_dump(include=READING), series_quantity(experiment)
                parts = self._memory.of(partial(_spectra, experiment, role, own), stated, own)
                findings.spectra[role], findings.words[role] = parts, reading.spectra_in_words(parts)
                if role == "series":
                    findings.questions[role] = reading.questions(parts, are_states=not experiment.thicknesses)
        with findings.blaming("thicknesses"):
            if experiment.thicknesses:
                table = read_thicknesses(experiment.thicknesses)
                findings.words["thicknesses"] = reading.thicknesses_in_words(table)
        return files

    def _prepare(self, table: Draft, files: Files, findings: Findings) -> None:
        """Prepare the spectra, first without the stack, so that a half-typed stack does not hide them."""
        experiment = findings.experiment
        with findings.blaming("series", table.keys() - {"stack"}):
            measured = self._measured(experiment.model_copy(update={"stack": table.get("stack")}), files)
            findings.notes = list(dict.fromkeys(note for x in measured for note in x.notes))
            findings.state_names = state_names(experiment, measured[0].series)
            unstated = experiment.model_copy(update=dict.fromkeys(OF_THE_STACK))
            findings.channels = channels_of(unstated, measured, None)
        if not findings.channels:
            return
        with findings.blaming("stimulus"):
            _check_stimulus(experiment, measured[0], len(findings.state_names))
        with findings.blaming("stack", table):
            if "stack" not in findings.faults:
                findings.channels = channels_of(experiment, measured, None)

    def _measured(self, experiment: Experiment, files: Files) -> list[Prepared]:
        # As in a run, which with no stack takes only a reflectance, whatever else the file holds.
        is_plain = bool(experiment.stack is None and experiment.bare and experiment.baseline)

        def read() -> list[Prepared]:
            return [prepare(experiment, files)] if is_plain else read_measured(experiment, files)

        stated = experiment.model_dump(exclude=AFTER_PREPARING), experiment.stack is None, is_plain
        sources = [x for some in files.values() for x in some] + parts_of(experiment.mirror_reflectance)
        return self._memory.of(read, stated, sources)


def _spectra(experiment: Experiment, role: str, files: list[Path]) -> list[Spectra]:
    if len(files) == 1 and experiment.layout is None and holds_a_cube(files[0]):
        raise InputError(f"{files[0]} holds a map, which is for the command reflectornn map.")
    stated = experiment.model_dump(include=READING)
    if (quantity := series_quantity(experiment)) == "counts":
        return [(read_series if role == "series" else read_role)(experiment, files, quantity)]
    if role != "series":  # the option columns is the series', and serves another file only if that needs it
        with suppress(UnclearColumns):
            return read_by_channel(files, **stated | {"columns": None})
    return read_by_channel(files, **stated)


def _baseline(options: dict[str, Any]) -> tuple[Any, Material]:
    """Return the baseline as an experiment holds it, and as a table."""
    experiment = open_experiment({"series": "", **options})
    given = sample_options(experiment)["baseline"]
    table = with_bands_of_result(Options(baseline=given), np.ones(1)).baseline
    return experiment.baseline, baseline_table(table, np.ones(1))  # type: ignore[arg-type]


def _check_stimulus(experiment: Experiment, prepared: Prepared, count: int) -> None:
    values = None if experiment.thicknesses else stimulus_of(experiment, prepared.series)[0]
    if values is not None and len(values) != count > 1:
        raise InputError(f"Give one number for each of the {count:,} spectra, not {len(values):,}.")


def _check_coverage(findings: Findings) -> None:
    """Check that the materials cover the spectra's wavelengths."""
    stack, axis = findings.channels[0].stack, np.asarray(findings.channels[0].wavelength)
    with findings.blaming("stack"):
        if stack is not None:
            sample_stack(stack, axis)
    with findings.blaming("baseline"):
        if findings.baseline:
            findings.baseline.nk(axis)


def _check_together(findings: Findings, is_joint: bool) -> None:
    """Make the checks that a run makes before it starts to fit."""
    first = findings.channels[0]
    is_joint = is_joint or len(findings.channels) > 1 or first.quantity in ELLIPSOMETRIC
    own = {name: getattr(first, name) for name in ("stack", "quantity", "na", "angle", "polarisation")}
    options = Options(**sample_options(findings.experiment) | own)
    run = Run(first.wavelength, first.bare is not None, options, is_joint)
    rows = run.rows(first.spectra, "spectra")
    run.check_level(rows, run.bare_rows(first.bare))
    if len(rows) > 1 or not is_joint:
        state_number(findings.experiment.baseline_state, len(rows))
