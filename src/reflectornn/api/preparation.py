"""From a lab's files to spectra that can be retrieved."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reflectornn.api.counts import from_counts, mirror_reflectance_of
from reflectornn.api.experiment import FILE_FIELDS, Experiment
from reflectornn.api.inputs import FEWEST_PIXELS
from reflectornn.api.optics import is_path
from reflectornn.api.saved_baseline import SavedBaseline
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement import bad_pixels
from reflectornn.measurement.columns import UnclearColumns
from reflectornn.measurement.counts import LeftOut
from reflectornn.measurement.file_sets import find_files
from reflectornn.measurement.quantities import ELLIPSOMETRIC, HIGHEST, QUANTITIES
from reflectornn.measurement.series import read_spectra
from reflectornn.measurement.spectra import Spectra, regrid, shared_range

USABLE_NEIGHBOURS = 9  # the window ends where this many pixels in a row are usable


@dataclass(frozen=True)
class Prepared:
    series: Spectra  # as it was read
    wavelength: Array
    spectra: Array
    bare: Array | None
    quantity: str
    left_out: LeftOut
    notes: list[str]  # what was done, in words

    @property
    def account(self) -> list[str]:
        """The notes, and the columns that were passed over."""
        unread = ", ".join(self.series.unread)
        return self.notes + [f"Not read as states: {unread}."] * bool(unread)


def reference_files(experiment: Experiment) -> dict[str, list[Path]]:
    """The files of each role but the series."""
    files = {name: find_files(given) for name in FILE_FIELDS[1:] if (given := getattr(experiment, name))}
    for name in ("baseline", "mirror_reflectance"):
        if is_path(given := getattr(experiment, name)):
            files[name] = [Path(given)]
    if isinstance(experiment.baseline, SavedBaseline):
        files["baseline"] = [experiment.baseline.path]
    return files | ({"thicknesses": [experiment.thicknesses]} if experiment.thicknesses else {})


def channel_files(experiment: Experiment) -> list[dict[str, list[Path]]]:
    """For each channel, the files of each role. Those with another role are no part of a folder's series."""
    channels = experiment.channel or [experiment]
    references = list(map(reference_files, channels))
    taken = [x for files in references for some in files.values() for x in some]
    return [
        {"series": find_files(x.series, taken), **own} for x, own in zip(channels, references, strict=True)
    ]


def input_files(experiment: Experiment) -> dict[str, list[Path]]:
    """The files of each role, in all channels."""
    every = channel_files(experiment)
    roles = dict.fromkeys(role for files in every for role in files)
    return {role: list(dict.fromkeys(x for files in every for x in files.get(role, ()))) for role in roles}


def series_quantity(experiment: Experiment) -> str | None:
    """What to read the series as, if the experiment says."""
    raw = [name for name in FILE_FIELDS[2:] if getattr(experiment, name)]
    said = (experiment.quantity or "counts").strip().lower()
    if experiment.open_beam and (experiment.mirror or experiment.mirror_reflectance is not None):
        raise InputError("A mirror is for reflected light, and open_beam for transmitted. Give only one.")
    if raw and said != "counts" and not (experiment.open_beam and said == "transmittance"):
        hint = " Counts of transmitted light need those with no sample, as open_beam." * ("transm" in said)
        raise InputError(f"{raw[0]} is for counts, but the quantity is {experiment.quantity}.{hint}")
    return "counts" if raw else experiment.quantity


def read_role(experiment: Experiment, files: list[Path], quantity: str | None) -> Spectra:
    """The option `columns` is the series', and serves another file only if that needs it."""
    try:
        return read_spectra(files, unit=experiment.unit, quantity=quantity, layout=experiment.layout)
    except UnclearColumns:
        return read_series(experiment, files, quantity)


def read_series(experiment: Experiment, files: list[Path], quantity: str | None) -> Spectra:
    return read_spectra(
        files, unit=experiment.unit, quantity=quantity, layout=experiment.layout, columns=experiment.columns
    )


