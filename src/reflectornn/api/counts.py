"""Counts, darks, mirrors and exposures, from an experiment or from arrays."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.experiment import Experiment
from reflectornn.api.inputs import FEWEST_PIXELS
from reflectornn.api.optics import as_wavelength, is_path, material, reflectance
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement import bad_pixels
from reflectornn.measurement.counts import DARK_SCALINGS, Detector, LeftOut, divided, signal_of
from reflectornn.measurement.material_files import holds_a_material
from reflectornn.measurement.quantities import choose
from reflectornn.measurement.series import read_spectra
from reflectornn.measurement.spectra import Spectra
from reflectornn.optics.materials import Mixture
from reflectornn.optics.stack import Stack


def to_reflectance(
    wavelength: ArrayLike,
    counts: ArrayLike,
    mirror: ArrayLike,
    *,
    dark: ArrayLike | None = None,
    mirror_dark: ArrayLike | None = None,
    exposure: float = 1.0,
    mirror_exposure: float | None = None,
    mirror_reflectance: str | Path | float = "Ag",
    dark_scaling: str | None = None,
    saturation: float | None = None,
) -> Array:
    """Return reflectance from counts of shape (..., wavelength), with NaN at the pixels that cannot be used.

    `dark` was taken at `exposure`, and `mirror_dark` at `mirror_exposure`. The other keywords
    are those of `retrieve_files`.
    """
    axis = as_wavelength(wavelength)
    order, detector = np.argsort(axis), _detector(saturation, dark_scaling, despike=True)
    mirror_exposure = exposure if mirror_exposure is None else mirror_exposure

    def frames(values: ArrayLike, name: str, seconds: float) -> Spectra:
        rows = as_numbers(values, name)
        rows = np.full(axis.shape, rows) if rows.ndim == 0 else rows
        if (
            rows.shape[-1] != len(axis)
            or len(axis) < FEWEST_PIXELS
            or not as_numbers(seconds, "exposure") > 0
        ):
            raise InputError(
                f"{name} needs an exposure above 0, and a value for each of {len(axis)} wavelengths "
                f"({FEWEST_PIXELS} or more)."
            )
        rows = rows.reshape(-1, len(axis))[:, order]
        return Spectra(axis[order], rows, exposure=np.full(len(rows), float(seconds)))

    own_dark = None if dark is None else frames(dark, "dark", exposure)
    its_dark = own_dark if mirror_dark is None else frames(mirror_dark, "mirror_dark", mirror_exposure)
    sample = signal_of("sample", frames(counts, "counts", exposure), own_dark, axis[order], detector)
    reference = signal_of(
        "mirror", frames(mirror, "mirror", mirror_exposure), its_dark, axis[order], detector
    )
    ratio = divided(sample, reference.averaged(axis[order], despike=True)).rate
    lit = np.isfinite(ratio).any(0)
    if lit.any():
        ratio[:, lit] *= mirror_reflectance_of(mirror_reflectance, axis[order][lit], None)
    return ratio[:, np.argsort(order)].reshape(*np.shape(counts)[:-1], -1)


def mirror_reflectance_of(
    source: str | Path | float | Mixture,
    wavelength: Array,
    na: float | None,
    angle: float = 0,
    polarisation: str | None = None,
) -> Array:
    """From a fraction, a table of reflectance, or a material whose polished surface the mirror is."""
    try:
        values = np.full(len(wavelength), float(str(source).replace(",", ".")))
    except ValueError:
        if is_path(source) and not holds_a_material(Path(str(source))):
            (values, *_) = read_spectra(str(source)).on(wavelength, str(source))
        else:
            values = reflectance(
                wavelength,
                Stack([], material(source)),
                na=min(na or 0, 0.95),
                angle=angle,
                polarisation=polarisation,
            )
    if not np.all((values > 0) & (values <= 1.02)):
        raise InputError(
            f"A mirror's reflectance is a fraction from 0 to 1, but {source} gives "
            f"{np.nanmin(values):.3g}-{np.nanmax(values):.3g}. If it is a table in percent, label its column "
            "'R (%)'."
        )
    return values


def from_counts(
    experiment: Experiment, read: dict[str, Spectra], wavelength: Array, notes: list[str]
) -> tuple[Array, Array | None, LeftOut]:
    """The spectra and the bare spectrum, over the mirror's if there is one, and the pixels left out."""
    if "mirror" not in read and ("bare" not in read or experiment.stack is None):
        raise InputError(
            "Counts need a mirror's counts, or the open beam's; or else both a stack and the bare counts."
        )
    detector = _detector(experiment.saturation, experiment.dark_scaling, experiment.despike)
    timed, signals = _with_exposures(experiment, read), {}
    for role, name in (("sample", "series"), ("bare", "bare"), ("mirror", "mirror")):
        if name in timed:
            dark = _dark_for(role, timed[name], timed.get(f"{name}_dark", timed.get("dark")), notes)
            signals[role] = signal_of(role, timed[name], dark, wavelength, detector)
    shown = {name: np.unique(x.exposure) for name, x in timed.items() if x.exposure is not None}
    if any(not np.array_equal(times, [1]) for times in shown.values()):
        notes.append(
            "Exposures (s): "
            + ", ".join(f"{name} {'/'.join(f'{t:g}' for t in x[:4])}" for name, x in shown.items())
            + "."
        )
    if "dark" not in read and not read["series"].dark_subtracted:
        notes.append("No dark frame was given, so the counts were taken as already dark-subtracted.")
    sample, bare = signals["sample"], signals.get("bare")
    if "mirror" not in signals:
        assert bare is not None
        return sample.rate, bare.rate, divided(sample, bare).left_out
    mirror = signals["mirror"]
    in_step = len(mirror.rate) == len(sample.rate) > 1
    mean = mirror.averaged(wavelength, detector.despike)
    sample = divided(sample, mirror if in_step else mean)
    if bare is None:
        return sample.rate, None, sample.left_out
    bare = divided(bare, mirror if in_step and len(bare.rate) > 1 else mean)
    if (clipped := bare.left_out[bad_pixels.SATURATED].any(0).sum()) > 0:
        notes.append(f"{clipped} saturated pixels were left out of the bare spectrum.")
    return sample.rate, bare.rate, sample.left_out


