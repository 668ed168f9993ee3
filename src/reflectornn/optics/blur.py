"""Blurs spectra by a spectrometer's resolution."""

from collections.abc import Callable

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError

Blur = Callable[[Array], Array]  # of values (wavelength, ...)
FULL_WIDTH = 2.354820  # of a Gaussian at half its height, in its deviations
REACH = 1.6  # in full widths, beyond which the weight is below 0.1%
MOST_WEIGHTS = 20_000_000


def no_blur(values: Array) -> Array:
    return values


def gaussian_blur(wavelength: Array, full_width: float) -> Blur:
    """Return a Gaussian blur over these wavelengths, which may have any order and spacing."""
    if not full_width or len(wavelength) < 2:
        return no_blur
    from scipy.sparse import csr_array

    order = np.argsort(wavelength)
    axis = wavelength[order]
    # Near an end the window narrows on both sides, since a lopsided one would shift the spectrum.
    reach = np.minimum(REACH * full_width, np.minimum(axis - axis[0], axis[-1] - axis)) + 1e-9
    first, stop = np.searchsorted(axis, axis - reach), np.searchsorted(axis, axis + reach, "right")
    if (stop - first).sum() > MOST_WEIGHTS:
        raise InputError(f"A resolution of {full_width:g} nm spans too many of these pixels. Bin them.")
    rows = np.repeat(np.arange(len(axis)), stop - first)
    columns = np.arange(len(rows)) - np.repeat(np.cumsum(stop - first) - stop, stop - first)
    widths = np.minimum(np.gradient(axis), full_width) + 1e-12
    weights = 0.5 ** (2 * (axis[columns] - axis[rows]) / full_width) ** 2 * widths[columns]
    matrix = csr_array((weights / np.bincount(rows, weights)[rows], (order[rows], order[columns])))
    return matrix.__matmul__
