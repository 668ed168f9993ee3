"""Holds spectra as plain data, as they were read."""

from dataclasses import dataclass, field

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError

MOST_VALUES = 50_000_000


@dataclass(frozen=True, eq=False)
class Spectra:
    wavelength: Array  # ascending, in nm
    values: Array  # (state, wavelength); percent has been divided by 100
    quantity: str = "reflectance"
    stimulus: Array | None = None  # from heads or file names such as "80 C"
    stimulus_unit: str = ""
    quantity_known: bool = False  # whether the file or the caller said so
    exposure: Array | None = None  # of each state, in seconds, if the files say
    light: Array | None = None  # reference - dark, if the files hold the counts behind their values
    names: list[str] = field(default_factory=list)  # of each state: its column's head, or its file's name
    dark_subtracted: bool = False  # whether the files say that their counts have lost their dark
    counted_for: Array | None = None  # of counts a second: each state's real exposure, or 1 if unknown
    unread: list[str] = field(default_factory=list)  # the heads of columns that are not states
    angle: float | None = None  # of incidence, in degrees, if it is known
    polarisation: str | None = None
    noise: Array | None = None  # the deviation of each value, if the file gives it
    time: Array | None = None  # when each state was recorded, in seconds from the first, if that is known

    def __repr__(self) -> str:
        return (
            f"Spectra({len(self.values)} x {len(self.wavelength)}, "
            f"{self.wavelength[0]:g}-{self.wavelength[-1]:g} nm, {self.quantity})"
        )

    @property
    def channel_name(self) -> str:
        """Return a name such as "reflectance (s) at 60 deg"."""
        polarised = f" ({self.polarisation})" if self.polarisation else ""
        return self.quantity + polarised + ("" if self.angle is None else f" at {self.angle:g} deg")

    @property
    def reach(self) -> tuple[float, float]:
        """Return the range of wavelengths that the pixels cover, with half a step added at each end."""
        own = self.wavelength
        slack = 0.5 * float(np.median(np.diff(own))) if len(own) > 1 else 0.0
        return own[0] - slack, own[-1] + slack

    def on(self, wavelength: Array, name: str) -> Array:
        """Return the values at other wavelengths, which these spectra must cover."""
        low, high = self.reach
        if wavelength[0] < low or wavelength[-1] > high:
            raise _too_narrow(name, self.wavelength, wavelength)
        return self.resampled(wavelength)

    def resampled(self, wavelength: Array) -> Array:
        if self.quantity != "delta" or np.array_equal(wavelength, self.wavelength):
            return regrid(wavelength, self.wavelength, self.values)
        # Between 359 and 1 degrees lies 0, not 180.
        before = self.values[:, (np.searchsorted(self.wavelength, wavelength, "right") - 1).clip(0)]
        turned = regrid(wavelength, self.wavelength, np.exp(1j * np.radians(self.values)))
        return before + np.angle(turned * np.exp(-1j * np.radians(before)), deg=True)

    def noise_on(self, wavelength: Array) -> Array | None:
        return None if self.noise is None else regrid(wavelength, self.wavelength, self.noise)


def regrid(wavelength: Array, own: Array, values: Array) -> Array:
    """Interpolate rows of values onto other wavelengths. A bad pixel spoils only the points next to it."""
    return np.array([np.interp(wavelength, own, row) for row in values])


def shared_range(wavelength: Array, others: dict[str, Spectra]) -> Array:
    """Return the wavelengths that all the named spectra cover."""
    for name, other in others.items():
        low, high = other.reach
        kept = wavelength[(low <= wavelength) & (wavelength <= high)]
        if len(kept) < min(len(wavelength), 16):
            raise _too_narrow(name, other.wavelength, wavelength)
        wavelength = kept
    return wavelength


def _too_narrow(name: str, own: Array, wanted: Array) -> InputError:
    return InputError(
        f"{name} covers {own[0]:g}-{own[-1]:g} nm, but the spectra span {wanted[0]:g}-{wanted[-1]:g} nm."
    )
