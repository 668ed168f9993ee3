"""Spectra from a file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.measurement.axis import split_axis
from reflectornn.measurement.quantities import QUANTITIES, choose
from reflectornn.tables.delimited import read_table

_PERCENT = re.compile(r"[(\[]\s*%\s*[)\]]|%\s*r|(?<![a-z])(r|refl\w*)\s*%|percent", re.IGNORECASE)
_STIMULUS = re.compile(
    r"(?:[^\d+-]*[=_ ]|[a-z]*?)([+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _]?([^\d]*)", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Spectra:
    wavelength: Array  # ascending, in nm
    values: Array  # (state, wavelength)
    quantity: str
    stimulus: Array | None  # from heads such as "80 C"
    stimulus_unit: str

    def on(self, wavelength: Array, name: str) -> Array:
        """The values at other wavelengths, which these spectra must cover."""
        own, slack = self.wavelength, 0.5 * np.median(np.diff(self.wavelength, prepend=self.wavelength[0]))
        if wavelength[0] < own[0] - slack or wavelength[-1] > own[-1] + slack:
            raise InputError(
                f"{name} covers {own[0]:g}-{own[-1]:g} nm, "
                f"but the spectra span {wavelength[0]:g}-{wavelength[-1]:g} nm."
            )
        return np.array([np.interp(wavelength, own, row) for row in self.values])


def read_spectra(path: str | Path, *, unit: str | None = None, quantity: str | None = None) -> Spectra:
    """Read a text table with a column of wavelengths and a column for each state.

    The keywords settle what the file leaves unsaid. `unit` is "nm", "um", "angstrom" or "eV".
    `quantity` is one of `retrieve`'s, or "percent" for reflectance that must be divided by 100.
    """
    quantity = choose(quantity or "reflectance", (*QUANTITIES, "percent"), "quantity")
    wavelength, heads, values = split_axis(read_table(path), unit)
    in_percent = np.array([quantity == "percent" or bool(_PERCENT.search(head)) for head in heads])
    values = values / np.where(in_percent, 100, 1)[:, None]
    labels = [_PERCENT.sub("", head).strip() for head in heads]
    return Spectra(
        wavelength, values, "reflectance" if quantity == "percent" else quantity, *_stimulus(labels)
    )


def _stimulus(heads: list[str]) -> tuple[Array | None, str]:
    found = [match for head in heads if (match := _STIMULUS.fullmatch(head))]
    if len(found) < len(heads) or len({match[2].lower() for match in found}) > 1:
        return None, ""
    return np.array([float(match[1].replace(",", ".")) for match in found]), found[0][2].strip(" ()[]")
