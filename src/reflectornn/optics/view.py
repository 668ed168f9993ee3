"""A view says which quantity is measured, at which angle and with which polarisation."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError

REFLECTANCE, TRANSMITTANCE, PSI, DELTA = "reflectance", "transmittance", "psi", "delta"
DEGREES = {PSI: 90.0, DELTA: 180.0}  # in one of the model's units, so that all are of a reflectance's size
TURN = 2.0  # of delta, in those units
SHARE_OF_S = {"s": 1.0, "p": 0.0, None: 0.5}


@dataclass(frozen=True)
class View:
    """`angle` is in degrees from the normal, in the medium above the sample."""

    measured: str = REFLECTANCE
    angle: float = 0.0
    polarisation: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.angle, Real) or not 0 <= float(self.angle) < 90:
            raise InputError(f"angle is in degrees from the normal, 0 to under 90, not {self.angle!r}.")
        if self.is_ellipsometric and not self.angle:
            raise InputError(f"{self.measured} needs the angle of incidence, in degrees from the normal.")
        if self.is_ellipsometric and self.polarisation:
            raise InputError(f"{self.measured} compares p with s, so it takes no polarisation.")

    @property
    def is_ellipsometric(self) -> bool:
        return self.measured in DEGREES

    @property
    def is_beam(self) -> bool:
        """This is true for a spectrophotometer's beam, with no objective to defocus or add stray light."""
        return bool(self.angle) or self.measured == TRANSMITTANCE

    def apart(self, values: Array, others: Array) -> Array:
        """Return `values - others`. For delta, the difference is wrapped to within half a turn."""
        difference = values - others
        return difference - TURN * np.rint(difference / TURN) if self.measured == DELTA else difference

    def unwrapped(self, values: Array) -> Array:
        return np.unwrap(values, period=TURN) if self.measured == DELTA else values
