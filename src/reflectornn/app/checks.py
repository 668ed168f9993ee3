"""Takes a draft as far towards a run as is quick, and keeps each fault with the field that caused it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from reflectornn.api.baselines import baseline_table, with_bands_of_result
from reflectornn.api.channel import Channel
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
from reflectornn.app.draft import Draft, check_inside, tables_of
from reflectornn.app.fields import FOR_ALL, KEYS, ROLES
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
from reflectornn.optics.materials import Material
from reflectornn.optics.stack import Stack

READING = {"unit", "layout", "columns", "quantity", "angle", "polarisation"}
NOT_PREPARING = {"stack", "resolution", "backside", "states", "sample", "instrument", *FOR_ALL} - {
    "despike",
    "free_scale",
}
_MEND = re.compile(r"\boption \w+(?: or \w+)?|\b(?:the|that) quantity")
Kept = TypeVar("Kept")


@dataclass
class Findings:
    """Of one channel's table. Each part is filled in as far as the faults allow."""

    faults: dict[str, str] = field(default_factory=dict)  # by key
    words: dict[str, str] = field(default_factory=dict)  # by role, what was read
    questions: dict[str, dict[str, str]] = field(default_factory=dict)  # by role, and then by key
    spectra: dict[str, list[Spectra]] = field(default_factory=dict)  # by role, as read
    baseline: Material | None = None
    channels: list[Channel] = field(default_factory=list)
    state_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    experiment: Experiment | None = None

    @contextmanager
    def blaming(self, key: str, or_named_in: Draft | None = None) -> Iterator[None]:
        """A fault that names an option as its mend asks for that, beside the file."""
        try:
            yield
        except InputError as error:
            message = re.sub(r"^In the options, ", "", str(error))
            key = cause_of(message, or_named_in or {}) or key
            self.faults.setdefault(key, message)
            if key in ROLES:
                mends = _keys_in(" ".join(_MEND.findall(message)))
                asked = self.questions.setdefault(key, {})
                asked |= {x: "" for x in mends if x not in (*ROLES, "range", *asked)}


def cause_of(message: str, table: Draft) -> str | None:
    """The first of the table's keys that a message's first sentence names."""
    return next((key for key in _keys_in(re.split(r"\.\s", message)[0]) if key in table), None)


def _keys_in(words: str) -> list[str]:
    return [x for x in re.findall(r"(?<![\w/\\.-])\w+(?![\w/\\-]|\.\w)", words.lower()) if x in KEYS]