def prepare(
    experiment: Experiment,
    files: dict[str, list[Path]],
    series: Spectra | None = None,
    read_bare: Spectra | None = None,
) -> Prepared:
    """The series and the bare spectrum are read from `files` unless they are given."""
    series = series or read_series(experiment, files["series"], series_quantity(experiment))
    read, notes = _with_references(experiment, files, series, read_bare), []
    wavelength = _cropped(series.wavelength, experiment.range)
    shared = shared_range(
        wavelength, {f"The {name} spectrum": x for name, x in read.items() if name != "series"}
    )
    if len(shared) < len(wavelength):
        notes.append(f"Only {shared[0]:g}-{shared[-1]:g} nm is covered by all the files.")
    quantity = series.quantity
    if quantity == "counts":
        spectra, bare, left_out = from_counts(experiment, read, shared, notes)
        quantity = (
            "transmittance" if experiment.open_beam else "reflectance" if "mirror" in read else "counts"
        )
    else:
        spectra = series.on(shared, "The series")
        bare = read["bare"].on(shared, "bare") if "bare" in read else None
        light = None if series.light is None else regrid(shared, series.wavelength, series.light[None])
        left_out = {} if light is None else bad_pixels.unlit(light)
    left_out = {name: np.broadcast_to(mask, spectra.shape) for name, mask in left_out.items() if mask.any()}
    spectra = np.where(bad_pixels.any_of(left_out, spectra.shape), np.nan, spectra)

    kept = _usable_span(spectra, left_out, shared)
    if len(wavelength := shared[kept]) < len(shared):
        ends = {name: np.delete(mask, kept, 1) for name, mask in left_out.items()}
        counts = [f"{mask.any(0).sum()} {name}" for name, mask in ends.items() if mask.any()]
        notes.append(
            f"Cropped to {wavelength[0]:g}-{wavelength[-1]:g} nm. The pixels beyond: "
            f"{', '.join(counts) or 'missing'}."
        )
    spectra, bare = spectra[:, kept], None if bare is None else bare[:, kept]
    if "mirror" in files or experiment.mirror_reflectance is not None:
        if quantity != "reflectance":
            raise InputError(f"mirror_reflectance needs spectra taken against a mirror, not {quantity}.")
        source = "Ag" if experiment.mirror_reflectance is None else experiment.mirror_reflectance
        own = mirror_reflectance_of(source, wavelength, experiment.na, *_light(experiment, series))
        spectra, bare = spectra * own, None if bare is None else bare * own
        notes.append(
            f"The mirror's own reflectance: {Path(str(source)).name}, {own.min():.3f}-{own.max():.3f}."
        )
    left_out = {name: mask[:, kept] for name, mask in left_out.items()}
    return Prepared(series, wavelength, spectra, bare, quantity, left_out, notes)


def _light(experiment: Experiment, series: Spectra) -> tuple[float, str | None]:
    return series.angle or experiment.angle or 0, series.polarisation or experiment.polarisation


def _with_references(
    experiment: Experiment, files: dict[str, list[Path]], series: Spectra, bare: Spectra | None
) -> dict[str, Spectra]:
    quantity, raw = experiment.quantity, [name for name in FILE_FIELDS[2:] if name in files]
    # The open beam takes the mirror's place, with its dark frame and its exposure.
    roles = {name.replace("open_beam", "mirror"): name for name in raw}
    for name in ("bare", "mirror"):
        if f"{name}_dark" in files and name not in (*files, *roles):
            raise InputError(f"{name}_dark was given without {name}.")

    found = {"series": series}
    if series.quantity not in (*QUANTITIES, *ELLIPSOMETRIC):
        raise InputError(
            f"{files['series'][0]} says that it holds {series.quantity}. If it is mislabelled, give the "
            "option quantity."
        )
    if (
        series.quantity == "transmittance"
        and not experiment.free_scale
        and np.mean(series.values > HIGHEST) > 0.5
    ):
        raise InputError(
            f"A transmittance is a fraction from 0 to 1, but most of the series is above {HIGHEST}. If it "
            "is in percent, label it 'T (%)', or give the quantity percent-transmittance (for a file of R "
            "and T, percent). Counts need open_beam."
        )
    found |= {role: read_role(experiment, files[name], "counts") for role, name in roles.items()}
    if "bare" in files:
        found["bare"] = bare = bare or read_role(
            experiment, files["bare"], "counts" if series.quantity == "counts" else quantity
        )
        if quantity is None and bare.quantity_known and bare.quantity != series.quantity:
            raise InputError(
                f"{files['bare'][0]} holds {bare.quantity}, but the series holds {series.quantity}. Give "
                "the option quantity."
            )
        if len(bare.values) not in (1, len(series.values)):
            raise InputError(
                f"bare must hold one spectrum, or one for each of the {len(series.values)} states, not "
                f"{len(bare.values)}."
            )
    return found


def _cropped(wavelength: Array, ends: tuple[float, float] | None) -> Array:
    if ends is None:
        return wavelength
    kept = wavelength[(min(ends) <= wavelength) & (wavelength <= max(ends))]
    if len(kept) < FEWEST_PIXELS:
        raise InputError(
            f"The range {ends[0]:g}-{ends[1]:g} nm holds {len(kept)} pixels of the spectra, which span "
            f"{wavelength[0]:g}-{wavelength[-1]:g} nm. It needs {FEWEST_PIXELS}."
        )
    return kept


def _usable_span(spectra: Array, left_out: LeftOut, wavelength: Array) -> slice:
    """Without the ends at which the detector saw nothing."""
    if not left_out:
        return slice(None)
    usable = (
        np.convolve(np.isfinite(spectra).any(0), np.ones(USABLE_NEIGHBOURS), "valid") == USABLE_NEIGHBOURS
    )
    if not usable.any():
        raise InputError(
            "No part of the spectra can be used. Left out as "
            f"{'; '.join(bad_pixels.in_words(left_out, wavelength))}."
        )
    starts = np.flatnonzero(usable)
    return slice(starts[0], starts[-1] + USABLE_NEIGHBOURS)
