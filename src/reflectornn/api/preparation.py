"""From a lab's files to spectra that can be retrieved."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reflectornn.api.counts import from_counts, mirror_reflectance_of
from reflectornn.api.experiment import FILE_FIELDS, Experiment
from reflectornn.api.inputs import FEWEST_PIXELS
from reflectornn.api.optics import is_path
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement import bad_pixels
from reflectornn.measurement.columns import UnclearColumns
from reflectornn.measurement.counts import LeftOut
from reflectornn.measurement.file_sets import find_files
from reflectornn.measurement.quantities import QUANTITIES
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


def reference_files(experiment: Experiment) -> dict[str, list[Path]]:
    """The files of each role but the series."""
    files = {name: find_files(given) for name in FILE_FIELDS[1:] if (given := getattr(experiment, name))}
    for name in ("baseline", "mirror_reflectance"):
        if is_path(given := getattr(experiment, name)):
            files[name] = [Path(given)]
    return files


def input_files(experiment: Experiment) -> dict[str, list[Path]]:
    """The files of each role. Those with another role are not part of the series, even in its folder."""
    files = reference_files(experiment)
    return {"series": find_files(experiment.series, [x for some in files.values() for x in some]), **files}


def series_quantity(experiment: Experiment) -> str | None:
    """What to read the series as, if the experiment says."""
    raw = [name for name in FILE_FIELDS[2:] if getattr(experiment, name)]
    if raw and experiment.quantity is not None and experiment.quantity.strip().lower() != "counts":
        raise InputError(f"{raw[0]} is for counts, but the quantity is {experiment.quantity}.")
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


def prepare(experiment: Experiment, files: dict[str, list[Path]], series: Spectra | None = None) -> Prepared:
    """`series` is read from `files` unless it is given."""
    series = series or read_series(experiment, files["series"], series_quantity(experiment))
    read, notes = _with_references(experiment, files, series), []
    wavelength = _cropped(series.wavelength, experiment.range)
    shared = shared_range(
        wavelength, {f"The {name} spectrum": x for name, x in read.items() if name != "series"}
    )
    if len(shared) < len(wavelength):
        notes.append(f"Only {shared[0]:g}-{shared[-1]:g} nm is covered by all the files.")
    quantity = series.quantity
    if quantity == "counts":
        spectra, bare, left_out = from_counts(experiment, read, shared, notes)
        quantity = "reflectance" if "mirror" in read else "counts"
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
    if "mirror" in read or experiment.mirror_reflectance is not None:
        if quantity != "reflectance":
            raise InputError(f"mirror_reflectance needs spectra taken against a mirror, not {quantity}.")
        source = "Ag" if experiment.mirror_reflectance is None else experiment.mirror_reflectance
        own = mirror_reflectance_of(source, wavelength, experiment.na)
        spectra, bare = spectra * own, None if bare is None else bare * own
        notes.append(
            f"The mirror's own reflectance: {Path(str(source)).name}, {own.min():.3f}-{own.max():.3f}."
        )
    left_out = {name: mask[:, kept] for name, mask in left_out.items()}
    return Prepared(series, wavelength, spectra, bare, quantity, left_out, notes)


def _with_references(
    experiment: Experiment, files: dict[str, list[Path]], series: Spectra
) -> dict[str, Spectra]:
    quantity, raw = experiment.quantity, [name for name in FILE_FIELDS[2:] if name in files]
    for name in ("bare", "mirror"):
        if f"{name}_dark" in files and name not in files:
            raise InputError(f"{name}_dark was given without {name}.")

    found = {"series": series}
    if series.quantity not in QUANTITIES:
        raise InputError(
            f"{files['series'][0]} says that it holds {series.quantity}. If it is mislabelled, give the "
            "option quantity."
        )
    found |= {name: read_role(experiment, files[name], "counts") for name in raw}
    if "bare" in files:
        found["bare"] = bare = read_role(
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
