"""Checks what a user gives to `retrieve` or `Tracker`, and puts it in the retrieval's terms."""

from copy import copy
from dataclasses import replace
from functools import cache
from importlib.metadata import distributions
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.baselines import baseline_table, is_borrowed, with_bands_of_result
from reflectornn.api.optics import as_wavelength, material, sample_stack, view_of
from reflectornn.api.options import Options, checked
from reflectornn.api.stack_text import EXAMPLE
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.binning import ENOUGH_BINS, Bins, choose_bins, detail
from reflectornn.measurement.quantities import ABSOLUTE, Conversion, check_degrees, check_reflectance
from reflectornn.measurement.smoothing import find_smoothing
from reflectornn.measurement.spectra import MOST_VALUES
from reflectornn.measurement.spikes import find_spikes, spikes_in
from reflectornn.model.channel import BARE, SPECTRUM
from reflectornn.model.detector import Detector
from reflectornn.model.measurement import Frame
from reflectornn.networks.inference import Network
from reflectornn.optics.mixtures import MixedMaterial, has_range
from reflectornn.optics.stack import check_aperture, is_range
from reflectornn.optics.view import TRANSMITTANCE
from reflectornn.retrieval.budget.first_doubts import NAMES
from reflectornn.retrieval.budget.trust import FEWEST_KNOWN
from reflectornn.retrieval.setup import Setup

FEWEST_PIXELS, MOST_PIXELS = 16, 20_000
RECORDED_VERSIONS = ("reflectornn", "numpy", "scipy", "onnxruntime", "refractiveindex")
SPECTRA_FOR_NOISE = 6
NEARLY_CLEAR_K, OPAQUE = 0.02, 1e-4