class Checker:
    """It keeps what its last check read, so that typing reads no file again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._before: dict[str, Any] = {}
        self._now: dict[str, Any] = {}

    def check(self, draft: Draft) -> list[Findings]:
        self._before, self._now, tables = self._now, {}, tables_of(draft)
        found = [Findings() for _ in tables]
        sound = [self._sound_fields(*pair) for pair in zip(tables, found, strict=True)]
        # Files that have another role are no part of a folder's series.
        taken = [x for own in sound for key in ROLES[1:] for x in np.atleast_1d(own.get(key, [])).tolist()]
        for table, options, findings in zip(tables, sound, found, strict=True):
            self._read(table, options, taken, findings)
            _check_coverage(findings)
            if findings.channels and not findings.faults:
                with findings.blaming("series", {"stack": None, **table}):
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

    def _read(self, table: Draft, options: dict[str, Any], taken: list[Any], findings: Findings) -> None:
        self._read_materials(options, findings)
        experiment = findings.experiment = describe({"series": "", **options})
        files: dict[str, list[Path]] = {}
        for role in (x for x in FILE_FIELDS if x in options):
            with findings.blaming(role):
                files[role] = find_files(
                    options[role], [x for x in taken if isinstance(x, Path)] * (role == "series")
                )
                self._read_spectra(experiment, role, files[role], findings)
        if experiment.thicknesses:
            with findings.blaming("thicknesses"):
                findings.words["thicknesses"] = reading.thicknesses_in_words(
                    read_thicknesses(experiment.thicknesses)
                )
                findings.questions.get("series", {}).pop("stimulus", None)
                findings.questions.get("series", {}).pop("stimulus_unit", None)
        if "series" not in findings.spectra or findings.faults.keys() & {*FILE_FIELDS, "thicknesses"}:
            return
        with findings.blaming("series", {key: x for key, x in table.items() if key != "stack"}):
            # A stack that is half typed must not take the spectra away.
            stated = experiment.model_copy(update={"stack": table.get("stack")})
            measured = self._prepared(stated, files)
            findings.notes = list(dict.fromkeys(note for x in measured for note in x.notes))
            findings.state_names = state_names(experiment, measured[0].series)
            plain = {"stack": None, "thicknesses": None, "resolution": None, "backside": None}
            findings.channels = channels_of(experiment.model_copy(update=plain), measured, None)
        if findings.channels:
            with findings.blaming("stimulus"):
                _check_stimulus(experiment, measured[0], len(findings.state_names))
            with findings.blaming("stack", table):
                if "stack" not in findings.faults:
                    findings.channels = channels_of(experiment, measured, None)

    def _read_materials(self, options: dict[str, Any], findings: Findings) -> None:
        """A saved result takes the place of its name among the options."""
        for key in ("solvent", "stack"):
            with findings.blaming(key):
                if (given := options.pop(key, None)) is not None:
                    given.with_materials(material) if isinstance(given, Stack) else material(given)
                    options[key] = given
        with findings.blaming("baseline"):
            if (given := options.pop("baseline", None)) is not None:
                own = {key: x for key, x in options.items() if key.startswith("baseline")} | {
                    "baseline": given
                }
                files = [given] * isinstance(given, Path)
                options["baseline"], findings.baseline = self._kept(own, files, lambda: _baseline(own))
                findings.words["baseline"] = reading.material_in_words(findings.baseline)

    def _read_spectra(self, experiment: Experiment, role: str, files: list[Path], findings: Findings) -> None:
        stated = experiment.model_dump(include=READING)
        stated["quantity"] = series_quantity(experiment)

        def read() -> list[Spectra]:
            if len(files) == 1 and experiment.layout is None and holds_a_cube(files[0]):
                raise InputError(f"{files[0]} holds a map, which is for the command reflectornn map.")
            if role == "series" and stated["quantity"] != "counts":
                return read_by_channel(files, **stated)
            try:
                return [
                    (read_series if role == "series" else read_role)(experiment, files, stated["quantity"])
                ]
            except UnclearColumns:  # a bare sample's psi and delta, or R and T
                return read_by_channel(files, **stated | {"columns": None})

        parts = findings.spectra[role] = self._kept((role, stated), files, read)
        findings.words[role] = reading.spectra_in_words(parts)
        if role == "series":
            findings.questions[role] = reading.questions(parts)

    def _prepared(self, experiment: Experiment, files: dict[str, list[Path]]) -> list[Prepared]:
        # As in a run, which with no stack takes only a reflectance, whatever else the file holds.
        is_plain = bool(experiment.stack is None and experiment.bare and experiment.baseline)
        options = experiment.model_dump(exclude=NOT_PREPARING), experiment.stack is None, is_plain
        every = [x for some in files.values() for x in some]
        every += [x for x in [experiment.mirror_reflectance] if isinstance(x, Path)]
        return self._kept(
            options,
            every,
            lambda: [prepare(experiment, files)] if is_plain else read_measured(experiment, files),
        )

    def _kept(self, options: object, files: list[Path], read: Callable[[], Kept]) -> Kept:
        """A refusal is kept too, since it can take as long."""
        key = repr((options, [(str(x), *_stamp(x)) for x in files]))
        if key not in self._now:
            try:
                self._now[key] = self._before[key] if key in self._before else read()
            except InputError as error:
                self._now[key] = error
        if isinstance(found := self._now[key], InputError):
            raise found.with_traceback(None)
        return found


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        return (about := path.stat()).st_size, about.st_mtime_ns
    except OSError:
        return ()


def _baseline(options: dict[str, Any]) -> tuple[Any, Material]:
    """As an experiment holds it, and as a table."""
    experiment = open_experiment({"series": "", **options})
    given = sample_options(experiment)["baseline"]
    table = with_bands_of_result(Options(baseline=given), np.ones(1)).baseline
    return experiment.baseline, baseline_table(table, np.ones(1))  # type: ignore[arg-type]


def _check_stimulus(experiment: Experiment, prepared: Prepared, count: int) -> None:
    values = None if experiment.thicknesses else stimulus_of(experiment, prepared.series)[0]
    if values is not None and len(values) != count > 1:
        raise InputError(f"Give one number for each of the {count:,} spectra, not {len(values):,}.")


def _check_coverage(findings: Findings) -> None:
    """Whether the materials have values for the spectra's wavelengths."""
    for channel in findings.channels[:1]:
        with findings.blaming("stack"):
            if channel.stack is not None:
                sample_stack(channel.stack, np.asarray(channel.wavelength))
        with findings.blaming("baseline"):
            if findings.baseline:
                findings.baseline.nk(channel.wavelength)


def _check_together(findings: Findings, is_joint: bool) -> None:
    """What a run checks before it starts to fit."""
    assert findings.experiment is not None
    first = findings.channels[0]
    is_joint = is_joint or len(findings.channels) > 1 or first.quantity in ELLIPSOMETRIC
    own = {name: getattr(first, name) for name in ("stack", "quantity", "na", "angle", "polarisation")}
    run = Run(
        first.wavelength,
        first.bare is not None,
        Options(**sample_options(findings.experiment) | own),
        is_joint,
    )
    rows = run.rows(first.spectra, "spectra")
    run.check_level(rows, run.bare_rows(first.bare))
    if len(rows) > 1 or not is_joint:
        state_number(findings.experiment.baseline_state, len(rows))
