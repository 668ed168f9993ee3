"""Checks what a user gives to `retrieve` or `Tracker`, and puts it in the retrieval's terms."""

from functools import cache
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reflectornn.api.optics import as_wavelength, material, sample_stack
from reflectornn.api.stack_text import EXAMPLE
from reflectornn.arrays import Array, as_numbers
from reflectornn.errors import InputError
from reflectornn.measurement.quantities import QUANTITIES, Conversion, check_reflectance, choose
from reflectornn.measurement.spectra import MOST_VALUES
from reflectornn.measurement.spikes import find_spikes, spikes_in
from reflectornn.networks.inference import Network
from reflectornn.optics.materials import Material, MaterialLike
from reflectornn.optics.stack import Stack, check_aperture
from reflectornn.retrieval.setup import Frame, Setup
from reflectornn.retrieval.spectrum import Spectrum
from reflectornn.retrieval.trust import FEWEST_KNOWN

METHODS = ("hybrid", "network", "physics", "tauc-lorentz")
FEWEST_PIXELS, MOST_PIXELS = 16, 20_000
RECORDED_VERSIONS = ("reflectornn", "numpy", "scipy", "onnxruntime", "refractiveindex")

Baseline = MaterialLike | ArrayLike


class Run:
    """The checked settings of one run."""

    def __init__(
        self,
        wavelength: ArrayLike,
        has_bare: bool,
        baseline: Baseline | None,
        stack: Stack | str | None,
        na: float | None,
        quantity: str,
        method: str,
        model: str | Path | None,
        despike: bool,
        vary_thickness: bool,
    ) -> None:
        self._despike = despike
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
        quantity, method = choose(quantity, QUANTITIES, "quantity"), choose(method, METHODS, "method")
        if method == "tauc-lorentz" and stack is None:
            raise InputError(f"The method 'tauc-lorentz' needs a stated stack, such as {EXAMPLE}.")
        if vary_thickness and (stack is None or baseline is None or method not in ("hybrid", "physics")):
            raise InputError(
                "vary_thickness needs both a baseline and a stack, and the method 'hybrid' or 'physics'."
            )
        check_enough(stack is not None, has_bare, baseline is not None, quantity)
        sampled = None if stack is None else sample_stack(stack, axis)
        if sampled is not None and not sampled.film_nm:
            raise InputError(f"The stack must hold the film, with a thickness above 0, as in {EXAMPLE}.")
        if na is not None:
            check_aperture(na, 1.0 if sampled is None else float(np.sqrt(sampled.immersion.min())))
        table = None if baseline is None else _baseline(baseline, given)
        network = Network.load(model) if method in ("hybrid", "network") else None
        self.conversion = Conversion(quantity, relative=sampled is not None and quantity != "reflectance")
        index = None if table is None else table.nk(axis)
        self.setup = Setup(
            axis, index, sampled, na, self.conversion.relative, method, network, bool(vary_thickness)
        )
        self._stated_bare = sampled.reflectance(None, 0) if sampled and self.conversion.relative else 1.0
        self._settings = {
            "quantity": quantity,
            "method": method,
            "despike": bool(despike),
            "vary_thickness": bool(vary_thickness),
            "baseline": None if table is None else table.name,
            "stack": None if sampled is None else sampled.description,
            "na": None if na is None else float(na),
            "model": None if network is None else network.about["command"],
        }

    def settings(self) -> dict[str, Any]:
        return {**self._settings, "versions": dict(_versions())}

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
        if self.conversion.quantity != "counts":
            check_reflectance(rows, "bare")
        return rows

    def without_spikes(self, rows: Array, bare: Array | None = None) -> Array:
        """A series with NaN at its spikes, which show best once the lamp is divided out."""
        if not self._despike:
            return rows
        return np.where(find_spikes(self.wavelength, self._lampless(rows, bare)), np.nan, rows)

    def one_without_spikes(self, values: Array, bare: Array | None, earlier: list[Array]) -> Array:
        """The same for a spectrum of which only those before are known."""
        if not self._despike:
            return values
        own, *others = self._lampless(np.array([values, *earlier]), bare)
        return np.where(spikes_in(self.wavelength, own, others), np.nan, values)

    def _lampless(self, rows: Array, bare: Array | None) -> Array:
        return (
            rows
            if bare is None or self.conversion.quantity != "counts"
            else self.conversion.to_model(rows, bare)
        )

    def check_level(self, spectra: Array, bare: Array | None) -> None:
        check_reflectance(
            self.conversion.to_model(spectra, bare) * self._stated_bare,
            "the spectra",
            self.conversion.quantity,
        )

    def frame(self, values: Array, bare: Array | None, fit_bare: bool) -> Frame:
        """`bare` always serves to convert the spectrum; it is also fitted if `fit_bare`."""
        spectrum = Spectrum.of(self.conversion.to_model(values, bare))
        if bare is None or not fit_bare or self.conversion.quantity == "counts":
            return Frame(spectrum)
        return Frame(spectrum, Spectrum.of(bare))

    def first_frame(self, values: Array, bare: Array | None, fit_bare: bool = True) -> Frame:
        frame = self.frame(values, bare, fit_bare)
        for name, spectrum in zip(("The starting spectrum", "The bare spectrum"), frame, strict=True):
            if spectrum is not None and spectrum.known.mean() < FEWEST_KNOWN:
                raise InputError(
                    f"{name} lacks most of its pixels. Crop the range, or start from another state."
                )
            if spectrum is not None and not spectrum.is_lit:
                raise InputError(
                    f"{name} holds no light above its noise. Check the file, or start from another state."
                )
        return frame


def state_number(baseline_state: object, states: int) -> int:
    if not isinstance(baseline_state, Integral) or not -states <= int(baseline_state) < states:
        raise InputError(
            f"baseline_state must be a row of the spectra, 0 to {states - 1}, not {baseline_state!r}."
        )
    return int(baseline_state) % states


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in RECORDED_VERSIONS}


def _baseline(baseline: Baseline, wavelength: Array) -> Material:
    if isinstance(baseline, np.ndarray | list | tuple):
        return Material(wavelength, baseline, "baseline")
    return material(baseline)  # type: ignore[arg-type]


def check_enough(stated: bool, has_bare: bool, has_baseline: bool, quantity: str) -> None:
    missing = [name for name, given in (("bare", has_bare), ("baseline", has_baseline)) if not given]
    if not stated and missing:
        raise InputError(
            f"With no stack stated, the retrieval needs {' and '.join(missing)}: "
            "bare is the spectrum without "
            f"the film, and baseline is the film's n, k in one state. Or state the stack, as in {EXAMPLE}."
        )
    if quantity == "counts" and not (stated and has_bare):
        raise InputError(
            "Counts need both a stack and the bare counts. Otherwise, convert them to reflectance."
        )