class Run:
    """The checked settings of one run. Until it has seen spectra, in `adapt`, it fits every pixel."""

    def __init__(
        self, wavelength: ArrayLike, has_bare: bool, options: Options, is_channel: bool = False
    ) -> None:
        given = as_wavelength(wavelength)
        self._order = np.argsort(given, kind="stable")
        self.wavelength = axis = given[self._order]
        if not FEWEST_PIXELS <= len(axis) <= MOST_PIXELS:
            raise InputError(
                f"A spectrum must have {FEWEST_PIXELS} to {MOST_PIXELS:,} pixels, not {len(axis):,}."
            )
        if len(repeated := axis[1:][np.diff(axis) == 0]):
            raise InputError(
                f"The wavelength {repeated[0]:g} nm occurs more than once. Keep one pixel for it."
            )
        self._options = options = checked(with_bands_of_result(options, given), has_bare, is_channel)
        self.view = view = view_of(options.quantity, options.angle, options.polarisation)
        self.stack = stack = None if options.stack is None else sample_stack(options.stack, axis, view)
        if stack is not None and not stack.film_nm:
            raise InputError(f"The stack must hold the film, with a thickness above 0, as in {EXAMPLE}.")
        if options.na is not None:
            check_aperture(options.na, 1.0 if stack is None else float(np.sqrt(stack.immersion.min())))
        if view.measured == TRANSMITTANCE and stack is not None and stack.reflectance(None, 0).max() < OPAQUE:
            raise InputError(
                f"A transmittance needs light to cross the stack, but it is opaque: {stack.description}."
            )
        table = None if options.baseline is None else baseline_table(options.baseline, given)
        self.baseline = None if table is None else table.nk(axis)
        if (
            options.dispersion == "clear"
            and self.baseline is not None
            and self.baseline.imag.max() > NEARLY_CLEAR_K
        ):
            raise InputError(
                f"The dispersion is 'clear', but the baseline's k reaches {self.baseline.imag.max():.2g}. "
                "Crop the range, or leave the dispersion at 'auto'."
            )
        if options.vary_index and has_range(table):
            raise InputError(
                "A range of the film's own share is searched only with vary_index=False. Give one share."
            )
        deviation = None if options.baseline_std is None else self._baseline_std(options.baseline_std)
        self.baseline_std = deviation
        network = Network.for_method(options.method, options.model) if options.vary_index else None
        solvent = None if options.solvent is None else material(options.solvent)
        if (
            stack is not None
            and not options.vary_index
            and isinstance(nm := stack.stated_nm[stack.film_at or 0], tuple)
            and not is_range(nm)
        ):
            raise InputError(
                "With vary_index=False it is the thickness that is measured, so it cannot be fixed. Give a "
                "rough value, a range or '?'."
            )
        self.conversion = Conversion(
            options.quantity, relative=stack is not None and options.quantity not in ABSOLUTE
        )
        self.noise = self.noise_rows(options.noise)
        self.setup = Setup(
            Detector(Bins.of(axis)),
            self.baseline,
            stack,
            options.na,
            self.conversion.relative,
            options.method,
            network,
            bool(options.vary_thickness),
            options.dispersion,
            bool(options.free_scale),
            deviation,
            is_borrowed=deviation is None and table is not None and is_borrowed(table, axis),
            mixture=table if isinstance(table, MixedMaterial) else None,
            vary_index=bool(options.vary_index),
            solvent=None if solvent is None else solvent.nk(axis),
        )
        self._stated_bare = stack.reflectance(None, 0) if stack and self.conversion.relative else 1.0
        self._bare_scale, self._binned_baseline = 1.0, self.baseline
        self._settings = {
            **{name: getattr(options, name) for name in ("quantity", "method", "dispersion")},
            **{
                name: bool(getattr(options, name))
                for name in ("despike", "vary_thickness", "vary_index", "free_scale")
            },
            "solvent": None if solvent is None else solvent.name_over(axis),
            "baseline": None if table is None else table.name_over(axis),
            "stack": None if stack is None else stack.description,
            "na": None if options.na is None else float(options.na),
            "angle": float(view.angle),
            "polarisation": view.polarisation,
            "model": None if network is None else network.about["command"],
        }

    def adapt(self, rows: Array, bare: Array | None, is_whole: bool = False) -> None:
        """Unless the rows are the whole series, later spectra may have sharper lines than these."""
        self.use(self.detector_for(rows, bare, is_whole=is_whole))

    def detector_for(
        self, rows: Array, bare: Array | None, enough_bins: int = ENOUGH_BINS, is_whole: bool = False
    ) -> Detector:
        """Finds the spectra's smoothing, how far they can be binned, and their scale if it is free."""
        picks = np.unique(np.linspace(0, len(rows) - 1, SPECTRA_FOR_NOISE).astype(int))
        bare = None if bare is None else bare[picks % len(bare)]
        spectra = self.conversion.to_model(rows[picks], bare)
        if self.setup.free_scale and self.stack is not None:
            self.conversion = replace(self.conversion, scale=_scale(spectra, self.setup.without_film()))
            if bare is not None and self.conversion.quantity != "counts":
                self._bare_scale = _scale(bare, self.stack.reflectance(None, 0))
        if bare is not None and self.conversion.quantity != "counts":
            spectra = np.vstack([spectra, self._bare_to_model(bare[:1])])
        smoothing = find_smoothing(spectra)
        self.setup = replace(self.setup, detector=Detector(Bins.of(self.wavelength), smoothing))
        cleaned = [self.one_without_spikes(row, None, []) for row in spectra]
        bins = choose_bins(self.wavelength, cleaned, smoothing, self.baseline, enough_bins)
        return Detector(bins, smoothing, detail(bins, cleaned, smoothing) if is_whole else None)

    def use(self, detector: Detector) -> None:
        self.setup = replace(self.setup, detector=detector)
        if not (bins := detector.bins).are_pixels:
            self._binned_baseline, deviation, solvent = (
                None if x is None else np.interp(bins.wavelength, self.wavelength, x)
                for x in (self.baseline, self.setup.baseline_std, self.setup.solvent)
            )
            self.setup = replace(
                self.setup,
                baseline=self._binned_baseline,
                baseline_std=deviation,
                solvent=solvent,
                stack=None
                if self.stack is None
                else sample_stack(self.stack.tabulated, bins.wavelength, self.view),
            )

    def on_pixels(self, index: Array, deviation: Array, like_baseline: bool = True) -> tuple[Array, Array]:
        """n + ik and its deviation. If it is `like_baseline`, only the change from that is interpolated."""
        bins = self.setup.detector.bins
        if not bins.are_pixels and self.baseline is not None and like_baseline:
            index = self.baseline + bins.on_pixels(index - self._binned_baseline)
        else:
            index = bins.on_pixels(index)
        return np.maximum(index.real, 0) + 1j * np.maximum(index.imag, 0), bins.bands_on_pixels(deviation)

    def settings(self) -> dict[str, Any]:
        detector = self.setup.detector
        return {
            **self._settings,
            "correlated_pixels": round(detector.smoothing.length, 1),
            "pixels_a_bin": int(detector.bins.sizes.max()),
            "versions": dict(_versions()),
        }

    def _baseline_std(self, given: ArrayLike) -> Array:
        """n_std + i k_std."""
        values = as_numbers(given, "baseline_std", complex)
        if values.shape not in ((), self.wavelength.shape):
            raise InputError(
                f"baseline_std must be one number, or one for each of the {len(self.wavelength)} "
                f"wavelengths, but it has shape {values.shape}."
            )
        if not (np.isfinite(values).all() and values.real.min() >= 0 <= values.imag.min()):
            raise InputError("baseline_std must be a standard deviation, finite and not below 0.")
        values = np.broadcast_to(values, self.wavelength.shape)[self._order]
        return values if values.imag.any() else values * (1 + 1j)

    def read_as(self, quantity: str) -> Run:
        """The same run, if its spectra were another contrast."""
        twin = copy(self)
        twin.conversion = replace(self.conversion, quantity=quantity)
        return twin

    def noise_rows(self, noise: ArrayLike | None) -> Array | None:
        if noise is None:
            return None
        values = as_numbers(noise, "noise")
        rows = self.rows(np.full(len(self.wavelength), values) if values.ndim == 0 else values, "noise")
        if np.any(rows <= 0) or np.isnan(rows).all():
            raise InputError("noise must be a standard deviation above 0, in the units of the spectra.")
        return rows

    def rows(self, values: ArrayLike, what: str) -> Array:
        """`values` as (state, wavelength), in ascending wavelength, with NaN for what is not finite."""
        if getattr(values, "size", 0) > MOST_VALUES:
            raise InputError(f"{what} holds over {MOST_VALUES:,} values. Split the run, or use a Tracker.")
        rows, pixels = as_numbers(values, what), len(self.wavelength)
        if rows.ndim not in (1, 2) or rows.shape[-1] != pixels or not rows.size:
            hint = " Transpose it." if rows.ndim == 2 and len(rows) == pixels else ""
            raise InputError(
                f"{what} must have shape (states, {pixels}) or ({pixels},), to match the wavelengths, "
                f"but it has shape {rows.shape}.{hint}"
            )
        return np.where(np.isfinite(rows), rows, np.nan).reshape(-1, pixels)[:, self._order]

    def bare_rows(self, bare: ArrayLike | None, states: int | None = None) -> Array | None:
        if bare is None:
            return None
        rows = self.rows(bare, "bare")
        if states is not None and len(rows) not in (1, states):
            raise InputError(
                f"bare must hold one spectrum, or one for each of the {states} states, not {len(rows)}."
            )
        if self.conversion.quantity != "counts" and not (self.setup.free_scale or self.view.is_ellipsometric):
            check_reflectance(rows, "bare", self.view.measured)
        return rows

    def without_spikes(self, rows: Array, bare: Array | None = None) -> Array:
        """A series with NaN at its spikes, which show best once the lamp is divided out."""
        if not self._options.despike:
            return rows
        return np.where(
            find_spikes(self.wavelength, self._lampless(rows, bare), self._roughness), np.nan, rows
        )

    def one_without_spikes(self, values: Array, bare: Array | None, earlier: list[Array]) -> Array:
        """The same for a spectrum of which only those before are known."""
        if not self._options.despike:
            return values
        own, *others = self._lampless(np.array([values, *earlier]), bare)
        return np.where(spikes_in(self.wavelength, own, others, self._roughness), np.nan, values)

    @property
    def _roughness(self) -> float:
        """A pixel's deviation, over that which its scatter suggests."""
        smoothing = self.setup.detector.smoothing
        return max(smoothing.excess / np.sqrt(smoothing.length), 1.0)

    def _lampless(self, rows: Array, bare: Array | None) -> Array:
        if self.view.is_ellipsometric or (bare is not None and self.conversion.quantity == "counts"):
            return self.conversion.to_model(rows, bare)
        return rows

    def _bare_to_model(self, bare: Array) -> Array:
        return self.conversion.to_model(bare, None) if self.view.is_ellipsometric else bare * self._bare_scale

    def check_level(self, spectra: Array, bare: Array | None) -> None:
        if self.view.is_ellipsometric:
            check_degrees(spectra, self.view.measured)
        if self.setup.free_scale or self.view.is_ellipsometric:
            return
        check_reflectance(
            self.conversion.to_model(spectra, bare) * self._stated_bare,
            "the spectra",
            self.conversion.quantity,
        )

    def level_doubts(self, values: Array, bare: Array | None) -> list[str]:
        """Of one spectrum in a series that has passed `check_level`."""
        try:
            self.check_level(values, bare)
        except InputError:
            return ["This spectrum cannot be a reflectance. Did the lamp or the exposure change?"]
        return []

    def frame(self, values: Array, bare: Array | None, fit_bare: bool, noise: Array | None = None) -> Frame:
        """`bare` always serves to convert the spectrum; it is also fitted if `fit_bare`."""
        detector, conversion = self.setup.detector, self.conversion
        modelled = conversion.to_model(values, bare)
        if noise is not None:  # a pixel whose noise is not known is left out
            noise = abs(self.view.apart(conversion.to_model(values + noise, bare), modelled))
            modelled = np.where(np.isnan(noise), np.nan, modelled)
        frame = {SPECTRUM: detector.spectrum(modelled, noise)}
        if bare is not None and fit_bare and conversion.quantity != "counts":
            frame[BARE] = detector.spectrum(self._bare_to_model(bare))
        return frame

    def noise_at(self, place: int) -> Array | None:
        return None if self.noise is None else self.noise[place % len(self.noise)]

    def check_noise(self, states: int) -> None:
        if self.noise is not None and len(self.noise) not in (1, states):
            each = f", or one for each of the {states} states" * (states > 1)
            raise InputError(f"noise must hold one spectrum{each}, not {len(self.noise)}.")

    def first_frame(self, values: Array, bare: Array | None, fit_bare: bool = True, place: int = 0) -> Frame:
        frame = self.frame(values, bare, fit_bare, self.noise_at(place))
        for channel, spectrum in frame.items():
            name = NAMES[channel].capitalize()
            if spectrum.known.mean() < FEWEST_KNOWN:
                raise InputError(
                    f"{name} lacks most of its pixels. Crop the range, or start from another state."
                )
            if not spectrum.is_lit:
                raise InputError(
                    f"{name} holds no light above its noise. Check the file, or start from another state."
                )
        return frame


def _scale(spectra: Array, like: Array) -> float:
    """The factor that brings spectra to about the level of `like`."""
    level = np.median(spectra[np.isfinite(spectra)]) if np.isfinite(spectra).any() else 0
    return float(max(like.mean(), 0.1) / level) if level > 0 else 1.0


def state_number(baseline_state: object, states: int) -> int:
    if not isinstance(baseline_state, Integral) or not -states <= int(baseline_state) < states:
        raise InputError(
            f"baseline_state must be a row of the spectra, 0 to {states - 1}, not {baseline_state!r}."
        )
    return int(baseline_state) % states


@cache
def _versions() -> dict[str, str]:
    """Of those that are installed: ONNX Runtime may have been left out, or be another build of it."""
    return {
        name: found.version for name in RECORDED_VERSIONS for found in islice(distributions(name=name), 1)
    }
