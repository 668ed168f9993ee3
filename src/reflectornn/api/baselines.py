"""A baseline in any form that a user may give, as a table."""

from dataclasses import replace

import numpy as np

from reflectornn.api.optics import material
from reflectornn.api.options import Baseline, Options
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.materials import Material
from reflectornn.retrieval.result import Result


def is_borrowed(baseline: Material, wavelength: Array) -> bool:
    """A number, a formula or a page of the library is another sample's."""
    return type(baseline) is not Material or not np.ptp(abs(baseline.nk(wavelength)))


def baseline_table(baseline: Baseline, wavelength: Array) -> Material:
    if isinstance(baseline, np.ndarray | list | tuple):
        return Material(wavelength, baseline, "baseline")
    return material(baseline)  # type: ignore[arg-type]


def with_bands_of_result(options: Options, wavelength: Array) -> Options:
    """A result serves as a table, with its bands as the deviation unless that is stated."""
    if not isinstance(result := options.baseline, Result):
        return options
    first, axis = result.settings["baseline_state"], result.wavelength
    if not result.trusted[first]:
        raise InputError(f"The result that is the baseline is not trusted: {result.reasons[first]}")
    table = Material(axis, result.n[first] + 1j * result.k[first], f"state {first} of an earlier result")
    bands = np.interp(wavelength, axis, result.n_std[first] + 1j * np.maximum(result.k_std[first], 1e-9))
    return replace(
        options, baseline=table, baseline_std=bands if options.baseline_std is None else options.baseline_std
    )
