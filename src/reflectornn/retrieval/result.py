"""A retrieval returns its results in these plain data classes."""

from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from reflectornn.arrays import Array
from reflectornn.measurement.bad_pixels import any_of
from reflectornn.optics.stack import Stack
from reflectornn.retrieval.rounding import with_deviation
from reflectornn.retrieval.summary import as_html

VACUUM_OHMS = 376.730313
Z_95 = 1.96  # deviations from a value to the edge of its 95% band


@dataclass(frozen=True, eq=False, repr=False)
class Parameter:
    """A fitted quantity has `value` and `std` in the starting state, and `values` and `stds` in all."""

    value: float
    std: float
    unit: str
    values: Array  # in each state
    stds: Array

    @classmethod
    def of(cls, values: Array, stds: Array, unit: str, first: int) -> Parameter:
        return cls(float(values[first]), float(stds[first]), unit, values, stds)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameter) and all(
            map(np.array_equal, astuple(self), astuple(other), strict=True)
        )

    def __repr__(self) -> str:
        return f"Parameter({with_deviation(self.value, self.std, self.unit)})"


@dataclass(frozen=True, eq=False)
class State:
    """This is the result for one state of the film. Each array has a value for each `wavelength`."""

    wavelength: Array
    n: Array
    k: Array
    n_std: Array
    k_std: Array
    dn: Array  # the change from the starting state, which is known far better than the values
    dk: Array
    dn_std: Array
    dk_std: Array
    fit: Array  # the modelled spectrum, as the quantity that was measured
    trusted: bool
    reasons: str  # why it is not trusted; empty if it is
    thickness: float  # nm
    thickness_std: float
    method: str
    stimulus: float  # its number in the run
    rate: float = np.nan  # as in a Result, but from this state and those before it alone
    rate_std: float = np.nan
    share: float = np.nan  # as in a Result
    share_std: float = np.nan

    def __repr__(self) -> str:
        verdict = "trusted" if self.trusted else f"not trusted: {self.reasons}"
        return (
            f"State({self.stimulus:g}, film {self.thickness:.4g} +- {self.thickness_std:.2g} nm, {verdict})"
        )


@dataclass(frozen=True, eq=False)
class Phase:
    """A phase is one of the two materials in a mixed film. Its arrays follow the result's `wavelength`."""

    name: str
    n: Array
    k: Array
    n_std: Array
    k_std: Array


