"""What a retrieval returns: plain data."""

from dataclasses import dataclass, field
from typing import Any

from reflectornn.arrays import Array
from reflectornn.optics.stack import Stack


@dataclass(frozen=True, eq=False)
class State:
    """One state of the film. Each array runs over `wavelength`."""

    wavelength: Array
    n: Array
    k: Array
    n_std: Array
    k_std: Array
    fit: Array  # the modelled spectrum, as the quantity that was measured
    trusted: bool
    reasons: str  # why it is not trusted; empty if it is
    thickness: float  # nm
    thickness_std: float
    method: str
    stimulus: float  # its number in the run


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A whole run. Arrays are (state, wavelength), with wavelength ascending, in nm.

    `n_std` and `k_std` are one standard deviation. `method` is the method that ran, which is
    "physics" where "hybrid" was asked for and the network could not serve.
    """

    wavelength: Array
    stimulus: Array
    n: Array
    k: Array
    n_std: Array
    k_std: Array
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

    def __repr__(self) -> str:
        return (
            f"Result({len(self.n)} states, {int(self.trusted.sum())} trusted, "
            f"{self.wavelength[0]:g}-{self.wavelength[-1]:g} nm, "
            f"film {self.thickness:.4g} +- {self.thickness_std:.2g} nm, {self.method})"
        )