def _dark_for(role: str, frames: Spectra, dark: Spectra | None, notes: list[str]) -> Spectra | None:
    """A dark is taken off once. Where both have lost a background, what is left of the dark still counts."""
    if dark is None or dark.dark_subtracted == frames.dark_subtracted:
        return dark
    if dark.dark_subtracted:
        raise InputError(f"The dark frame is itself dark-corrected, but the {role} is not. Give a raw one.")
    notes.append(
        f"The {role}'s counts were already dark-corrected, so the dark frame was not taken off them."
    )
    return None


def _with_exposures(experiment: Experiment, read: dict[str, Spectra]) -> dict[str, Spectra]:
    """An option comes before the file's word. With neither, a spectrum shares that of the one it serves.

    Counts a second become counts again, so that a dark frame serves them as it does any others.
    """
    given = {
        "series": experiment.exposure,
        "bare": experiment.bare_exposure,
        "mirror": experiment.mirror_exposure,
    }
    own = {name: x.exposure if x.counted_for is None else x.counted_for for name, x in read.items()}
    stated = {name: own[name] if given.get(name) is None else np.array([given[name]]) for name in read}
    if stated["series"] is None:
        if known := [name for name in ("bare", "mirror") if stated.get(name) is not None]:
            raise InputError(
                f"The {known[0]} spectrum's exposure is known, but not that of the series. Give the option "
                "exposure."
            )
        stated = dict.fromkeys(stated) | {"series": np.ones(1)}
    timed: dict[str, Spectra] = {}
    for name in sorted(read, key=lambda name: (name != "series", name.endswith("dark"))):
        count, seconds = len(read[name].values), stated[name]
        if seconds is None:
            seconds = timed[name.removesuffix("_dark") if name.endswith("_dark") else "series"].exposure
            assert seconds is not None
            if np.ptp(seconds) > 0 and len(seconds) != count:
                raise InputError(
                    f"The exposures of the series differ, and that of the {name} spectrum is not known."
                )
        seconds, values = np.resize(seconds, count), read[name].values
        values = values if read[name].counted_for is None else values * seconds[:, None]
        timed[name] = replace(read[name], values=values, exposure=seconds)
    return timed


def _detector(saturation: float | None, dark_scaling: str | None, despike: bool) -> Detector:
    return Detector(saturation, dark_scaling and choose(dark_scaling, DARK_SCALINGS, "dark_scaling"), despike)
