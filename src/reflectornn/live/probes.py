"""Reads the wavelengths that a tab follows from the text that was typed there."""

import re
from typing import NamedTuple

import numpy as np

from reflectornn.analysis.line_fit import ENERGY, WIDTH
from reflectornn.live.history import Scene
from reflectornn.optics.oscillators import HC

MOST_PROBES, LONGEST_TEXT = 4, 200
FLANKS = np.array([0.45, -0.6])  # in widths; a line mostly shifts to the red
HIGHEST_EV = 50  # a larger number with no unit is in nm
# A comma after one or two digits is a decimal one.
_ITEM = re.compile(
    r"(\d{3,}(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+)\s*(nm|ev|[uµμ]m)?(?![^\s,;])|[^\s,;]+", re.IGNORECASE
)


class Probes(NamedTuple):
    pixels: list[int]
    complaint: str  # about whatever was typed and is not among them


def probes(text: str, scene: Scene) -> Probes:
    low, high = scene.wavelength[[0, -1]]
    chosen, complaints = list[float](), list[str]()
    for item in _ITEM.finditer(text[:LONGEST_TEXT]):
        if not item[1]:
            complaints.append(f"“{item[0]}” is not a wavelength, such as 650 or 1.9 eV.")
        elif low - 0.5 <= (nm := _in_nm(item[1], item[2])) <= high + 0.5:
            chosen.append(nm)
        else:
            span = f"{low:.0f}-{high:.0f} nm, or {HC / high:.2f}-{HC / low:.2f} eV"
            complaints.append(f"{item[0].strip()} is outside the spectra, which span {span}.")
    if len(chosen) > MOST_PROBES:
        complaints.append(f"Only the first {MOST_PROBES} are shown.")
    pixels = [int(abs(scene.wavelength - nm).argmin()) for nm in chosen[:MOST_PROBES] or _usual(scene)]
    return Probes(list(dict.fromkeys(pixels)), " ".join(complaints[:2]))


def _in_nm(digits: str, unit: str | None) -> float:
    number = float(digits.replace(",", "."))
    unit = (unit or ("ev" if number < HIGHEST_EV else "nm")).lower()
    if unit == "ev":
        return HC / number if number else np.inf
    return number if unit == "nm" else 1000 * number


def _usual(scene: Scene) -> list[float]:
    """Return the default probes. They lie on the exciton's two flanks, if any, where a shift shows most."""
    if scene.resonance is None:
        return list(np.linspace(scene.wavelength[0], scene.wavelength[-1], 4)[1:3])
    line = scene.resonance.lines[0]
    return list(HC / (line[ENERGY] + line[WIDTH] * FLANKS))
