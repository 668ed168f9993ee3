"""Finds which wavelengths of the spectra determine n, by perturbing one run or by correlating many."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.quantities import Conversion

NUDGE, TOP_SHARE = 0.02, 0.1
MOST_POINTS = 512  # along each wavelength axis; finer pixels are taken in groups


@dataclass(frozen=True, eq=False)
class Sensitivity:
    wavelength: Array  # of each nudge
    response: Array  # (nudged wavelength, wavelength): the change of n
    spectrum: Array
    n: Array
    state: int
    quantity: str
    state_name: str = ""
    bare: Array | None = None  # the counts against which a spectrum of counts is drawn

    @property
    def importance(self) -> Array:
        """Return the mean absolute change of n, for a perturbation at each wavelength."""
        return abs(self.response).mean(1)

    @property
    def top(self) -> Array:
        """Whether each wavelength is among the most important tenth."""
        return self.importance > np.quantile(self.importance, 1 - TOP_SHARE)

    def table(self) -> dict[str, Array]:
        return {"wavelength_nm": self.wavelength, "mean_change_of_n": self.importance, "top_tenth": self.top}

    def __repr__(self) -> str:
        marked = self.wavelength[self.top]
        bands = np.split(marked, 1 + np.flatnonzero(np.diff(marked) > 0.015 * np.ptp(self.wavelength)))
        spans = [
            "-".join(dict.fromkeys(f"{end:.0f}" for end in band[[0, -1]])) for band in bands if len(band)
        ]
        return (
            f"In state {self.state_name}, a nudge of {NUDGE:.0%} at one wavelength changes n by "
            f"{self.importance.mean():.2g} on average, and by at most {self.importance.max():.2g}.\n"
            f"The top {TOP_SHARE:.0%}: {', '.join(spans) or 'no'} nm"
        )


@dataclass(frozen=True, eq=False)
class Correlation:
    wavelength: Array
    matrix: Array  # (wavelength of the spectrum, wavelength of n): Pearson's r; NaN where either is constant
    samples: int

    def table(self) -> dict[str, Array]:
        columns = {f"n at {at:.6g} nm": x for at, x in zip(self.wavelength, self.matrix.T, strict=True)}
        return {"spectrum_wavelength_nm": self.wavelength, **columns}

    def __repr__(self) -> str:
        size = abs(np.nan_to_num(self.matrix))
        return (
            f"Over {self.samples} spectra, the mean |r| between the spectrum and n is "
            f"{size.diagonal().mean():.2f} at the same wavelength, and {size.mean():.2f} over all pairs."
        )


def map_sensitivity(
    wavelength: Array, spectrum: Array, quantity: str, state: int, retrieve_n: Callable[[Array], Array]
) -> Sensitivity:
    """`retrieve_n` returns the state's n when its spectrum is replaced by the given one."""
    groups = np.array_split(np.arange(len(wavelength)), min(len(wavelength), MOST_POINTS))
    starts, sizes = [group[0] for group in groups], [len(group) for group in groups]

    def grouped(values: Array) -> Array:
        return np.add.reduceat(values, starts) / sizes

    n, response, conversion = retrieve_n(spectrum), [], Conversion(quantity, relative=True)
    for group in groups:
        nudged = spectrum.copy()
        nudged[group] = conversion.from_ratio((1 + NUDGE) * conversion.as_ratio(spectrum[group]))
        response.append(grouped(retrieve_n(nudged) - n))
    return Sensitivity(
        grouped(wavelength), np.array(response), grouped(spectrum), grouped(n), state, quantity
    )


def correlate(wavelength: Array, spectra: Array, n: Array) -> Correlation:
    """Correlate the spectra with n across samples. Both arrays have shape (sample, wavelength)."""

    def standard(values: Array) -> Array:
        spread = values.std(0)
        return (values - values.mean(0)) / np.where(spread > 1e-12 * abs(values).max(), spread, np.nan)

    return Correlation(wavelength, standard(spectra).T @ standard(n) / len(n), len(n))