@dataclass(frozen=True, eq=False, repr=False)
class ChannelResult:
    """This is one channel of a joint result. It has a row for every state, or only for the starting state."""

    name: str  # unique in its result, such as "2 (thin, T)"
    sample: str | None
    instrument: str | None
    quantity: str
    na: float | None
    angle: float
    polarisation: str | None
    stack: Stack  # as stated, with each material as a table on `wavelength`
    wavelength: Array  # ascending
    spectra: Array  # as given
    bare: Array | None
    noise: Array | None  # as given
    fit: Array
    left_out: Array  # the pixels that were not fitted
    thicknesses: Array  # the film's, for each row
    thicknesses_std: Array
    disagreement: str  # how it disagrees with the other channels; empty if it does not

    @property
    def thickness(self) -> float:
        """This is the film's thickness in the channel's first row, in nm."""
        return float(self.thicknesses[0])

    @property
    def thickness_std(self) -> float:
        return float(self.thicknesses_std[0])

    def __repr__(self) -> str:
        film = with_deviation(self.thickness, self.thickness_std, "nm")
        return f"ChannelResult({self.name}, film {film}{', disagrees' * bool(self.disagreement)})"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """This is the result for a whole series.

    Arrays have the shape (state, wavelength), and wavelengths are in nm, in ascending order.
    `n_std` and `k_std` are one standard deviation. Use only the states for which `trusted` is true;
    `reasons` explains the others. `method` is the method that ran. It is "physics" if "hybrid" was asked
    for and the network could not be used.
    """

    wavelength: Array
    stimulus: Array
    n: Array
    k: Array
    n_std: Array
    k_std: Array
    dn_std: Array  # of the change from the starting state, which is known far better than the values
    dk_std: Array
    fit: Array
    trusted: Array
    reasons: list[str]
    thickness: float
    thickness_std: float
    method: str
    spectra: Array  # the inputs, as given
    bare: Array | None
    baseline: Array | None  # n + ik
    settings: dict[str, Any] = field(default_factory=dict)
    stimulus_unit: str = ""
    stack: Stack | None = None  # as stated, with each material as a table on `wavelength`
    left_out: dict[str, Array] = field(default_factory=dict)  # by reason, the pixels that were not fitted
    thicknesses: Array | None = None  # of each state; None in a result of format version 1 or 2
    thicknesses_std: Array | None = None
    parameters: dict[str, Parameter] = field(default_factory=dict)  # all else that was fitted, by name
    noise: Array | None = None  # as given
    budget: dict[str, Array] = field(default_factory=dict)  # by cause, each state's rms error of n + ik
    baseline_std: Array | None = None  # as given: n_std + i k_std
    channels: list[ChannelResult] = field(default_factory=list)  # of a joint retrieval, in the order given
    time: Array | None = None  # of each state, in seconds, as given
    rate: Array | None = None  # of each state's thickness, if that was asked to vary
    rate_std: Array | None = None
    rate_unit: str = ""  # "nm/s"; with no times, nm for each unit of the stimulus, or for each state
    share: Array | None = None  # of each state's volume, that the second of `phases` fills
    share_std: Array | None = None
    phases: list[Phase] = field(default_factory=list)  # none, or the two whose mixtures explain the states

    @property
    def used_spectra(self) -> Array:
        """This is `spectra` with NaN at every pixel that was left out."""
        return np.where(any_of(self.left_out, self.spectra.shape), np.nan, self.spectra)

    @property
    def dn(self) -> Array:
        """This is the change of n from the starting state."""
        return self.n - self.n[self.settings["baseline_state"]]

    @property
    def dk(self) -> Array:
        return self.k - self.k[self.settings["baseline_state"]]

    @property
    def eps(self) -> Array:
        """This is the permittivity, eps1 + i eps2."""
        return (self.n + 1j * self.k) ** 2

    @property
    def eps_std(self) -> Array:
        """Its real and imaginary parts are the standard deviations of eps1 and eps2.

        Each assumes the correlation between n and k that makes it largest.
        """
        return 2 * (
            self.n * self.n_std + self.k * self.k_std + 1j * (self.k * self.n_std + self.n * self.k_std)
        )

    @property
    def sheet_conductivity(self) -> Array:
        """The sheet conductivity is -i omega eps0 thickness (eps - 1), in siemens."""
        return -1j * self._siemens(self.thickness, self.thicknesses) * (self.eps - 1)

    @property
    def sheet_conductivity_std(self) -> Array:
        """Its real and imaginary parts are the standard deviations of those of `sheet_conductivity`.

        They include the uncertainty of the thickness.
        """
        of_thickness = -1j * self._siemens(self.thickness_std, self.thicknesses_std) * (self.eps - 1)
        of_eps = self._siemens(self.thickness, self.thicknesses) * self.eps_std
        return np.hypot(of_eps.imag, of_thickness.real) + 1j * np.hypot(of_eps.real, of_thickness.imag)

    def _siemens(self, at_start: float, in_each: Array | None) -> Array:
        varies = self.settings.get("vary_thickness") or self.settings.get("process")
        nm = np.reshape(in_each if varies and in_each is not None else at_start, (-1, 1))
        return 2 * np.pi * nm / (self.wavelength * VACUUM_OHMS)

    def labels(self, states: Array) -> dict[str, Array]:
        """Return the columns that identify these states in a table."""
        return {
            "state": states,
            "stimulus": self.stimulus[states],
            "unit": np.full(len(states), self.stimulus_unit),
        }

    def name_of(self, state: int) -> str:
        """Return a state's name, such as "3 (80 C)"."""
        if not self.stimulus_unit and self.stimulus[state] == state:
            return str(state)
        return f"{state} ({' '.join(f'{self.stimulus[state]:g} {self.stimulus_unit}'.split())})"

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        return (
            f"Result({len(self.n)} states, {int(self.trusted.sum())} trusted, "
            f"{self.wavelength[0]:g}-{self.wavelength[-1]:g} nm, "
            f"film {self.thickness:.4g} +- {self.thickness_std:.2g} nm, {self.method})"
        )
